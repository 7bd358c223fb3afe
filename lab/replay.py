"""Feeds written plans to the real judging and the real ledger, in place of an engine's."""

import time
from pathlib import Path
from typing import Any

from lab.plans import plan
from undrift.engine import Planned
from undrift.model.errors import UndriftError
from undrift.model.report import StackReport
from undrift.model.source import Source
from undrift.workflows.project import Project
from undrift.workflows.scanning.assess import Assessment, Past, assess
from undrift.workflows.scanning.observation import from_planned
from undrift.workflows.scanning.observe import failed
from undrift.workflows.scanning.remember import Recorder
from undrift.workflows.scanning.survey import claims_but


def replay(
    root: Path,
    *resources: dict[str, Any],
    stack: str = "app",
    lineage: str = "one",
    partial: bool = False,
    **sections: Any,
) -> StackReport:
    document = plan(*resources, **sections)
    return replay_json(root, document, stack=stack, lineage=lineage, partial=partial)


def replay_json(
    root: Path, document: bytes, *, stack: str = "app", lineage: str = "one", partial: bool = False
) -> StackReport:
    planned = Planned(
        json=document,
        source=Source(),
        engine="terraform",
        relayed=False,
        fallback=None,
        lineage=lineage,
        serial=1,
        seconds=1.0,
    )
    with Project(root) as project:
        past, claims = project.ledger.read(lambda tx: (Past.of(tx, stack), tx.stacks.claims()))
        try:
            seen = from_planned(project, stack, planned)
            seen.partial = partial
            result = assess(project, seen, past, claims_but(claims, stack))
        except UndriftError as error:
            result = Assessment(report=failed(stack, error.problem))
        result.started = time.time()
        return project.ledger.write(lambda tx: Recorder(project, tx).record(result, None))
