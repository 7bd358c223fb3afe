"""One real provider process."""

import asyncio
import time
from asyncio.subprocess import DEVNULL, Process
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from grpclib.client import Channel

_HANDSHAKE = {
    "TF_PLUGIN_MAGIC_COOKIE": "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2",
    "PLUGIN_PROTOCOL_VERSIONS": "5,6",
    # Left alone, the SDKs format a trace of every call for the engine to throw away.
    "TF_LOG_SDK": "off",
    "TF_LOG_SDK_PROTO": "off",
    "TF_LOG_PROVIDER": "off",
}
# Start-up allocates much and frees little. The user's own settings win.
_GO_TUNING = {"GOGC": "400"}


class RelayError(Exception):
    """The relay cannot do this; the plain path may."""


class Launcher(Protocol):
    async def spawn(
        self, *command: str, cwd: Path, env: Mapping[str, str], stderr: int
    ) -> Process: ...

    async def kill(self, process: Process) -> None: ...


@dataclass(frozen=True)
class Launch:
    """How to start a provider. Processes with equal launches are interchangeable."""

    binary: Path
    cwd: Path
    env: frozenset[tuple[str, str]]


class Provider:
    def __init__(self, launch: Launch, launcher: Launcher, sockets: Path) -> None:
        self.launch = launch
        self.configuration: bytes | None = None
        """The Configure request that this process is reserved for."""
        self.born = time.monotonic()
        self.broken = False
        self._launcher = launcher
        self._process: Process | None = None
        self._configured: asyncio.Task[bytes] | None = None
        self._spawned = asyncio.Event()
        self._ready = asyncio.create_task(self._start(sockets))

    async def spawned(self) -> None:
        """Wait for the process to exist, or to fail to. It starts up while the caller goes on."""
        await self._spawned.wait()

    async def protocol(self) -> int:
        return (await asyncio.shield(self._ready))[0]

    async def call(self, name: str, request: bytes) -> bytes:
        from grpclib.const import Cardinality
        from grpclib.exceptions import StreamTerminatedError

        protocol, channel = await asyncio.shield(self._ready)
        method = f"/tfplugin{protocol}.Provider/{name}"
        try:
            async with channel.request(method, Cardinality.UNARY_UNARY, bytes, bytes) as stream:
                await stream.send_message(request, end=True)
                return await stream.recv_message() or b""
        except (OSError, StreamTerminatedError) as error:
            self.broken = True
            raise RelayError(f"{self.launch.binary.name} stopped during {name}") from error

    async def configure(self, name: str, request: bytes) -> bytes:
        """Configure once, and give every later caller the same reply."""
        if self._configured is None:
            self._configured = asyncio.create_task(self.call(name, request))
        return await asyncio.shield(self._configured)

    async def stop(self) -> None:
        tasks = [task for task in (self._ready, self._configured) if task]
        for task in tasks:
            task.cancel()
        started, *_ = await asyncio.gather(*tasks, return_exceptions=True)
        if isinstance(started, tuple):
            started[1].close()
        if self._process:
            await self._launcher.kill(self._process)

    async def _start(self, sockets: Path) -> tuple[int, "Channel"]:
        binary = self.launch.binary
        env = _GO_TUNING | dict(self.launch.env) | _HANDSHAKE
        env["PLUGIN_UNIX_SOCKET_DIR"] = str(sockets)
        try:
            self._process = await self._launcher.spawn(
                str(binary), cwd=self.launch.cwd, env=env, stderr=DEVNULL
            )
            self._spawned.set()
            assert self._process.stdout
            line = await self._process.stdout.readline()
            _, protocol, network, address, *_ = line.decode().split("|")
        except (OSError, ValueError) as error:
            self.broken = True
            raise RelayError(f"{binary.name} did not start") from error
        finally:
            self._spawned.set()
        if network != "unix":
            raise RelayError(f"{binary.name} does not listen on a Unix socket")

        # Imported late, so that loading grpclib does not hold up the first provider's start.
        from grpclib.client import Channel

        from undrift.relay.codec import Raw

        return int(protocol), Channel(path=address, codec=Raw())
