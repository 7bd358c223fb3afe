import json
from pathlib import Path

import pytest

from undrift.config.discovery import discover, in_workspace
from undrift.config.settings import load_settings
from undrift.model.errors import UndriftError
from undrift.model.stack import Stack

PLAIN = 'resource "a" "b" {}\n'
NEEDY = 'variable "size" {}\n'
BACKEND = 'terraform {\n backend "s3" {}\n}\n'


def calls(source):
    return f'module "m" {{ source = "{source}" }}\n'


def found(root, *paths, **options):
    return discover(root, load_settings(root), [Path(path) for path in paths], **options)


def names(root, *paths):
    return [stack.name for stack in found(root, *paths).stacks]


@pytest.fixture
def mixed(repo):
    return repo(
        {
            "envs/prod/main.tf": BACKEND + calls("../../shared/net"),
            "envs/test/main.tofu": PLAIN,
            "envs/vars/main.tf": NEEDY,
            "envs/vars/terraform.tfvars": "",
            "broken/main.tf": NEEDY + "terraform {",
            "shared/net/main.tf": 'provider "aws" {}\n' + calls("./inner"),
            "shared/net/inner/main.tf": PLAIN,
            "shared/net/test/one/main.tf": calls("../.."),
            "shared/needy/main.tf": NEEDY,
            "modules/unused/main.tf": PLAIN,
            "examples/basic/main.tf": 'provider "aws" {}\n' + calls("../../envs/prod"),
            "examples/applied/main.tf": PLAIN,
            "examples/applied/terraform.tfstate": "{}",
            "envs/prod/.terraform/modules/m/main.tf": BACKEND,
            "node_modules/x/main.tf": BACKEND,
            ".infra/main.tf": BACKEND,
        }
    )


def test_root_modules_are_told_from_the_rest(mixed):
    (mixed / "envs/loop").symlink_to(mixed)
    assert names(mixed) == ["broken", "envs/prod", "envs/test", "envs/vars", "examples/applied"]
    assert found(mixed).skipped == {
        "envs/loop": "a symbolic link",
        "examples/basic": "an example or test fixture with no state or backend",
        "modules/unused": "a library module with no backend, provider or state",
        "shared/needy": "a library module: it needs var.size, and has no backend or state",
        "shared/net": "a child module of envs/prod",
        "shared/net/inner": "a child module of shared/net",
        "shared/net/test/one": "an example or test fixture with no state or backend",
    }


def test_paths_select_from_the_current_folder(mixed, monkeypatch):
    monkeypatch.chdir(mixed / "envs")
    assert names(mixed, ".", "prod/main.tf") == ["envs/prod", "envs/test", "envs/vars"]
    assert [stack.name for stack in found(mixed, ".").others] == ["broken", "examples/applied"]
    assert names(mixed, "prod@blue") == ["envs/prod@blue"]


@pytest.mark.parametrize("path", ["modules/unused", "examples/basic", ".infra"])
def test_a_named_folder_is_a_stack(mixed, repo, path):
    assert names(mixed, path) == [path]
    assert path in names(repo({"undrift.toml": f'[[stack]]\npath = "./{path}/"'}))


@pytest.mark.parametrize(
    ("path", "says"),
    [
        ("envs/prd", 'Did you mean "prod"?'),
        ("shared/net", "a child module of envs/prod"),
        ("modules", "If one of these is a stack, name its folder"),
        ("envs/vars/terraform.tfvars", "--plan"),
        ("..", "is outside"),
    ],
)
def test_a_path_without_a_stack(mixed, path, says):
    with pytest.raises(UndriftError) as raised:
        found(mixed, "envs", path)
    assert says in str(raised.value)


def test_an_empty_repository_is_not_clean(repo):
    with pytest.raises(UndriftError, match="holds no stack"):
        found(repo({}))


@pytest.mark.parametrize(
    ("patterns", "left"),
    [
        (["envs/**", "broken"], ["examples/applied"]),
        (["./broken/", "applied", "envs/*", "!envs/prod"], ["envs/prod"]),
    ],
)
def test_exclusions_do_not_promote_child_modules(mixed, repo, patterns, left):
    assert names(repo({"undrift.toml": f"exclude = {json.dumps(patterns)}"})) == left


@pytest.mark.parametrize(
    ("path", "says"),
    [
        ("envs", '"envs/**"'),
        ("envs/prd", '"envs/prod"'),
        ("shared/net", "a child"),
        ("../*", "root"),
    ],
)
def test_a_table_that_matches_no_stack(mixed, repo, path, says):
    with pytest.raises(UndriftError, match=r"undrift.toml:2: path .* matches no stack") as raised:
        found(repo({"undrift.toml": f'[[stack]]\npath = "{path}"'}))
    assert says in str(raised.value)


def test_terragrunt(repo):
    include = "include {\n path = find_in_parent_folders()\n}\n"
    unit = {"include": {"root": {"path": "${get_terragrunt_dir()}/../terragrunt.hcl"}}}
    root = repo(
        {
            "live/terragrunt.hcl": "remote_state {}",
            "live/a/terragrunt.hcl": include + 'terraform { source = "../../code//a" }',
            "live/b/terragrunt.hcl": include + 'terraform { source = "${get_repo_root()}/code/b" }',
            "live/c/terragrunt.hcl": include + 'terraform { source = "." }',
            "live/c/main.tf": PLAIN,
            "live/c/.terragrunt-cache/x/terragrunt.hcl": "",
            "common/d.hcl": 'terraform { source = "${local.live}/../code/d" }',
            "json/terragrunt.hcl": "",
            "json/unit/terragrunt.hcl.json": json.dumps(unit),
            **{f"code/{name}/main.tf": BACKEND for name in "abd"},
        }
    )
    assert names(root) == ["json/unit", "live/a", "live/b", "live/c"]
    assert all(stack.terragrunt for stack in found(root).stacks)


def test_local_workspaces_and_their_var_files(repo):
    states = {f"terraform.tfstate.d/{name}/terraform.tfstate": "{}" for name in "abc"}
    root = repo({"main.tf": NEEDY, "a.tfvars": "", "env/b.tfvars": "", **states})
    assert [(stack.name, stack.var_files) for stack in found(root).stacks] == [
        (".@a", ("a.tfvars",)),
        (".@b", ("env/b.tfvars",)),
        (".@c", ()),
    ]
    assert names(repo({"terraform.tfstate": "{}"})) == [".@a", ".@b", ".@c", "."]
    assert names(repo({"backend.tf": BACKEND})) == ["."]


def test_a_remote_backend_uses_the_selected_workspace(repo, monkeypatch):
    root = repo({"main.tf": BACKEND, ".terraform/environment": "blue"})
    assert names(root) == [".@blue"]
    monkeypatch.setenv("TF_WORKSPACE", "green")
    assert names(root) == [".@green"]


TABLES = """
    engine = "terraform"
    [[stack]]
    path = "envs/*"
    owner = "platform"
    workspaces = ["*"]
    var_files = ["{workspace}.tfvars"]
    backend_config = ["key={workspace}"]
    env = { A = "{workspace}", B = "1" }
    vars = { tags = { of = ["{workspace}", "{other}"] }, size = 1 }
    [[stack]]
    path = "**/b"
    engine = "bin/tofu"
    workspaces = ["blue"]
    env = { B = "2" }
    vars = { size = 2 }
    timeout = "1m"
"""


@pytest.fixture
def tabled(repo):
    return repo({"undrift.toml": TABLES, "envs/a/main.tf": NEEDY, "envs/b/main.tf": NEEDY})


def test_later_tables_refine_earlier_ones(tabled):
    every, blue = found(tabled).stacks
    assert blue == Stack(
        root=tabled,
        path="envs/b",
        workspace="blue",
        engine=str(tabled / "bin/tofu"),
        var_files=("blue.tfvars",),
        variables={"tags": {"of": ["blue", "{other}"]}, "size": 2},
        backend_config=("key=blue",),
        env={"A": "blue", "B": "2"},
        timeout=60,
        owner="platform",
    )
    assert (every.workspace, every.var_files) == ("*", ("{workspace}.tfvars",))
    assert in_workspace(every, "red").env == {"A": "red", "B": "1"}


def test_the_flag_beats_the_variable_which_beats_the_file(tabled, monkeypatch):
    assert found(tabled).stacks[0].engine == "terraform"
    monkeypatch.setenv("UNDRIFT_ENGINE", "TOFU")
    assert {stack.engine for stack in found(tabled).stacks} == {"tofu"}
    assert {stack.engine for stack in found(tabled, engine="terraform").stacks} == {"terraform"}


def test_a_call_in_a_comment_makes_no_child(repo):
    root = repo({"a/main.tf": "# " + calls("../b") + calls("..\\\\c"), "b/a.tf": "", "c/a.tf": ""})
    assert names(root) == ["a", "b"]


def test_workspaces_in_a_folder_that_the_local_backend_names(repo):
    backend = 'terraform {\n backend "local" { workspace_dir = "states" }\n}'
    assert names(repo({"main.tf": backend, "states/a/terraform.tfstate": "{}"})) == [".@a"]
