"""The values in a file of variables."""

from pathlib import Path

from undrift.hcl.documents import parse
from undrift.model.errors import UndriftError
from undrift.model.text import decode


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
    data = decode(data, str(path)).encode()
    if not data.endswith(b"\n"):
        data += b"\n"
    return parse(data, "json values" if path.suffix == ".json" else "native").body.constants()
