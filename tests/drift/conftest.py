import pytest

import undrift
from lab.plans import plan


@pytest.fixture
def judged(repo):
    return lambda *resources, **sections: undrift.scan_plan(plan(*resources, **sections)).stacks[0]
