"""The values in a file of variables."""

import re
from pathlib import Path

from undrift.hcl.documents import parse
from undrift.model.errors import UndriftError
from undrift.model.text import decode

_STATEMENT_START = re.compile(r"[\r\n](?=[\w-]+[ \t]*=)")


def read_tfvars(path: Path) -> dict[str, object]:
    """The literal values of a .tfvars or .tfvars.json file.

    After a syntax error it gives what can still be read: the engine is about to quote that file
    in a diagnostic, which is when its secrets most need to be known.
    """
    try:
        data = path.read_bytes()
    except OSError as error:
        raise UndriftError(
            f"cannot be read: {error.strerror}",
            where=str(path),
            next_step="Check the file's name and permissions.",
        ) from None
    text = decode(data, str(path))
    if path.suffix == ".json":
        return parse(text.encode(), "json values").body.constants()
    document = parse(f"{text}\n".encode())
    if document.intact:
        return document.body.constants()
    # One error can swallow the statements after it, so read each on its own.
    values: dict[str, object] = {}
    for statement in _STATEMENT_START.split(text):
        values |= parse(f"{statement}\n".encode()).body.constants()
    return values | document.body.constants()
