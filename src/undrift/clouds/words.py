"""Puts Terraform's names and values, and an API's, in one form so that they can be compared."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

Leaf = tuple[frozenset[str], str]
"""The words of the keys that lead to a value, and the value as text."""

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_FILLER = {"in", "of", "is", "id", "arn", "enable", "enabled", "all", "item", "set"}
_SAME = {"label": "tag", "tagging": "tag", "lb": "balancer", "alb": "balancer", "elb": "balancer"}


@lru_cache(maxsize=8192)
def words(name: str) -> tuple[str, ...]:
    """`retention_in_days` and `retentionInDays` both give (retention, in, day)."""
    singular = (re.sub(r"ies$", "y", word.lower()) for word in _WORD.findall(name))
    stems = (re.sub(r"(?<=ss)es$|(?<=\w[^s])s$", "", word) for word in singular)
    return tuple(_SAME.get(stem, stem) for stem in stems)


def telling(name: str) -> frozenset[str]:
    return frozenset(words(name)) - _FILLER


def leaves(value: Any, keys: frozenset[str] = frozenset()) -> Iterator[Leaf]:
    """Looks inside JSON text too, since spacing and order mean nothing there."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            value = json.loads(value)
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, keys.union(words(str(key))))
    elif isinstance(value, list | tuple):
        for inner in value:
            yield from leaves(inner, keys)
    elif value not in (None, ""):
        yield keys, text(value)


def text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).lower()


def branches(value: Any) -> Iterator[dict[str, Any]]:
    """Every object within a value, itself included."""
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list | tuple):
        for inner in value:
            yield from branches(inner)


def dig(value: Any, *keys: str) -> Any:
    """None wherever a log has another shape than expected."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def said(value: Any, *keys: str) -> str:
    found = dig(value, *keys)
    return found if isinstance(found, str) else ""
