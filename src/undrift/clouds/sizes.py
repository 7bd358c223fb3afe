"""How much bigger one size is than another, as far as their names tell."""

import re
from typing import Any

_AWS_UNITS = {"nano": 0.25, "micro": 0.5, "small": 1, "medium": 2, "large": 4, "xlarge": 8}
_AWS = re.compile(rf"(.+\.)(\d*)({'|'.join(_AWS_UNITS)})(\.search)?")
# Standard_D4s_v5, GP_Gen5_4, n2-standard-8: the number counts processors.
_COUNTED = (
    re.compile(r"((?:\w+_)?Standard_[A-Z]+)(\d+)([a-z]*_v[3-9])"),
    re.compile(r"([A-Z]{2}_(?:S_)?Gen\d_)(\d+)()"),
    re.compile(r"((?:db-)?[a-z]\d[a-z]?-(?:standard|highmem|highcpu)-)(\d+)()"),
)


def ratio(before: Any, after: Any) -> float | None:
    """None between families, whose units differ."""
    old, new = _measure(before), _measure(after)
    if old is None or new is None or old[0] != new[0] or old[1] <= 0 or new[1] < 0:
        return None
    return new[1] / old[1]


def _measure(size: Any) -> tuple[str, float] | None:
    if isinstance(size, int | float) and not isinstance(size, bool):
        return "", size
    if not isinstance(size, str):
        return None
    if size.isdecimal():
        return "", int(size)
    if aws := _AWS.fullmatch(size):
        return aws[1], int(aws[2] or 1) * _AWS_UNITS[aws[3]]
    counted = next(filter(None, (shape.fullmatch(size) for shape in _COUNTED)), None)
    return (counted[1] + counted[3], int(counted[2])) if counted else None
