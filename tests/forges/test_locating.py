import pytest

from undrift.config.forge import ForgeSettings, locate
from undrift.model.errors import UndriftError

ACTIONS = {
    "GITHUB_SERVER_URL": "https://github.com",
    "GITHUB_API_URL": "https://api.github.com",
    "GITHUB_REPOSITORY": "x/y",
    "GITHUB_TOKEN": "the-jobs-own",
}
GITLAB_CI = {"CI_API_V4_URL": "https://x.test/lab/api/v4"}
GITEA_CI = {"GITHUB_API_URL": "https://x.test/api/v1"}


@pytest.mark.parametrize(
    ("remote", "env", "expected"),
    [
        ("git@github.com:a/b.git", {}, "github https://api.github.com a/b"),
        ("ssh://git@ssh.github.com:443/a/b", ACTIONS, "github https://api.github.com a/b"),
        ("https://u:p@gitlab.com/a/b/c.git", ACTIONS, "gitlab https://gitlab.com/api/v4 a/b/c"),
        ("https://x.test/lab/a/b.git", GITLAB_CI, "gitlab https://x.test/lab/api/v4 a/b"),
        ("https://x.test/a/b", GITEA_CI, "gitea https://x.test/api/v1 a/b"),
        ("/a/mirror.git", ACTIONS, "github https://api.github.com x/y"),
    ],
)
def test_the_forge_is_inferred(remote, env, expected):
    found = locate(ForgeSettings(), remote, env)
    assert f"{found.kind} {found.api} {found.repo}" == expected


@pytest.mark.parametrize(
    ("settings", "remote", "message"),
    [
        ({}, "git@x.test:a/b", "which forge x.test runs"),
        ({"kind": "github"}, "git@gitlab.com:a/b", "runs gitlab, not github"),
        ({"kind": "github"}, "git@x.test:a/b", "no token"),
        ({"kind": "gitea"}, "git@x.test:a/b", "GITEA_TOKEN"),
        ({"url": "https://u:p@x.test"}, "", "without a password"),
        ({"repo": "infra"}, "git@github.com:a/b", "owner/name"),
    ],
)
def test_a_doubt_is_an_error_and_the_jobs_token_stays_home(settings, remote, message):
    with pytest.raises(UndriftError, match=message):
        locate(ForgeSettings(**settings), remote, ACTIONS).token(ACTIONS)


def test_git_gets_the_token_only_for_the_forges_host():
    address = locate(ForgeSettings(), "git@github.com:a/b", {})
    assert address.git_url("git@github.com:a/b") == "https://github.com/a/b.git"
    assert address.git_url("https://x.test/a/b") is None
