import os
import subprocess
import sys

import pytest


@pytest.fixture
def cli(tmp_path):
    """The real command, in an empty folder."""

    def run(*words, stdin=b"", **env):
        done = subprocess.run(
            [sys.executable, "-m", "undrift", *words],
            cwd=tmp_path,
            input=stdin,
            capture_output=True,
            env={"PATH": os.defpath, "HOME": str(tmp_path), "PYTHONUTF8": "1"} | env,
        )
        assert b"Traceback" not in done.stderr
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return run
