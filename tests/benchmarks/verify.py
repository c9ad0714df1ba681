"""What `handrail verify` costs beside `git status`. Run it with `make bench`.

Each project is that of `checkpoints.py`. A run changes one file, and the work is committed and cloned. Every command is
a whole process in that clone, and they take turns. Starting is `verify` on an empty project.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.benchmarks.checkpoints import git, make_project
from tests.benchmarks.instant import clean_environment
from tests.benchmarks.rounds import HANDRAIL
from tests.support.rig import workflow_text

RECEIPT = ".handrail/receipts/run.json"


def signed_clone(folder, files):
    """A clone with its receipt, and the command that verifies it."""
    (project := folder / "project").mkdir(parents=True)
    make_project(project, files)
    (folder / "job.md").write_text(workflow_text([{"id": "work", "kind": "command", "run": "echo done > result"}]))

    def handrail(*arguments):
        env = clean_environment() | {"HANDRAIL_HOME": str(folder / "home")}
        return subprocess.run([HANDRAIL, *arguments], cwd=project, env=env, check=True, capture_output=True).stdout

    run = json.loads(handrail("run", folder / "job.md", "Do it.", "--yes", "--json"))["run_id"]
    handrail("receipt", run, "--output", RECEIPT)
    (folder / "key.pem").write_bytes(handrail("key"))
    git(project, "add", "-A")
    git(project, "commit", "-qm", "Work")
    git(folder, "clone", "-q", "project", "clone")
    # Until its index is a second younger than the files, git reads them all, which would flatter `verify`.
    time.sleep(1.1)
    git(folder / "clone", "status")
    return folder / "clone", [HANDRAIL, "verify", RECEIPT, "--key", folder / "key.pem"]


def milliseconds(folder, command):
    env, began = clean_environment(), time.perf_counter()
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    return (time.perf_counter() - began) * 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[100, 1000, 10_000, 50_000])
    parser.add_argument("--repeat", type=int, default=21)
    options = parser.parse_args()
    print("| Files | `git status` | `handrail --version` | Starting | `verify` | On top of starting | Receipt |")
    print(f"{'|---' * 7}|")
    with tempfile.TemporaryDirectory() as scratch:
        empty = signed_clone(Path(scratch, "empty"), 0)
        for files in options.files:
            clone, verify = signed_clone(Path(scratch, str(files)), files)
            commands = [(clone, ["git", "status"]), (clone, [HANDRAIL, "--version"]), empty, (clone, verify)]
            rounds = [[milliseconds(*it) for it in commands] for _ in range(options.repeat)]
            status, _, start, whole = medians = [statistics.median(it) for it in zip(*rounds, strict=True)]
            cells = [
                f"{files:,}",
                *(f"{it:.0f} ms" for it in medians),
                f"{(whole - start) / status:.1f} × `git status`",
            ]
            print(f"| {' | '.join(cells)} | {(clone / RECEIPT).stat().st_size / 1000:.0f} KB |", flush=True)


if __name__ == "__main__":
    main()
