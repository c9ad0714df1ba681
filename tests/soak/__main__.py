"""python -m tests.soak [PART…]. SOAK_SEED is the first seed, and SOAK_SIZE replaces each part's size."""

import asyncio
import gc
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import count, takewhile

from tests.soak.mishaps import SMALL_DISK
from tests.soak.parts import PARTS
from tests.soak.trials import run_trials
from tests.support.forking import start_fork_server

MOST_FAILURES = 20
DISK_BYTES = 12 << 20


async def soak(name, first, size):
    """Gives the number of seeds that failed. The counts are printed after Ctrl-C too."""
    part, counts, failed, shown = PARTS[name], Counter(), 0, time.monotonic()
    size = size or part.size
    seeds = takewhile(lambda _: counts[part.unit] < size and failed < MOST_FAILURES, count(first))
    last = None
    try:
        async for last, failure in run_trials(part.trial, seeds, counts, part.together):
            if failure:
                failed += 1
                print(f"{failure}FAILED: SOAK_SEED={last} SOAK_SIZE=1 make soak-runs ARGS={name}\n")
            if time.monotonic() > shown + 60:
                shown = time.monotonic()
                print(f"{name}: {counts[part.unit]:,} of {size:,} {part.unit}", file=sys.stderr)
    finally:
        print(f"{name}: seeds {first} to {last}, of which {failed} failed")
        print("".join(f"{counts[what]:>10,}  {what}\n" for what in sorted(counts)))
    return failed


def on_small_disk(name):
    """Runs the part where the data folders are on a tmpfs of its own. None if bubblewrap can't mount one."""
    with tempfile.TemporaryDirectory(prefix="soak-disk-") as disk:
        mounting = ["bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--size", str(DISK_BYTES), "--tmpfs", disk]
        if not shutil.which("bwrap") or subprocess.run([*mounting, "true"]).returncode:
            print(f"{name}: no tmpfs can be mounted, so a limit on the size of files stands in for a full disk")
            return None
        command = [*mounting, sys.executable, "-m", "tests.soak", name]
        return subprocess.run(command, env=os.environ | {SMALL_DISK: disk}).returncode


def run_part(name, first, size):
    failed = on_small_disk(name) if PARTS[name].fills_disk and SMALL_DISK not in os.environ else None
    return asyncio.run(soak(name, first, size)) if failed is None else failed


def main(names):
    if unknown := [name for name in names if name not in PARTS]:
        sys.exit(f"There is no part {unknown[0]}. Name any of: {', '.join(PARTS)}.")
    first, size = (int(os.environ.get(name) or 0) for name in ("SOAK_SEED", "SOAK_SIZE"))
    sys.stdout.reconfigure(line_buffering=True)
    gc.freeze()
    gc.set_threshold(50_000)
    start_fork_server()
    sys.exit(sum(abs(run_part(name, first, size)) for name in names or PARTS) > 0)


if __name__ == "__main__":
    main(sys.argv[1:])
