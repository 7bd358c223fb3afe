"""Repositories with a recording of their cloud. Each takes minutes to apply, so it is kept."""

import hashlib
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec

from benchmarks import fleet
from lab import tools
from lab.emulator import emulator
from lab.playback import Playback, Tape, playback
from lab.sandbox import Sandbox


@dataclass(frozen=True)
class Estate:
    title: str
    build: Callable[[Sandbox, int], None]
    services: int

    @contextmanager
    def replayed(self) -> Iterator[tuple[Sandbox, Playback]]:
        recipe = fleet.PROVIDER + fleet.SERVICE + fleet.CALL + tools.PROVIDERS["aws"] + self.title
        folder = tools.HOME / "estates" / hashlib.sha256(recipe.encode()).hexdigest()[:12]
        if not (folder / "tape").exists():
            self._record(folder)
        with playback(msgspec.msgpack.decode((folder / "tape").read_bytes())) as player:
            yield Sandbox(player.cloud, folder / "repository"), player

    def _record(self, folder: Path) -> None:
        print(f"Applying and recording {self.title}…", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        root = folder / "repository"
        tape: Tape = {}
        with emulator() as cloud:
            self.build(Sandbox(cloud, root), self.services)
            fleet.drift(cloud)
            with playback(tape, cloud) as player:
                scan = Sandbox(player.cloud, root).undrift("scan", "--jobs", "2")
        if scan.returncode != 2:
            raise RuntimeError(scan.stdout + scan.stderr)
        (folder / "tape").write_bytes(msgspec.msgpack.encode(tape))


ESTATES = {
    "many": Estate("100 stacks", fleet.many_stacks, 100),
    "large": Estate("3,400 resources in one stack", fleet.one_stack, 340),
}
