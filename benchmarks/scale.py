"""Times `undrift scan` beside init, plan and show on large estates, with replayed answers."""

import argparse
from functools import partial

from benchmarks.estates import ESTATES, Estate
from benchmarks.sides import machine, measure, scratch_for, stacks_in, with_the_engine, with_undrift

DELAYS = (0, 50)
OUR_RUNS = 3


def compare(estate: Estate, delays: list[int], runs: int, limit: int | None) -> None:
    with estate.replayed() as (sandbox, player), scratch_for(sandbox) as scratch:
        stacks = stacks_in(sandbox)
        with_undrift(sandbox, stacks[:1])
        player.per_second = limit
        for delay in delays:
            player.delay, player.calls = delay / 1000, 0
            plain = measure(partial(with_the_engine, sandbox, stacks, scratch), runs)
            plain_calls, player.calls = player.calls / runs, 0
            ours = measure(partial(with_undrift, sandbox, stacks), OUR_RUNS, like=plain)
            if player.missed:
                raise RuntimeError(f"{player.missed} calls were not in the recording")
            print(
                f"| {estate.title} | {delay} ms | {plain.wall:.1f} s | {ours.wall:.1f} s "
                f"| {plain.wall / ours.wall:.1f}× | {plain.cpu:.0f} s, {ours.cpu:.0f} s "
                f"| {plain_calls:,.0f}, {player.calls / OUR_RUNS:,.0f} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--estate", choices=ESTATES, action="append", help="default: all")
    parser.add_argument("--delay", type=int, action="append", help="in ms (default: 0 and 50)")
    parser.add_argument("--runs", type=int, default=1, help="of the plain side (default: 1)")
    parser.add_argument("--limit", type=int, help="throttle calls beyond so many a second")
    options = parser.parse_args()
    print(
        f"{machine()}\n\n"
        "| work | delay | init, plan, show | undrift scan | ratio | CPU | API calls |\n"
        "|---|--:|--:|--:|--:|--:|--:|",
        flush=True,
    )
    for name in options.estate or ESTATES:
        compare(ESTATES[name], options.delay or list(DELAYS), options.runs, options.limit)


if __name__ == "__main__":
    main()
