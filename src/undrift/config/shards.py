"""--shard I/N: one machine's share of the stacks."""

import re

from undrift.config.discovery import Discovery
from undrift.model.errors import UndriftError
from undrift.model.stack import Stack


def shard_of(found: Discovery, shard: str | None) -> list[Stack]:
    """The stacks to scan. Every shard must see the same commit."""
    parts = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", shard or "1/1")
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise UndriftError(
            f"{shard!r} is not a shard", where="--shard", next_step="Write 1/4 to 4/4 for four."
        )
    return list(found.stacks[int(parts[1]) - 1 :: int(parts[2])])
