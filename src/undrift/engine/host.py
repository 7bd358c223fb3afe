"""What the stacks of one command share."""

from pathlib import Path

from undrift.engine.processes import Processes
from undrift.engine.scratch import Scratch
from undrift.engine.store import Store
from undrift.relay.pool import Pool


class Host:
    def __init__(self, cache: Path, *, jobs: int) -> None:
        self.scratch = Scratch(cache)
        self.store = Store(cache / "providers")
        self.processes = Processes([self.scratch.private, self.scratch.bulk], self.scratch.claims)
        self.pool = Pool(self.processes, self.scratch.private, idle=jobs)

    async def close(self) -> None:
        try:
            await self.pool.close()
        finally:
            self.scratch.close()
            self.processes.close()
