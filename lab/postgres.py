"""A real PostgreSQL server on loopback."""

import os
import signal
import subprocess
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lab import tools
from lab.emulator import free_port

_NOBODY = 65534


class Postgres:
    def __init__(self, folder: Path) -> None:
        self._data, self._port = folder / "data", free_port()
        self._bin = tools.program("postgres").parent
        self._as: dict[str, Any] = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            # It refuses to run as root.
            os.chown(folder, _NOBODY, _NOBODY)
            self._as |= {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
        settings = ["-A", "trust", "-U", "lab", "-E", "UTF8", "--no-locale", "--no-sync"]
        self._as["env"] = {"TZ": "UTC0", "PATH": os.defpath}
        subprocess.run([self._bin / "initdb", *settings, self._data], check=True, **self._as)

    def start(self) -> None:
        import psycopg

        options = ["-h", "127.0.0.1", "-p", str(self._port), "-k", "", "-F"]
        command = [self._bin / "postgres", "-D", self._data, *options]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as)
        for _ in range(600):
            try:
                return psycopg.connect(self._url("postgres")).close()
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise RuntimeError("PostgreSQL did not start")

    def stop(self) -> None:
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def restart(self) -> None:
        self.stop()
        self.start()

    def database(self) -> str:
        """The address of a new, empty database."""
        import psycopg

        name = f"t{uuid.uuid4().hex}"
        with psycopg.connect(self._url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def _url(self, database: str) -> str:
        return f"postgresql://lab@127.0.0.1:{self._port}/{database}"


@contextmanager
def postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="undrift-pg-") as folder:
        server = Postgres(Path(folder))
        server.start()
        try:
            yield server
        finally:
            server.stop()
