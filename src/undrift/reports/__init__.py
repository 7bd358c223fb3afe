"""Results in words. `formats` has one module for each `--format`; the rest is their parts."""

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING

from undrift.reports import formats

if TYPE_CHECKING:
    from undrift.model.report import Report

# These two show all of any report. The others show its stacks.
_WHOLE = ("text", "json")
FORMATS = (*_WHOLE, *(m.name for m in iter_modules(formats.__path__) if m.name not in _WHOLE))


def render(
    report: "Report", format: str = "text", *, verbose: bool = False, colour: bool = False
) -> str:
    """A report as text. `verbose` adds what was dropped, and why."""
    from undrift.model.errors import UndriftError
    from undrift.model.text import suggestion
    from undrift.reports.layout import Style, gaps_as_failures

    if format.lower() not in FORMATS:
        raise UndriftError(f"{format!r} is not a format", next_step=suggestion(format, FORMATS))
    module = import_module(f"{formats.__name__}.{format.lower()}")
    if format.lower() not in _WHOLE:
        report = gaps_as_failures(report)
    text: str = module.render(report, Style(verbose=verbose, colour=colour))
    return text
