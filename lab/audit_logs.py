"""Stand-ins for Azure's and Google's audit logs, AWS Config's history and the AWS Price List."""

import json
import re
from typing import Any
from urllib.parse import urlencode

from lab.cloudtrail import refusal
from lab.loopback import Loopback, Reply, Request

TOKEN = "lab-audit-token"


class _Log(Loopback):
    """One entry a page, newest first, so that every search has to page."""

    def __init__(self) -> None:
        super().__init__()
        self.entries: list[dict[str, Any]] = []

    def answer(self, request: Request) -> Reply:
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return Reply(401, {"error": {"code": "InvalidAuthenticationToken"}})
        return self.page(request)

    def page(self, request: Request) -> Reply:
        raise NotImplementedError


class ActivityLog(_Log):
    def page(self, request: Request) -> Reply:
        asked = re.fullmatch(
            r"eventTimestamp ge '(\S+)' and eventTimestamp le '\S+'"
            r"(?: and resourceGroupName eq '(\S+)')?",
            request.query.get("$filter", ""),
        )
        if not asked or request.query.get("api-version") != "2015-04-01":
            return Reply(400, {"code": "BadRequest"})
        scope = request.path.partition("/providers/")[0]
        scope += f"/resourcegroups/{asked[2]}/" if asked[2] else "/"
        found = [
            entry
            for entry in self.entries[::-1]
            if f"{entry['resourceId']}/".lower().startswith(scope.lower())
            and entry["eventTimestamp"] >= asked[1]
        ]
        at = int(request.query.get("$skipToken", 0))
        body: dict[str, Any] = {"value": found[at : at + 1]}
        if found[at + 1 :]:
            query = urlencode(request.query | {"$skipToken": at + 1})
            body["nextLink"] = f"{self.url}{request.path}?{query}"
        return Reply(200, body)


class CloudLogging(_Log):
    def page(self, request: Request) -> Reply:
        query = request.json
        since = re.search(r'timestamp>="(\S+)"', query["filter"])
        if request.path != "/v2/entries:list" or not since or len(query["filter"]) > 20_000:
            return Reply(400, {"error": {"status": "INVALID_ARGUMENT"}})
        if "pageToken" not in query:
            return Reply(200, {"nextPageToken": "0"})  # as when the search has only begun
        names = re.findall(r'"([^"]+)"', query["filter"].partition("resourceName:")[2])
        found = [
            entry
            for entry in self.entries[::-1]
            if entry["logName"].partition("/logs/")[0] in query["resourceNames"]
            and entry["timestamp"] >= since[1]
            and any(name in entry["protoPayload"]["resourceName"] for name in names)
        ]
        at = int(query["pageToken"])
        more = {"nextPageToken": str(at + 1)} if found[at + 1 :] else {}
        return Reply(200, {"entries": found[at : at + 1], **more})


class ConfigHistory(Loopback):
    def __init__(self) -> None:
        super().__init__()
        self.items: dict[str, list[dict[str, Any]]] = {}
        """By resource id, newest first."""

    def answer(self, request: Request) -> Reply:
        if (items := self.items.get(request.json["resourceId"])) is None:
            return refusal("ResourceNotDiscoveredException", "Resource is unknown")
        at = int(request.json.get("nextToken", 0))
        more = {"nextToken": str(at + 1)} if items[at + 1 :] else {}
        return Reply(200, {"configurationItems": items[at : at + 1], **more})


class PriceList(Loopback):
    def __init__(self) -> None:
        super().__init__()
        self._products: list[tuple[str, dict[str, str], float]] = []

    def sell(self, service: str, hourly: float, **attributes: str) -> None:
        self._products.append((service, attributes, hourly))

    def answer(self, request: Request) -> Reply:
        wanted = {term["Field"]: term["Value"] for term in request.json["Filters"]}
        items = []
        for service, attributes, hourly in self._products:
            if service == request.json["ServiceCode"] and wanted.items() <= attributes.items():
                rate = {"unit": "Hrs", "pricePerUnit": {"USD": f"{hourly:.10f}"}}
                terms = {"OnDemand": {"term": {"priceDimensions": {"rate": rate}}}}
                items.append(json.dumps({"product": {"attributes": attributes}, "terms": terms}))
        return Reply(200, {"PriceList": items})
