"""What a scan found. Every value here is already masked."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any, Literal, get_args

from msgspec import Struct

from undrift.model.errors import Problem

Verdict = Literal["drift", "unapplied", "conflict", "unenforced"]
Kind = Literal["changed", "deleted", "unapplied", "unmanaged"]
Status = Literal["open", "acknowledged", "ignored"]
Category = Literal["security", "financial", "structural", "other"]
Severity = Literal["critical", "high", "medium", "low"]
NextApply = Literal["revert", "update", "replace", "re-create", "create", "destroy", "nothing"]
StackStatus = Literal["clean", "drifted", "unapplied", "failed", "busy"]

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
CATEGORIES: tuple[Category, ...] = get_args(Category)
MASK = "(sensitive)"


def worst(*severities: Severity) -> Severity:
    return min(severities, key=SEVERITIES.index)


def finding_id(stack: str, address: str) -> str:
    return hashlib.sha256(f"{stack}\0{address}".encode()).hexdigest()[:12]


class Change(Struct, frozen=True, kw_only=True):
    """One attribute, or one member of a set, on which code, state and cloud disagree."""

    path: str
    verdict: Verdict
    sensitive: bool
    declared: Any
    recorded: Any
    live: Any
    category: Category
    severity: Severity
    summary: str
    line: int | None = None


class Finding(Struct, frozen=True, kw_only=True):
    """One resource that needs attention."""

    id: str
    signature: str
    stack: str
    address: str
    type: str
    kind: Kind
    status: Status = "open"
    category: Category
    severity: Severity
    summary: str
    actor: None = None
    changes: tuple[Change, ...] = ()
    next_apply: NextApply | None = None
    file: str | None = None
    line: int | None = None
    cloud_id: str | None = None
    tags: dict[str, str] = {}
    knock_on: tuple[str, ...] = ()
    doubt: str | None = None

    @property
    def location(self) -> str | None:
        return f"{self.file}:{self.line}" if self.file else None


class Dropped(Struct, frozen=True):
    """A difference that is no finding, and why."""

    address: str
    path: str
    reason: str


class StackReport(Struct, frozen=True, kw_only=True):
    """One stack in one workspace."""

    name: str
    status: StackStatus
    error: str | None = None
    findings: tuple[Finding, ...] = ()
    problem: Problem | None = None
    dropped: tuple[Dropped, ...] = ()
    notes: tuple[str, ...] = ()
    owner: str | None = None
    resources: int = 0
    engine: str | None = None
    relayed: bool = False
    seconds: float = 0.0


class Report(Struct, frozen=True, kw_only=True):
    """The result of a scan."""

    format_version: Literal["1"] = "1"
    stacks: tuple[StackReport, ...] = ()
    skipped: dict[str, str] = {}

    @property
    def findings(self) -> Iterator[Finding]:
        return (finding for stack in self.stacks for finding in stack.findings)

    def exit_status(self, fail_on: Severity = "low") -> int:
        """1 when a stack failed, 2 when a finding at least this severe is open, else 0."""
        if any(stack.status == "failed" for stack in self.stacks):
            return 1
        open_ = (finding for finding in self.findings if finding.status == "open")
        return 2 if any(worst(f.severity, fail_on) == f.severity for f in open_) else 0


def status_of(findings: Iterable[Finding]) -> StackStatus:
    kinds = {finding.kind for finding in findings if finding.status != "ignored"}
    if not kinds:
        return "clean"
    return "unapplied" if kinds == {"unapplied"} else "drifted"
