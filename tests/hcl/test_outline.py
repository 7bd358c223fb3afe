import json

import pytest

from undrift.hcl.files import module_files
from undrift.hcl.outline import Outline, Variable, outline

NATIVE = """
terraform {
  backend "s3" { bucket = "b" }
  required_providers {
    aws  = { source = "acme/aws", configuration_aliases = [aws.west] }
    null = "~> 3"
  }
}
provider "aws" {}
resource aws_vpc main {}
data "aws_ami" "base" {}
ephemeral "random_password" "p" {}
action "aws_lambda_invoke" "go" {}
check "up" {
  data "http" "site" {}
}
module "net" { source = "../net" }
variable "needed" { sensitive = true }
variable "size" { default = { a = [-1, "x"] } }
"""
JSON = {
    "//": "a comment",
    "terraform": {
        "backend": {"s3": {"bucket": "b"}},
        "required_providers": {"aws": {"source": "acme/aws"}, "null": "~> 3"},
    },
    "provider": {"aws": [{}]},
    "resource": [{"aws_vpc": {"main": {}}}],
    "data": {"aws_ami": {"base": [{}]}},
    "ephemeral": {"random_password": {"p": {}}},
    "action": {"aws_lambda_invoke": {"go": {}}},
    "check": {"up": {"data": {"http": {"site": {}}}}},
    "module": {"net": {"source": "../net"}},
    "variable": {"needed": {"sensitive": True}, "size": {"default": {"a": [-1, "x"]}}},
}


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize(
    ("name", "text"), [("a.tf", NATIVE), ("a.tofu.json", json.dumps(JSON, indent=1))]
)
def test_both_syntaxes_give_the_same_outline(write, name, text, windows):
    data = text.replace("\n", "\r\n").encode("utf-8-sig") if windows else text.encode()
    assert outline(write({name: data})) == Outline(
        resource_types=frozenset({"aws_vpc"}),
        module_calls={"net": "../net"},
        backend="s3",
        backend_settings={"bucket": "b"},
        has_providers=True,
        variables={
            "needed": Variable(sensitive=True),
            "size": Variable(has_default=True, default={"a": [-1, "x"]}),
        },
    )


def test_an_override_applies_last_whatever_its_name(write):
    override = """
        terraform {
          cloud {}
        }
        module "net" { source = "./other" }
        variable "needed" { default = "x" }
    """
    found = outline(write({"main.tf": NATIVE, "a_override.tf": override}))
    assert (found.backend, found.module_calls) == ("cloud", {"net": "./other"})
    assert found.variables["needed"] == Variable(sensitive=True, has_default=True, default="x")


def test_files_are_chosen_as_each_engine_chooses(write):
    names = "a.tf a.tofu a.tf.json b.tf.json b.tofu.json .c.tf d.tf~ #e.tf# f.tf/g.tf h.tfvars"
    folder = write(dict.fromkeys(names.split(), ""))
    assert [p.name for p in module_files(folder)] == ["a.tf.json", "a.tofu", "b.tofu.json"]
    assert [p.name for p in module_files(folder, tofu=False)] == ["a.tf", "a.tf.json", "b.tf.json"]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("bad.tf", b'resource "a" "b" {\n x = \n'),
        ("bad.tf", b"\xff\xfe\x00\x01"),
        ("bad.tf", b'{"resource": {}}'),
        ("bad.tf.json", b'{"resource": '),
        ("bad.tf.json", b"[" * 100_000),
    ],
    ids=range(5),
)
def test_a_broken_file_is_flagged_and_the_others_are_read(write, name, data):
    found = outline(write({name: data, "good.tf": 'resource "aws_vpc" "a" {}'}))
    assert not found.intact
    assert "aws_vpc" in found.resource_types


def test_an_edited_file_is_read_again(write):
    assert outline(write({"a.tf": 'resource "a" "x" {}'})).resource_types == {"a"}
    assert outline(write({"a.tf": 'resource "b" "x" {}'})).resource_types == {"b"}
