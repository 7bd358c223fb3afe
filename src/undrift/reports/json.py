"""The report as JSON, and its schema."""

import json
from typing import Any

import msgspec

from undrift.model.report import Report
from undrift.reports.layout import Style


def dumps(value: Any) -> str:
    text = json.dumps(msgspec.to_builtins(value), indent=2)
    # Still the same JSON, but no CI runner that prints it finds a command in it.
    return text.replace("##[", "#\\u0023[").replace("##vso[", "#\\u0023vso[") + "\n"


def render(report: Report, style: Style) -> str:
    if not style.verbose:
        stacks = tuple(msgspec.structs.replace(stack, dropped=()) for stack in report.stacks)
        report = msgspec.structs.replace(report, stacks=stacks, skipped={})
    return dumps(report)


def schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | msgspec.json.schema(Report)
