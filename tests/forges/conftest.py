import os

import pytest

from lab.forges import GitHub, GitLab
from lab.hosted import git
from undrift.services import http


@pytest.fixture(autouse=True)
def _alone(monkeypatch):
    """No CI job, token or git setting of this machine, and no long waits."""
    for name in list(os.environ):
        if name.startswith(("GIT", "GH_", "CI_", "UNDRIFT_LEDGER")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setattr(http, "FIRST_WAIT", 0.001)


@pytest.fixture(params=["github", "gitlab", pytest.param("gitea", marks=pytest.mark.lab)])
def hosted(request, tmp_path):
    if request.param == "gitea":
        yield request.getfixturevalue("gitea").repository()
    else:
        with {"github": GitHub, "gitlab": GitLab}[request.param](tmp_path) as server:
            yield server


@pytest.fixture
def work(hosted, tmp_path, monkeypatch):
    """The user's checkout."""
    folder = tmp_path / "work"
    (folder / "app").mkdir(parents=True)
    (folder / "app/main.tf").write_bytes(b"size = 1\r\n")
    (folder / "app/main.tf").chmod(0o755)
    (folder / ".gitignore").write_text("*.tfvars\n.terraform/\n")
    (folder / "undrift.toml").write_text(hosted.settings)
    git(folder, "init", "-q", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Start")
    hosted.publish(folder)
    for name, value in hosted.env.items():
        monkeypatch.setenv(name, value)
    return folder


@pytest.fixture
def colleague(hosted, work, tmp_path):
    """Pushes a file to a branch from another clone, and returns the commit."""
    folder = tmp_path / "colleague"
    git(tmp_path, "init", "-q", str(folder))

    def push(branch, name, *options):
        git(folder, "fetch", "-q", hosted.own_remote, branch)
        git(folder, "checkout", "-q", "--detach", "FETCH_HEAD")
        (folder / name).write_text("# by a person\n")
        git(folder, "add", name)
        git(folder, "commit", "-q", *(options or ("-m", "Add a file")))
        git(folder, "push", "-qf", hosted.own_remote, f"HEAD:refs/heads/{branch}")
        return git(folder, "rev-parse", "HEAD")

    return push
