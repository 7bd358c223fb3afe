"""The oldest engines. The newest are those that all other tests use."""

import shutil

import pytest

from lab import tools

pytestmark = pytest.mark.lab


@pytest.mark.parametrize(
    ("engine", "files"),
    [("terraform-oldest", {}), ("tofu-oldest", {"app/terragrunt.hcl": ""})],
    ids=["terraform", "tofu under terragrunt"],
)
def test_a_scan_with_the_oldest_engine(drifted_by, monkeypatch, engine, files):
    program, terragrunt = tools.program, tools.program("terragrunt-oldest")
    # For the apply too: versions of Terragrunt keep local state in different places.
    monkeypatch.setattr(tools, "program", lambda n: terragrunt if n == "terragrunt" else program(n))
    box = drifted_by(engine, files)
    assert shutil.which("terragrunt", path=box.env["PATH"]) == str(terragrunt)
    done = box.undrift("scan", "--format", "json", "--engine", str(program(engine)))
    assert box.check(done)["engine"] == engine.removesuffix("-oldest")
