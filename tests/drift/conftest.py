import pytest

import undrift
from lab.plans import plan


@pytest.fixture(autouse=True)
def _elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UNDRIFT_KEY", "a key for the tests only")


@pytest.fixture
def judged():
    return lambda *resources, **sections: undrift.scan_plan(plan(*resources, **sections)).stacks[0]
