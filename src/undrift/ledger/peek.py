"""Looks at a ledger without creating or migrating it, as opening it would."""

from contextlib import closing
from pathlib import Path

from sqlalchemy import Connection, inspect

from undrift.ledger.backends import open_backend
from undrift.ledger.faults import explained
from undrift.ledger.tables import VERSION_TABLE


def stored_format(location: str) -> str | None:
    """None when nothing was written there yet."""
    if "://" not in location and not Path(location).exists():
        return None
    with closing(open_backend(location)) as backend, explained(backend.name):
        return backend.run(_format, write=False)


def _format(sql: Connection) -> str | None:
    if not inspect(sql).has_table(VERSION_TABLE):
        return None
    return str(sql.exec_driver_sql(f"SELECT version_num FROM {VERSION_TABLE}").scalar())
