"""The text that a quoted string or a heredoc stands for."""

import re
import sys

_SIMPLE = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}
_ESCAPE = re.compile(r'\\([nrt"\\]|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})')
_DOUBLED = re.compile(r"([$%])\1\{")


def unquote(quoted: str) -> str:
    return _ESCAPE.sub(_unescape, undouble(quoted[1:-1]))


def undouble(text: str) -> str:
    """Templates write a literal ${ as $${, and %{ as %%{."""
    return _DOUBLED.sub(r"\1{", text)


def heredoc_text(heredoc: str) -> str:
    opener, *lines = heredoc.rstrip().split("\n")
    lines = lines[:-1]
    if opener.startswith("<<-"):
        indent = min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)
        lines = [line[indent:] if line.strip() else line for line in lines]
    return undouble("".join(f"{line}\n" for line in lines))


def _unescape(found: re.Match[str]) -> str:
    if found[1] in _SIMPLE:
        return _SIMPLE[found[1]]
    code = int(found[1][1:], 16)
    return chr(code) if code <= sys.maxunicode else found[0]
