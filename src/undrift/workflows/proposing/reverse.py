"""Reverse pull requests: what each holds, and when it is closed."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec import structs

from undrift.engine import Engines
from undrift.ledger import Transaction
from undrift.model.edits import EditReport
from undrift.model.records import Wish
from undrift.reports import edits as wording
from undrift.workflows.adopting.editor import Editor
from undrift.workflows.adopting.wishes import Wanted, joined, proven, report_of
from undrift.workflows.project import Project


async def propose_each_stack(
    project: Project, engines: Engines, wanted: Sequence[Wanted], engine: str | None = None
) -> EditReport:
    """`project` is the tracked code. A stack with nothing left to adopt has its request closed."""
    from undrift.workflows.proposing.proposals import propose, proposed, withdraw

    reports, requests = [], []
    earlier = project.ledger.read(lambda tx: tx.wishes.all())
    held = project.ledger.read(lambda tx: [tx.findings.get(id) for id in earlier])
    imports = [f for f in held if f and f.kind == "unmanaged" and not f.closed_at]
    wishes = earlier | {finding.id: wish for _, finding, wish in wanted}
    names = {wish.stack or finding.stack: seen for seen, finding, wish in wanted}
    for name, seen in sorted(names.items()):
        # The request keeps what it already holds, for as long as that is open.
        findings = [*seen.report.findings, *(f for f in imports if earlier[f.id].stack == name)]
        findings += (finding for _, finding, wish in wanted if wish.stack == name)
        own = [
            (seen, finding, wishes[id])
            for id, finding in {finding.id: finding for finding in findings}.items()
            if id in wishes and finding.kind != "unapplied"
        ]
        editor = await proven(project, engines, own, engine)
        project.ledger.write(partial(_keep_wishes, wishes=wishes, editor=editor))
        report = report_of(editor, "proposed")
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
    for name in proposed(project, project.ledger.read(_settled) - names.keys()):
        if closed := withdraw(project, name, "The drift is gone: code and cloud agree."):
            requests.append(closed)
    project.ledger.write(_drop_wishes)
    return structs.replace(joined(reports), pull_requests=tuple(requests))


def _settled(tx: Transaction) -> set[str]:
    """Stacks without drift, and those in which all that was proposed is over."""
    over, waiting = set[str](), set[str]()
    for id, wish in tx.wishes.all().items():
        finding = tx.findings.get(id)
        done = finding is not None and finding.closed_at is not None
        (over if done else waiting).add(wish.stack or (finding.stack if finding else ""))
    quiet = {
        n for n, stack in tx.stacks.reports().items() if stack.status in ("clean", "unapplied")
    }
    return (over | quiet) - waiting


def _drop_wishes(tx: Transaction) -> None:
    for id in tx.wishes.all():
        if (finding := tx.findings.get(id)) and finding.closed_at:
            tx.wishes.remove(id)


def _keep_wishes(tx: Transaction, wishes: Mapping[str, Wish], editor: Editor) -> None:
    for item in (item for item in editor.edits if item.status == "planned"):
        tx.wishes.put(item.finding.id, wishes[item.finding.id])


def record(project: Project, report: EditReport, who: str) -> None:
    requests = {each.stack: each for each in report.pull_requests}

    def write(tx: Transaction) -> None:
        for item in report.edits:
            wish = tx.wishes.get(item.finding.id)
            request = requests.get((wish and wish.stack) or item.finding.stack)
            if item.status == "written":
                tx.audit.add("code edited", who, item.finding, ", ".join(report.files))
            elif item.status == "proposed" and request:
                if stored := tx.findings.get(item.finding.id):
                    tx.findings.put(structs.replace(stored, pull_request=request.url))
                if request.status != "unchanged":
                    tx.audit.add("proposed", who, item.finding, request.url)

    if any(item.status in ("written", "proposed") for item in report.edits):
        project.ledger.write(write)
