"""How far a long command has come."""

from typing import Literal

from msgspec import Struct


class Progress(Struct, frozen=True):
    stack: str
    stage: Literal["waiting", "planning", "planned", "failed", "healing"]
