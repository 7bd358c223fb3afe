"""Loads the knowledge tables: the built-in ones for the providers in use, then the user's."""

import tomllib
from collections.abc import Iterable
from functools import cache, reduce
from importlib import resources
from pathlib import Path
from typing import Any

import msgspec

from undrift.config.toml import read_toml
from undrift.drift.knowledge import Knowledge
from undrift.drift.knowledge.tables import Tables

_FOLDER = resources.files("undrift.drift.knowledge")
PROVIDERS = frozenset(
    file.name.removesuffix(".toml") for file in _FOLDER.iterdir() if file.name.endswith(".toml")
) - {"general"}


@cache
def _built_in(name: str) -> dict[str, Any]:
    text = (_FOLDER / f"{name}.toml").read_text("utf-8")
    return tomllib.loads(text)


def _extended(base: Any, extra: Any) -> Any:
    """Tables and lists are added to; a single value is replaced."""
    if isinstance(base, dict):
        return base | {k: _extended(base[k], v) if k in base else v for k, v in extra.items()}
    if isinstance(base, list):
        return base + [item for item in extra if item not in base]
    return extra


def _given(checked: Any, written: Any) -> Any:
    """The checked values of just those keys that the user wrote."""
    if isinstance(written, dict):
        return {key: _given(checked[key], item) for key, item in written.items() if key in checked}
    return checked


def _users(path: Path) -> Any:
    return _given(msgspec.to_builtins(read_toml(path, Tables)), read_toml(path, dict[str, Any]))


class Library:
    def __init__(self, extra: Iterable[Path] = ()) -> None:
        self._extra = [_users(path) for path in extra]
        self._loaded: dict[frozenset[str], Knowledge] = {}

    def about(self, types: Iterable[str]) -> Knowledge:
        names = PROVIDERS & {name.partition("_")[0] for name in types}
        if names not in self._loaded:
            files = [*map(_built_in, ("general", *sorted(names))), *self._extra]
            self._loaded[names] = Knowledge(msgspec.convert(reduce(_extended, files), Tables))
        return self._loaded[names]
