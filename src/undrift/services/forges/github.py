"""GitHub, and the part of its API that Gitea shares."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from msgspec import Struct

from undrift.services.forges.forge import Comment, Forge, Issue, Pull


class _Repo(Struct):
    id: int


class _End(Struct):
    label: str | None = None
    sha: str = ""
    repo: _Repo | None = None


class PullAnswer(Struct):
    number: int
    html_url: str
    title: str
    head: _End
    base: _End
    body: str | None = None
    merged_at: str | None = None

    @property
    def from_fork(self) -> bool:
        return self.head.repo != self.base.repo

    def pull(self) -> Pull:
        return Pull(
            number=self.number,
            url=self.html_url,
            title=self.title,
            body=self.body or "",
            merged=self.merged_at is not None,
            head=self.head.sha,
        )


class Label(Struct):
    id: int
    name: str


class _IssueAnswer(Struct):
    number: int
    html_url: str
    title: str
    body: str | None = None
    labels: list[Label] | None = None
    pull_request: dict[str, Any] | None = None

    def issue(self) -> Issue:
        return Issue(
            number=self.number,
            url=self.html_url,
            title=self.title,
            body=self.body or "",
            labels=tuple(label.name for label in self.labels or ()),
        )


class GitHub(Forge):
    name = "GitHub"
    text_limit = 65_536
    _issue_query: ClassVar[dict[str, str]] = {"state": "open", "per_page": "100"}

    def pulls(self, branch: str, *, closed: bool) -> Iterator[Pull]:
        # Without the owner, the filter is ignored.
        head = f"{self.address.repo.partition('/')[0]}:{branch}"
        query = {"head": head, "state": "closed" if closed else "open", "per_page": "100"}
        for answer in self.http.pages("/pulls", list[PullAnswer], query):
            if not answer.from_fork and (answer.head.label or "").endswith(f":{branch}"):
                yield answer.pull()

    def edit_pull(self, number: int, title: str, body: str, *, close: bool = False) -> None:
        self._edit(f"/pulls/{number}", title, body, close)

    def edit_issue(self, number: int, title: str, body: str, *, close: bool = False) -> None:
        self._edit(f"/issues/{number}", title, body, close)

    def comment_on_pull(self, number: int, body: str) -> None:
        self.comment_on_issue(number, body)

    def comment_on_issue(self, number: int, body: str) -> None:
        self.http.request("POST", f"/issues/{number}/comments", json={"body": self.text(body)})

    def pull_comments(self, number: int) -> Iterator[Comment]:
        return self.http.pages(f"/issues/{number}/comments", list[Comment], {"per_page": "100"})

    def edit_pull_comment(self, number: int, comment: int, body: str) -> None:
        self.http.request("PATCH", f"/issues/comments/{comment}", json={"body": self.text(body)})

    def _edit(self, path: str, title: str, body: str, close: bool) -> None:
        fields = {"title": self.title(title), "body": self.text(body)}
        state = {"state": "closed"} if close else {}
        self.http.request("PATCH", path, json=fields | state)

    def _issues(self, query: dict[str, str]) -> Iterator[Issue]:
        answers = self.http.pages("/issues", list[_IssueAnswer], self._issue_query | query)
        return (answer.issue() for answer in answers if answer.pull_request is None)

    def _create_issue(self, title: str, body: str, labels: Sequence[str]) -> Issue:
        fields = {"title": title, "body": body, "labels": self._labels(labels)}
        answer = self.http.request("POST", "/issues", json=fields)
        return self.http.parse(answer, _IssueAnswer).issue()

    def _labels(self, names: Sequence[str]) -> Sequence[str | int]:
        return list(names)

    def _create_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        fields = {"head": branch, "base": base, "title": title, "body": body}
        return self.http.parse(self.http.request("POST", "/pulls", json=fields), PullAnswer).pull()

    def _headers(self, token: str) -> dict[str, str]:
        return {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }

    def _repo_path(self) -> str:
        return f"/repos/{self.address.repo}"
