"""The backends whose state, history and lock can be read without the engine."""

import hashlib
import json
import shlex
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Protocol

from undrift.drift.state import State
from undrift.engine.backend import Backend
from undrift.model.diagnosis import Check, note, ok, problem
from undrift.model.errors import UndriftError
from undrift.model.locks import Lock
from undrift.model.records import stamp

_VERSIONS_TRIED = 50


class Copy(NamedTuple):
    name: str
    restore: str


class Store(Protocol):
    name: str

    def read(self) -> bytes | None: ...

    def last_good(self) -> Copy | None: ...

    def digest_fault(self, data: bytes | None) -> Check | None: ...

    def lock(self) -> Lock | None: ...

    def safeguards(self, *, sealed: bool) -> Iterator[Check]:
        """`sealed`: the engine encrypts the state itself."""


def store_of(backend: Backend, workspace: str, env: Mapping[str, str], root: Path) -> Store | None:
    if backend.file:
        return _Local(backend, backend.file, root)
    if backend.kind == "s3" and backend.config.get("bucket") and backend.config.get("key"):
        return _S3(backend, workspace, env)
    return None


def intact(data: bytes) -> bool:
    try:
        document = State.read(data, "").document
        json.loads(data)
    except (ValueError, UndriftError):
        return False
    return "encrypted_data" in document or "version" in document


class _Local:
    def __init__(self, backend: Backend, file: Path, root: Path) -> None:
        self._backend, self._file = backend, file
        self.name = str(file.relative_to(root) if file.is_relative_to(root) else file)

    def read(self) -> bytes | None:
        return self._file.read_bytes() if self._file.exists() else None

    def last_good(self) -> Copy | None:
        backups = self._file.parent.glob(f"{self._file.name}*.backup")
        for backup in sorted(backups, key=lambda file: file.stat().st_mtime, reverse=True):
            if intact(backup.read_bytes()):
                return Copy(backup.name, shlex.join(["cp", str(backup), str(self._file)]))
        return None

    def digest_fault(self, data: bytes | None) -> Check | None:
        return None

    def lock(self) -> Lock | None:
        return self._backend.local_lock()

    def safeguards(self, *, sealed: bool) -> Iterator[Check]:
        yield note("backend", "state is a local file, which other machines cannot see or lock")


class _S3:
    def __init__(self, backend: Backend, workspace: str, env: Mapping[str, str]) -> None:
        from undrift.clouds.aws.backend import S3Backend

        self._s3 = s3 = S3Backend(backend.config, workspace, env)
        self.name = f"s3://{s3.bucket}/{s3.key}"

    def read(self) -> bytes | None:
        return self._s3.read()

    def lock(self) -> Lock | None:
        return self._s3.lock()

    def last_good(self) -> Copy | None:
        s3 = self._s3
        for id, saved in islice(s3.versions(), _VERSIONS_TRIED):
            if intact(data := s3.read(VersionId=id) or b""):
                words = ["aws", "s3api", "copy-object", "--bucket", s3.bucket, "--key", s3.key]
                restore = shlex.join(
                    [*words, "--copy-source", f"{s3.bucket}/{s3.key}?versionId={id}"]
                )
                if s3.table and s3.item("-md5").get("Digest") not in (None, _md5(data)):
                    restore += f"\nThen set its digest: {self._set_digest(data)}"
                return Copy(f"version {id} of {stamp(saved)}", restore)
        return None

    def digest_fault(self, data: bytes | None) -> Check | None:
        stored = self._s3.item("-md5").get("Digest") if self._s3.table else None
        if not stored or (data and stored == _md5(data)):
            return None
        if data:
            step = f"If the state in S3 is the right one: {self._set_digest(data)}"
        else:
            step = f"If the state was removed on purpose: {self._dynamodb('delete-item', '--key')}"
        return problem(
            "state",
            f"{self.name} does not match its digest in {self._s3.table}",
            step,
            f"The table has {stored}; the state {f'has {_md5(data)}' if data else 'is missing'}.",
        )

    def safeguards(self, *, sealed: bool) -> Iterator[Check]:
        s3, held = self._s3, []
        if s3.table or s3.config.get("use_lockfile"):
            held.append("locking")
        else:
            yield problem(
                "backend",
                "no locking, so two applies at once can corrupt the state",
                "Set use_lockfile = true in the backend block (dynamodb_table before 1.10).",
            )
        versioning = (
            f"aws s3api put-bucket-versioning --bucket {shlex.quote(s3.bucket)} "
            "--versioning-configuration Status=Enabled"
        )
        encryption = "Set encrypt = true in the backend block."
        for name, present, risk, step in (
            ("versioning", s3.versioned, "a damaged state cannot be restored", versioning),
            ("encryption", lambda: sealed or s3.encrypted(), "secrets lie in clear", encryption),
        ):
            try:
                if present():
                    held.append(name)
                else:
                    yield problem("backend", f"no {name} in {s3.bucket}, so {risk}", step)
            except UndriftError as error:
                yield note("backend", f"{name} was not checked: {error.problem.what}")
        if held:
            yield ok("backend", f"S3 with {', '.join(held)}")

    def _set_digest(self, data: bytes) -> str:
        return self._dynamodb("put-item", "--item", Digest=_md5(data))

    def _dynamodb(self, command: str, flag: str, **fields: str) -> str:
        s3 = self._s3
        row = {"LockID": f"{s3.bucket}/{s3.key}-md5", **fields}
        item = json.dumps({name: {"S": value} for name, value in row.items()})
        return shlex.join(["aws", "dynamodb", command, "--table-name", str(s3.table), flag, item])


def _md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()
