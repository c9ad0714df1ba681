"""What an engine step costs, beside LangGraph and Burr. Run it with `make bench`.

A step adds one to a counter: 1,000 times in a loop, or in 100 branches at once. Each side is a process of its own, they
take turns, and each warms up first. Imports, and reading or building the graph, are left out for all. So is the
garbage collector's search through what was imported, which falls inside a run or outside it by chance.
"""

import argparse
import asyncio
import gc
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from handrail.base.settings import load_settings
from handrail.run import advance
from handrail.runtime.commands import Activate
from handrail.runtime.handrail import Handrail
from tests.benchmarks.turns import medians
from tests.support.engine import engine
from tests.support.rig import workflow_text

SIDES = {"handrail": "Handrail", "singly": "Handrail, a commit a move", "langgraph": "LangGraph", "burr": "Burr"}


def stages(shape, size):
    if shape == "loop":
        return [
            engine("set", "start", "turns", vars={"n": "0"}),
            engine("loop", "turns", body="step", until=f"vars.n >= {size}", max_loops=size),
            engine("set", "step", vars={"n": "vars.n + 1"}),
        ]
    branches = [engine("set", f"b{n}", vars={f"n{n}": "0 + 1"}) for n in range(size)]
    return [engine("parallel", "fan", branches=[branch["id"] for branch in branches]), *branches]


async def own(shape, size):
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HANDRAIL_HOME"], file = str(Path(scratch, "home")), Path(scratch, "job.md")
        file.write_text(workflow_text(stages(shape, size), budget={"steps": size + 10}))
        async with Handrail(load_settings()) as handrail:
            async with handrail.hold(await handrail.create(Path(scratch))) as held:
                await held.handle(Activate(name="job", path=str(file)))
                cpu, wall = time.process_time(), time.perf_counter()
                await held.work()
            spent = {"cpu": time.process_time() - cpu, "wall": time.perf_counter() - wall}
        snapshot = held.state.snapshot(busy=False)
        assert snapshot.status == "done" and sum(snapshot.vars.values()) == size
        return spent


def measure(peers, side, shape, size):
    ours = [sys.executable, "-m", "tests.benchmarks.steps", "--side"]
    theirs = [peers, Path(__file__).with_name("steps_peers.py")]
    env = {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR") if name in os.environ}
    env |= {"LANGSMITH_TRACING": "false"}
    command = [*(ours if side in ("handrail", "singly") else theirs), side, shape, str(size)]
    return json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", help="The Python of an environment that has peers.txt installed")
    parser.add_argument("--repeats", type=int, default=11)
    parser.add_argument("--side", nargs=3, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.side:
        side, shape, size = given.side
        if side == "singly":
            advance._FACTS_PER_COMMIT = 1
        asyncio.run(own(shape, 10))
        gc.freeze()
        print(json.dumps(asyncio.run(own(shape, int(size)))))
        return
    print(f"| CPU a step | {' | '.join(SIDES.values())} |\n" + "|---" * 5 + "|")
    for title, shape, size in (("A loop of 1,000", "loop", 1000), ("100 branches", "fan", 100)):
        times = [
            it["cpu"] * 1000 / size
            for it in medians(partial(measure, given.peers), [(side, shape, size) for side in SIDES], given.repeats)
        ]
        print(f"| {title} | {' | '.join(f'{ms:.2f} ms ({ms / min(times[2:]):.2f})' for ms in times)} |", flush=True)
    short, long = medians(partial(measure, given.peers), [("handrail", "loop", size) for size in (1000, 10_000)], 3)
    print(
        f"\n10,000 steps ÷ 1,000: {long['cpu'] / short['cpu']:.1f} in CPU, {long['wall'] / short['wall']:.1f} in time"
    )


if __name__ == "__main__":
    main()
