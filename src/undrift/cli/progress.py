"""Live progress on a terminal; one line for each stack anywhere else."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from undrift.cli.output import tell
from undrift.model.progress import Progress
from undrift.model.text import printable


class _Tally:
    def __init__(self) -> None:
        self.stages: dict[str, str] = {}

    def add(self, event: Progress) -> None:
        self.stages[event.stack] = event.stage

    @property
    def fraction(self) -> str:
        done = sum(stage in ("planned", "failed") for stage in self.stages.values())
        return f"[{done}/{len(self.stages)}]"


@contextmanager
def progress() -> Iterator[Callable[[Progress], None]]:
    tally = _Tally()
    if not sys.stderr.isatty():

        def log(event: Progress) -> None:
            tally.add(event)
            if event.stage in ("planned", "failed"):
                tell(tally.fraction, event.stage, printable(event.stack))

        yield log
        return

    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Finding stacks", refresh_per_second=8) as status:

        def show(event: Progress) -> None:
            tally.add(event)
            running = ", ".join(name for name, stage in tally.stages.items() if stage == "planning")
            line = f"{tally.fraction} Planning {running}"
            line = printable(f"Healing in {event.stack}" if event.stage == "healing" else line)
            status.update(Text(line, no_wrap=True, overflow="ellipsis"))

        yield show
