"""GitLab, where pull requests are merge requests."""

from collections.abc import Iterator, Sequence
from urllib.parse import quote

from msgspec import Struct

from undrift.services.forges.forge import Comment, Forge, Issue, Pull
from undrift.services.forges.text import without_quick_actions


class _MergeRequest(Struct):
    iid: int
    web_url: str
    title: str
    state: str
    source_project_id: int | None
    target_project_id: int
    description: str | None = None
    sha: str | None = None

    def pull(self) -> Pull:
        return Pull(
            number=self.iid,
            url=self.web_url,
            title=self.title,
            body=self.description or "",
            merged=self.state == "merged",
            head=self.sha or "",
        )


class _IssueAnswer(Struct):
    iid: int
    web_url: str
    title: str
    description: str | None = None
    labels: tuple[str, ...] = ()

    def issue(self) -> Issue:
        return Issue(
            number=self.iid,
            url=self.web_url,
            title=self.title,
            body=self.description or "",
            labels=self.labels,
        )


class GitLab(Forge):
    name = "GitLab"
    text_limit = 1_000_000

    def text(self, markdown: str) -> str:
        return super().text(without_quick_actions(markdown.replace("\r", "").strip()))

    def pulls(self, branch: str, *, closed: bool) -> Iterator[Pull]:
        query = {"source_branch": branch, "state": "all", "per_page": "100"}
        for answer in self.http.pages("/merge_requests", list[_MergeRequest], query):
            own = answer.source_project_id == answer.target_project_id
            if own and closed == (answer.state in ("closed", "merged")):
                yield answer.pull()

    def edit_pull(self, number: int, title: str, body: str, *, close: bool = False) -> None:
        self._edit(f"/merge_requests/{number}", title, body, close)

    def edit_issue(self, number: int, title: str, body: str, *, close: bool = False) -> None:
        self._edit(f"/issues/{number}", title, body, close)

    def comment_on_pull(self, number: int, body: str) -> None:
        self.http.request("POST", f"/merge_requests/{number}/notes", json={"body": self.text(body)})

    def comment_on_issue(self, number: int, body: str) -> None:
        self.http.request("POST", f"/issues/{number}/notes", json={"body": self.text(body)})

    def pull_comments(self, number: int) -> Iterator[Comment]:
        query = {"sort": "asc", "order_by": "created_at", "per_page": "100"}
        return self.http.pages(f"/merge_requests/{number}/notes", list[Comment], query)

    def edit_pull_comment(self, number: int, comment: int, body: str) -> None:
        path = f"/merge_requests/{number}/notes/{comment}"
        self.http.request("PUT", path, json={"body": self.text(body)})

    def _edit(self, path: str, title: str, body: str, close: bool) -> None:
        fields = {"title": self.title(title), "description": self.text(body)}
        state = {"state_event": "close"} if close else {}
        self.http.request("PUT", path, json=fields | state)

    def _issues(self, query: dict[str, str]) -> Iterator[Issue]:
        query = {"state": "opened", "per_page": "100"} | query
        return (answer.issue() for answer in self.http.pages("/issues", list[_IssueAnswer], query))

    def _create_issue(self, title: str, body: str, labels: Sequence[str]) -> Issue:
        fields = {"title": title, "description": body, "labels": ",".join(labels)}
        answer = self.http.request("POST", "/issues", json=fields)
        return self.http.parse(answer, _IssueAnswer).issue()

    def _create_pull(self, branch: str, base: str, title: str, body: str) -> Pull:
        ends = {"source_branch": branch, "target_branch": base}
        fields = {**ends, "title": title, "description": body, "remove_source_branch": True}
        answer = self.http.request("POST", "/merge_requests", json=fields)
        return self.http.parse(answer, _MergeRequest).pull()

    def _headers(self, token: str) -> dict[str, str]:
        return {"PRIVATE-TOKEN": token}

    def _repo_path(self) -> str:
        return f"/projects/{quote(self.address.repo, safe='')}"
