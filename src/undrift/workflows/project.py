"""A repository with its settings: where every workflow starts."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from undrift.config.key import Key
from undrift.config.knowledge import Library
from undrift.config.settings import find_root, load_settings

PathLike = str | os.PathLike[str]


class Project:
    def __init__(self, start: PathLike | None = None) -> None:
        self.root = find_root(Path(start or ".").absolute())
        self.settings = load_settings(self.root)
        self.key = Key(self.root)

    @classmethod
    def around(cls, paths: Sequence[PathLike]) -> "Project":
        """The project that holds these paths."""
        here, first = Path.cwd(), Path(paths[0] if paths else ".").resolve()
        folder = first if first.is_dir() else first.parent
        root = find_root(folder)
        marked = any((root / name).exists() for name in (".git", "undrift.toml"))
        # With nothing to mark a root, stacks are named from where the user stands.
        return cls(here if not marked and folder.is_relative_to(here) else folder)

    @cached_property
    def library(self) -> Library:
        return Library(self.root / file for file in self.settings.knowledge)
