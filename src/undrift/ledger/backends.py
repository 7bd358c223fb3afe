"""Where the database lives. Each backend runs work in one transaction, writers one at a time."""

import os
import re
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, TypeVar

from sqlalchemy import Connection, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError

from undrift.model.errors import UndriftError
from undrift.model.extras import optional

T = TypeVar("T")
BUSY_SECONDS = 30
_WRITERS_LOCK = 0x756E6472


class Backend(Protocol):
    name: str
    """Without credentials."""

    def run(self, work: Callable[[Connection], T], *, write: bool) -> T: ...

    def close(self) -> None: ...


class SQLite:
    def __init__(self, file: Path) -> None:
        self.name = str(file)
        file.parent.mkdir(parents=True, exist_ok=True)
        if not file.exists():
            os.close(os.open(file, os.O_CREAT | os.O_WRONLY, 0o600))
        self._engine = create_engine(
            "sqlite://",
            # No implicit transactions: the driver would leave DDL and reads outside them.
            creator=lambda: sqlite3.connect(file, timeout=BUSY_SECONDS, isolation_level=None),
            poolclass=NullPool,
        )

    def run(self, work: Callable[[Connection], T], *, write: bool) -> T:
        with self._engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
            return work(connection)

    def close(self) -> None:
        self._engine.dispose()


class PostgreSQL:
    def __init__(self, url: str) -> None:
        optional("psycopg", "postgres", "a PostgreSQL ledger")
        try:
            parsed = make_url(url).set(drivername="postgresql+psycopg")
        except (ArgumentError, ValueError):
            raise UndriftError(
                "the ledger's address cannot be read",
                next_step="Write it as postgresql://USER@HOST:PORT/DATABASE.",
            ) from None
        self.name = f"postgresql://{parsed.host or ''}/{parsed.database or ''}"
        self._engine = create_engine(
            parsed, pool_pre_ping=True, connect_args={"connect_timeout": 10}
        )

    def run(self, work: Callable[[Connection], T], *, write: bool) -> T:
        with self._engine.begin() as connection:
            if write:
                connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s'")
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")
            else:
                connection.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            return work(connection)

    def close(self) -> None:
        self._engine.dispose()


def open_backend(location: str) -> Backend:
    scheme = found[1].lower() if (found := re.match(r"([\w+]+)://", location)) else ""
    if scheme == "s3":
        from undrift.ledger.s3 import S3

        return S3(location)
    if scheme.startswith("postgres"):
        return PostgreSQL(location)
    if scheme:
        raise UndriftError(
            f"a ledger cannot be kept at {scheme}://",
            next_step="Use a file's path, s3://BUCKET/KEY or postgresql://USER@HOST/DATABASE.",
        )
    return SQLite(Path(location))
