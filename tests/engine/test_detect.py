import pytest

from undrift.engine.detect import detect
from undrift.model.stack import Stack

TOFU_LOCK = 'provider "registry.opentofu.org/hashicorp/aws" {}'


@pytest.mark.parametrize(
    ("files", "installed", "expected"),
    [
        ({}, "terraform tofu", "terraform"),
        ({}, "tofu", "tofu"),
        ({"app/main.tofu": ""}, "terraform tofu", "tofu"),
        ({"app/.terraform.lock.hcl": TOFU_LOCK}, "terraform tofu", "tofu"),
        ({".opentofu-version": "1.9"}, "terraform tofu", "tofu"),
        ({".opentofu-version": "", "app/.terraform-version": ""}, "terraform tofu", "terraform"),
        ({".tool-versions": "python 3.12\nopentofu 1.9"}, "terraform tofu", "tofu"),
    ],
)
def test_the_engine_follows_the_nearest_sign(tmp_path, files, installed, expected):
    (tmp_path / "app").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    for name in installed.split():
        (tmp_path / name).touch(0o755)
    assert detect(Stack(root=tmp_path, path="app"), {"PATH": str(tmp_path)}).name == expected
