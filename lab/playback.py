"""Answers AWS calls from a recording of the emulator, at almost no cost in CPU."""

import asyncio
import re
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from urllib.parse import urlsplit

from lab.cloudtrail import throttled
from lab.emulator import Emulator

Tape = dict[bytes, bytes]
"""Whole HTTP responses, by request."""

_TOO_FAST = rb"Throttling|RequestLimitExceeded|SlowDown"


class Playback:
    """With a `source`, calls that the tape lacks go there and are recorded."""

    def __init__(self, tape: Tape, source: Emulator | None = None) -> None:
        self.tape, self.source = tape, source
        self.cloud = Emulator("")
        self.delay = 0.0
        self.per_second: float | None = None
        """Calls beyond this rate are refused as too fast, as by a bucket of a second's worth."""
        self.expire_after: float = float("inf")
        """The credentials are refused after this many calls."""
        self.calls = self.refused = self.missed = 0
        self._tokens, self._filled = 0.0, 0.0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().splitlines()[:-1]
                headers = {k.lower(): v for k, _, v in (line.partition(": ") for line in lines)}
                body = await reader.readexactly(int(headers.get("content-length", 0)))
                self.calls += 1
                answer = await self._answer(first, headers, body)
                if self.delay:
                    await asyncio.sleep(self.delay)
                writer.write(answer)

    async def _answer(self, first: str, headers: dict[str, str], body: bytes) -> bytes:
        region, service = headers.get("authorization", "///").split("/")[2:4]
        kind = headers.get("content-type", "")
        if self.calls > self.expire_after:
            expired = re.sub(_TOO_FAST, b"ExpiredToken", throttled(service, headers))
            return _response(400, kind, expired.replace(b"Rate exceeded", b"It has expired"))
        if not self._within_rate():
            self.refused += 1
            return _response(400, kind, throttled(service, headers))
        key = f"{first} {region} {service} {headers.get('x-amz-target')} ".encode() + body
        if key not in self.tape:
            if not self.source:
                self.missed += 1
                return _response(400, "text/plain", b"not on the tape")
            self.tape[key] = await asyncio.to_thread(_ask, self.source, first, headers, body)
        return self.tape[key]

    def _within_rate(self) -> bool:
        if self.per_second is None:
            return True
        now = time.monotonic()
        self._tokens = min(self._tokens + (now - self._filled) * self.per_second, self.per_second)
        self._filled, allowed = now, self._tokens >= 1
        self._tokens -= allowed
        return allowed


def _ask(source: Emulator, first: str, headers: dict[str, str], body: bytes) -> bytes:
    method, target, _ = first.split()
    with closing(HTTPConnection(urlsplit(source.url).netloc)) as connection:
        connection.request(method, target, body, headers)
        answer = connection.getresponse()
        return _response(answer.status, answer.getheader("content-type", ""), answer.read())


def _response(status: int, kind: str, content: bytes) -> bytes:
    head = f"HTTP/1.1 {status} -\r\nContent-Type: {kind}\r\nContent-Length: {len(content)}\r\n\r\n"
    return head.encode() + content


@contextmanager
def playback(tape: Tape, source: Emulator | None = None) -> Iterator[Playback]:
    player = Playback(tape, source)
    ready = threading.Event()
    loop = asyncio.new_event_loop()
    stop = asyncio.Event()

    async def serve() -> None:
        server = await asyncio.start_server(player.serve, "127.0.0.1", 0, backlog=1000)
        player.cloud = Emulator(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        ready.set()
        await stop.wait()
        server.close()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(serve())

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    ready.wait()
    try:
        yield player
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join()
