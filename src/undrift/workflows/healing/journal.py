"""What the ledger is told of one heal: what was shown, and how far it got."""

from datetime import timedelta
from typing import Literal

import msgspec
from msgspec import Struct

from undrift.ledger import Transaction
from undrift.ledger.controls import Attempt, Lease
from undrift.model.errors import Busy
from undrift.model.healing import Heal
from undrift.model.records import DryRun, Proposal, now
from undrift.model.report import Finding
from undrift.model.stack import Stack
from undrift.workflows.healing.request import Request

_DRY_RUN_COUNTS = timedelta(hours=1)


class Journal(Struct, frozen=True):
    stack: Stack
    finding: Finding
    request: Request
    who: str

    def propose(self, tx: Transaction, proposal: Proposal) -> None:
        """Keep what was shown, for `approve`."""
        shown = tx.proposals.get(self.finding.id)
        # A run in the background must not widen what a person has looked at.
        narrower = (
            shown
            and shown.attributes
            and not shown.replace
            and shown.signature == proposal.signature
        )
        if not (self.request.unattended and narrower):
            tx.proposals.put(self.finding.id, proposal)

    def outgrew(self, tx: Transaction, proposal: Proposal) -> bool:
        """Whether --apply would do something other than the dry run that this person just saw."""
        id, who = self.finding.id, self.who
        seen = tx.dry_runs.get(id)
        if not self.request.apply:
            tx.dry_runs.put(id, DryRun(who=who, until=now() + _DRY_RUN_COUNTS, proposal=proposal))
            return False
        tx.dry_runs.remove(id)
        return bool(
            seen
            and (seen.who, seen.proposal.attributes, seen.proposal.replace)
            == (who, proposal.attributes, proposal.replace)
            and seen.until > now()
            and seen.proposal.digest != proposal.digest
        )

    def begin(self, tx: Transaction) -> None:
        other = tx.attempts.get(self.stack.name)
        if other and other.lease.held(now()):
            raise Busy(f"{other.lease.who} is healing {other.address} in this stack")
        self.advance(tx, "planning")

    def advance(self, tx: Transaction, stage: Literal["planning", "applying", "verifying"]) -> None:
        lease = Lease.mine(self.who, now() + timedelta(seconds=self.stack.timeout))
        finding = self.finding
        attempt = Attempt(lease=lease, finding=finding.id, address=finding.address, stage=stage)
        tx.attempts.put(self.stack.name, attempt)

    def started(self, tx: Transaction, heal: Heal, approver: str | None) -> None:
        tx.proposals.remove(self.finding.id)
        if approver:
            tx.approvals.remove(self.finding.id)
        self.advance(tx, "applying")
        tx.audit.add(
            "heal started",
            self.who,
            self.finding,
            heal.reason + (f"; approved by {approver}" if approver else ""),
            digest=heal.digest,
            approver=approver,
            steps=msgspec.to_builtins(heal.steps),
        )

    def end(self, tx: Transaction, event: str, text: str) -> None:
        tx.attempts.remove(self.stack.name)
        tx.audit.add(event, self.who, self.finding, text)
