import os

import pytest
from hypothesis import settings


@pytest.fixture
def seeded():
    """The same few examples each time. FUZZ_EXAMPLES=20000 tries that many new ones."""
    many = int(os.environ.get("FUZZ_EXAMPLES", 0))
    return settings(derandomize=not many, max_examples=many or 100, deadline=None, database=None)
