"""Systems other than Linux, as far as taking things away from this one can show them."""

import json
import sys

import pytest

from lab.plans import plan, resource

pytestmark = pytest.mark.lab

MACOS = """
import ctypes, os, sys
for name in ("memfd_create", "pidfd_open", "sched_getaffinity", "O_TMPFILE", "O_PATH"):
    vars(os).pop(name, None)
os.process_cpu_count = os.cpu_count
ctypes.CDLL = lambda *_: None

def absent(path):
    return str(path).startswith(("/proc", "/sys", "/dev/shm"))

def without(real):
    def call(path, *arguments, **options):
        return real("/absent" + str(path) if absent(path) else path, *arguments, **options)
    return call

for name in ("access", "stat", "lstat", "statvfs", "readlink", "listdir", "scandir"):
    setattr(os, name, without(getattr(os, name)))

def audit(event, arguments):
    if event in ("open", "os.mkdir") and absent(arguments[0]):
        raise FileNotFoundError(2, "No such file or directory", arguments[0])

sys.addaudithook(audit)
"""
WINDOWS = """
# These have their own ways there, so they are loaded first.
import asyncio, filelock, os, platformdirs, signal, subprocess, sys, uuid
for name in "killpg setsid getpgid getuid geteuid uname fork memfd_create O_NOFOLLOW".split():
    vars(os).pop(name, None)
del signal.SIGKILL, signal.SIGHUP
sys.modules.update(dict.fromkeys(["fcntl", "pwd", "grp", "resource", "termios"]))
"""


def run_on(system, box, *words, **env):
    command = [sys.executable, "-c", f"{system}\nfrom undrift.cli import main\nmain()", *words]
    return box._run(command, box.root, env, check=False)


@pytest.mark.parametrize("flags", [[], ["--plain"]])
def test_a_scan_without_memfd_dev_shm_or_proc(drifted, tmp_path_factory, flags):
    temporary = tmp_path_factory.mktemp("t")
    env = {"TMPDIR": str(temporary), "XDG_RUNTIME_DIR": ""}
    drifted.check(run_on(MACOS, drifted, "scan", "--format", "json", *flags, **env))
    assert list(temporary.iterdir()) == []


@pytest.mark.parametrize("words", ["scan", "doctor", "serve --port 0"])
def test_on_windows_a_command_that_needs_an_engine_points_to_wsl(drifted, words):
    done = run_on(WINDOWS, drifted, *words.split())
    assert done.returncode == (2 if words == "doctor" else 1)
    assert "cannot run engines on native Windows" in done.stdout + done.stderr
    assert "Use WSL" in done.stdout + done.stderr


def test_on_windows_a_saved_plan_is_still_judged(drifted, tmp_path):
    old = {"id": "a", "retention_in_days": 7}
    changed = resource("aws_cloudwatch_log_group.a", old, old | {"retention_in_days": 30})
    (file := tmp_path / "plan.json").write_bytes(plan(changed))
    done = run_on(WINDOWS, drifted, "scan", "--plan", str(file), "--format", "json")
    assert done.returncode == 2, done.stderr
    assert json.loads(done.stdout)["stacks"][0]["findings"][0]["changes"][0]["live"] == 30
