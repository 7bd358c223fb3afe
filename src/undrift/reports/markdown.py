"""The report as Markdown. Outside text appears only in code spans and fences."""

import re
from collections.abc import Iterable, Iterator

from undrift.model.report import Finding, Report, StackReport
from undrift.model.text import printable
from undrift.reports.layout import (
    Style,
    consequences,
    context,
    diff,
    headline,
    next_commands,
    standing,
)


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def span(text: str) -> str:
    text = printable(text)
    ticks = _ticks(text, 1)
    pad = " " * (len(ticks) > 1 or not text.strip())
    return f"{ticks}{pad}{text}{pad}{ticks}"


def cell(text: str) -> str:
    # A backslash before a bar would cancel the bar's escape, and end the cell.
    return span(re.sub(r"\\(?=\|)", r"\\ ", text)).replace("|", r"\|")


def fence(lines: Iterable[str], language: str = "text") -> list[str]:
    # GitLab runs a line that starts with a slash, and finds fences less well than it renders them.
    safe = [re.sub(r"^/", " /", printable(line)) for line in lines]
    ticks = _ticks("\n".join(safe), 3)
    return [ticks + language, *safe, ticks]


def render(report: Report, style: Style) -> str:
    lines = ["## Drift report", "", f"**{headline(report)}**", ""]
    if findings := list(report.findings):
        lines += ["| Severity | Stack | Resource | Summary |", "|---|---|---|---|"]
        lines += (
            f"| {f.severity} | {cell(f.stack)} | {cell(f.address)} | {cell(f.summary)} |"
            for f in findings
        )
        lines.append("")
    for stack in report.stacks:
        if stack.findings or stack.error or stack.notes or (style.verbose and stack.dropped):
            lines += _stack(stack, style)
    if commands := [f"{command}  # {purpose}" for command, purpose in next_commands(report)]:
        lines += ["Next:", "", *fence(commands, "sh"), ""]
    return "\n".join(lines)


def _stack(stack: StackReport, style: Style) -> Iterator[str]:
    yield from (f"### {span(stack.name)}: {stack.status}", "")
    remarks = [*(stack.error or "").splitlines(), *stack.notes]
    if style.verbose:
        remarks += (f"dropped {d.address} {d.path}: {d.reason}" for d in stack.dropped)
    if remarks:
        yield from (*fence(remarks), "")
    for finding in stack.findings:
        yield from finding_lines(finding)


def finding_lines(finding: Finding) -> Iterator[str]:
    facts = [finding.severity, finding.category, finding.kind, f"id {span(finding.id)}"]
    facts += [span(finding.location)] if finding.location else []
    yield from (f"#### {span(finding.address)}", "", " · ".join(facts), "")
    body = [f"# {finding.summary}"]
    for change in finding.changes:
        body.append(f"@@ {change.path} ({change.verdict}) @@")
        body += (f"{sign} {text}" for sign, text in diff(change))
    body += (
        f"# {sentence}"
        for sentence in (
            *consequences(finding),
            *context(finding),
            *standing(finding, decisions=False),
        )
    )
    yield from (*fence(body, "diff"), "")
