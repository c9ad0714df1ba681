"""python -m tests.net [--sequences N] [--seed FIRST] [--processes N]"""

import argparse
import gc
import os
import sys
import time
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.net.machine import run_sequences, unreached

BATCH = 500
"""Sequences for each seed. Hypothesis gets slower as it remembers more of them."""


def run_batch(seed):
    """The batch's counts, and its shrunk failure as text if it had one."""
    try:
        return run_sequences(seed, BATCH), None
    except Exception:
        return Counter(), f"{traceback.format_exc()}FAILED: python -m tests.net --seed {seed} --sequences {BATCH}"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.net", description="Runs the state machine for long.")
    parser.add_argument("--sequences", type=int, default=100_000, help=f"rounded up to batches of {BATCH}")
    parser.add_argument("--seed", type=int, default=1, help="of the first batch")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    options = parser.parse_args()
    seeds = range(options.seed, options.seed + -(-options.sequences // BATCH))
    counts, failed, began = Counter(), 0, time.monotonic()
    gc.freeze()
    gc.set_threshold(50_000)
    with ProcessPoolExecutor(options.processes) as pool:
        for done, (more, failure) in enumerate(pool.map(run_batch, seeds), 1):
            counts += more
            failed += bool(failure)
            if failure or done % 20 == 0:
                print(failure or f"{done * BATCH:,} of {len(seeds) * BATCH:,} sequences", flush=True)
    for (sort, name), count in sorted(counts.items()):
        print(f"{count:>12,}  {sort}: {name}")
    times = os.times()
    cpu, wall = times.children_user + times.children_system, time.monotonic() - began
    print(f"Seeds {seeds[0]} to {seeds[-1]}, of which {failed} failed. It took {wall:,.0f} s, and {cpu:,.0f} s of CPU.")
    if missing := unreached(counts):
        print(f"Never reached: {', '.join(missing)}")
    sys.exit(bool(failed or missing))


if __name__ == "__main__":
    main()
