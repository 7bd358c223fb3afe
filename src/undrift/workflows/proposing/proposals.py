"""One pull request for each stack, made beside the user's work and never over a person's."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from undrift.config.forge import locate
from undrift.config.settings import FILE_NAME, Settings, load_settings
from undrift.git import commits
from undrift.git.checkout import git
from undrift.git.commands import succeeds
from undrift.git.remote import Remote
from undrift.git.worktree import TrackedCheckout, worktree
from undrift.model.errors import UndriftError
from undrift.model.forge import PullRequest, PullStatus
from undrift.workflows.project import Project

if TYPE_CHECKING:
    from undrift.config.knowledge import Library
    from undrift.ledger import Ledger
    from undrift.services.forges import Forge, Pull

_MARK = re.compile(r"\A<!-- undrift change (\w+) -->\s*")


class _TrackedProject(Project):
    """Borrows what the user's project has opened or would open, and closes none of it."""

    def __init__(self, origin: Project, root: Path) -> None:
        self.origin, self.root = origin, root
        self.key, self.who = origin.key, origin.who
        self.named_ledger = origin.named_ledger
        self.checkout = TrackedCheckout(root, origin.checkout)
        linked = (root / FILE_NAME).resolve() == (origin.root / FILE_NAME).resolve()
        self.settings = origin.settings if linked else load_settings(root)

    def __exit__(self, *_: object) -> None:
        pass

    @property
    def has_ledger(self) -> bool:
        return self.origin.has_ledger

    @cached_property
    def ledger(self) -> "Ledger":
        return self.origin.ledger

    @cached_property
    def library(self) -> "Library":
        return self.origin.library


@contextmanager
def tracked_code(project: Project) -> Iterator[Project]:
    """The project as it is at the head of the tracked branch, in a work tree of its own."""
    checkout = project.checkout
    if not checkout.in_git:
        raise UndriftError(
            "is not in a git repository",
            where=str(project.root),
            next_step="Pull requests need one. Use --apply to edit the files here.",
        )
    if checkout.remote:
        head = _remote(project).fetch(checkout.branch)
    else:
        head = git(project.root, "rev-parse", "--verify", "-q", f"refs/heads/{checkout.branch}")
    if not head:
        raise UndriftError(
            f"{checkout.remote or 'this repository'} has no branch {checkout.branch}",
            next_step='Name the deployed branch in undrift.toml: branch = "…".',
        )
    with worktree(project.root, head) as root:
        yield _TrackedProject(project, root)


def forge_of(project: Project) -> "Forge":
    """Use it in a `with`, which closes its connections."""
    from undrift.services.forges import connect

    address = locate(project.settings.forge, _remote_url(project), os.environ)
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


def branch_for(stack: str) -> str:
    """Flat, since git cannot hold both `a` and `a/b`, and lower case for some file systems."""
    slug = re.sub(r"[^a-z0-9_]+", "-", stack.lower())[:80].strip("-") or "root"
    if slug != stack:
        slug += "--" + hashlib.sha256(os.fsencode(stack)).hexdigest()[:8]
    return f"undrift/{slug}"


def propose(
    project: Project, stack: str, files: Mapping[str, bytes], title: str, body: str
) -> PullRequest:
    """Opens or updates the stack's pull request. `project` comes from tracked_code."""
    root, branch, remote = project.root, branch_for(stack), _remote(project)
    content = commits.write_tree(root, project.checkout.commit, files)
    digest = commits.change_digest(root, content)
    if digest is None:
        raise UndriftError(f"{project.checkout.branch} already holds this edit", where=stack)
    with forge_of(project) as forge:
        title = forge.title(title)
        body = forge.text(f"<!-- undrift change {digest} -->\n\n{body}")
        pull = forge.open_pull(branch)
        closed = [] if pull else list(forge.pulls(branch, closed=True))
        for old in closed:
            if not old.merged and (mark := _MARK.match(old.body)) and mark[1] == digest:
                reason = "a person closed the same change; reopen it to have it kept up to date"
                return _outcome(stack, old, "declined", reason)
        tip = remote.fetch(branch)
        there = commits.untouched(root, tip) if tip else None
        if tip and not there and not _merged(project, forge, tip, closed):
            return _held(stack, pull)
        if there != content:
            new = commits.commit(root, content, title)
            if not remote.move(branch, old=tip, new=new):
                return _outcome(stack, pull, "held", f"someone else has just pushed to {branch}")
        if pull is None:
            pull = forge.create_pull(branch, project.checkout.branch, title, body)
            return _outcome(stack, pull, "opened")
        if (pull.title, pull.body.strip()) != (title, body):
            forge.edit_pull(pull.number, title, body)
        elif there == content:
            return _outcome(stack, pull, "unchanged")
        return _outcome(stack, pull, "updated")


def proposed(project: Project, stacks: Iterable[str]) -> list[str]:
    """Those that have a branch: one question to git, rather than one for each to the forge."""
    branches = _remote(project).branches("undrift/*")
    return [stack for stack in stacks if branch_for(stack) in branches]


def withdraw(project: Project, stack: str, comment: str) -> PullRequest | None:
    """Closes the stack's open pull request and deletes its branch, unless a person works on it."""
    branch, remote = branch_for(stack), _remote(project)
    with forge_of(project) as forge:
        pull = forge.open_pull(branch)
        if pull is None:
            return None
        tip = remote.fetch(branch)
        if tip and not commits.untouched(project.root, tip):
            return _held(stack, pull)
        forge.comment_on_pull(pull.number, comment)
        # Without its mark, it does not count as declined when the same drift comes back.
        forge.edit_pull(pull.number, pull.title, _MARK.sub("", pull.body) or comment, close=True)
    if tip and not remote.move(branch, old=tip, new=None):
        return _outcome(stack, pull, "closed", f"{branch} is kept: someone has just pushed to it")
    return _outcome(stack, pull, "closed")


def _merged(project: Project, forge: "Forge", tip: str, closed: "list[Pull]") -> bool:
    """Whether a person's commits are safe in the tracked branch, squashed or not."""
    if succeeds(project.root, "merge-base", "--is-ancestor", tip, project.checkout.commit):
        return True
    last = next((pull for pull in closed if pull.merged), None)
    return last is not None and forge.merged_head(last) == tip


def _held(stack: str, pull: "Pull | None") -> PullRequest:
    reason = f"a person changed {branch_for(stack)}, so it is left alone until merged or deleted"
    return _outcome(stack, pull, "held", reason)


def _outcome(stack: str, pull: "Pull | None", status: PullStatus, reason: str = "") -> PullRequest:
    number, url = (pull.number, pull.url) if pull else (0, "")
    return PullRequest(stack, number, url, branch_for(stack), status, reason)


def _remote_url(project: Project) -> str:
    name = project.checkout.remote
    return (name and git(project.root, "remote", "get-url", "--", name)) or ""


def _remote(project: Project) -> Remote:
    if project.checkout.remote is None:
        raise UndriftError(
            "this repository has no remote", next_step="Add one with `git remote add origin URL`."
        )

    def login() -> tuple[str, str] | None:
        remote_url = _remote_url(project)
        try:
            address = locate(project.settings.forge, remote_url, os.environ)
            url = address.git_url(remote_url)
            return (url, address.token(os.environ)) if url else None
        except UndriftError:
            return None  # git's own complaint says more

    # From the user's tree, where a relative remote and conditional settings hold.
    home = project.origin if isinstance(project, _TrackedProject) else project
    return Remote(home.root, project.checkout.remote, login)
