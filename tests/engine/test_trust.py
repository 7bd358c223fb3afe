"""A cached provider serves only stacks whose lock file vouches for it."""

import re

import pytest

from undrift.engine.lockfile import LOCK_FILE, satisfies

PET = 'resource "random_pet" "it" {}\n'
VPC = 'resource "aws_vpc" "it" { cidr_block = "10.0.0.0/16" }\n'


@pytest.mark.lab
def test_a_lock_file_with_another_hash_is_not_served_from_the_cache(sandbox, planner):
    sandbox.write({"main.tf": VPC})
    assert planner.plan().relayed
    sandbox.write(
        {
            LOCK_FILE: f"""
                provider "registry.terraform.io/hashicorp/aws" {{
                  version = "6.46.0"
                  hashes  = ["h1:{"A" * 43}="]
                }}
            """
        }
    )
    error = planner.failure()
    assert "checksums" in str(error)
    assert "commit the lock file" in error.problem.next_step


@pytest.mark.lab
def test_a_locked_version_that_the_code_forbids(sandbox, planner):
    sandbox.write({"main.tf": PET})
    sandbox.engine(".", "init")
    assert planner.plan().fallback is None
    sandbox.write({"versions.tf": 'terraform {\n  required_providers { random = "< 3" }\n}'})
    assert "does not match configured version constraint" in " ".join(
        str(planner.failure()).split()
    )


@pytest.mark.lab
def test_the_users_own_copy_spares_the_download_and_a_changed_cache_is_replaced(
    sandbox, planner, tmp_path
):
    sandbox.write({"main.tf": PET})
    sandbox.engine(".", "init")
    lock = (sandbox.root / LOCK_FILE).read_text()
    sandbox.write({LOCK_FILE: re.sub(r"(hashes = \[)", rf'\1 "h1:{"A" * 43}=",', lock)})
    nowhere = tmp_path / "nowhere.tfrc"
    nowhere.write_text(
        f'provider_installation {{\n filesystem_mirror {{ path = "{tmp_path}" }}\n}}'
    )
    sandbox.env |= {"UNDRIFT_CACHE": str(tmp_path / "cache"), "TF_CLI_CONFIG_FILE": str(nowhere)}
    assert planner.plan().fallback is None

    (cached,) = (tmp_path / "cache").rglob("terraform-provider-random*")
    cached.unlink()
    cached.write_text("something else")

    assert planner.actions(planner.plan()) == {"random_pet.it": "create"}


@pytest.mark.parametrize(
    ("version", "constraint", "expected"),
    [
        ("6.46.0", "~> 6.0", True),
        ("7.0.0", "~> 6.0", False),
        ("6.46.1", "~> 6.46.0", True),
        ("6.47.0", "~> 6.46.0", False),
        ("6.10.0", ">= 6.9, < 7", True),
        ("6.10.0", ">= 6.9, != 6.10.0", False),
        ("6.0.0", "6", True),
        ("6.0.0-beta1", ">= 5", False),
        ("6.0.0", "newest", False),
    ],
)
def test_constraints(version, constraint, expected):
    assert satisfies(version, [constraint]) is expected
