"""Where Gitea differs from GitHub."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import ClassVar

from msgspec import Struct

from undrift.services.forges.forge import Pull
from undrift.services.forges.github import GitHub, Label, PullAnswer

_RECENTLY_CLOSED = 500


class _Commit(Struct):
    sha: str


class Gitea(GitHub):
    name = "Gitea"
    _issue_query: ClassVar[dict[str, str]] = {"state": "open", "type": "issues", "limit": "50"}

    def pulls(self, branch: str, *, closed: bool) -> Iterator[Pull]:
        # There is no filter by branch, so a long history is read only in part.
        query = {"state": "closed", "sort": "recentupdate"} if closed else {"state": "open"}
        answers = self.http.pages("/pulls", list[PullAnswer], query | {"limit": "50"})
        for answer in islice(answers, _RECENTLY_CLOSED if closed else None):
            # `label` keeps the branch's name once it is deleted; `ref` does not.
            if answer.head.label == branch and not answer.from_fork:
                yield answer.pull()

    def merged_head(self, pull: Pull) -> str:
        # The pull request's own `head.sha` can follow the branch after the merge.
        path = f"/git/commits/refs%2Fpull%2F{pull.number}%2Fhead"
        return self.http.parse(self.http.request("GET", path), _Commit).sha

    def _labels(self, names: Sequence[str]) -> Sequence[str | int]:
        # It takes ids, and does not make a missing label as the others do.
        known = self.http.pages("/labels", list[Label], {"limit": "50"}) if names else ()
        ids = {label.name: label.id for label in known}
        for name in names:
            if name not in ids:
                made = self.http.request("POST", "/labels", json={"name": name, "color": "#ededed"})
                ids[name] = self.http.parse(made, Label).id
        return [ids[name] for name in names]

    def _headers(self, token: str) -> dict[str, str]:
        return {"Authorization": f"token {token}"}
