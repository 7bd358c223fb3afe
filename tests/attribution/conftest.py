import pytest

from lab.cloudtrail import recorded
from undrift.clouds.aws import cloudtrail


@pytest.fixture
def trail(in_the_lab, monkeypatch):
    """Without the rate limit, which has a test of its own."""
    with recorded(in_the_lab) as running:
        for name, value in running.variables().items():
            monkeypatch.setenv(name, value)
        running.history.per_second = 1000
        monkeypatch.setattr(cloudtrail, "INTERVAL", 0)
        yield running
