"""Someone's apply in progress is not drift."""

import asyncio

from undrift.engine import Session
from undrift.engine.backend import backend_of
from undrift.engine.planfile import identity
from undrift.model.errors import Busy, UndriftError
from undrift.model.locks import Lock
from undrift.model.records import now
from undrift.workflows.scanning.observe import Observation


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


async def undisturbed(session: Session, observation: Observation) -> bool:
    """False when state moved during the plan. Raises Busy under a fresh lock."""
    if not any(outcome.kind for outcome in observation.outcomes({})):
        return True
    # The lock first: an apply that ends between the two questions has then moved the serial.
    try:
        lock = await current_lock(session)
    except UndriftError as error:
        observation.notes.append(f"The state lock was not checked: {error.problem.what}")
        lock = None
    if lock and not lock.stuck(now()):
        raise Busy(str(lock))
    if lock:
        unlock = f" If nothing is running: force-unlock {lock.id}" if lock.id else ""
        observation.notes.append(f"The lock is stuck: {lock}.{unlock}")
    assert observation.planned
    if observation.planned.serial is None:
        return True
    _, serial = identity((await session.state())[:4096].decode(errors="replace"))
    return serial in (None, observation.planned.serial)
