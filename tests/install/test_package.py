"""From a git URL to a wheel to a fresh venv, offline: dependencies are lent by this one."""

import shlex
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from lab.sandbox import Sandbox

pytestmark = pytest.mark.lab
ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
PIP = [sys.executable, "-m", "pip", "--isolated", "--disable-pip-version-check", "--no-cache-dir"]
OFFLINE = ["--quiet", "--no-index", "--no-deps"]
IMPORT_ALL = """
import importlib, pkgutil, sys, undrift
assert undrift.__file__.startswith(sys.prefix), undrift.__file__
for found in pkgutil.walk_packages(undrift.__path__, "undrift."):
    if not found.name.endswith(("__main__", "migrations.env")):
        importlib.import_module(found.name)
"""


def closure(requirements, seen):
    for wanted in map(Requirement, requirements):
        installed = distribution(wanted.name)
        assert installed.version in wanted.specifier, f"{wanted} is not what the tests run with"
        for extra in ("", *wanted.extras):
            if (installed.name, extra) not in seen:
                seen.add((installed.name, extra))
                needs = map(Requirement, installed.requires or ())
                closure(
                    [str(n) for n in needs if not n.marker or n.marker.evaluate({"extra": extra})],
                    seen,
                )
    return {name for name, _ in seen}


def lend(requirements, folder):
    """A folder in which these, and what they need, can be imported."""
    for installed in map(distribution, closure(requirements, set())):
        for top in {file.parts[0] for file in installed.files} - {"..", "__pycache__"}:
            if not (folder / top).exists():
                (folder / top).symlink_to(installed.locate_file(top))
    return str(folder)


@pytest.fixture(scope="module")
def wheel(cloud, tmp_path_factory):
    """Built from what the Dockerfile copies, as far as git would take it."""
    source, built = Sandbox(cloud, tmp_path_factory.mktemp("git")), tmp_path_factory.mktemp("wheel")
    lines = map(str.split, (ROOT / "Dockerfile").read_text().splitlines())
    copied = [n for w in lines if w[:1] == ["COPY"] and "--from" not in w[1] for n in w[1:-1]]
    for name in (*copied, ".gitignore"):
        if (ROOT / name).is_dir():
            ignore = shutil.ignore_patterns("__pycache__")
            shutil.copytree(ROOT / name, source.root / name, ignore=ignore)
        else:
            shutil.copy(ROOT / name, source.root)
    source.commit()
    url = f"git+{source.root.as_uri()}"
    subprocess.run([*PIP, "wheel", *OFFLINE, "--no-build-isolation", "-w", built, url], check=True)
    (file,) = built.iterdir()
    return file


@pytest.fixture(scope="module")
def installed(wheel, drifted, tmp_path_factory):
    """Runs a program of a fresh venv, in a repository with drift."""
    venv.create(home := tmp_path_factory.mktemp("venv"), symlinks=True)
    install = ["--python", home / "bin/python", "install", *OFFLINE, "--no-compile", wheel]
    subprocess.run([*PIP, *install], check=True)
    every = [line for name, lines in EXTRAS.items() if name != "all" for line in lines]
    paths = {
        extras: lend(PROJECT["dependencies"] + every * extras, tmp_path_factory.mktemp("lent"))
        for extras in (False, True)
    }

    def run(program, *words, extras=False, **env):
        command = [str(home / "bin" / program), *words]
        return drifted._run(command, drifted.root, env | {"PYTHONPATH": paths[extras]}, check=False)

    run.python = str(home / "bin/python")
    return run


def test_the_wheel_holds_every_file_of_the_package(wheel):
    files = (file for file in (ROOT / "src").rglob("*") if file.is_file())
    source = {file.relative_to(ROOT / "src").as_posix() for file in files if file.suffix != ".pyc"}
    with zipfile.ZipFile(wheel) as archive:
        shipped = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert shipped == source
    assert {"undrift/py.typed", "undrift/drift/knowledge/aws.toml"} <= shipped


def test_a_scan_works_without_extras(installed, drifted):
    drifted.check(installed("undrift", "scan", "--format", "json"))


def test_with_every_extra_every_module_loads(installed):
    assert Requirement(*EXTRAS["all"]).extras == EXTRAS.keys() - {"all"}
    done = installed("python", "-c", IMPORT_ALL, extras=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("extra", "words", "ledger", "settings"),
    [
        ("server", "serve --port 0", "", ""),
        ("postgres", "worker", "postgresql://lab@{host}/ledger", ""),
        ("aws", "show", "s3://bucket/ledger", ""),
        ("aws", "unmanaged", "", ""),
        ("azure", "unmanaged", "", '[unmanaged]\nazure_subscriptions = ["{uuid}"]'),
        ("gcp", "unmanaged", "", '[unmanaged]\ngcp_scopes = ["projects/lab"]'),
        ("rego", "heal local_file.lost --apply", "", '[heal]\nrego = ["heal.rego"]'),
    ],
)
def test_a_missing_extra_comes_with_its_command(installed, drifted, extra, words, ledger, settings):
    file, url = drifted.root / "undrift.toml", drifted.emulator.url
    env = {"UNDRIFT_AZURE_URL": url, "UNDRIFT_GCP_URL": url}
    if ledger:
        host = url.removeprefix("http://")
        env |= {"UNDRIFT_LEDGER": ledger.format(host=host), "UNDRIFT_KEY": "k" * 32}
    before = file.read_text()
    uuid = "00000000-0000-0000-0000-000000000001"
    drifted.write({file.name: f"{before}\n{settings.format(uuid=uuid)}"})
    drifted.write({"heal.rego": "package undrift\ndeny := set()\n"})
    try:
        done = installed("undrift", *words.split(), **env)
    finally:
        file.write_text(before)
    said = done.stdout + done.stderr
    assert (done.returncode, f"needs the [{extra}] extra" in said) == (1, True), said
    assert "Run: " in said, said
    command = shlex.split(said.partition("Run: ")[2].splitlines()[0])
    assert command[:4] == [installed.python, "-m", "pip", "install"]
    assert set(map(Requirement, command[4:])) == set(map(Requirement, EXTRAS[extra]))
