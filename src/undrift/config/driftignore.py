""".driftignore, as driftctl reads it."""

import os
import re
from collections.abc import Callable, Iterator
from fnmatch import translate
from pathlib import Path

from undrift.model.errors import UndriftError
from undrift.model.text import decode

FILE_NAME = ".driftignore"
_SIZE_LIMIT = 8 * 1024 * 1024
"""`driftctl gen-driftignore` writes a line for each resource, so these files grow large."""
_TOKEN = re.compile(r"\\(.)|\[(\^?)((?:\\.|[^\]\\])+)\]|(.)")
_ESCAPE = re.compile(r"\\(.)")


def load_driftignore(root: Path) -> Callable[[str, str], bool]:
    """Whether a resource, given by its type and its id in the cloud, is ignored."""
    exact: dict[str, tuple[int, bool]] = {}
    globs: list[tuple[re.Pattern[str], tuple[int, bool]]] = []
    for number, line in enumerate(_lines(root / FILE_NAME)):
        verdict, pattern = (number, not line.startswith("!")), line.removeprefix("!")
        if not set(_ESCAPE.sub("", pattern)) & set("*?[\\"):
            exact[_ESCAPE.sub(r"\1", pattern)] = verdict
        elif glob := _as_fnmatch(pattern):
            twins = (glob,) if line.endswith("*") else (glob, f"{glob}.*")
            globs += [(re.compile(translate(twin)), verdict) for twin in twins]

    def ignored(type_name: str, id: str) -> bool:
        name = f"{type_name}.{id}"
        # A line covers whatever continues it after a dot.
        heads = (name[:at] for at, mark in enumerate(f"{name}.") if mark == ".")
        verdicts = [exact[head] for head in heads if head in exact]
        verdicts += [verdict for glob, verdict in globs if glob.match(name)]
        return max(verdicts, default=(0, False))[1]

    return ignored


def _lines(path: Path) -> Iterator[str]:
    if not os.path.lexists(path):
        return
    try:
        with path.open("rb") as file:
            data = file.read(_SIZE_LIMIT + 1)
    except OSError as error:
        raise UndriftError(
            f"cannot be read: {error.strerror}",
            where=FILE_NAME,
            next_step="Make it a readable file, or remove it.",
        ) from None
    if len(data) > _SIZE_LIMIT:
        raise UndriftError(
            f"is larger than {_SIZE_LIMIT >> 20} MB",
            where=FILE_NAME,
            next_step="Replace runs of lines with globs, such as aws_s3_bucket.logs-*.",
        )
    for line in re.split(r"[\r\n]+", decode(data, FILE_NAME)):
        if line.strip() and not line.startswith("#"):
            yield line if line.endswith("\\ ") else line.rstrip()


def _as_fnmatch(pattern: str) -> str | None:
    """From Go's globs, which escape with a backslash. A malformed one matches nothing there."""
    parts = []
    for escaped, negated, members, plain in _TOKEN.findall(pattern):
        if plain in ("[", "\\"):
            return None
        if members:
            members = _ESCAPE.sub(r"\1", members)
            if members.startswith("!"):  # Go negates with ^ alone
                members, escaped = f"{members[1:]}!", "!" if members == "!" else ""
        if escaped and not negated:
            parts.append(f"[{escaped}]" if escaped in "*?[" else escaped)
        else:
            parts.append(plain or f"[{'!' if negated else ''}{members}]")
    return "".join(parts)
