"""Stand-ins for Azure Resource Graph and Google Cloud Asset, with their documented limits."""

import re
import time
from abc import ABC, abstractmethod
from typing import Any

from lab.loopback import Loopback, Reply, Request

TOKEN = "inventory-token"


def _refused(status: int, code: str) -> Reply:
    return Reply(status, {"error": {"code": code}})


class _Limited(Loopback, ABC):
    quota: tuple[int, float]
    """So many requests in so many seconds."""

    def __init__(self) -> None:
        super().__init__()
        self._times: list[float] = []

    def answer(self, request: Request) -> Reply:
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return _refused(401, "Unauthenticated")
        most, window = self.quota
        now = time.monotonic()
        self._times = [then for then in self._times if now - then < window]
        if len(self._times) >= most:
            return _refused(429, "RateLimiting")
        self._times.append(now)
        return self.search(request)

    @abstractmethod
    def search(self, request: Request) -> Reply: ...


class ResourceGraph(_Limited):
    quota = (15, 5.0)

    def __init__(self) -> None:
        super().__init__()
        self.rows: list[dict[str, Any]] = []
        """Of both tables, and only those that the caller may read."""

    def search(self, request: Request) -> Reply:
        if (request.method, request.path) != (
            "POST",
            "/providers/Microsoft.ResourceGraph/resources",
        ):
            return _refused(404, "NotFound")
        body = request.json
        options = body.get("options", {})
        size, start = options.get("$top", 100), int(options.get("$skipToken", 0))
        query = re.fullmatch(r"(\w+) \| project (.*) \| order by id asc", body["query"])
        if not query or size > 1000 or "api-version" not in request.query:
            return _refused(400, "BadRequest")
        rows = [row for row in self.rows if row["subscriptionId"] in body["subscriptions"]]
        if not rows:
            return _refused(403, "AccessDenied")
        containers = query[1] == "resourcecontainers"
        rows = [row for row in rows if ("/providers/" not in row["id"]) == containers]
        rows.sort(key=lambda row: row["id"])
        columns = _columns(query[2])
        data = [
            {name: _value(row, name, paths) for name, paths in columns.items()}
            for row in rows[start : start + size]
        ]
        page = {"data": data, "totalRecords": len(rows), "resultTruncated": "false"}
        if start + size < len(rows):
            more = {"$skipToken": str(start + size)}
            page |= more if "id" in columns else {"resultTruncated": "true"}
        return Reply(200, page)


def _columns(projection: str) -> dict[str, list[str]]:
    """Each column, with the properties whose first value it takes."""
    columns = re.split(r", (?=\w+(?:,| =|$))", projection)
    return {column.split()[0]: re.findall(r"properties[\w.]+", column) for column in columns}


def _value(row: dict[str, Any], name: str, paths: list[str]) -> Any:
    for path in paths:
        value: Any = row
        for step in path.split("."):
            value = value.get(step, {})
        if value:
            return value
    return row.get(name, None if name == "tags" else "")


class CloudAsset(_Limited):
    quota = (400, 60.0)

    def __init__(self) -> None:
        super().__init__()
        self.scopes: dict[str, list[dict[str, Any]]] = {}

    def search(self, request: Request) -> Reply:
        path = re.fullmatch(r"/v1/(.+):searchAllResources", request.path)
        if request.method != "GET" or not path:
            return _refused(404, "NOT_FOUND")
        if path[1] not in self.scopes:
            return _refused(403, "PERMISSION_DENIED")
        query = request.query
        size, start = min(int(query.get("pageSize", 100)), 500), int(query.get("pageToken", 0))
        types, mask = query.get("assetTypes", ".*"), query.get("readMask")
        found = [one for one in self.scopes[path[1]] if re.fullmatch(types, one["assetType"])]
        results = [
            {
                name: value
                for name, value in one.items()
                if (name in mask.split(",") if mask else name != "versionedResources")
            }
            for one in found[start : start + size]
        ]
        page: dict[str, Any] = {"results": results} if results else {}
        if start + size < len(found):
            page["nextPageToken"] = str(start + size)
        return Reply(200, page)
