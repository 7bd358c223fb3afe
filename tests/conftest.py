"""The emulated cloud, and repositories that are applied to it."""

from collections.abc import Iterator

import pytest

from lab.emulator import Emulator, emulator
from lab.sandbox import Sandbox


@pytest.fixture(scope="session")
def cloud() -> Iterator[Emulator]:
    """One account for the whole run: give each test's resources names of their own."""
    with emulator() as running:
        yield running


@pytest.fixture
def sandbox(cloud: Emulator, tmp_path_factory: pytest.TempPathFactory) -> Sandbox:
    return Sandbox(cloud, tmp_path_factory.mktemp("repo"))


@pytest.fixture(scope="module")
def module_sandbox(cloud: Emulator, tmp_path_factory: pytest.TempPathFactory) -> Sandbox:
    return Sandbox(cloud, tmp_path_factory.mktemp("repo"))
