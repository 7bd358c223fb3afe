"""Spaces, accents, links, subfolders and checkouts that cannot be written."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from lab.sandbox import Sandbox
from undrift.config.discovery import discover
from undrift.config.key import private_folder, private_place
from undrift.config.settings import Settings
from undrift.model.errors import UndriftError

PROVIDER = 'provider "aws" {}\n'
THING = 'resource "a" "b" {}\n'


def backend(settings=""):
    return f'terraform {{\n  backend "s3" {{ {settings} }}\n}}\n'


@pytest.mark.parametrize(
    ("linked", "own", "is_stack"),
    [
        ({"main.tf": PROVIDER + THING}, {}, False),
        ({"main.tf": backend() + THING, "all.auto.tfvars": ""}, {}, False),
        ({"main.tf": backend('bucket = "b"') + PROVIDER}, {}, False),
        ({"main.tf": backend('bucket = "b"') + THING}, {}, True),
        ({"main.tf": THING}, {"terraform.tfstate": ""}, True),
        ({"main.tf": THING}, {"terraform.tfvars": ""}, True),
        ({"main.tf": PROVIDER}, {"own.tf": THING}, True),
    ],
)
def test_a_folder_that_others_link_to_is_a_stack_only_with_something_of_its_own(
    repo, linked, own, is_stack
):
    for folder in ("app", "common"):
        (repo / folder).mkdir()
    for name, text in (linked | own).items():
        (repo / "common" / name).write_text(text)
    for name in linked:
        (repo / "app" / name).symlink_to(f"../common/{name}")
    found = discover(repo, Settings())
    assert [stack.name for stack in found.stacks] == ["app", "common"][: 1 + is_stack]
    assert found.skipped == ({} if is_stack else {"common": "shared files that app links to"})
    assert [s.name for s in discover(repo, Settings(), [repo / "common"]).stacks] == ["common"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_named_in_latin_1(repo):
    (folder := repo / os.fsdecode(b"caf\xe9")).mkdir()
    (folder / "main.tf").write_text(THING)
    with pytest.raises(UndriftError, match=r"caf\\udce9: has a name that is not text"):
        discover(repo, Settings())


def test_the_ledger_stays_where_it_was_started(repo, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(state := tmp_path_factory.mktemp("state")))
    (repo / ".undrift").write_text("in the way")
    first = private_folder(repo)
    (repo / ".undrift").unlink()
    assert private_place(repo) == private_folder(repo) == first
    assert first.parent == state / "undrift"


def bound_by_file_modes():
    """Root overrides file modes, unless it gives up the capability to."""
    if os.geteuid():
        return []
    if not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to be bound by file modes")
    return ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]


@pytest.fixture
def estate(cloud, tmp_path):
    """One stack, whose code and values are links. A file that it manages has been deleted."""
    box = Sandbox(cloud, tmp_path / "Zoë's infra [1]")
    box.env["XDG_STATE_HOME"] = str(tmp_path / "état")
    box.write(
        {
            "à partager/main.tf": """
                variable "files" {}
                resource "local_file" "a" {
                  for_each = var.files
                  filename = each.value
                  content  = "managed"
                }
                """,
            "à partager/terraform.tfvars": f"""
                files = {{
                  "é\\u00a0$${{x}}" = "{tmp_path}/gone"
                  kept = "{tmp_path}/kept"
                }}
                """,
            "réglages.toml": 'knowledge = ["mes types.toml"]\n',
            "mes types.toml": "[type.local_file]\nlocal = false\n"
            "[provider.local]\nids_carry_place = true\n",
        }
    )
    stack = box.root / "envs/côte ouest"
    stack.mkdir(parents=True)
    for name in ("main.tf", "terraform.tfvars"):
        (stack / name).symlink_to(f"../../à partager/{name}")
    (box.root / "undrift.toml").symlink_to("réglages.toml")
    box.apply("envs/côte ouest")
    box.commit()
    (tmp_path / "gone").unlink()
    return box, stack


@pytest.mark.lab
def test_an_awkward_checkout_is_scanned_read_only_and_then_edited(estate, tmp_path):
    box, stack = estate
    prefix = bound_by_file_modes()

    def run(folder, *words):
        command = [*prefix, sys.executable, "-m", "undrift", *words, "--format", "json"]
        done = subprocess.run(command, cwd=folder, env=box.env, capture_output=True, text=True)
        assert done.returncode in (0, 2), done.stdout + done.stderr
        return json.loads(done.stdout)

    def findings(report):
        return [(s["name"], f["address"]) for s in report["stacks"] for f in s["findings"]]

    expected = [("envs/côte ouest", r'local_file.a["é\u00a0$${x}"]')]
    subprocess.run(["chmod", "-R", "a-w", box.root], check=True)
    try:
        assert subprocess.run([*prefix, "mkdir", stack / "x"], capture_output=True).returncode
        report = run(stack.parent, "scan")
        assert (len(report["stacks"]), findings(report)) == (1, expected)
        assert findings(run(stack, "show")) == expected
    finally:
        subprocess.run(["chmod", "-R", "u+w", box.root], check=True)

    run(stack, "adopt", expected[0][1], "--apply")
    assert (stack / "terraform.tfvars").is_symlink()
    assert (stack / "terraform.tfvars").read_text() == (
        f'files = {{\n  kept = "{tmp_path}/kept"\n}}\n'
    )
    assert not (box.root / ".undrift").exists()
    assert len(list(tmp_path.glob("état/undrift/*/ledger.db"))) == 1
