"""Stand-ins for GitHub and GitLab, with their documented limits, over a bare repository."""

import re
from abc import abstractmethod
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from lab.hosted import Hosted, HostedPull, git
from lab.loopback import Loopback, Reply, Request

_NOT_FOUND = Reply(404, {"message": "Not Found"})


class StandIn(Loopback, Hosted):
    text_limit: int

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.token = f"{self.kind}-token-for-the-lab"
        self.stored: list[HostedPull] = []
        self._bare = folder / "remote.git"
        self._bare.mkdir(parents=True)
        git(self._bare, "init", "-q", "--bare", "-b", "main")
        self.remote = self.own_remote = str(self._bare)

    def pulls(self) -> list[HostedPull]:
        return self.stored

    def merge(self, number: int) -> None:
        pull = self.stored[number - 1]
        pull.head = self._tip(pull.branch)
        tree = git(self._bare, "merge-tree", "--write-tree", pull.base, pull.branch)
        squashed = git(self._bare, "commit-tree", tree, "-p", pull.base, "-m", pull.title)
        git(self._bare, "update-ref", f"refs/heads/{pull.base}", squashed)
        pull.state = "merged"

    def close(self, number: int) -> None:
        self.stored[number - 1].state = "closed"

    @abstractmethod
    def _shown(self, pull: HostedPull) -> dict[str, Any]: ...

    def _tip(self, branch: str) -> str:
        return git(self._bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def _too_long(self, fields: dict[str, Any], text: str) -> bool:
        return len(fields.get("title", "")) > 255 or len(fields.get(text, "")) > self.text_limit

    def _open(self, branch: str, base: str, title: str, body: str, duplicate: int) -> Reply:
        if any(p.branch == branch and p.state == "open" and not p.fork for p in self.stored):
            return Reply(duplicate, {"message": "A pull request already exists"})
        if not (title and self._tip(branch) and self._tip(base)):
            return Reply(422, {"message": "Validation Failed"})
        self.stored.append(HostedPull(len(self.stored) + 1, branch, base, title, body))
        return Reply(201, self._shown(self.stored[-1]))

    def _page(self, request: Request, pulls: list[HostedPull]) -> tuple[list[Any], int | None]:
        size = min(int(request.query.get("per_page", 20)), 100)
        page = int(request.query.get("page", 1))
        shown = [self._shown(pull) for pull in pulls[::-1][(page - 1) * size : page * size]]
        return shown, page + 1 if page * size < len(pulls) else None


class GitHub(StandIn):
    kind, repo, text_limit = "github", "acme/infra", 65_536

    def answer(self, request: Request) -> Reply:
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return Reply(401, {"message": "Bad credentials"})
        fields = request.json if request.body else {}
        if self._too_long(fields, "body"):
            return Reply(422, {"message": "Validation Failed: too long"})
        match request.method, request.path.removeprefix(f"/api/v3/repos/{self.repo}/").split("/"):
            case "GET", ["pulls"]:
                return self._list(request)
            case "POST", ["pulls"]:
                body = fields.get("body", "")
                return self._open(fields["head"], fields["base"], fields["title"], body, 422)
            case "PATCH", ["pulls", number]:
                pull = self.stored[int(number) - 1]
                for name in fields.keys() & {"title", "body", "state"}:
                    setattr(pull, name, fields[name])
                return Reply(200, self._shown(pull))
            case "POST", ["issues", number, "comments"]:
                self.stored[int(number) - 1].comments.append(fields["body"])
                return Reply(201, {"id": len(self.requests)})
        return _NOT_FOUND

    def _list(self, request: Request) -> Reply:
        state, head = request.query.get("state", "open"), request.query.get("head", "")
        pulls = [
            pull
            for pull in self.stored
            if state in ("all", "open" if pull.state == "open" else "closed")
            and (":" not in head or head == self._label(pull))
        ]
        shown, page = self._page(request, pulls)
        link = f'<{self.url}{request.path}?{urlencode(request.query | {"page": page})}>; rel="next"'
        return Reply(200, shown, {"Link": link} if page else {})

    def _label(self, pull: HostedPull) -> str:
        return f"{'stranger' if pull.fork else 'acme'}:{pull.branch}"

    def _shown(self, pull: HostedPull) -> dict[str, Any]:
        return {
            "number": pull.number,
            "html_url": f"{self.url}/{self.repo}/pull/{pull.number}",
            "title": pull.title,
            "body": pull.body or None,
            "state": "open" if pull.state == "open" else "closed",
            "merged_at": "2026-01-01T00:00:00Z" if pull.state == "merged" else None,
            "head": {
                "label": self._label(pull),
                "sha": pull.head or self._tip(pull.branch),
                "repo": {"id": 2 if pull.fork else 1},
            },
            "base": {"label": f"acme:{pull.base}", "repo": {"id": 1}},
        }


class GitLab(StandIn):
    kind, repo, text_limit = "gitlab", "acme/platform/infra", 1_000_000

    def answer(self, request: Request) -> Reply:
        if request.headers.get("private-token") != self.token:
            return Reply(401, {"message": "401 Unauthorized"})
        fields = request.json if request.body else {}
        if self._too_long(fields, "description") or self._too_long(fields, "body"):
            return Reply(400, {"message": "is too long"})
        project = f"/api/v4/projects/{quote(self.repo, safe='')}/"
        match request.method, request.path.removeprefix(project).split("/"):
            case "GET", ["merge_requests"]:
                return self._list(request)
            case "POST", ["merge_requests"]:
                ends = fields["source_branch"], fields["target_branch"]
                reply = self._open(*ends, fields["title"], "", 409)
                if reply.status == 201:
                    self._edit(self.stored[-1], fields)
                    return Reply(201, self._shown(self.stored[-1]))
                return reply
            case "PUT", ["merge_requests", iid]:
                self._edit(self.stored[int(iid) - 1], fields)
                return Reply(200, self._shown(self.stored[int(iid) - 1]))
            case "POST", ["merge_requests", iid, "notes"]:
                pull = self.stored[int(iid) - 1]
                pull.comments.append(self._obey(pull, fields["body"]))
                return Reply(201, {"id": len(self.requests)})
        return _NOT_FOUND

    def _edit(self, pull: HostedPull, fields: dict[str, Any]) -> None:
        pull.title = fields.get("title", pull.title)
        pull.body = self._obey(pull, fields.get("description", pull.body))
        events = {"close": "closed", "reopen": "open"}
        pull.state = events.get(fields.get("state_event", ""), pull.state)

    def _obey(self, pull: HostedPull, text: str) -> str:
        """Carries out the quick actions, and returns the rest."""

        def act(found: re.Match[str]) -> str:
            if found[2]:
                pull.state = "closed" if found[2] == "close" else "merged"
            return "" if found[2] else found[0]

        actions = r"(?ms)^(`{3,}).*?^\1`*$|^/(close|merge)\b[^\n]*"
        return re.sub(actions, act, text.replace("\r", "")).strip()

    def _list(self, request: Request) -> Reply:
        pulls = [
            pull
            for pull in self.stored
            if request.query.get("state", "all") in ("all", self._state(pull))
            and request.query.get("source_branch", pull.branch) == pull.branch
        ]
        shown, page = self._page(request, pulls)
        return Reply(200, shown, {"X-Next-Page": str(page or "")})

    def _state(self, pull: HostedPull) -> str:
        return "opened" if pull.state == "open" else pull.state

    def _shown(self, pull: HostedPull) -> dict[str, Any]:
        return {
            "id": 9000 + pull.number,
            "iid": pull.number,
            "web_url": f"{self.url}/{self.repo}/-/merge_requests/{pull.number}",
            "title": pull.title,
            "description": pull.body or None,
            "state": self._state(pull),
            "sha": pull.head or self._tip(pull.branch),
            "source_project_id": 2 if pull.fork else 1,
            "target_project_id": 1,
        }
