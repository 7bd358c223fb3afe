"""Files into documents, each content parsed once."""

from functools import lru_cache
from pathlib import Path
from typing import Literal

from undrift.hcl.json_syntax import parse_json
from undrift.hcl.native import parse_native
from undrift.hcl.syntax import Body, Document

Syntax = Literal["native", "json", "json values"]


def read_document(path: Path) -> Document:
    """Never raises: the engine says what is wrong with a file, and says it better."""
    data = read_source_bytes(path)
    if data is None:
        return Document(b"", Body(), intact=False)
    return parse(data, "json" if path.suffix == ".json" else "native")


def read_source_bytes(path: Path) -> bytes | None:
    try:
        # Reading a pipe that is named like source would never end.
        return path.read_bytes() if path.is_file() else None
    except OSError:
        return None


@lru_cache(maxsize=4096)
def parse(data: bytes, syntax: Syntax = "native") -> Document:
    try:
        if syntax == "native":
            return parse_native(data)
        return parse_json(data, values=syntax == "json values")
    except RecursionError:
        return Document(data, Body(), intact=False)
