"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from undrift.reports import FORMATS

Paths = Annotated[
    list[Path] | None,
    Argument(metavar="[PATH]...", help="Folders to look in. [default: the current one]"),
]
Format = Annotated[
    str, Option("--format", "-f", metavar="|".join(FORMATS), help="The report's format.")
]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write the report to this file.")
]
FailOn = Annotated[
    str,
    Option(
        metavar="SEVERITY", help="Exit 2 only from this severity up: low, medium, high, critical."
    ),
]
Engine = Annotated[
    str | None,
    Option(metavar="NAME", envvar="UNDRIFT_ENGINE", help="terraform, tofu, or a program's path."),
]
Jobs = Annotated[
    int | None,
    Option("--jobs", "-j", min=1, metavar="N", help="Stacks at a time. [default: cores, up to 8]"),
]
Plain = Annotated[bool, Option("--plain", help="Plan without the relay: slower, same findings.")]
Verbose = Annotated[
    bool, Option("--verbose", "-v", help="Also list what was dropped or skipped, and why.")
]
_SEL = "A finding's id or its start, an address, STACK:ADDRESS or a stack."
Selector = Annotated[str, Argument(metavar="SEL", help=_SEL)]
Selectors = Annotated[list[str] | None, Argument(metavar="[SEL]...", help=_SEL)]
BriefFormat = Annotated[
    str, Option("--format", "-f", metavar="text|json", help="The output's format.")
]
Reason = Annotated[str, Option(metavar="TEXT", help="Why, for the audit trail.")]
Apply = Annotated[bool, Option("--apply", help="Do it, rather than show it.")]
Attributes = Annotated[
    list[str] | None, Option("--attribute", metavar="PATH", help="Only this attribute. Repeatable.")
]
StackOption = Annotated[
    str | None, Option("--stack", metavar="STACK", help="The stack's folder, with any @WORKSPACE.")
]
Shard = Annotated[str | None, Option(metavar="I/N", help="Only the Ith of N shares of the stacks.")]
