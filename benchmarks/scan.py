"""Times `undrift scan` beside init, plan and show, on the same stacks in one run.

python -m benchmarks.scan [--runs N]
"""

import argparse
import json
import os
import platform
import resource
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import fleet
from lab import tools
from lab.emulator import emulator
from lab.sandbox import Sandbox

STACKS, DRIFTED, JOBS = 12, 3, 2

Work = Callable[[], set[str]]
"""Looks at some stacks, and returns those that have drifted."""


@dataclass(frozen=True)
class Timing:
    wall: float
    cpu: float


def with_the_engine(sandbox: Sandbox, stacks: Sequence[str], scratch: Path) -> set[str]:
    """What a drift pipeline does today, with providers already on the machine."""

    def drifted(stack: str) -> bool:
        data = tempfile.mkdtemp(dir=scratch)
        run = partial(sandbox.engine, stack, env={"TF_DATA_DIR": data})
        run("init", "-input=false")
        plan = run("plan", "-lock=false", "-detailed-exitcode", f"-out={data}/plan", check=False)
        if plan.returncode == 1:
            raise RuntimeError(plan.stderr)
        if plan.returncode == 2:
            run("show", "-json", f"{data}/plan")
        return plan.returncode == 2

    with ThreadPoolExecutor(JOBS) as pool:
        return {s for s, found in zip(stacks, pool.map(drifted, stacks), strict=True) if found}


def with_undrift(sandbox: Sandbox, stacks: Sequence[str], *, cold: bool) -> set[str]:
    if cold:
        shutil.rmtree(sandbox.env["UNDRIFT_CACHE"], ignore_errors=True)
    scan = sandbox.undrift("scan", *stacks, "--jobs", str(JOBS), "--format", "json")
    if scan.returncode == 1:
        raise RuntimeError(scan.stdout + scan.stderr)
    return {s["name"] for s in json.loads(scan.stdout)["stacks"] if s["status"] == "drifted"}


def measure(work: Work, expected: set[str], runs: int) -> Timing:
    """The median of some runs, each of which must give the right answer."""
    timings = []
    for _ in range(runs):
        wall, cpu = time.perf_counter(), _children_cpu()
        found = work()
        timings.append(Timing(time.perf_counter() - wall, _children_cpu() - cpu))
        if found != expected:
            raise RuntimeError(f"found drift in {sorted(found)}, not in {sorted(expected)}")
    return Timing(
        statistics.median(each.wall for each in timings),
        statistics.median(each.cpu for each in timings),
    )


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description="Time undrift scan beside init, plan and show.")
    parser.add_argument("--runs", type=int, default=3, help="runs of each case (default: 3)")
    runs = parser.parse_args().runs
    tools.HOME.mkdir(parents=True, exist_ok=True)
    # Beside the mirror: the engine links providers from it, and undrift must be able to too.
    with emulator() as cloud, tempfile.TemporaryDirectory(dir=tools.HOME) as folder:
        scratch = Path(folder)
        sandbox = Sandbox(cloud, scratch / "repository")
        sandbox.env["UNDRIFT_CACHE"] = str(scratch / "cache")
        # An installed package has its bytecode; a checkout gets it from one untimed run.
        sandbox.env.pop("PYTHONDONTWRITEBYTECODE", None)
        sandbox.env["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
        stacks = fleet.build(sandbox, stacks=STACKS, drifted=DRIFTED)
        with_undrift(sandbox, stacks[:1], cold=True)
        print(
            f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, "
            f"Terraform {tools.PROGRAMS['terraform'][1]}, AWS provider {tools.PROVIDERS['aws']}, "
            f"load {os.getloadavg()[0]:.1f}, median of {runs}\n\n"
            "| work | init, plan, show | undrift scan | ratio | CPU: engine | CPU: undrift |\n"
            "|---|---|---|---|---|---|",
            flush=True,
        )
        for chosen, caches in ((stacks, ("empty", "warm")), (stacks[:1], ("warm",))):
            expected = set(chosen[:DRIFTED])
            plain = measure(partial(with_the_engine, sandbox, chosen, scratch), expected, runs)
            for cache in caches:
                work = partial(with_undrift, sandbox, chosen, cold=cache == "empty")
                ours = measure(work, expected, runs)
                print(
                    f"| {len(chosen)} stack{'s' * (len(chosen) > 1)}, {cache} cache "
                    f"| {plain.wall:.1f} s | {ours.wall:.2f} s | {plain.wall / ours.wall:.1f}× "
                    f"| {plain.cpu:.1f} s | {ours.cpu:.1f} s |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
