"""Stand-ins for Slack, Teams, PagerDuty and a webhook, each with its documented limits."""

import base64
import hmac
import re
import time
from collections.abc import Iterator
from typing import Any

from lab.loopback import Loopback, Reply, Request


def _nodes(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _nodes(inner)


def _texts(value: Any) -> str:
    found = (node.get(key) for node in _nodes(value) for key in ("text", "url"))
    return "\n".join(text for text in found if isinstance(text, str))


class Receiver(Loopback):
    kind: str
    path: str
    """The part of its address that is a password."""

    @property
    def env(self) -> dict[str, str]:
        return {f"{self.kind.upper()}_URL": self.url + self.path}

    @property
    def settings(self) -> str:
        """The table for undrift.toml. More keys may follow it."""
        return f'[[notify]]\nkind = "{self.kind}"\nurl_env = "{self.kind.upper()}_URL"\n'

    @property
    def payloads(self) -> list[Any]:
        return [request.json for request in self.accepted]

    @property
    def texts(self) -> list[str]:
        """What a person would read in each accepted message."""
        return [_texts(payload) for payload in self.payloads]


class Slack(Receiver):
    kind, path = "slack", "/services/T0LAB/B0LAB/slack-secret-for-the-lab"

    def answer(self, request: Request) -> Reply:
        if request.path != self.path:
            return Reply(404, "no_service")
        blocks = request.json.get("blocks", [])
        if not request.json.get("text"):
            return Reply(400, "no_text")
        limits = {"header": 150, "section": 3000}
        if len(blocks) > 50 or not all(
            0 < len(block["text"]["text"]) <= limits[block["type"]] for block in blocks
        ):
            return Reply(400, "invalid_blocks")
        return Reply(200, "ok")

    @property
    def mentions(self) -> list[str]:
        """Whom Slack would have notified."""
        found = []
        for node in _nodes(self.payloads):
            if isinstance(text := node.get("text"), str) and node.get("type") != "plain_text":
                found += re.findall(r"<[!@#][^>]*>", text)
                found += [] if node.get("verbatim") else re.findall(r"@\w+", text)
        return found


class Teams(Receiver):
    kind, path = "teams", "/workflows/1/triggers/manual?api-version=1&sig=teams-secret-for-the-lab"

    def answer(self, request: Request) -> Reply:
        if request.query.get("sig") != self.path.rpartition("=")[2]:
            return Reply(401, {"error": {"code": "AuthorizationFailed"}})
        (attachment,) = request.json["attachments"]
        kinds = request.json["type"], attachment["contentType"], attachment["content"]["type"]
        if kinds != ("message", "application/vnd.microsoft.card.adaptive", "AdaptiveCard"):
            return Reply(400)
        # The real flow answers 202 and then fails unseen.
        return Reply(413 if len(request.body) > 20_000 else 202)

    @property
    def markdown(self) -> list[str]:
        """The text that Teams would have rendered as Markdown."""
        return [node["text"] for node in _nodes(self.payloads) if node.get("type") == "TextBlock"]


class PagerDuty(Receiver):
    kind, path = "pagerduty", "/v2/enqueue"
    key = "lab0routing0key0" * 2

    def __init__(self) -> None:
        super().__init__()
        self.open: dict[str, Any] = {}
        """The payload of each open alert, by its dedup key."""
        self.pages = 0
        """Alerts opened: a trigger that joins an open one wakes no one."""

    @property
    def env(self) -> dict[str, str]:
        return super().env | {"PAGERDUTY_ROUTING_KEY": self.key}

    @property
    def actions(self) -> list[str]:
        return [event["event_action"] for event in self.payloads]

    @property
    def texts(self) -> list[str]:
        triggers = [event["payload"] for event in self.payloads if "payload" in event]
        return [f"{p['summary']}\n{p['custom_details']['report']}" for p in triggers]

    def answer(self, request: Request) -> Reply:
        event = request.json
        action, key, payload = event["event_action"], event["dedup_key"], event.get("payload", {})
        valid = event["routing_key"] == self.key and len(key) <= 255
        if action == "trigger":
            valid &= 0 < len(payload["summary"]) <= 1024 and bool(payload["source"])
            valid &= payload["severity"] in ("critical", "error", "warning", "info")
        if not valid or len(request.body) > 512_000 or request.path != self.path:
            return Reply(400, {"status": "invalid event"})
        if action == "trigger":
            self.pages += key not in self.open
            self.open.setdefault(key, payload)
        elif action == "resolve":
            self.open.pop(key, None)
        return Reply(202, {"status": "success", "dedup_key": key})


class Webhook(Receiver):
    kind, path = "webhook", "/hooks/webhook-secret-for-the-lab"
    key = b"a signing key for the lab only"

    @property
    def env(self) -> dict[str, str]:
        return super().env | {"WEBHOOK_SECRET": f"whsec_{base64.b64encode(self.key).decode()}"}

    @property
    def texts(self) -> list[str]:
        return [request.body.decode() for request in self.accepted]

    def answer(self, request: Request) -> Reply:
        id, moment = request.headers["webhook-id"], request.headers["webhook-timestamp"]
        mark = hmac.digest(self.key, f"{id}.{moment}.".encode() + request.body, "sha256")
        given = request.headers.get("webhook-signature", "").split()
        if f"v1,{base64.b64encode(mark).decode()}" not in given:
            return Reply(401, "wrong signature")
        if abs(time.time() - int(moment)) > 300 or request.path != self.path:
            return Reply(401, "too old, or the wrong address")
        return Reply(413 if len(request.body) > 20_000 else 200)
