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
    try:
        # Reading a pipe that is named like source would never end.
        if path.is_file():
            return parse(path.read_bytes(), "json" if path.suffix == ".json" else "native")
    except OSError:
        pass
    return Document(b"", Body(), intact=False)


@lru_cache(maxsize=4096)
def parse(data: bytes, syntax: Syntax = "native") -> Document:
    try:
        if syntax == "native":
            return parse_native(data)
        return parse_json(data, values=syntax == "json values")
    except RecursionError:
        return Document(data, Body(), intact=False)
