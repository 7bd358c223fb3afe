"""run: scan, attribute, decide, heal or propose, notify."""

import asyncio
from collections.abc import Callable, Sequence

from msgspec import structs

from undrift.config.shards import is_first, shard_of
from undrift.engine import Engines
from undrift.ledger import Transaction
from undrift.ledger.faults import LedgerError
from undrift.model.edits import Edit, EditReport
from undrift.model.errors import Problem, UndriftError
from undrift.model.healing import Heal
from undrift.model.progress import Progress
from undrift.model.records import Wish
from undrift.model.report import Finding, StackReport
from undrift.model.runs import RunReport
from undrift.model.stack import Stack
from undrift.workflows.healing.healer import Healer
from undrift.workflows.healing.request import Request
from undrift.workflows.project import PathLike, Project
from undrift.workflows.running import open_engines, wait
from undrift.workflows.scanning.assess import Assessment
from undrift.workflows.scanning.survey import Survey

RUNNER = "undrift run"


def run(
    *paths: PathLike,
    dry_run: bool = False,
    shard: str | None = None,
    engine: str | None = None,
    jobs: int | None = None,
    plain: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> RunReport:
    """The scheduled pipeline. A dry run scans, and says what else it would do."""

    async def work() -> RunReport:
        async with open_engines(project, plain=plain, jobs=jobs) as engines:
            assessed = await Survey(project, engines, progress).run(stacks, tidying=True)
            # The inventory needs every stack's state, so only the first shard takes it.
            whole = not paths and is_first(shard)
            return await respond(
                project, engines, assessed, dry_run=dry_run, progress=progress, inventory=whole
            )

    with Project.around(paths) as project:
        stacks = shard_of(project.discover(paths or (".",), engine), shard)
        return wait(work())


async def respond(
    project: Project,
    engines: Engines,
    assessed: Sequence[Assessment],
    *,
    dry_run: bool = False,
    progress: Callable[[Progress], None] | None = None,
    inventory: bool = False,
) -> RunReport:
    """All that follows a scan. Whatever goes wrong on the way, the alerts still go out."""
    heals, latest = list[Heal](), list(assessed)
    proposals, problems = EditReport(), list[Problem]()
    try:
        heals, latest = await _heal(project, engines, assessed, dry_run, progress)
        proposals = await _propose(project, engines, latest, dry_run)
    except UndriftError as error:
        problems.append(error.problem)
    stacks = [_with_links(item.report, proposals) for item in latest]
    if inventory and project.settings.unmanaged:
        accounts, gaps = await _unmanaged(project, engines)
        stacks += accounts
        problems += gaps
    deliveries = []
    if project.settings.notify:
        from undrift.workflows.alerting.notify import notify

        # Only these stacks: another shard may be about to heal what it has just recorded.
        names = [stack.name for stack in stacks]
        try:
            deliveries = await asyncio.to_thread(notify, project, dry_run=dry_run, stacks=names)
        except LedgerError as error:  # The report is then the only word of what was found.
            problems.append(error.problem)
    return RunReport(
        stacks=tuple(stacks),
        dry_run=dry_run,
        heals=tuple(heals),
        proposals=proposals,
        deliveries=tuple(deliveries),
        problems=tuple(problems),
    )


async def _unmanaged(project: Project, engines: Engines) -> tuple[list[StackReport], list[Problem]]:
    from undrift.workflows.unmanaged import take_stock

    try:
        found = await take_stock(project, engines)
    except UndriftError as error:
        return [], [error.problem]
    return list(found.stacks), [
        Problem(where=g.where, what=f"{g.what}: {g.reason}") for g in found.gaps
    ]


async def _heal(
    project: Project,
    engines: Engines,
    assessed: Sequence[Assessment],
    dry_run: bool,
    progress: Callable[[Progress], None] | None,
) -> tuple[list[Heal], list[Assessment]]:
    def controls(tx: Transaction) -> tuple[set[str], dict[str, str]]:
        return set(tx.approvals.all()), {id: p.signature for id, p in tx.proposals.all().items()}

    approved, shown = project.ledger.read(controls)
    healer, heals = Healer(project, engines, RUNNER, progress), []
    for item in (item for item in assessed if item.learnt and item.observation):
        for finding in item.report.findings:
            action = finding.decision and finding.decision.action
            if finding.status != "open" or finding.address not in item.outcomes:
                continue
            if action == "heal" or (action == "approve" and finding.id in approved):
                request = Request(apply=not dry_run, unattended=True)
            elif action == "approve" and shown.get(finding.id) != finding.signature:
                request = Request()  # Only shown, so that there is a heal to approve.
            else:
                continue
            heals.append(await healer.heal(item, finding, request))
    return heals, [healer.verified.get(item.report.name, item) for item in assessed]


def _belongs_in_code(project: Project, finding: Finding) -> bool:
    """What is not reverted by itself may well be right."""
    decision = finding.decision
    if (
        finding.replacements
        or finding.status != "open"
        or finding.kind not in ("changed", "deleted")
        or not decision
    ):
        return False
    alerts_only = project.policy(finding.stack, project.library.about([])).mode == "alert"
    return not alerts_only and not finding.doubt and (decision.tier != 1 or bool(finding.ticket))


async def _propose(
    project: Project, engines: Engines, assessed: Sequence[Assessment], dry_run: bool
) -> EditReport:
    from undrift.workflows.proposing.proposals import has_forge, tracked_code
    from undrift.workflows.proposing.reverse import propose_each_stack, record

    chosen = {
        finding.id: finding
        for item in assessed
        for finding in item.report.findings
        if item.learnt and _belongs_in_code(project, finding)
    }
    wishes = project.ledger.read(lambda tx: tx.wishes.all())
    if not (chosen or wishes) or not has_forge(project):
        return EditReport()
    if dry_run:
        reason = "it would be proposed as a pull request, if a plan proves the edit"
        return EditReport(
            edits=tuple(Edit(finding=f, status="planned", reason=reason) for f in chosen.values())
        )
    if not chosen:
        return await propose_each_stack(project, engines, [])
    names = {finding.stack for finding in chosen.values()}
    with tracked_code(project) as place:
        stacks: list[Stack] = [
            structs.replace(item.stack, root=place.root)
            for item in assessed
            if item.stack and item.report.name in names
        ]
        wanted = [
            (item, finding, wishes.get(finding.id, Wish()))
            for item in await Survey(place, engines).run(stacks, investigating=False)
            for finding in item.report.findings
            if item.learnt and finding.id in chosen
        ]
        report = await propose_each_stack(place, engines, wanted)
    record(project, report, RUNNER)
    return report


def _with_links(report: StackReport, proposals: EditReport) -> StackReport:
    urls = {each.stack: each.url for each in proposals.pull_requests}
    proposed = {item.finding.id for item in proposals.edits if item.status == "proposed"}
    findings = tuple(
        structs.replace(f, pull_request=urls.get(f.stack)) if f.id in proposed else f
        for f in report.findings
    )
    return structs.replace(report, findings=findings)
