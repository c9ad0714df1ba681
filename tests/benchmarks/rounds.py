"""What a round of the agent loop costs, beside other frameworks and a floor. Run it with `make bench`.

Every side streams 200 replies from an instant server on loopback, and each reply reads a 1 KB file. Handrail does it as
a workflow run through the `handrail` command. Each side is a process of its own, and they take turns. CPU counts from
the first request, so start-up is left out for all.
"""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.instant import run_against, write_files
from tests.benchmarks.turns import medians
from tests.support.engine import engine
from tests.support.rig import report, stage, workflow_text

HANDRAIL = Path(sys.executable).with_name("handrail")
PEERS = {
    "langgraph": "LangGraph",
    "langgraph_delta": "LangGraph, `DeltaChannel`",
    "agents": "OpenAI Agents SDK",
    "pydantic_ai": "Pydantic AI",
    "burr": "Burr",
}
SIDES = {"handrail": "Handrail", **PEERS, "sdk": "The SDK alone, storing nothing", "floor": "aiohttp and SQLite"}
LEFT_OUT = {"openai-chat": (), "openai": ("floor",), "anthropic": ("floor", "agents")}
_ROUNDS_A_STAGE = 400


def as_workflow(work, reads):
    """The steps with their reports. A turn has at most 500 replies, and a wait begins a new one."""
    stages, steps = [], []
    for first in range(0, len(reads), _ROUNDS_A_STAGE):
        after = first + _ROUNDS_A_STAGE
        routes = [f"between-{after}"] if after < len(reads) else []
        stages.append(stage(f"read-{first}", *routes, max_rounds=_ROUNDS_A_STAGE + 1))
        stages += [engine("wait", route, f"read-{after}", seconds=0.5) for route in routes]
        steps += [*reads[first:after], report()]
    Path(work, "job.md").write_text(workflow_text(stages))
    return steps


def transcript_size(texts):
    """The calls and their results as Chat Completions messages, in compact JSON."""
    messages = []
    for number, text in enumerate(texts):
        call_id, arguments = f"call_{number}", json.dumps({"path": f"{number}.txt"})
        use = {"id": call_id, "type": "function", "function": {"name": "read_file", "arguments": arguments}}
        messages.append({"role": "assistant", "tool_calls": [use]})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": text})
    return len(json.dumps(messages, separators=(",", ":")))


def run_in(scratch, protocol, side, rounds, peers=None):
    home, work = Path(scratch, "home"), Path(scratch, "work")
    home.mkdir()
    work.mkdir()
    texts, steps = write_files(work, rounds)
    if side == "handrail":
        steps, command = as_workflow(work, steps), [HANDRAIL, "run", "job.md"]
    else:
        command = [peers, Path(__file__).with_name("rounds_peers.py"), side]
    readings = asyncio.run(run_against(protocol, steps, command, work, home))
    place = 0
    for text in texts:  # The last request must hold every result, in order.
        place = readings.last_body.index(text.encode(), place)
    last = len(steps) - 1 if side == "handrail" else len(steps)
    return {
        "cpu": (readings.cpu[last] - readings.cpu[0]) * 1000 / rounds,
        "memory": readings.memory / 1e6,
        "disk": sum(path.stat().st_size for path in home.rglob("*") if path.is_file()) / 1e6,
        "transcript": transcript_size(texts) / 1e6,
        "start": readings.start,
    }


def measure(*case):
    with tempfile.TemporaryDirectory() as scratch:
        return run_in(scratch, *case)


def compare(protocol, peers, repeats):
    sides = [side for side in SIDES if side not in LEFT_OUT[protocol]]
    cases = [(protocol, side, 200, peers) for side in sides]
    *figures, long = medians(measure, [*cases, (protocol, "handrail", 2000)], repeats)
    found = dict(zip(sides, figures, strict=True))
    print(f"\n| `{protocol}` | CPU a round | Peak memory | Disk (÷ transcript) | First request |\n" + "|---" * 5 + "|")
    for title, it in (*((SIDES[side], it) for side, it in found.items()), ("Handrail, 2,000 rounds", long)):
        disk = f"{it['disk']:.2f} MB ({it['disk'] / it['transcript']:.1f})"
        print(f"| {title} | {it['cpu']:.1f} ms | {it['memory']:.0f} MB | {disk} | {it['start']:.2f} s |")
    ours, best = found["handrail"], {key: min(found[it][key] for it in PEERS if it in found) for key in long}
    ratios = ", ".join(f"{key} {ours[key] / best[key]:.2f}" for key in ("cpu", "memory"))
    print(f"\nHandrail ÷ the best peer: {ratios}. 2,000 rounds ÷ 200: {long['cpu'] / ours['cpu']:.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="The Python of an environment that has peers.txt installed")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--protocol", choices=LEFT_OUT, action="append")
    given = parser.parse_args()
    for protocol in given.protocol or LEFT_OUT:
        compare(protocol, Path(given.peers).absolute(), given.repeats)


if __name__ == "__main__":
    main()
