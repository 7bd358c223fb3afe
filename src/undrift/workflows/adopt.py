"""adopt and ignore: write the cloud's change into the code, or as a pull request."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Literal

from msgspec import structs

from undrift.edit.files import save
from undrift.engine import Engines
from undrift.ledger import Transaction
from undrift.model.edits import EditReport
from undrift.model.errors import UndriftError
from undrift.model.progress import Progress
from undrift.model.records import Wish
from undrift.model.report import Finding
from undrift.reports import edits as wording
from undrift.workflows.assess import Assessment
from undrift.workflows.drafts import draft_adoption
from undrift.workflows.editor import Editor
from undrift.workflows.ignoring import draft_ignore
from undrift.workflows.project import PathLike, Project
from undrift.workflows.running import open_engines, wait
from undrift.workflows.targets import find_targets

Wanted = tuple[Assessment, Finding, Wish]
Outlet = Literal["show", "write", "propose"]


def adopt(
    *selectors: str,
    attributes: Sequence[str] = (),
    apply: bool = False,
    pr: bool = False,
    engine: str | None = None,
    root: PathLike | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> EditReport:
    """Show the proven edit that makes the code match the cloud; write it, or propose it."""
    if attributes and not selectors:
        raise UndriftError("--attribute needs a finding", next_step="Name one.")
    with Project(root) as project:
        wish = Wish("adopt", tuple(attributes))
        return wait(
            edit(project, selectors, wish, _outlet(apply, pr), project.who, engine, progress)
        )


def ignore(
    selector: str,
    *,
    attributes: Sequence[str] = (),
    apply: bool = False,
    pr: bool = False,
    engine: str | None = None,
    root: PathLike | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> EditReport:
    """Leave attributes to the cloud: by ignore_changes, or by a rule where the block is shared."""
    with Project(root) as project:
        wish = Wish("ignore", tuple(attributes))
        return wait(
            edit(project, [selector], wish, _outlet(apply, pr), project.who, engine, progress)
        )


def _outlet(apply: bool, pr: bool) -> Outlet:
    if apply and pr:
        raise UndriftError(
            "--apply writes here and --pr writes on a branch", next_step="Choose one."
        )
    return "write" if apply else "propose" if pr else "show"


async def edit(
    project: Project,
    selectors: Sequence[str],
    wish: Wish,
    outlet: Outlet,
    who: str,
    engine: str | None = None,
    progress: Callable[[Progress], None] | None = None,
) -> EditReport:
    from undrift.workflows.proposals import forge_of, tracked_code

    if outlet == "propose":
        with forge_of(project):
            pass  # A missing token should not cost a scan.
    with tracked_code(project) if outlet == "propose" else nullcontext(project) as place:
        async with open_engines(place) as engines:
            targets = await find_targets(place, engines, selectors, engine, progress)
            wanted = [(*target, wish) for target in targets.findings]
            if outlet == "propose":
                report = await propose_each_stack(place, engines, wanted, engine)
            else:
                editor = await _proven(place, engines, wanted, engine)
                if outlet == "write":
                    save(editor.files)
                report = _report(editor, "written" if outlet == "write" else "planned")
    record(project, report, who)
    return structs.replace(report, unseen=targets.unseen, notes=targets.notes)


async def _proven(
    project: Project,
    engines: Engines,
    wanted: Sequence[Wanted],
    engine: str | None,
) -> Editor:
    editor = Editor(project, engines, engine)
    for seen, finding, wish in wanted:
        drafter = draft_adoption if wish.verb == "adopt" else partial(draft_ignore, project)
        await editor.add(seen, finding, drafter(engines, seen, finding, wish.attributes))
    await editor.prove()
    return editor


def _report(editor: Editor, status: Literal["planned", "written", "proposed"]) -> EditReport:
    return EditReport(
        edits=tuple(
            structs.replace(e, status=status) if e.status == "planned" else e for e in editor.edits
        ),
        diff=editor.diff,
        files=tuple(file.label for file in editor.files),
        proof=tuple(editor.proof.values()),
    )


async def propose_each_stack(
    project: Project, engines: Engines, wanted: Sequence[Wanted], engine: str | None = None
) -> EditReport:
    """`project` is the tracked code. A stack with nothing left to adopt has its request closed."""
    from undrift.workflows.proposals import propose, proposed, withdraw

    reports, requests = [], []
    earlier = project.ledger.read(lambda tx: tx.wishes.all())
    for name, seen in sorted({finding.stack: seen for seen, finding, _ in wanted}.items()):
        # The request keeps what it already holds, for as long as that is open.
        wishes = earlier | {finding.id: wish for _, finding, wish in wanted}
        own = [
            (seen, f, wishes[f.id])
            for f in seen.report.findings
            if f.id in wishes and f.kind != "unapplied"
        ]
        editor = await _proven(project, engines, own, engine)
        project.ledger.write(partial(_keep_wishes, wishes=wishes, editor=editor))
        report = _report(editor, "proposed")
        if editor.files:
            files = {file.label: file.after for file in editor.files}
            requests.append(
                propose(project, name, files, wording.title(name), wording.body(report))
            )
            if requests[-1].status in ("held", "declined"):
                edits = (
                    structs.replace(e, status="refused", reason=requests[-1].reason)
                    for e in report.edits
                )
                report = structs.replace(report, edits=tuple(edits))
        reports.append(report)
    for name in proposed(project, project.ledger.read(_settled)):
        if closed := withdraw(project, name, "The drift is gone: code and cloud agree."):
            requests.append(closed)
    project.ledger.write(_drop_wishes)
    return EditReport(
        edits=tuple(item for report in reports for item in report.edits),
        diff="".join(report.diff for report in reports),
        files=tuple(name for report in reports for name in report.files),
        proof=tuple(line for report in reports for line in report.proof),
        pull_requests=tuple(requests),
    )


def _settled(tx: Transaction) -> set[str]:
    """Stacks without drift, and those in which all that was proposed is over."""
    wished = {id: tx.findings.get(id) for id in tx.wishes.all()}
    waiting = {f.stack for f in wished.values() if f and not f.closed_at}
    over = {f.stack for f in wished.values() if f and f.closed_at} - waiting
    quiet = {
        n for n, stack in tx.stacks.reports().items() if stack.status in ("clean", "unapplied")
    }
    return over | quiet


def _drop_wishes(tx: Transaction) -> None:
    for id in tx.wishes.all():
        if (finding := tx.findings.get(id)) is None or finding.closed_at:
            tx.wishes.remove(id)


def _keep_wishes(tx: Transaction, wishes: Mapping[str, Wish], editor: Editor) -> None:
    for item in (item for item in editor.edits if item.status == "planned"):
        tx.wishes.put(item.finding.id, wishes[item.finding.id])


def record(project: Project, report: EditReport, who: str) -> None:
    requests = {each.stack: each for each in report.pull_requests}

    def write(tx: Transaction) -> None:
        for item in report.edits:
            if item.status == "written":
                tx.audit.add("code edited", who, item.finding, ", ".join(report.files))
            elif item.status == "proposed" and (request := requests.get(item.finding.stack)):
                if stored := tx.findings.get(item.finding.id):
                    tx.findings.put(structs.replace(stored, pull_request=request.url))
                if request.status != "unchanged":
                    tx.audit.add("proposed", who, item.finding, request.url)

    if any(item.status in ("written", "proposed") for item in report.edits):
        project.ledger.write(write)
