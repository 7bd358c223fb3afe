import json

import pytest

from lab.sandbox import Sandbox

# A file plays the part of the cloud.
FILES = {
    "undrift.toml": 'knowledge = ["files.toml"]',
    "files.toml": "[type.local_file]\nlocal = false\n[provider.local]\nids_carry_place = true",
}
CODE = """
    resource "local_file" "kept" {
      filename = "%(cloud)s/kept"
      content  = "managed"
    }
    resource "local_file" "lost" {
      filename = "%(cloud)s/lost"
      content  = "managed"
    }
    resource "terraform_data" "edited" { input = "%(input)s" }
"""


class Drifted(Sandbox):
    """One stack, in which a resource was deleted, one was edited and one was left alone."""

    def __init__(self, emulator, folder, engine, files):
        super().__init__(emulator, folder / "repo")
        self.write(FILES | files | {"app/main.tf": CODE % {"cloud": folder, "input": "old"}})
        self.apply("app", engine=engine)
        self.write({"app/main.tf": CODE % {"cloud": folder, "input": "new"}})
        (folder / "lost").unlink()

    @staticmethod
    def check(done):
        """The result of `scan --format json`. Returns the stack's report."""
        assert done.returncode == 2, done.stdout + done.stderr
        (stack,) = json.loads(done.stdout)["stacks"]
        assert {finding["address"]: finding["kind"] for finding in stack["findings"]} == {
            "local_file.lost": "deleted",
            "terraform_data.edited": "unapplied",
        }
        return stack


@pytest.fixture(scope="session")
def drifted_by(cloud, tmp_path_factory):
    return lambda engine, files=(): Drifted(
        cloud, tmp_path_factory.mktemp("drifted"), engine, dict(files)
    )


@pytest.fixture(scope="session")
def drifted(drifted_by):
    return drifted_by("terraform")
