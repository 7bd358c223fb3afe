"""heal and approve: revert exactly one thing at a time, when policy allows."""

from collections.abc import Callable, Sequence

from msgspec import structs

from undrift.ledger import Transaction
from undrift.model.errors import UndriftError
from undrift.model.healing import Heal, HealReport
from undrift.model.progress import Progress
from undrift.model.records import Approval, now, stamp
from undrift.model.report import Finding
from undrift.workflows.healing.healer import Healer
from undrift.workflows.healing.request import Request
from undrift.workflows.healing.revert import chosen_changes
from undrift.workflows.project import PathLike, Project
from undrift.workflows.running import open_engines, wait
from undrift.workflows.scanning.targets import find_targets


def heal(
    *selectors: str,
    apply: bool = False,
    attributes: Sequence[str] = (),
    replace: bool = False,
    unattended: bool = False,
    engine: str | None = None,
    root: PathLike | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> HealReport:
    """Show how the selected findings would be reverted; with `apply`, revert them.

    `unattended` does only what the mode and the rules allow without a person at the keyboard.
    """
    if not selectors and (attributes or replace):
        raise UndriftError("--attribute and --replace need a finding", next_step="Name one.")
    request = Request(
        apply=apply, attributes=tuple(attributes), replace=replace, unattended=unattended
    )
    with Project(root) as project:
        return wait(heal_selected(project, selectors, request, project.who, engine, progress))


async def heal_selected(
    project: Project,
    selectors: Sequence[str],
    request: Request,
    who: str,
    engine: str | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> HealReport:
    async with open_engines(project) as engines:
        targets = await find_targets(project, engines, selectors, engine, progress)
        for _, finding in targets.findings:
            # Raised halfway, this would hide the heals that were already applied.
            chosen_changes(finding, request.attributes)
        healer = Healer(project, engines, who, progress)
        heals = [await healer.heal(*target, request) for target in targets.findings]
    return HealReport(heals=tuple(heals), unseen=targets.unseen, notes=targets.notes)


def approve(
    selector: str,
    *,
    reason: str = "",
    root: PathLike | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> HealReport:
    """Allow, once, the heal that was last shown. If none was, it is planned and shown now."""
    with Project(root) as project:
        return wait(approve_selected(project, selector, reason, project.who, progress))


async def approve_selected(
    project: Project,
    selector: str,
    reason: str,
    who: str,
    progress: Callable[[Progress], None] | None = None,
) -> HealReport:
    async with open_engines(project) as engines:
        targets = await find_targets(project, engines, [selector], None, progress)
        shown = project.ledger.read(lambda tx: tx.proposals.all())
        healer = Healer(project, engines, who, progress)
        plans = [
            await healer.heal(seen, finding, Request().repeating(shown.get(finding.id), finding))
            for seen, finding in targets.findings
        ]
    until = now() + project.settings.heal.approval_lasts

    def grant(tx: Transaction, planned: Heal, finding: Finding) -> Heal:
        proposal = tx.proposals.get(finding.id)
        if planned.status != "planned" or proposal is None:
            return planned
        if shown.get(finding.id) not in (None, proposal) or proposal.digest != planned.digest:
            return structs.replace(
                planned,
                status="refused",
                reason="it has changed since the heal was shown, and this is the heal now",
                next_step=f"If it is right, approve it: undrift approve {finding.id[:8]}",
            )
        tx.approvals.put(
            finding.id, Approval(who=who, reason=reason, until=until, proposal=proposal)
        )
        tx.audit.add(
            "approved", who, finding, reason, signature=finding.signature, digest=proposal.digest
        )
        return structs.replace(
            planned, status="approved", reason=f"by {who}, once, until {stamp(until)}"
        )

    heals = project.ledger.write(lambda tx: [grant(tx, each, each.finding) for each in plans])
    return HealReport(heals=tuple(heals), unseen=targets.unseen, notes=targets.notes)
