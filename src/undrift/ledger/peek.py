"""Looks at a ledger without creating or migrating it, as opening it would."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, inspect
from sqlalchemy.exc import DBAPIError

from undrift.ledger.backends import open_backend
from undrift.ledger.tables import VERSION_TABLE
from undrift.model.errors import UndriftError


def stored_format(location: str) -> str | None:
    """None when nothing was written there yet."""
    if "://" not in location and not Path(location).exists():
        return None
    with closing(open_backend(location)) as backend:
        try:
            return backend.run(_format, write=False)
        except (DBAPIError, sqlite3.Error) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise UndriftError(f"cannot be read: {cause}", where=backend.name) from None


def _format(sql: Connection) -> str | None:
    if not inspect(sql).has_table(VERSION_TABLE):
        return None
    return str(sql.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar())
