"""Any result as JSON, and the report's schema."""

import json
from typing import Any

import msgspec

from undrift.model.report import Report


def dumps(value: Any) -> str:
    text = json.dumps(msgspec.to_builtins(value), indent=2)
    # Still the same JSON, but no CI runner that prints it finds a command in it.
    return text.replace("##[", "#\\u0023[").replace("##vso[", "#\\u0023vso[") + "\n"


def schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(Report)
