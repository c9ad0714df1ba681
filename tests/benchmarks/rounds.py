"""What a round costs: Handrail beside a bare SDK loop that stores nothing. Run it with `make bench`.

Both stream 200 replies from an instant server on loopback, and each reply reads a 1 KB file. Handrail does it as a
workflow run through the `handrail` command. Each side is a process of its own, and they take turns.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil

from tests.support.rig import COMMAND, report, stage, workflow_text
from tests.support.scripted import PROTOCOLS, ScriptedModel, call, say


def measure(protocol, side, rounds):
    """Read from outside, at each request. CPU counts from the first, so start-up is left out for both."""
    readings, memory = [], []

    def script(seen):
        number = len(model.requests) - 1
        child = psutil.Process(process.pid)
        memory.append(child.memory_info().rss)
        if number in (0, rounds):
            readings.append(sum(child.cpu_times()[:2]))
        if number < rounds:
            return call("read_file", path=f"{number}.txt")
        return report() if side == "handrail" and number == rounds else say("Done.")

    with tempfile.TemporaryDirectory() as scratch, ScriptedModel(script, protocol=protocol) as model:
        home, work, dice = Path(scratch, "home"), Path(scratch, "work"), random.Random(0)
        work.mkdir()
        for number in range(rounds):
            (work / f"{number}.txt").write_text(dice.randbytes(512).hex())
        (work / "job.md").write_text(workflow_text([stage("read", max_rounds=rounds + 1)]))
        env = {
            name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC", "OPENAI", "HAND"))
        }
        env |= model.env | {"HANDRAIL_HOME": str(home), "HANDRAIL_CONTEXT_TOKENS": "1000000"}
        bare = [sys.executable, Path(__file__).with_name("bare_loop.py"), protocol]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        process = subprocess.Popen(
            [*COMMAND, "run", "job.md"] if side == "handrail" else bare, cwd=work, env=env, **quiet
        )
        status = process.wait()
        assert status == 0 and not model.refused, (side, status, model.refused)
        last = model.requests[rounds]
        transcript = sum(
            len(m.text) + sum(len(name + json.dumps(given)) for name, given in m.calls) for m in last.messages
        )
        return {
            "cpu": (readings[1] - readings[0]) * 1000 / rounds,
            "memory": max(memory) / 1e6,
            "disk": sum(path.stat().st_size for path in home.glob("handrail.db*")) / transcript,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    print("| Protocol | CPU a round | Bare SDK | Ratio | Peak memory | Bare SDK | Database ÷ transcript |")
    print("|---" * 7 + "|")
    for protocol in PROTOCOLS:
        pairs = [[measure(protocol, side, given.rounds) for side in ("handrail", "bare")] for _ in range(given.repeats)]
        ours, bare = (
            {key: statistics.median(run[key] for run in runs) for key in runs[0]} for runs in zip(*pairs, strict=True)
        )
        print(
            f"| `{protocol}` | {ours['cpu']:.1f} ms | {bare['cpu']:.1f} ms | {ours['cpu'] / bare['cpu']:.2f} "
            f"| {ours['memory']:.0f} MB | {bare['memory']:.0f} MB | {ours['disk']:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
