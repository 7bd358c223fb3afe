"""A stand-in for Jira Cloud's search."""

import base64
import re
from dataclasses import dataclass
from typing import Any

from lab.loopback import Loopback, Reply, Request

_PAGE = 50


@dataclass
class JiraIssue:
    key: str
    summary: str
    description: str
    labels: tuple[str, ...]
    done: bool = False


class Jira(Loopback):
    email, token = "pat@example.com", "jira-token-for-the-lab"

    def __init__(self) -> None:
        super().__init__()
        self.filed: list[JiraIssue] = []

    @property
    def settings(self) -> str:
        return f'[tickets]\nkind = "jira"\nurl = "{self.url}"\n'

    @property
    def env(self) -> dict[str, str]:
        return {"JIRA_EMAIL": self.email, "JIRA_API_TOKEN": self.token}

    def file_issue(
        self, title: str, body: str = "", labels: tuple[str, ...] = (), project: str = "OPS"
    ) -> JiraIssue:
        self.filed.append(JiraIssue(f"{project}-{len(self.filed) + 1}", title, body, labels))
        return self.filed[-1]

    def answer(self, request: Request) -> Reply:
        if request.path != "/rest/api/3/search/jql":
            return Reply(410 if request.path.endswith("/search") else 404, {"errorMessages": []})
        login = base64.b64encode(f"{self.email}:{self.token}".encode()).decode()
        if request.headers.get("authorization") != f"Basic {login}":
            refused = {"X-Seraph-LoginReason": "AUTHENTICATED_FAILED"}
            return Reply(200, {"issues": [], "isLast": True}, refused)
        jql = request.query.get("jql", "")
        terms = dict(re.findall(r'(\w+) = "([^"]*)"', jql))
        if not terms:
            return Reply(400, {"errorMessages": ["Unbounded JQL queries are not allowed here."]})
        found = [
            issue
            for issue in self.filed[::-1]
            if ("labels" not in terms or terms["labels"] in issue.labels)
            and ("project" not in terms or issue.key.startswith(f"{terms['project']}-"))
            and not (issue.done and "statusCategory != Done" in jql)
        ]
        start, fields = int(request.query.get("nextPageToken", 0)), request.query.get("fields", "")
        end = start + _PAGE
        page = {
            "issues": [_shown(i, fields) for i in found[start:end]],
            "isLast": end >= len(found),
        }
        return Reply(200, page if page["isLast"] else page | {"nextPageToken": str(end)})


def _shown(issue: JiraIssue, wanted: str) -> dict[str, Any]:
    """Each line is a paragraph, and an asterisk starts a new run of text, as a style does."""
    paragraphs = [
        {"type": "paragraph", "content": [{"type": "text", "text": t} for t in line.split("*")]}
        for line in issue.description.splitlines()
    ]
    document = {"type": "doc", "version": 1, "content": paragraphs} if paragraphs else None
    fields = {"summary": issue.summary, "description": document}
    return {"key": issue.key, "fields": {k: v for k, v in fields.items() if k in wanted.split(",")}}
