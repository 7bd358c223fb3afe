"""What the dashboard and the API read."""

from datetime import timedelta
from statistics import median

import msgspec
from msgspec import Struct, structs

from undrift.ledger import Transaction, queries
from undrift.model.records import Day, Event, Freeze, now
from undrift.model.report import Finding, Severity, StackReport, is_account
from undrift.model.unmanaged import Coverage
from undrift.workflows.project import Project
from undrift.workflows.show import as_they_stand

STALE_AFTER = timedelta(days=1)
_TREND = timedelta(days=30)


class Overview(Struct, frozen=True, kw_only=True):
    stacks: list[StackReport]
    """Without their findings."""
    open_by_stack: dict[str, int]
    open_by_severity: dict[Severity, int]
    failing: list[StackReport]
    stale: list[StackReport]
    days: list[Day]
    resolved: int
    median_seconds_to_resolve: float | None
    coverage: Coverage | None
    freezes: list[Freeze]


def overview(project: Project) -> Overview:
    def read(tx: Transaction) -> Overview:
        moment = now()
        stacks = [each for name, each in tx.stacks.reports().items() if not is_account(name)]
        took = queries.seconds_to_resolve(tx.sql, moment - _TREND)
        return Overview(
            stacks=stacks,
            open_by_stack=queries.open_by_stack(tx.sql),
            open_by_severity=queries.open_by_severity(tx.sql),
            failing=[each for each in stacks if each.status == "failed"],
            stale=[
                each
                for each in stacks
                if each.status != "failed"
                and each.succeeded_at
                and moment - each.succeeded_at > STALE_AFTER
            ],
            days=tx.stacks.trend(moment - _TREND),
            resolved=len(took),
            median_seconds_to_resolve=median(took) if took else None,
            coverage=msgspec.json.decode(tx.meta("coverage") or "null", type=Coverage | None),
            freezes=_in_force(tx),
        )

    return project.ledger.read(read)


def freezes(project: Project) -> list[Freeze]:
    return project.ledger.read(_in_force)


def _in_force(tx: Transaction) -> list[Freeze]:
    return [each for each in tx.freezes.all().values() if each.until > now()]


def findings(
    project: Project, wanted: queries.Filter, after: str | None, limit: int
) -> queries.Page:
    def read(tx: Transaction) -> queries.Page:
        page = queries.page(tx.sql, wanted, after, limit)
        today = {finding.id: finding for finding in as_they_stand(project, tx, page.findings)}
        return structs.replace(page, findings=[today[finding.id] for finding in page.findings])

    return project.ledger.read(read)


def finding(project: Project, id: str) -> tuple[Finding, list[Event]] | None:
    """With its timeline, oldest first."""

    def read(tx: Transaction) -> tuple[Finding, list[Event]] | None:
        stored = tx.findings.get(id) if id.isalnum() else None
        if stored is None:
            return None
        return as_they_stand(project, tx, [stored])[0], tx.audit.events(findings=[id], limit=200)

    return project.ledger.read(read)
