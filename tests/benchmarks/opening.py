"""How long a user waits at the start: for the first model request, and for a long conversation to open again.

Run it with `make bench`. The sides take turns.
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from handrail.base.settings import Settings
from handrail.runtime.handrail import Handrail
from tests.benchmarks.instant import clean_environment
from tests.benchmarks.rounds import measure, run_in

SDKS = {"openai-chat": "openai", "openai": "openai", "anthropic": "anthropic"}
_EVENTS_A_ROUND = 4


def import_alone(sdk):
    """From launch to the end of the import. The interpreter's own exit is left out."""
    began = time.perf_counter()
    subprocess.run([sys.executable, "-c", f"import os, {sdk}; os._exit(0)"], env=clean_environment(), check=True)
    return time.perf_counter() - began


def first_request(repeats):
    print("| Protocol | `handrail run` to its first request | Importing the SDK alone | Ratio |\n" + "|---" * 4 + "|")
    for protocol, sdk in SDKS.items():
        turns = [(measure(protocol, "handrail", 1)["start"], import_alone(sdk)) for _ in range(repeats)]
        ours, alone = map(statistics.median, zip(*turns, strict=True))
        print(f"| `{protocol}` | {ours:.2f} s | {alone:.2f} s | {ours / alone:.2f} |", flush=True)


async def reopen(home):
    """Take the lease, read and fold the log, and claim it: all that comes before the next reply."""
    async with Handrail(Settings(home=home)) as handrail:
        [listing] = await handrail.store.catalogue.conversations()
        began = time.perf_counter()
        async with handrail.hold(listing.id) as held:
            return held.state.seq, time.perf_counter() - began


def reopening(repeats):
    with tempfile.TemporaryDirectory() as short, tempfile.TemporaryDirectory() as long:
        run_in(short, "openai-chat", "handrail", 1000 // _EVENTS_A_ROUND)
        run_in(long, "openai-chat", "handrail", 10_000 // _EVENTS_A_ROUND)
        turns = [[asyncio.run(reopen(Path(it, "home"))) for it in (short, long)] for _ in range(repeats + 1)]
    events = [count for count, _ in turns[0]]
    times = [statistics.median(seconds for _, seconds in runs[1:]) * 1000 for runs in zip(*turns, strict=True)]
    print(f"\nReopening {events[0]:,} events: {times[0]:.1f} ms. {events[1]:,}: {times[1]:.1f} ms.", end=" ")
    print(f"Ratio: {times[1] / times[0]:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=9)
    given = parser.parse_args()
    first_request(given.repeats)
    reopening(given.repeats)


if __name__ == "__main__":
    main()
