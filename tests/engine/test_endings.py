"""However a scan ends, it leaves no process and no file."""

import os
import signal
import socket
import subprocess
import sys
import time
import uuid

import pytest

from lab.watching import marked
from undrift.engine.planfile import PlanFile
from undrift.engine.scratch import Scratch

SCAN = """
import asyncio, pathlib
from undrift.engine import Engines
from undrift.model.stack import Stack

async def main():
    async with Engines() as engines:
        await engines.plan(Stack(root=pathlib.Path.cwd(), path="."))

asyncio.run(main())
"""


@pytest.mark.lab
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_in_the_middle_of_a_plan(sandbox, ending):
    sandbox.write({"main.tf": 'resource "aws_vpc" "it" { cidr_block = "10.0.0.0/16" }'})
    mark = uuid.uuid4().hex
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(120)
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        scan = subprocess.Popen(
            [sys.executable, "-c", SCAN],
            cwd=sandbox.root,
            env=sandbox.env | {"AWS_ENDPOINT_URL": url, "MARK": mark},
            stderr=subprocess.DEVNULL,
        )
        try:
            with silent.accept()[0]:
                running = marked(mark)
                engine = next(each for each, name in running.items() if name == "terraform")
                shadow = (engine / "cwd").resolve()
                scratch = next(p for p in shadow.parents if p.name.startswith("undrift-run-"))
                assert "terraform-provi" in running.values()
                assert b"-out=/dev/fd/" in (engine / "cmdline").read_bytes()
                assert scratch.stat().st_mode & 0o777 == 0o700
                scan.send_signal(ending)
                scan.wait(20)
                deadline = time.monotonic() + 10
                while (marked(mark) or scratch.exists()) and time.monotonic() < deadline:
                    time.sleep(0.05)
        finally:
            scan.kill()
            scan.wait()

    assert not marked(mark)
    assert not scratch.exists()


def test_what_a_dead_run_left_is_swept_and_a_live_runs_is_not(tmp_path):
    live = Scratch(tmp_path)
    dead = tmp_path / "undrift-run-dead"
    dead.mkdir()
    for folder in (dead, live.bulk):
        os.utime(folder, (0, 0))

    Scratch(tmp_path).close()

    assert list(tmp_path.iterdir()) == [live.bulk]
    live.close()


@pytest.mark.skipif(sys.platform != "linux", reason="memory files are Linux's")
def test_a_plan_has_no_name_under_a_python_built_without_memfd(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    with PlanFile(tmp_path, b"secret") as plan:
        assert (plan.read(), list(tmp_path.iterdir())) == (b"secret", [])
        assert not os.get_inheritable(plan.descriptor)
