"""Plans one stack and holds all that is needed to judge it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec import structs

from undrift.drift import place
from undrift.drift.code import Code
from undrift.drift.findings import Digest, Reporter, by_gravity
from undrift.drift.judge import Outcome, judge
from undrift.drift.mirrors import Claims, claims_of
from undrift.drift.plan import Plan, read_plan
from undrift.drift.secrets import Copies, Secrets
from undrift.model.errors import Busy, Problem, UndriftError
from undrift.model.report import StackReport, status_of
from undrift.model.source import Source
from undrift.model.stack import Stack
from undrift.model.text import count
from undrift.workflows.project import Project

if TYPE_CHECKING:
    from undrift.engine import Engines, Planned

_LOOKS = 3


class Observation:
    """One plan of one stack. Its values are not masked: only `report` may be shown."""

    def __init__(
        self, project: Project, name: str, plan: Plan, source: Source, digest: Digest
    ) -> None:
        self.name, self.plan = name, plan
        self.code = Code(plan.configuration, source)
        self.knowledge = project.library.about(item.type for item in plan.resources.values())
        self.secrets = Secrets(plan, self.knowledge, project.settings.reveal)
        _, accounts = place.accounts(plan, self.code)
        self.reporter = Reporter(name, self.code, self.knowledge, self.secrets, digest, accounts)
        self.doubt: str | None = None
        self.planned: Planned | None = None
        self.notes: list[str] = []
        self.partial = False
        """Only some resources were looked at."""

    @cached_property
    def claims(self) -> Claims:
        return claims_of(self.plan.resources.values(), self.knowledge)

    def check_place(self, asked: dict[str, place.Place]) -> None:
        self.doubt = place.check_place(self.plan, self.code, self.knowledge, asked)

    def outcomes(self, elsewhere: Claims) -> list[Outcome]:
        return self.looked_at(judge(self.plan, self.code, self.knowledge, elsewhere | self.claims))

    def looked_at(self, outcomes: list[Outcome]) -> list[Outcome]:
        return [o for o in outcomes if not self.partial or o.resource.action]

    def report(self, outcomes: Sequence[Outcome]) -> StackReport:
        findings = by_gravity(self.reporter.finding(o, self.doubt) for o in outcomes if o.kind)
        notes, planned = list(self.notes), self.planned
        if self.plan.deferred:
            notes.append(f"The engine deferred {count(self.plan.deferred, 'resource')} unseen.")
        if planned and planned.fallback:
            notes.append(f"Planned without the relay: {self.secrets.copies.mask(planned.fallback)}")
        return StackReport(
            name=self.name,
            status=status_of(findings),
            findings=findings,
            dropped=tuple(item for o in outcomes for item in self.reporter.dropped(o)),
            notes=tuple(notes),
            account=min(self.reporter.accounts.values(), default=None),
            resources=len(self.plan.resources),
            engine=planned.engine if planned else None,
            relayed=bool(planned and planned.relayed),
            seconds=round(planned.seconds, 2) if planned else 0.0,
        )


def from_planned(project: Project, stack: Stack, planned: "Planned") -> Observation:
    plan = read_plan(planned.json, stack.name)
    observation = Observation(project, stack.name, plan, planned.source, project.key.digest)
    observation.planned = structs.replace(planned, json=b"")
    return observation


async def observe(
    project: Project,
    engines: "Engines",
    stack: Stack,
    *,
    targets: Sequence[str] = (),
    on_start: Callable[[], None] | None = None,
) -> Observation:
    from undrift.workflows.scanning.activity import undisturbed

    with masked_failures():
        async with engines.open(stack, on_start=on_start) as session:
            for _ in range(_LOOKS):
                observation = from_planned(project, stack, await session.plan(targets=targets))
                observation.partial = bool(targets or observation.plan.deferred)
                if await undisturbed(session, observation):
                    break
            else:
                raise Busy("its state kept changing during the scan")
    observation.check_place(await _ask_place(engines, stack, observation))
    return observation


async def _ask_place(engines: "Engines", stack: Stack, seen: Observation) -> dict[str, place.Place]:
    text, names = place.probe(seen.plan, seen.code)
    if not names:
        return {}
    try:
        answer = await engines.plan(
            stack,
            targets=[f"data.{kind}.{name}" for name in names.values() for kind in place.PROBES],
            files={f"{stack.path}/undrift_place.tf": text.encode()},
        )
        return place.probed(read_plan(answer.json, stack.name), names)
    except UndriftError:
        # Not knowing the place is handled as doubt, and is no reason to lose the findings.
        return {}


@contextmanager
def masked_failures(known: Iterable[Copies] = ()) -> Iterator[None]:
    """An engine's diagnostic may quote a secret."""
    try:
        yield
    except UndriftError as error:
        fields = structs.asdict(error.problem)
        for copies in (Copies(getattr(error, "secrets", ())), *known):
            fields = {name: text and copies.mask(text) for name, text in fields.items()}
        error.problem = Problem(**fields)
        error.args = (str(error.problem),)
        raise


def failed(name: str, problem: Problem) -> StackReport:
    return StackReport(name=name, status="failed", error=str(problem), problem=problem)
