"""Report formats. To add one, write a module with a `render` function and name it here."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from undrift.model.report import Report

FORMATS = ("text", "json", "markdown", "html", "sarif", "junit")


def render(
    report: "Report", format: str = "text", *, verbose: bool = False, colour: bool = False
) -> str:
    """A report as text. `verbose` adds what was dropped, and why."""
    from undrift.model.errors import UndriftError
    from undrift.model.text import suggestion
    from undrift.reports.layout import Style

    if format.lower() not in FORMATS:
        raise UndriftError(f"{format!r} is not a format", next_step=suggestion(format, FORMATS))
    module = import_module(f"undrift.reports.{format.lower()}")
    text: str = module.render(report, Style(verbose=verbose, colour=colour))
    return text
