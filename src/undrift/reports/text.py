"""The report for a terminal."""

from collections.abc import Iterable, Iterator

from undrift.model.errors import Problem
from undrift.model.records import stamp
from undrift.model.report import Change, Finding, Report, StackReport
from undrift.model.runs import RunReport
from undrift.model.text import count, printable
from undrift.model.unmanaged import UnmanagedReport
from undrift.reports.layout import (
    Style,
    consequences,
    context,
    diff,
    headline,
    next_commands,
    standing,
)

_INDENT = " " * 12


def render(report: Report, style: Style) -> str:
    if isinstance(report, UnmanagedReport):
        from undrift.reports.unmanaged import unmanaged

        return unmanaged(report, style)
    lines: list[str] = []
    plain = [s for s in report.stacks if not (s.findings or s.error or s.notes or style.verbose)]
    lines += (_title(stack, style) for stack in plain)
    lines += [""] * bool(plain)
    names = {stack.name for stack in plain}
    for stack in (stack for stack in report.stacks if stack.name not in names):
        lines += [_title(stack, style), *_stack(stack, style), ""]
    if style.verbose and report.skipped:
        lines += [printable(f"skipped {path}: {why}") for path, why in report.skipped.items()]
        lines.append("")
    if isinstance(report, RunReport):
        from undrift.reports.runs import actions

        lines += actions(report, style)
    lines.append(style.paint(headline(report), "bold"))
    lines += commands(list(next_commands(report)), style)
    return "\n".join(lines) + "\n"


def commands(rows: list[tuple[str, str]], style: Style) -> list[str]:
    width = max((len(command) for command, _ in rows), default=0)
    return ["", "Next:"] * bool(rows) + [
        f"  {printable(command):<{width}}  {style.paint(f'# {purpose}', 'dim')}"
        for command, purpose in rows
    ]


def _title(stack: StackReport, style: Style) -> str:
    facts = [count(stack.resources, "resource")] if stack.resources else []
    facts += [f"{stack.seconds:.1f} s"] if stack.seconds else []
    facts += [f"scanned {stamp(stack.scanned_at)}"] if stack.scanned_at else []
    parts = (
        style.paint(printable(stack.name), "bold"),
        style.paint(stack.status, stack.status),
        style.paint(", ".join(facts), "dim") if facts else "",
    )
    return "  ".join(filter(None, parts))


def problem_lines(problem: Problem) -> list[str]:
    return [printable(line.expandtabs(2)) for line in str(problem).splitlines()]


def _stack(stack: StackReport, style: Style) -> Iterator[str]:
    if stack.problem:
        yield from (f"  {line}".rstrip() for line in problem_lines(stack.problem))
    for finding in stack.findings:
        yield ""
        quiet = finding.status != "open" and not style.verbose
        yield from finding_lines(finding, style, brief=quiet)
    yield from [""] * bool(stack.findings and (stack.notes or (style.verbose and stack.dropped)))
    for note in stack.notes:
        yield style.paint(f"  note: {printable(note)}", "dim")
    for item in stack.dropped if style.verbose else ():
        where = f"{item.address} {item.path}".strip()
        yield style.paint(printable(f"  dropped {where}: {item.reason}"), "dim")


def finding_lines(finding: Finding, style: Style, *, brief: bool = False) -> Iterator[str]:
    severity = style.paint(f"{finding.severity:<8}", "dim" if brief else finding.severity)
    address = style.paint(printable(finding.address), "bold")
    yield f"  {severity}  {address}  {printable(finding.summary)}"
    facts = filter(None, (finding.id[:8], finding.kind, finding.category, finding.location))
    yield _INDENT + style.paint(printable(" · ".join(facts)), "dim")
    for change in () if brief else finding.changes:
        yield from change_lines(change, style)
    if not (brief or finding.closed_at) and (told := " ".join(consequences(finding))):
        yield _INDENT + printable(told)
    yield from (_INDENT + printable(line) for line in context(finding) if not brief)
    yield from (_INDENT + printable(line) for line in standing(finding, decisions=style.verbose))


def change_lines(change: Change, style: Style) -> Iterator[str]:
    rule = change.decision.rule if style.verbose and change.decision else None
    label = change.verdict + (f", {rule}" if rule and rule.startswith("rule") else "")
    yield f"{_INDENT}{printable(change.path)} {style.paint(f'({label})', 'dim')}"
    for sign, text in diff(change):
        yield f"{_INDENT}  {style.paint(f'{sign} {printable(text)}', sign)}"


def status(word: str, style: Style) -> str:
    """The outcome of an action."""
    waiting = word in ("planned", "refused", "busy", "queued")
    return style.paint(word, "failed" if word == "failed" else "drifted" if waiting else "clean")


def indented(text: str | None) -> Iterator[str]:
    return (f"  {printable(line)}" for line in (text or "").splitlines())


def unseen_lines(stacks: Iterable[StackReport], style: Style) -> Iterator[str]:
    for stack in stacks:
        yield f"{style.paint(printable(stack.name), 'bold')}  {status(stack.status, style)}"
        yield from (*indented(stack.error or "\n".join(stack.notes)), "")
