"""Resource addresses, such as module.net["a"].aws_subnet.private[0]."""

import json
import re
from typing import Self

from msgspec import Struct

from undrift.model.errors import UndriftError

Key = int | str | None

_STEP = re.compile(r'([^\s.\[\]"]+)(?:\[(\d+|"(?:[^"\\]|\\.)*")\])?(?:\.(?=.)|\Z)', re.DOTALL)
_ESCAPE = re.compile(r'\\(?:u([0-9a-fA-F]{4})|U(00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|([nrt"\\]))')


def _parse_key(text: str | None) -> Key:
    if text is None:
        return None
    if not text.startswith('"'):
        return int(text)
    unescaped = _ESCAPE.sub(
        lambda m: json.loads(f'"\\{m[3]}"') if m[3] else chr(int(m[1] or m[2], 16)), text[1:-1]
    )
    return unescaped.replace("$${", "${").replace("%%{", "%{")


def _format_key(key: Key) -> str:
    if key is None:
        return ""
    return f"[{json.dumps(key, ensure_ascii=False)}]".replace("${", "$${").replace("%{", "%%{")


class Address(Struct, frozen=True):
    type: str
    name: str
    key: Key = None
    modules: tuple[tuple[str, Key], ...] = ()
    data: bool = False

    @classmethod
    def parse(cls, text: str) -> Self:
        steps: list[tuple[str, Key]] = []
        at = 0
        while step := _STEP.match(text, at):
            steps.append((step[1], _parse_key(step[2])))
            at = step.end()
        modules = []
        while len(steps) > 2 and steps[0] == ("module", None):
            modules.append(steps[1])
            del steps[:2]
        data = len(steps) == 3 and steps[0] == ("data", None)
        if at < len(text) or len(steps) != 2 + data or steps[-2][1] is not None:
            raise UndriftError(
                f"{text!r} is not a resource address",
                next_step="Write it as the engine does, such as module.net.aws_subnet.private[0].",
            )
        return cls(steps[-2][0], *steps[-1], modules=tuple(modules), data=data)

    @property
    def module_key(self) -> str:
        """The module call without instance keys, as the engine's modules.json names it."""
        return ".".join(name for name, _ in self.modules)

    @property
    def block(self) -> str:
        """The address of the block inside its module."""
        return f"{'data.' if self.data else ''}{self.type}.{self.name}"

    def __str__(self) -> str:
        modules = "".join(f"module.{name}{_format_key(key)}." for name, key in self.modules)
        return f"{modules}{self.block}{_format_key(self.key)}"
