import asyncio
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pytest

from lab.sandbox import Sandbox
from undrift.engine import EngineError, Engines, Planned
from undrift.model.stack import Stack


class Planner:
    """Plans a sandbox's stacks, and fails the test if that changes a byte of its tree."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox

    def stack(self, path: str = ".", **settings: Any) -> Stack:
        terragrunt = (self.sandbox.root / path / "terragrunt.hcl").exists()
        return Stack(root=self.sandbox.root, path=path, terragrunt=terragrunt, **settings)

    def call(self, method: str, *args: Any, relay: bool = True, **options: Any) -> Any:
        async def run() -> Any:
            async with Engines(relay=relay, env=self.sandbox.env) as engines:
                return await getattr(engines, method)(*args, **options)

        before = _snapshot(self.sandbox.root)
        try:
            return asyncio.run(run())
        finally:
            assert _snapshot(self.sandbox.root) == before

    def plan(self, path: str = ".", *, relay: bool = True, **settings: Any) -> Planned:
        planned: Planned = self.call("plan", self.stack(path, **settings), relay=relay)
        return planned

    def failure(self, path: str = ".", **settings: Any) -> EngineError:
        with pytest.raises(EngineError) as raised:
            self.plan(path, **settings)
        return raised.value

    @staticmethod
    def actions(planned: Planned) -> Mapping[str, str]:
        changes = json.loads(planned.json).get("resource_changes", [])
        return {each["address"]: "+".join(each["change"]["actions"]) for each in changes}


def _snapshot(root: Path) -> dict[Path, int]:
    # A folder's time also gives away a file that came and went.
    paths = [path for path in (root, *root.rglob("*")) if ".git" not in path.parts]
    return {path: path.lstat().st_mtime_ns for path in paths}


@pytest.fixture
def planner(sandbox: Sandbox) -> Planner:
    return Planner(sandbox)
