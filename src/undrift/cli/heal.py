"""heal, approve, refresh and guard."""

from typing import Annotated

from typer import Argument, Option

import undrift
from undrift.cli import options
from undrift.cli.output import Brief


def heal(
    selectors: options.Selectors = None,
    apply: options.Apply = False,
    attribute: options.Attributes = None,
    replace: Annotated[bool, Option("--replace", help="Destroy it and create it anew.")] = False,
    unattended: Annotated[
        bool,
        Option("--unattended", help="Do only what the mode and the rules allow by themselves."),
    ] = False,
    engine: options.Engine = None,
    format: options.BriefFormat = "text",
) -> None:
    """Revert what changed in the cloud, and nothing else. A dry run unless --apply."""
    from undrift.cli.progress import progress
    from undrift.reports.actions import heals

    out = Brief(format)
    with progress() as show:
        report = undrift.heal(
            *selectors or (),
            apply=apply,
            attributes=attribute or (),
            replace=replace,
            unattended=unattended,
            engine=engine,
            progress=show,
        )
    out.finish(report, heals, report.exit_status())


def approve(
    selector: options.Selector, reason: options.Reason = "", format: options.BriefFormat = "text"
) -> None:
    """Allow the heal that was shown, once."""
    from undrift.cli.progress import progress
    from undrift.reports.actions import heals

    out = Brief(format)
    with progress() as show:
        report = undrift.approve(selector, reason=reason, progress=show)
    out.finish(report, heals, report.exit_status())


def refresh(
    paths: options.Paths = None,
    apply: options.Apply = False,
    engine: options.Engine = None,
    format: options.BriefFormat = "text",
) -> None:
    """Show what apply -refresh-only would record. Open findings stay open."""
    from undrift.cli.progress import progress
    from undrift.reports.actions import refreshes

    out = Brief(format)
    with progress() as show:
        report = undrift.refresh(*paths or (), apply=apply, engine=engine, progress=show)
    out.finish(report, refreshes, report.exit_status())


def guard(
    plan: Annotated[str, Argument(metavar="PLAN", help="JSON or binary; - is standard input.")],
    stack: options.StackOption = None,
    allow: Annotated[
        list[str] | None, Option(metavar="SEL", help="Let the plan revert this. Repeatable.")
    ] = None,
    engine: options.Engine = None,
    format: Annotated[str, Option("--format", "-f", metavar="text|json|markdown")] = "text",
    verbose: Annotated[bool, Option("--verbose", "-v", help="Spell out the code's edits.")] = False,
) -> None:
    """Fail a pull request whose plan would silently revert a change made outside."""
    from undrift.reports import actions

    out = Brief(format, "markdown", verbose=verbose)
    report = undrift.guard(plan, stack=stack, allow=allow or (), engine=engine)
    render = actions.guard_markdown if out.format == "markdown" else actions.guard
    out.finish(report, render, report.exit_status())
