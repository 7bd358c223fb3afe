"""Someone's apply in progress is not drift."""

import asyncio
from collections.abc import Awaitable, Callable, Container

from undrift.drift.judge import Outcome
from undrift.engine import Session
from undrift.engine.backend import backend_of
from undrift.engine.planfile import identity
from undrift.model.errors import Busy, UndriftError
from undrift.model.locks import Lock
from undrift.model.records import now
from undrift.workflows.scanning.observation import Observation

Known = Callable[[], Awaitable[Container[str]]]
"""Gives the addresses that had a finding before this scan."""

_MOST_TARGETS = 50


async def current_lock(session: Session) -> Lock | None:
    """Local and S3 backends only: others cannot be asked without taking the lock."""
    backend, workdir = backend_of(session.workdir), session.workdir
    if backend.file:
        return backend.local_lock()
    locks = backend.config.get("dynamodb_table") or backend.config.get("use_lockfile")
    if backend.kind != "s3" or not locks:
        return None
    from undrift.clouds.aws.backend import S3Backend

    return await asyncio.to_thread(
        lambda: S3Backend(backend.config, workdir.workspace, workdir.env).lock()
    )


class Watch:
    """Start one before a plan, to learn afterwards whether an apply ran during it."""

    def __init__(self, session: Session) -> None:
        self._session, self._backend = session, backend_of(session.workdir)
        self._written = self._backend.written()

    async def undisturbed(self, seen: Observation, known: Known | None) -> bool:
        """Raises Busy under a fresh lock."""
        if not seen.found:
            return True
        # The lock first: an apply that ends between the questions has then left its trace.
        await self._refuse_if_locked(seen)
        if await self._serial_moved(seen):
            return False
        # The serial stays when state ends as it began, as after a replacement under the same
        # name. A local file is written all the same; a remote one is not.
        if self._backend.file:
            return self._backend.written() == self._written
        return known is None or await self._confirmed(seen, await known())

    async def _refuse_if_locked(self, seen: Observation) -> None:
        try:
            lock = await current_lock(self._session)
        except UndriftError as error:
            seen.notes.append(f"The state lock was not checked: {error.problem.what}")
            return
        if lock and not lock.stuck(now()):
            raise Busy(str(lock))
        if lock:
            unlock = f" If nothing is running: force-unlock {lock.id}" if lock.id else ""
            seen.notes.append(f"The lock is stuck: {lock}.{unlock}")

    async def _serial_moved(self, seen: Observation) -> bool:
        assert seen.planned
        if seen.planned.serial is None:
            return False
        _, serial = identity((await self._session.state())[:4096].decode(errors="replace"))
        return serial not in (None, seen.planned.serial)

    async def _confirmed(self, seen: Observation, known: Container[str]) -> bool:
        """Whether a second look shows what is new in the first."""
        new = {
            outcome.resource.name: outcome.kind
            for outcome in seen.found
            if _an_apply_could_cause(outcome) and outcome.resource.name not in known
        }
        if not new:
            return True
        try:
            planned = await self._session.plan(targets=list(new) * (len(new) <= _MOST_TARGETS))
        except UndriftError:
            return True  # a pending move, for one, rules targets out
        again = seen.again(planned).outcomes(seen.claims)
        return new.items() <= {(outcome.resource.name, outcome.kind) for outcome in again}


def _an_apply_could_cause(outcome: Outcome) -> bool:
    moved = (change.verdict in ("drift", "conflict") for change in outcome.changes)
    return outcome.kind == "deleted" or any(moved)
