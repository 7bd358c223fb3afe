"""A relay that lets applies through, so that the lab sets stacks up in a second or two."""

import asyncio
import json
import threading
from collections.abc import Coroutine, Iterator, Mapping, Set
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from lab import tools
from undrift.engine.host import Host
from undrift.relay.provider import Launch
from undrift.relay.server import Relay

T = TypeVar("T")


class ApplyingRelay(Relay):
    CALLS = Relay.CALLS | {"ApplyResourceChange"}


@contextmanager
def applying_relay(
    folder: Path, env: Mapping[str, str], types: Set[str]
) -> Iterator[dict[str, str]]:
    """Serve the AWS provider from a thread, and yield the variable that attaches an engine."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)

    def wait(work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    async def start() -> tuple[Relay, dict[str, object]]:
        first = host.pool.any(Launch(binary, folder, frozenset(env.items())))
        saved = tools.HOME / "schemas" / binary.name
        relay = ApplyingRelay(host.pool, first, await host.pool.schemas(first, saved))
        relay.offer(" ".join(types))
        return relay, await relay.listen(host.scratch.private / "s")

    binary = tools.provider("aws")
    host = Host(tools.HOME / "scratch", jobs=1)
    thread.start()
    try:
        relay, entry = wait(start())
        try:
            entries = {f"{registry}/hashicorp/aws": entry for registry in tools.REGISTRIES}
            yield {"TF_REATTACH_PROVIDERS": json.dumps(entries)}
        finally:
            wait(relay.close(reusable=False))
    finally:
        wait(host.close())
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
