"""Finds what a selector names, by a fresh look: nothing acts on an old scan."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from undrift.engine import Engines
from undrift.model.progress import Progress
from undrift.model.report import Finding, StackReport
from undrift.policy.selection import matching, select
from undrift.workflows.assess import Assessment
from undrift.workflows.project import Project
from undrift.workflows.survey import Survey


class Targets(Struct, frozen=True):
    findings: list[tuple[Assessment, Finding]]
    unseen: tuple[StackReport, ...]
    """Stacks that failed or were busy."""
    notes: tuple[str, ...]


async def find_targets(
    project: Project,
    engines: Engines,
    selectors: Sequence[str],
    engine: str | None,
    progress: Callable[[Progress], None] | None,
) -> Targets:
    """Without selectors: all that the cloud changed, and that is not acknowledged or ignored."""
    known = project.ledger.read(lambda tx: tx.findings.current(closed=True))
    found = [matching(known, selector) for selector in selectors]
    if selectors and all(found):
        stacks = project.stacks({finding.stack for each in found for finding in each}, engine)
    else:
        stacks = list(project.discover(engine=engine).stacks)
    assessed = await Survey(project, engines, progress).run(stacks)
    seen = {item.report.name: item for item in assessed if item.learnt}
    unseen = tuple(item.report for item in assessed if not item.learnt)
    current = [finding for item in seen.values() for finding in item.report.findings]
    notes = [f"{name}: {note}" for name, item in seen.items() for note in item.report.notes]
    chosen = [f for f in current if f.status == "open" and f.kind != "unapplied" and not selectors]
    for selector, earlier in zip(selectors, found, strict=True):
        if matching(current, selector) or not (earlier or unseen):
            chosen += (f for f in select(current, [selector]) if f not in chosen)
        elif earlier and all(finding.stack in seen for finding in earlier):
            notes.append(f"{selector}: code and cloud already agree.")
    return Targets([(seen[f.stack], f) for f in chosen], unseen, tuple(notes))
