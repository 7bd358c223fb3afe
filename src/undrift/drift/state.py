"""Reads a state file: what it manages, and under which names."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct

from undrift.drift.plan import Plan, Resource
from undrift.model.address import Address
from undrift.model.errors import UndriftError


class State(Struct, frozen=True):
    document: dict[str, Any]

    @classmethod
    def read(cls, data: bytes, where: str) -> "State":
        try:
            state = cls(json.loads(data[max(data.find(b"{"), 0) :]) if data.strip() else {})
            list(state.instances())
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UndriftError(
                "its state is corrupt or truncated", where=where, next_step="Run: undrift doctor"
            ) from None
        return state

    def instances(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Managed objects, by address."""
        for block in self.document.get("resources", ()):
            prefix = f"{block['module']}." if block.get("module") else ""
            for instance in block["instances"] if block["mode"] == "managed" else ():
                own = Address(block["type"], block["name"], instance.get("index_key"))
                yield f"{prefix}{own}", instance

    def as_plan(self) -> Plan:
        """As if a refresh had found everything in place."""
        resources = {}
        for name, instance in self.instances():
            values = instance.get("attributes") or {}
            marks = (
                path[0]["value"] for path in instance.get("sensitive_attributes") or () if path
            )
            resources[name] = Resource(
                name=name,
                address=Address.parse(name),
                action=None,
                recorded=values,
                live=values,
                marked=frozenset(map(str, marks)),
            )
        return Plan(
            resources=resources,
            data={},
            outputs={},
            variables={},
            configuration={},
            deposed=(),
            deferred=0,
            actions=0,
            refresh_only=True,
        )

    def rebound(self, ids: Mapping[str, str], values: Mapping[str, Any] | None = None) -> "State":
        """With new ids in place of old ones wherever they stand, and whole values by address."""
        text = json.dumps(self.document)
        for old, new in ids.items():
            edge = rf"(?<![\w-]){re.escape(json.dumps(old)[1:-1])}(?![0-9A-Za-z-])"
            text = re.sub(edge, json.dumps(new)[1:-1].replace("\\", r"\\"), text)
        state = State(json.loads(text))
        for name, instance in state.instances():
            instance["attributes"] = (values or {}).get(name) or instance["attributes"]
        return state

    def dump(self, after: "State | None" = None) -> bytes:
        """With `after`, as that state's successor: a backend takes only a higher serial."""
        serial = {"serial": after.document["serial"] + 1} if after else {}
        return json.dumps(self.document | serial).encode()
