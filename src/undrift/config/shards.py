"""--shard I/N: one machine's share of the stacks."""

import re

from undrift.config.discovery import Discovery
from undrift.model.errors import UndriftError
from undrift.model.stack import Stack


def shard_of(found: Discovery, shard: str | None) -> tuple[list[Stack], list[Stack]]:
    """The stacks to scan, and the rest. Every shard must see the same commit."""
    parts = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", shard or "1/1")
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise UndriftError(
            f"{shard!r} is not a shard", where="--shard", next_step="Write 1/4 to 4/4 for four."
        )
    own = list(found.stacks[int(parts[1]) - 1 :: int(parts[2])])
    names = {stack.name for stack in own}
    return own, [stack for stack in (*found.stacks, *found.others) if stack.name not in names]
