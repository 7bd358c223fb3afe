"""GitHub, GitLab and Gitea behind one interface."""

from undrift.config.forge import ForgeAddress
from undrift.services.forges.forge import Comment, Forge, Issue, Pull
from undrift.services.forges.gitea import Gitea
from undrift.services.forges.github import GitHub
from undrift.services.forges.gitlab import GitLab

__all__ = ["Comment", "Forge", "Issue", "Pull", "connect"]

_KINDS: dict[str, type[Forge]] = {"github": GitHub, "gitlab": GitLab, "gitea": Gitea}


def connect(address: ForgeAddress, token: str) -> Forge:
    return _KINDS[address.kind](address, token)
