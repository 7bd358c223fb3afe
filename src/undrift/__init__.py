"""Finds what changed in the cloud behind Terraform's back, and puts it right."""

from importlib import import_module
from typing import TYPE_CHECKING

from undrift.version import __version__

if TYPE_CHECKING:
    from undrift.model.errors import Problem as Problem
    from undrift.model.errors import UndriftError as UndriftError
    from undrift.model.report import Change as Change
    from undrift.model.report import Finding as Finding
    from undrift.model.report import Report as Report
    from undrift.model.report import StackReport as StackReport
    from undrift.reports import render as render
    from undrift.workflows.scan import scan as scan
    from undrift.workflows.scan_plan import scan_plan as scan_plan

# Each name loads when it is first used, so that the CLI starts quickly.
_HOMES = {
    "Change": "model.report",
    "Finding": "model.report",
    "Problem": "model.errors",
    "Report": "model.report",
    "StackReport": "model.report",
    "UndriftError": "model.errors",
    "render": "reports",
    "scan": "workflows.scan",
    "scan_plan": "workflows.scan_plan",
}
__all__ = ["__version__", *_HOMES]

if not TYPE_CHECKING:

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module 'undrift' has no attribute {name!r}")
        return getattr(import_module(f"undrift.{_HOMES[name]}"), name)
