"""Times `undrift scan` beside init, plan and show, on a few stacks in the live emulator."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from benchmarks import fleet
from benchmarks.sides import machine, measure, scratch_for, stacks_in, with_the_engine, with_undrift
from lab.emulator import emulator
from lab.sandbox import Sandbox

STACKS = 12


def compare(sandbox: Sandbox, scratch: Path, runs: int) -> None:
    stacks = stacks_in(sandbox)
    with_undrift(sandbox, stacks[:1])
    print(
        f"{machine()}, median of {runs}\n\n"
        "| work | init, plan, show | undrift scan | ratio | CPU: engine | CPU: undrift |\n"
        "|---|---|---|---|---|---|",
        flush=True,
    )
    for chosen, caches in ((stacks, ("empty", "warm")), (stacks[:1], ("warm",))):
        plain = measure(partial(with_the_engine, sandbox, chosen, scratch), runs)
        for cache in caches:
            work = partial(with_undrift, sandbox, chosen, cold=cache == "empty")
            ours = measure(work, runs, like=plain)
            print(
                f"| {len(chosen)} stack{'s' * (len(chosen) > 1)}, {cache} cache "
                f"| {plain.wall:.1f} s | {ours.wall:.2f} s | {plain.wall / ours.wall:.1f}× "
                f"| {plain.cpu:.1f} s | {ours.cpu:.1f} s |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="runs of each case (default: 3)")
    runs = parser.parse_args().runs
    with emulator() as cloud, tempfile.TemporaryDirectory() as folder:
        sandbox = Sandbox(cloud, Path(folder))
        fleet.many_stacks(sandbox, STACKS)
        fleet.drift(cloud)
        with scratch_for(sandbox) as scratch:
            compare(sandbox, scratch, runs)


if __name__ == "__main__":
    main()
