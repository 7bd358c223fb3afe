"""The project's forge, for pull requests, tickets and alerts."""

import os
from typing import TYPE_CHECKING

from undrift.config.forge import locate
from undrift.config.settings import Settings
from undrift.git.checkout import git
from undrift.model.errors import UndriftError
from undrift.workflows.project import Project

if TYPE_CHECKING:
    from undrift.services.forges import Forge


def forge_of(project: Project) -> "Forge":
    """Use it in a `with`, which closes its connections."""
    from undrift.services.forges import connect

    address = locate(project.settings.forge, remote_url(project), os.environ)
    return connect(address, address.token(os.environ))


def has_forge(project: Project) -> bool:
    """One that is configured counts even if it cannot be used: that is an error to hear about."""
    if project.settings.forge != Settings().forge:
        return True
    try:
        with forge_of(project):
            return True
    except UndriftError:
        return False


def remote_url(project: Project) -> str:
    name = project.checkout.remote
    return (name and git(project.root, "remote", "get-url", "--", name)) or ""
