"""Wording and diffs that every format shares."""

import difflib
import json
import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from undrift.drift.values import document
from undrift.model.report import SEVERITIES, Change, Finding, Report
from undrift.model.text import count

_MOST_LINES = 24
_WIDEST = 200
_COLOURS = {
    "bold": "1",
    "dim": "2",
    "-": "31",
    "+": "32",
    "critical": "1;31",
    "high": "31",
    "medium": "33",
    "low": "36",
    "failed": "1;31",
    "drifted": "1;33",
    "unapplied": "36",
    "busy": "35",
    "clean": "32",
}
_NEXT_APPLY = {
    "revert": "The next apply reverts it.",
    "update": "The next apply sets what the code has.",
    "replace": "The next apply replaces it.",
    "re-create": "The next apply re-creates it.",
    "create": "The next apply creates it.",
    "destroy": "The next apply destroys it.",
    "nothing": "The next apply leaves it in place: a plan does not show it.",
}


class Style(Struct, frozen=True, kw_only=True):
    verbose: bool = False
    colour: bool = False

    def paint(self, text: str, name: str) -> str:
        return f"\x1b[{_COLOURS[name]}m{text}\x1b[0m" if self.colour and name in _COLOURS else text


def headline(report: Report) -> str:
    stacks: Counter[str] = Counter(stack.status for stack in report.stacks)
    states = ", ".join(f"{stacks[s]} {s}" for s in _COLOURS if s in stacks)
    severities = Counter(f.severity for f in report.findings if f.status == "open")
    if not severities:
        whole = not (stacks["failed"] or stacks["busy"])
        found = "No open findings" if whole else "No open findings, but the scan is incomplete"
    else:
        grades = ", ".join(f"{severities[s]} {s}" for s in SEVERITIES if s in severities)
        found = f"{count(severities.total(), 'finding')} ({grades})"
    return f"{found}. {count(len(report.stacks), 'stack')}{': ' * bool(states)}{states}."


def consequences(finding: Finding) -> Iterator[str]:
    if finding.next_apply:
        yield _NEXT_APPLY[finding.next_apply]
    if finding.next_apply == "revert" and any(c.verdict == "unenforced" for c in finding.changes):
        yield "It leaves what is unenforced."
    if finding.knock_on:
        more = len(finding.knock_on) - 5
        names = ", ".join(finding.knock_on[:5]) + (f" and {more} more" if more > 0 else "")
        yield f"That also changes {names}."
    if finding.doubt:
        yield finding.doubt


def next_commands(report: Report) -> Iterator[tuple[str, str]]:
    """What to type next, and what for."""
    for stack in report.stacks:
        if stack.status in ("drifted", "unapplied") and stack.engine:
            path, _, workspace = stack.name.partition("@")
            select = f"TF_WORKSPACE={shlex.quote(workspace)} " if workspace else ""
            yield (
                f"{select}{stack.engine} -chdir={shlex.quote(path)} plan",
                "review what an apply would do",
            )
            break


def diff(change: Change) -> list[tuple[str, str]]:
    """Lines, each with a sign: "-" for what the code or state has, "+" for the cloud's value."""
    unapplied = change.verdict == "unapplied"
    sides = [("-", "code", change.declared), ("+", "cloud", change.live)]
    if unapplied:
        sides = [("-", "cloud", change.live), ("+", "code", change.declared)]
    elif change.verdict == "conflict":
        sides.insert(0, (" ", "was", change.recorded))
    elif change.declared is None:
        same = change.recorded == change.live and not change.sensitive
        sides[0] = ("-", "was", None if same else change.recorded)

    texts = [_lines(value) for _, _, value in sides]
    if max(map(len, texts)) == 1:
        return [
            (sign, f"{label:<5} {_cut(text[0])}")
            for (sign, label, value), text in zip(sides, texts, strict=True)
            if value is not None or change.verdict == "conflict"
        ]
    old, new = (
        text if side[2] is not None else []
        for side, text in zip(sides[-2:], texts[-2:], strict=True)
    )
    rows = [(sign, label) for sign, label, value in sides[-2:] if value is not None]
    for line in list(difflib.unified_diff(old[:2000], new[:2000], n=2, lineterm=""))[3:]:
        rows.append((" ", "…") if line.startswith("@@") else (line[0], _cut(line[1:])))
    if len(rows) > _MOST_LINES:
        rows[_MOST_LINES:] = [(" ", f"… {len(rows) - _MOST_LINES} more lines in --format json")]
    return rows


def _cut(line: str) -> str:
    return line if len(line) <= _WIDEST else line[: _WIDEST - 1] + "…"


def _lines(value: Any) -> list[str]:
    if value is None:
        return ["(not set)"]
    if isinstance(value, str) and document(value) is None:
        return value.splitlines() if "\n" in value.strip() else [value.strip("\n") or '""']
    return _wrapped(_unfolded(value))


def _wrapped(value: Any, label: str = "") -> list[str]:
    """JSON, broken over lines only where it is too wide."""
    line = label + json.dumps(value, ensure_ascii=False)
    if len(line) <= 90 or not isinstance(value, dict | list):
        return [line]
    if isinstance(value, dict):
        ends, parts = "{}", [_wrapped(v, f"{json.dumps(k)}: ") for k, v in sorted(value.items())]
    else:
        ends, parts = "[]", [_wrapped(item) for item in value]
    return [label + ends[0], *(f"  {line}" for part in parts for line in part), ends[1]]


def _unfolded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unfolded(item) for key, item in value.items()}
    return document(value) or value
