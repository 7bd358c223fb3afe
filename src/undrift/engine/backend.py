"""Where an initialised stack keeps its state."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from undrift.engine.workdir import Workdir
from undrift.model.locks import Lock


class Backend(Struct, frozen=True):
    kind: str
    config: dict[str, Any]
    """It may hold credentials."""
    file: Path | None
    """The real state file of a local backend."""

    def written(self) -> int | None:
        """When the local file last was, if there is one."""
        with suppress(OSError):
            return self.file.stat().st_mtime_ns if self.file else None
        return None

    def local_lock(self) -> Lock | None:
        """Asks the system who holds it, without taking it."""
        assert self.file
        try:
            with self.file.open("rb") as state:
                os.lockf(state.fileno(), os.F_TEST, 0)
        except (BlockingIOError, PermissionError):
            info = self.file.with_name(f".{self.file.name}.lock.info")
            return Lock.parse(info.read_bytes()) if info.exists() else Lock()
        except OSError:
            pass
        return None


def backend_of(workdir: Workdir) -> Backend:
    try:
        saved = json.loads((workdir.folder / ".terraform/terraform.tfstate").read_bytes())[
            "backend"
        ]
        kind, config = saved["type"], saved["config"]
    except (OSError, ValueError, KeyError, TypeError):
        kind, config = "local", {}
    if kind != "local":
        return Backend(kind, config, None)
    path = Path(config.get("path") or "terraform.tfstate")
    if workdir.workspace != "default":
        folder = config.get("workspace_dir") or "terraform.tfstate.d"
        path = Path(folder, workdir.workspace, "terraform.tfstate")
    return Backend(kind, config, (workdir.folder / path).resolve())
