"""Child processes that never outlive undrift, however it ends."""

import asyncio
import os
import signal
import subprocess
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

# Each line lists the live process groups. Input ends when undrift does, by kill -9 too.
_JANITOR = """
while read -r line; do groups=$line; done
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf -- "$@" || { sleep 1; rm -rf -- "$@"; }
"""


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: bytes
    stderr: bytes


class Processes:
    def __init__(self, leftovers: Sequence[Path]) -> None:
        """`leftovers` are folders to remove once undrift is gone."""
        self._groups: set[int] = set()
        self._janitor = subprocess.Popen(
            ["/bin/sh", "-c", _JANITOR, "undrift-janitor", *leftovers],
            stdin=PIPE,
            stdout=DEVNULL,
            stderr=DEVNULL,
            bufsize=0,
            cwd="/",
            env={"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath},
            start_new_session=True,
        )

    async def spawn(
        self,
        *command: str,
        cwd: Path,
        env: Mapping[str, str],
        stderr: int = PIPE,
        pass_fds: Sequence[int] = (),
    ) -> Process:
        # A session of its own: one signal ends its children too, and nothing can prompt.
        starting = asyncio.ensure_future(
            asyncio.create_subprocess_exec(
                *command,
                cwd=cwd,
                env=env,
                stdin=DEVNULL,
                stdout=PIPE,
                stderr=stderr,
                pass_fds=pass_fds,
                start_new_session=True,
            )
        )
        try:
            process = await asyncio.shield(starting)
        except asyncio.CancelledError:
            with suppress(OSError):
                await self.kill(await starting)
            raise
        self._groups.add(process.pid)
        self._tell_janitor()
        return process

    async def kill(self, process: Process) -> None:
        """End a process and all that it started."""
        _kill_group(process.pid)
        self._groups.discard(process.pid)
        self._tell_janitor()
        await process.wait()

    async def run(
        self, *command: str, cwd: Path, env: Mapping[str, str], pass_fds: Sequence[int] = ()
    ) -> Finished:
        process = await self.spawn(*command, cwd=cwd, env=env, pass_fds=pass_fds)
        try:
            stdout, stderr = await process.communicate()
            return Finished(await process.wait(), stdout, stderr)
        finally:
            await self.kill(process)

    def close(self) -> None:
        self._janitor.communicate()

    def _tell_janitor(self) -> None:
        assert self._janitor.stdin
        with suppress(BrokenPipeError):
            self._janitor.stdin.write(" ".join(map(str, self._groups)).encode() + b"\n")


def _kill_group(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
