"""Fuzzes each of `targets` with atheris, in a process of its own.

    python -m tests.fuzz.readers [--seconds N] [--seed N] [TARGET...]

The shortest input for each distinct fault is kept in `build/fuzz`, beside its traceback.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

FOUND = Path(__file__).parents[2] / "build" / "fuzz"
SECONDS_AN_INPUT = 10
MEGABYTES = 1024


def fuzz(name, seconds, seed, scratch):
    """Never returns: libFuzzer ends the process, so the counts are written as they grow."""
    import atheris

    with atheris.instrument_imports(include=["handrail"], enable_loader_override=False):
        from tests.fuzz.mutating import Mutator
        from tests.fuzz.targets import TARGETS

    target, counts = TARGETS[name], {"inputs": 0, "accepted": 0}
    (corpus := scratch / "corpus").mkdir()
    for number, data in enumerate(seeds := target.seeds()):
        (corpus / str(number)).write_bytes(data)
    by_structure, tally = Mutator(seeds), os.open(scratch / "counts", os.O_WRONLY | os.O_CREAT)

    def mutate(data, size, seed):
        chance = random.Random(seed)
        # Most changes break a file, so the corpus alone would soon hold hardly a sound one.
        data = chance.choice(seeds) if chance.random() < 0.25 else data
        if target.is_text and chance.random() < 0.7:
            return by_structure(data, chance)[:size]
        return atheris.Mutate(data[:size], size)

    def try_one(data):
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            try:
                counts["accepted"] += target.accepts(data, Path(folder))
            except Exception as error:
                _keep(name, data, error)
        counts["inputs"] += 1
        os.pwrite(tally, json.dumps(counts).encode(), 0)

    flags = {"max_total_time": seconds, "seed": seed, "timeout": SECONDS_AN_INPUT, "rss_limit_mb": MEGABYTES}
    flags |= {"max_len": 20_000, "mutate_depth": 2, "artifact_prefix": f"{FOUND}/{name}-", "verbosity": 0}
    atheris.Setup([name, str(corpus), *(f"-{flag}={it}" for flag, it in flags.items())], try_one, custom_mutator=mutate)
    atheris.Fuzz()


def _keep(name, data, error):
    frames = traceback.extract_tb(error.__traceback__)
    own = next(
        frame for frame in reversed(frames) if "/handrail/" in frame.filename or "/fuzz/targets" in frame.filename
    )
    path = FOUND / f"{name}-{type(error).__name__}-{Path(own.filename).stem}-{own.lineno}"
    if not path.exists() or len(data) < path.stat().st_size:
        path.write_bytes(data)
        path.with_suffix(".txt").write_text("".join(traceback.format_exception(error)), errors="backslashreplace")


def _run(name, seconds, seed):
    """Whether it found nothing."""
    for old in FOUND.glob(f"{name}-*"):
        old.unlink()
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", __spec__.name, name, f"--seconds={seconds}", f"--seed={seed}", "--in", scratch]
        ran = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace")
        tally = Path(scratch, "counts")
        counts = json.loads((tally.exists() and tally.read_text()) or '{"inputs": 0, "accepted": 0}')
    faults = [path for path in sorted(FOUND.glob(f"{name}-*")) if not path.suffix]
    print(
        f"{name:12}{counts['inputs']:>10,} inputs{counts['accepted']:>10,} accepted{len(faults):>4} faults", flush=True
    )
    for line in (*faults, *[ran.stdout[-4000:]] * bool(ran.returncode)):
        print(f"  {line}")
    return counts["accepted"] > 0 and not (faults or ran.returncode)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--seconds", type=int, default=120, help="For each target")
    parser.add_argument("--seed", type=int, default=int(time.time()))
    parser.add_argument("--in", dest="scratch", type=Path, help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.scratch:
        fuzz(given.targets[0], given.seconds, given.seed, given.scratch)
    from tests.fuzz.targets import TARGETS

    if unknown := set(given.targets) - set(TARGETS):
        parser.error(f"{', '.join(unknown)}: the targets are {', '.join(TARGETS)}")
    FOUND.mkdir(parents=True, exist_ok=True)
    print(f"Seed {given.seed}, {given.seconds} s a target", flush=True)
    sys.exit(not all([_run(name, given.seconds, given.seed) for name in given.targets or TARGETS]))  # noqa: C419


if __name__ == "__main__":
    main()
