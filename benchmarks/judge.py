"""Time and memory to judge, record and print a plan of 10,000 resources, beside one of 1,000."""

import gc
import json
import re
import statistics
import tempfile
import time
import tracemalloc
from pathlib import Path
from typing import Any

import undrift
from benchmarks import fleet
from lab import meddle
from lab.emulator import emulator
from lab.replay import replay_json
from lab.sandbox import Sandbox

SIZES, RUNS = (1_000, 10_000), 5
DRIFTED_IN_TEN = 3


def real_plan() -> dict[str, Any]:
    """Of one service, with three of its ten resources changed by hand."""
    with emulator() as cloud, tempfile.TemporaryDirectory() as folder:
        sandbox = Sandbox(cloud, Path(folder))
        fleet.one_stack(sandbox, 1)
        meddle.keep_logs(cloud, "service-0", 1)
        meddle.open_port(cloud, "service-0")
        meddle.grant_everything(cloud, "service-0")
        with sandbox.quick("stacks/large") as env:
            for command in (["init"], ["plan", "-out=plan"], ["show", "-json", "plan"]):
                done = sandbox.engine("stacks/large", *command, env=env)
    return json.loads(done.stdout)


def multiplied(plan: dict[str, Any], services: int) -> bytes:
    """With copies of the service, each with names, ids and a secret of its own."""
    plan = json.loads(json.dumps(plan))
    modules = (plan["planned_values"], plan["prior_state"]["values"])
    lists = [each["root_module"]["child_modules"] for each in modules]
    for entries in (plan["resource_changes"], plan["resource_drift"], *lists):
        text = re.sub(r"\b((?:vpc|sg|subnet)-\w+)", r"\1service-0", json.dumps(entries))
        text = text.replace('"value": "on"', '"value": "secret of service-0."')
        copies = (text.replace("service-0", f"service-{n}") for n in range(services))
        entries[:] = [entry for copy in copies for entry in json.loads(copy)]
    return json.dumps(plan).encode()


def judged(document: bytes, size: int) -> float:
    """Seconds for a first scan and a second, which has the ledger's past to weigh."""
    gc.collect()
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        for _ in range(2):
            stack = replay_json(Path(folder), document)
            undrift.render(undrift.Report(stacks=(stack,)), "json")
        seconds = time.perf_counter() - began
    if (stack.resources, len(stack.findings)) != (size, size // 10 * DRIFTED_IN_TEN):
        raise RuntimeError(f"{len(stack.findings)} findings in {stack.resources} resources")
    return seconds


def main() -> None:
    plan, rows = real_plan(), []
    gc.set_threshold(50_000, 20, 20)  # as the command does
    judged(multiplied(plan, 1), 10)
    print("| resources | plan | time | peak memory |\n|--:|--:|--:|--:|")
    for size in SIZES:
        document = multiplied(plan, size // 10)
        seconds = statistics.median(judged(document, size) for _ in range(RUNS))
        tracemalloc.start()
        judged(document, size)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        rows.append((seconds, peak))
        print(f"| {size:,} | {len(document) / 2**20:.1f} MB | {seconds:.2f} s | {peak:.0f} MB |")
    print("| ratio | | {:.1f}× | {:.1f}× |".format(*(b / a for a, b in zip(*rows, strict=True))))


if __name__ == "__main__":
    main()
