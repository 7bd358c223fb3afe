"""One heal from start to end: plan, ask permission, lock, check again, apply, verify."""

import shlex
from collections.abc import Callable, Sequence
from datetime import timedelta
from typing import Literal

import msgspec
from msgspec import Struct, structs

from undrift.engine import Engines
from undrift.ledger import Transaction
from undrift.ledger.controls import Attempt, Lease
from undrift.model.errors import Busy, UndriftError
from undrift.model.healing import Heal
from undrift.model.progress import Progress
from undrift.model.records import Proposal, now
from undrift.model.report import Change, Finding
from undrift.model.text import count, decode
from undrift.policy.decide import flapping, hold
from undrift.policy.tiers import parts, tier
from undrift.workflows.assess import Assessment
from undrift.workflows.locked import locked_session
from undrift.workflows.observe import masked_failures
from undrift.workflows.project import Project
from undrift.workflows.remember import circumstances, lapsed
from undrift.workflows.revert import Gated, Refusal, Revert, chosen_changes
from undrift.workflows.survey import Survey, untracked


class Request(Struct, frozen=True, kw_only=True):
    apply: bool = False
    attributes: tuple[str, ...] = ()
    replace: bool = False
    unattended: bool = False

    @property
    def options(self) -> tuple[str, ...]:
        flags = [word for path in self.attributes for word in ("--attribute", shlex.quote(path))]
        return (*flags, *["--replace"] * self.replace)


class Healer:
    """Counts the heals of one run."""

    def __init__(
        self,
        project: Project,
        engines: Engines,
        who: str,
        progress: Callable[[Progress], None] | None = None,
    ) -> None:
        self.project, self.engines, self.who = project, engines, who
        self.progress = progress or (lambda _: None)
        self.applied = 0

    async def heal(self, assessment: Assessment, finding: Finding, request: Request) -> Heal:
        assert assessment.observation
        approval = self.project.ledger.read(lambda tx: tx.approvals.get(finding.id))
        if request.unattended and approval:
            asked = approval.proposal
            request = structs.replace(request, attributes=asked.attributes, replace=asked.replace)
        job = _Job(self, assessment, finding, request)
        try:
            with masked_failures([assessment.observation.secrets.copies]):
                await job.run()
        except UndriftError as error:
            job.stopped(error)
        return job.result


class _Job:
    def __init__(
        self, healer: Healer, assessment: Assessment, finding: Finding, request: Request
    ) -> None:
        assert assessment.stack
        assert assessment.observation
        self._healer, self._project, self._ledger = healer, healer.project, healer.project.ledger
        self._assessment, self._stack = assessment, assessment.stack
        self._finding, self._request = finding, request
        self._policy = self._project.policy(finding.stack, assessment.observation.knowledge)
        self._chosen = chosen_changes(finding, request.attributes)
        self._begun = False
        self.result = Heal(finding=finding, status="planned", options=request.options)

    def _note(self, **fields: object) -> None:
        self.result = structs.replace(self.result, **fields)

    async def run(self) -> None:
        finding, request = self._finding, self._request
        changes = self._healable()
        self._ledger.read(self._check_holds)
        revert = Revert(self._assessment, finding, changes, request.replace)
        decision = self._policy.overall(finding, changes)
        # With its old values gone from state, nothing shows that the code is as it was.
        blind = (
            revert.action == "create"
            and not self._assessment.outcomes[finding.address].resource.recorded
        )
        grave = revert.action == "replace" or blind
        self._note(
            action=revert.action,
            tier=2 if grave else decision.tier,
            needs_approval=grave or decision.needs_approval,
            reason=f"Tier 2: {revert.action}s the resource" if grave else self._why(changes),
        )
        async with self._healer.engines.open(self._stack) as session:
            gated = await revert.preview(session)
        self._note(steps=gated.steps, digest=gated.digest)
        self._check_rego()
        proposal = Proposal(
            signature=finding.signature,
            digest=gated.digest,
            attributes=request.attributes,
            replace=request.replace,
        )
        self._ledger.write(lambda tx: tx.proposals.put(finding.id, proposal))
        if request.apply or request.unattended:
            self._ledger.read(self._permission)
        if request.apply:
            await self._apply(revert, gated)
            await self._verify(changes)

    def _why(self, changes: Sequence[Change]) -> str:
        tiers = [tier(self._finding, change, self._policy.knowledge) for change in parts(changes)]
        highest = max(tiers, key=lambda level: level.number or 0)
        return f"Tier {highest.number}: {highest.reason}"

    def _healable(self) -> list[Change]:
        finding = self._finding
        if finding.status == "ignored" and finding.decision:
            raise Refusal(
                f"{finding.decision.rule} ignores it: {finding.decision.reason}",
                next_step="Change that rule in undrift.toml.",
            )
        tiers = [(c, tier(finding, c, self._policy.knowledge)) for c in parts(self._chosen)]
        if not any(level.number for _, level in tiers):
            raise Refusal(tiers[0][1].reason)
        return [change for change, level in tiers if change and level.number]

    def _check_holds(self, tx: Transaction) -> None:
        today = circumstances(tx)
        stored = tx.findings.get(self._finding.id)
        if reason := hold(self._finding, today) or (
            stored and hold(lapsed(stored, today.now), today)
        ):
            frozen = reason.startswith("frozen")
            raise Refusal(
                reason, next_step="When the incident is over: undrift thaw" if frozen else None
            )

    def _check_rego(self) -> None:
        if not (files := self._project.settings.heal.rego):
            return
        from undrift.policy.rego import vetoes

        try:
            modules = {f: decode((self._project.root / f).read_bytes(), f) for f in files}
        except OSError as error:
            raise UndriftError(f"cannot be read: {error.strerror}", where=error.filename) from None
        facts = msgspec.to_builtins(self.result) | {
            "who": self._healer.who,
            "unattended": self._request.unattended,
            "now": now().isoformat(),
        }
        if denied := vetoes(modules, facts):
            raise Refusal(
                f"vetoed by policy: {'; '.join(denied)}", next_step="Ask the policy's owner."
            )

    def _permission(self, tx: Transaction) -> str | None:
        """Raises unless the heal may go ahead. Returns the approver, if it rests on one."""
        finding, result, today = self._finding, self.result, circumstances(tx)
        self._check_holds(tx)
        if self._healer.applied >= (cap := self._project.settings.heal.max_per_run):
            raise Refusal(
                f"this run has made its {count(cap, 'heal')} (heal.max_per_run)",
                next_step="See why so much has drifted, then run it again.",
            )
        decision = finding.decision
        assert decision
        if self._request.unattended:
            if reason := untracked(self._project, self._assessment):
                raise Refusal(reason, next_step="Unattended heals run only from the tracked code.")
            if self._policy.mode == "alert":
                raise Refusal("the mode is alert", next_step="Type the heal, or change heal.mode.")
        need = flapping(finding, today) or (result.needs_approval and result.reason)
        if self._request.unattended and decision.action != "heal":
            need = need or decision.reason
        if not need:
            return None
        approval = tx.approvals.get(finding.id)
        if approval and approval.until <= today.now:
            need = f"{need}; the approval has expired"
        elif approval and (approval.proposal.signature, approval.proposal.digest) != (
            finding.signature,
            result.digest,
        ):
            need = f"{need}; the approval was for another plan"
        elif approval:
            return approval.who
        raise Refusal(
            f"{need}; it needs an approval",
            next_step=f"To allow it: undrift approve {finding.id[:8]}",
        )

    async def _apply(self, revert: Revert, shown: Gated) -> None:
        self._ledger.write(self._begin)
        self._begun = True
        self._healer.progress(Progress(self._stack.name, "healing"))
        async with locked_session(self._project, self._healer.engines, self._stack) as locked:
            gated = await revert.gated(
                locked.session, shown.body, lambda: locked.plan(revert.targets, revert.replace)
            )
            if gated.digest != shown.digest:
                raise Refusal("the cloud changed during the heal", next_step="Run it again.")
            if reason := self._project.checkout.outdated_because(strict=self._request.unattended):
                raise Refusal(reason, next_step="Pull, and run it again.")
            self._ledger.write(self._commit)
            self._healer.applied += 1
            await locked.apply()
        self._ledger.write(lambda tx: self._advance(tx, "verifying"))

    def _begin(self, tx: Transaction) -> None:
        other = tx.attempts.get(self._stack.name)
        if other and other.lease.held(now()):
            raise Busy(f"{other.lease.who} is healing {other.address} in this stack")
        self._advance(tx, "planning")

    def _advance(
        self, tx: Transaction, stage: Literal["planning", "applying", "verifying"]
    ) -> None:
        lease = Lease.mine(self._healer.who, now() + timedelta(seconds=self._stack.timeout))
        finding = self._finding
        attempt = Attempt(lease=lease, finding=finding.id, address=finding.address, stage=stage)
        tx.attempts.put(self._stack.name, attempt)

    def _commit(self, tx: Transaction) -> None:
        """The last check, the approval's one use and the audit record are one transaction."""
        approver = self._permission(tx)
        if approver:
            tx.approvals.remove(self._finding.id)
        self._advance(tx, "applying")
        tx.audit.add(
            "heal started",
            self._healer.who,
            self._finding,
            self.result.reason + (f"; approved by {approver}" if approver else ""),
            digest=self.result.digest,
            approver=approver,
            steps=msgspec.to_builtins(self.result.steps),
        )

    async def _verify(self, changes: Sequence[Change]) -> None:
        finding = self._finding
        survey = Survey(self._project, self._healer.engines)
        (after,) = await survey.run([self._stack], healed=[finding.id])
        if after.learnt is None:
            raise UndriftError(
                "it was applied, but could not be verified",
                detail=after.report.error or " ".join(after.report.notes),
                next_step="Run: undrift scan",
            )
        left = next((f for f in after.report.findings if f.id == finding.id), None)
        if left and set(left.drift) & ({change.id for change in changes} or set(finding.drift)):
            raise UndriftError(
                "it was applied, but the change is still there",
                next_step="Something may have put it back at once. See: undrift history",
            )
        remains = f"; left as it was: {left.summary}" if left else ""
        self._note(status="healed", reason=f"verified by a new plan{remains}")
        self._end("healed", ", ".join(dict.fromkeys(c.path for c in changes)) or "re-created")

    def stopped(self, error: UndriftError) -> None:
        problem = error.problem
        status = (
            "refused"
            if isinstance(error, Refusal)
            else "busy"
            if isinstance(error, Busy)
            else "failed"
        )
        reason = str(structs.replace(problem, next_step=None))
        self._note(status=status, reason=reason, next_step=problem.next_step)
        if self._begun:
            self._end(f"heal {status}", reason)

    def _end(self, event: str, text: str) -> None:
        def write(tx: Transaction) -> None:
            tx.attempts.remove(self._stack.name)
            tx.audit.add(event, self._healer.who, self._finding, text)

        self._ledger.write(write)
