"""Writes small plans in the engines' JSON, for cases that no emulator here can produce."""

import json
from typing import Any

from undrift.model.address import Address

SAME: Any = object()


def resource(
    address: str,
    recorded: Any,
    live: Any = SAME,
    declared: Any = SAME,
    *,
    sets: Any = None,
    actions: Any = None,
    refers: tuple[str, ...] = (),
    **change: Any,
) -> dict[str, Any]:
    """`live` and `declared` default to `recorded`; `sets` to every declared attribute."""
    live = recorded if live is SAME else live
    declared = recorded if declared is SAME else declared
    if actions is None:
        actions = ["no-op" if live == declared else "update"]
        actions = ["create"] if live is None and declared else actions
        actions = ["delete"] if declared is None and live else actions
    sets = list(declared or ()) if sets is None else sets
    return locals()


def plan(*resources: dict[str, Any], **sections: Any) -> bytes:
    drift, changes, blocks = [], [], []
    for item in resources:
        address = Address.parse(item["address"])
        entry = {"address": item["address"], "type": address.type, "name": address.name}
        if item["recorded"] != item["live"]:
            action = "delete" if item["live"] is None else "update"
            change = {"actions": [action], "before": item["recorded"], "after": item["live"]}
            drift.append(entry | {"change": change})
        change = {"actions": item["actions"], "before": item["live"], "after": item["declared"]}
        changes.append(entry | {"change": change | item["change"]})
        expressions = {name: {"references": list(item["refers"])} for name in item["sets"]}
        provider = address.type.partition("_")[0]
        blocks.append(
            {"address": address.block, "expressions": expressions, "provider_config_key": provider}
        )
    document = {
        "format_version": "1.2",
        "resource_drift": drift,
        "resource_changes": changes,
        "configuration": {"root_module": {"resources": blocks}},
    }
    return json.dumps(document | sections).encode()
