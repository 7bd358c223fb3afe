"""scan: find the stacks, plan them, and say what changed outside the code."""

import asyncio
import os
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

from msgspec import structs

from undrift.config.discovery import discover, in_workspace
from undrift.drift.mirrors import Claims
from undrift.engine import Engines
from undrift.model.errors import UndriftError
from undrift.model.progress import Progress
from undrift.model.report import Report, StackReport
from undrift.model.stack import Stack
from undrift.model.text import count
from undrift.workflows.observe import Observation, failed, masked_failures, observe
from undrift.workflows.project import PathLike, Project

_T = TypeVar("_T")


def scan(
    *paths: PathLike,
    engine: str | None = None,
    jobs: int | None = None,
    plain: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> Report:
    """Scan the stacks at or below `paths`, by default the current folder.

    A stack that cannot be planned is reported as failed. UndriftError is raised only when there
    is nothing to scan, or the configuration is wrong.
    """
    project = Project.around(paths)
    chosen = [Path(path).absolute() for path in paths or (".",)]
    found = discover(project.root, project.settings, chosen, engine=engine)

    async def run() -> list[StackReport]:
        async with open_engines(project, plain=plain, jobs=jobs) as engines:
            survey = Survey(project, engines, progress or (lambda _: None))
            return await survey.run(found.stacks, unseen=len(found.others))

    return Report(stacks=tuple(wait(run())), skipped=dict(found.skipped))


def open_engines(project: Project, *, plain: bool = False, jobs: int | None = None) -> Engines:
    jobs = project.settings.jobs if jobs is None else jobs
    if jobs is not None and jobs < 1:
        raise UndriftError("jobs must be at least 1")
    return Engines(relay=not plain, jobs=jobs or min(os.cpu_count() or 2, 8))


def wait(work: Coroutine[Any, Any, _T]) -> _T:
    """Run to the end, also when the caller has an event loop of its own, as a notebook does."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, work).result()
    return asyncio.run(work)


class Survey:
    """Scans stacks together, since one may manage the members of another's resource."""

    def __init__(
        self, project: Project, engines: Engines, progress: Callable[[Progress], None]
    ) -> None:
        self._project, self._engines, self._progress = project, engines, progress
        self._claims: Claims = {}
        self._reports: dict[str, StackReport] = {}
        self._unsettled: list[Observation] = []

    async def run(self, stacks: Sequence[Stack], unseen: int) -> list[StackReport]:
        expanded = await asyncio.gather(*map(self._workspaces, stacks))
        stacks = [stack for group in expanded for stack in group]
        for stack in stacks:
            self._progress(Progress(stack.name, "waiting"))
        async with asyncio.TaskGroup() as group:
            for stack in stacks:
                group.create_task(self._scan(stack))
        unseen += sum(report.status == "failed" for report in self._reports.values())
        for observation in self._unsettled:
            report = observation.report(observation.outcomes(self._claims))
            self._reports[report.name] = _with_caveat(report, unseen)
        owners = {stack.name: stack.owner for stack in stacks}
        return [
            structs.replace(report, owner=owners.get(name))
            for name, report in sorted(self._reports.items())
        ]

    async def _workspaces(self, stack: Stack) -> list[Stack]:
        if stack.workspace != "*":
            return [stack]
        try:
            with masked_failures():
                return [in_workspace(stack, name) for name in await self._engines.workspaces(stack)]
        except UndriftError as error:
            self._reports[stack.name] = failed(stack.name, error.problem)
            return []

    async def _scan(self, stack: Stack) -> None:
        def started() -> None:
            self._progress(Progress(stack.name, "planning"))

        try:
            observation = await observe(self._project, self._engines, stack, on_start=started)
            self._claims |= {
                token: f"{stack.name}:{address}" for token, address in observation.claims.items()
            }
            report = observation.report(observation.outcomes({}))
            if report.status == "drifted":
                self._unsettled.append(observation)
        except UndriftError as error:
            report = failed(stack.name, error.problem)
        self._reports[stack.name] = report
        self._progress(Progress(stack.name, "failed" if report.error else "planned"))


def _with_caveat(report: StackReport, unseen: int) -> StackReport:
    unenforced = any(c.verdict == "unenforced" for f in report.findings for c in f.changes)
    if not (unseen and unenforced):
        return report
    note = f"{count(unseen, 'stack')} not seen in this scan may manage what is marked unenforced."
    return structs.replace(report, notes=(*report.notes, note))
