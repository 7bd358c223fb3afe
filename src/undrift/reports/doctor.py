"""A diagnosis, for a terminal."""

from collections.abc import Iterator

from undrift.model.diagnosis import Check, Diagnosis
from undrift.model.text import count, printable
from undrift.reports.layout import Style

_PAINT = {"ok": "clean", "note": "dim", "problem": "failed"}
_INDENT = " " * 11


def render(diagnosis: Diagnosis, style: Style) -> str:
    groups: dict[str | None, list[Check]] = {None: []}
    for check in diagnosis.checks:
        groups.setdefault(check.stack, []).append(check)
    lines = []
    for stack, checks in groups.items():
        title = "Project" if stack is None else f"Stack {printable(stack)}"
        lines.append(style.paint(title, "bold"))
        lines += [*(line for check in checks for line in _lines(check, style)), ""]
    found = "No problems" if diagnosis.healthy else count(len(diagnosis.problems), "problem")
    lines.append(style.paint(f"{found}. Nothing was changed.", "bold"))
    return "\n".join(lines) + "\n"


def _lines(check: Check, style: Style) -> Iterator[str]:
    status = style.paint(f"{check.status:<7}", _PAINT[check.status])
    yield f"  {status}  {check.topic}: {printable(check.what)}"
    for text in (check.detail, check.next_step and f"Next: {check.next_step}"):
        for line in (text or "").expandtabs(2).splitlines():
            yield (_INDENT + printable(line)).rstrip()
