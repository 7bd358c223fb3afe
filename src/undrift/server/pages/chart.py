"""The trend's geometry, in percent, so that the chart fits any width and its text stays legible."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import count

from msgspec import Struct

from undrift.model.records import Day

DAYS = 30
_GRID_STEPS = 4


class Bar(Struct, frozen=True):
    label: str
    day: Day | None
    """None: nothing was scanned, which is not the same as no drift."""
    left: float
    height: float


class Chart(Struct, frozen=True):
    bars: list[Bar]
    width: float
    grid: list[tuple[int, float]]
    """Each line's value, and its distance from the top."""


def trend(days: Sequence[Day], today: date) -> Chart:
    known = {day.day: day for day in days}
    dates = [today - timedelta(days=back) for back in reversed(range(DAYS))]
    shown = [known.get(each.isoformat()) for each in dates]
    step = _round_step(max((day.drifted for day in shown if day), default=0))
    top, width = step * _GRID_STEPS, 100 / DAYS
    return Chart(
        [
            Bar(f"{when.day} {when:%b}", day, place * width, day.drifted / top * 100 if day else 0)
            for place, (when, day) in enumerate(zip(dates, shown, strict=True))
        ],
        width,
        [(value, 100 - value / top * 100) for value in range(0, top + 1, step)],
    )


def _round_step(highest: int) -> int:
    steps = (lead * 10**power for power in count() for lead in (1, 2, 3, 4, 5, 6, 8))
    return int(next(step for step in steps if step * _GRID_STEPS >= highest))
