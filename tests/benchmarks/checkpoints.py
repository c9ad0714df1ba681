"""What a checkpoint costs beside `git status`, and what a run stores. Run it with `make bench`.

Each project is a committed repository of 2 KB source files, 10 to a folder, under a .gitignore of 60 lines. One folder
in ten has a `__pycache__`. Handrail and git take turns in it.
"""

import argparse
import asyncio
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from handrail.base.settings import Settings
from handrail.runtime.handrail import Handrail
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.view import Layout, view_of
from tests.benchmarks.instant import clean_environment, run_against
from tests.benchmarks.rounds import HANDRAIL
from tests.support.rig import passes, report, stage, workflow_text
from tests.support.scripted import call

IGNORED = ["node_modules/", "__pycache__/", "/output", "docs/**/_build", *(f"*.x{it}" for it in range(56))]
GIT = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]

WITH_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[2:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=open(sys.argv[1], "w"))"""


def source(project, number):
    folder = number // 10
    return project / f"src/p{folder // 400}/m{folder // 20 % 20}/f{folder % 20}/file{number}.py"


def git(project, *arguments):
    return subprocess.run([*GIT, *arguments], cwd=project, check=True, capture_output=True).stdout


def make_project(project, files):
    dice = random.Random(0)
    lines = [f"value_{dice.getrandbits(24):x} = compute({dice.getrandbits(24)}, 'text')\n" for _ in range(5000)]
    for number in range(files):
        if number % 10 == 0:
            (source(project, number).parent / ("" if number % 100 else "__pycache__")).mkdir(parents=True)
        source(project, number).write_text(f"line = {number}\n" + "".join(dice.choices(lines, k=50)))
    (project / ".gitignore").write_text("\n".join(IGNORED))
    for arguments in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(project, *arguments)


def add_packages(project, files):
    for number in range(files):
        (folder := project / f"node_modules/package{number // 50}/lib{number // 10 % 5}").mkdir(
            parents=True, exist_ok=True
        )
        (folder / f"{number}.js").touch()


def cpu():
    return sum(sum(resource.getrusage(it)[:2]) for it in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def timed(work):
    """Milliseconds on the wall clock, and of CPU."""
    began, used = time.perf_counter(), cpu()
    work()
    return (time.perf_counter() - began) * 1000, (cpu() - used) * 1000


def beside_git(project, take, repeats, change):
    turns, taken = [], []
    for number in range(repeats + 2):
        if change:
            with source(project, number * 97).open("a") as file:
                file.write("edited = True\n")
        if change == "add":
            git(project, "add", source(project, number * 97))
        turns.append((*timed(lambda: taken.append(take().id)), *timed(lambda: git(project, "status", "--porcelain"))))
    assert len(set(taken)) == (len(taken) if change else 1)
    ours, our_cpu, theirs, their_cpu = map(statistics.median, zip(*turns[2:], strict=True))
    return f"{ours:.0f} ÷ {theirs:.0f} ms = {ours / theirs:.1f} ({our_cpu / their_cpu:.1f})"


def checkpoints_in(project, home, label, repeats):
    time.sleep(1.1)  # git reads a file again for as long as it is no older than the index, in whole seconds.
    checkpoints = Checkpoints(home, project, holder="bench")
    first, _ = timed(checkpoints.take)
    assert checkpoints.take().too_large is None
    size = checkpoints.file.stat().st_size / 1e6
    later = " | ".join(beside_git(project, checkpoints.take, repeats, it) for it in (None, "edit", "add"))
    print(f"| {label} | {first / 1000:.1f} s, {size:.0f} MB | {later} |", flush=True)


def size_of(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def run(project, home, steps, *, review=True):
    """`handrail run` of one stage. Returns by how many MB the data folder grew, and the peak memory."""
    (workflow := home.with_name("job.md")).write_text(workflow_text([stage("work", review=review, max_rounds=30)]))
    before, peak = size_of(home), home.with_name("peak")
    command = [sys.executable, "-c", WITH_PEAK, peak, HANDRAIL, "run", workflow]
    asyncio.run(run_against("openai-chat", [*steps, report(), *[passes()] * review], command, project, home))
    return size_of(home) - before, int(peak.read_text()) * 1024 / 1e6


async def last_conversation(home):
    async with Handrail(Settings(home=home)) as handrail:
        return (await handrail.store.catalogue.conversations())[0].id


def diff_and_undo(project, home):
    """Of the last run, which changed 20 lines. Start-up is included, so `handrail runs` is timed beside them."""
    name, printed = asyncio.run(last_conversation(home)), []

    def handrail(*arguments):
        env = os.environ | {"HANDRAIL_HOME": str(home)}
        printed.append(subprocess.check_output([HANDRAIL, *arguments], cwd=project, env=env, text=True))

    lines = {"runs": ["runs"], "diff": ["diff", name], "undo": ["undo", name], "undo --redo": ["undo", name, "--redo"]}
    turns = [[timed(partial(handrail, *line))[0] for line in lines.values()] for _ in range(3)]
    assert printed[-3].count("\n+line = ") == 20 and all("20 files" in it for it in printed[-2:]), printed[-3:]
    medians = map(statistics.median, zip(*turns, strict=True))
    return {f"`handrail {it}`": f"{median / 1000:.2f} s" for it, median in zip(lines, medians, strict=True)}


def views_of(project, home):
    checkpoints, layout = Checkpoints(home, project, holder="bench"), Layout(home / "views", str(project), str(project))
    (project / "data.bin").unlink()
    found = {}
    for label in ("Laying out a first view", "The next, after one edit"):
        source(project, 0).write_text(label)
        view = view_of(checkpoints, (now := checkpoints.take()).id, now)
        found[label] = f"{timed(partial(layout.lay_out_to_mount, view))[0] / 1000:.1f} s"
        assert source(Path(layout.path), 0).read_text() == label
    return found


def runs_in(project, home):
    paths = {number: str(source(project, number).relative_to(project)) for number in range(7, 10_000, 500)}
    run(project, home, [call("read_file", path=path) for path in paths.values()], review=False)
    found = {"Checkpoints after a run that only reads": f"{size_of(home / 'checkpoints'):.0f} bytes"}
    assert not (home / "checkpoints").exists()
    stored, peak = run(project, home, [])
    found |= {"The first reviewed run stores": f"{stored:.0f} MB", "Its peak memory": f"{peak:.0f} MB"}
    edits = [call("edit_file", path=path, old=f"line = {it}\n", new="line = 0\n") for it, path in paths.items()]
    found["A later one with 20 edits by `edit_file` stores"] = f"{run(project, home, edits)[0]:.2f} MB"
    commands = [call("run_command", command=f"sed -i 's/^line = 0$/line = 1/' {path}") for path in paths.values()]
    found["The same by `sed`"] = f"{run(project, home, commands)[0]:.2f} MB"
    assert all((project / path).read_text().startswith("line = 1\n") for path in paths.values())
    found |= diff_and_undo(project, home)
    for label, size in {"a small": 10, "a 2 GB": 2_000_000_000}.items():
        with (project / "data.bin").open("wb") as file:
            file.truncate(size)
        peak = run(project, home, [call("run_command", command="echo more >> data.bin")])[1]
        found[f"Peak memory of a run that adds to {label} file"] = f"{peak:.0f} MB"
    return found | views_of(project, home)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--packages", type=int, default=100_000, help="How many files node_modules has.")
    parser.add_argument("--repeats", type=int, default=15)
    given, kept = parser.parse_args(), clean_environment()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        os.environ.clear()
        os.environ.update(kept, HOME=f"{scratch}/user", GIT_CONFIG_NOSYSTEM="1")
        print("| Files | First | Unchanged | After one edit | After an edit and `git add` |\n" + "|---" * 5 + "|")
        for files in given.files:
            make_project(project := Path(scratch, f"project{files}"), files)
            checkpoints_in(project, Path(scratch, "without"), f"{files:,}", given.repeats)
            add_packages(project, given.packages)
            checkpoints_in(project, Path(scratch, "with"), f"{files:,} and `node_modules`", given.repeats)
        found = [runs_in(Path(scratch, f"project{files}"), Path(scratch, f"home{files}")) for files in given.files]
    print("\n| | " + " | ".join(f"{it:,} files" for it in given.files) + " |\n" + "|---" * (len(found) + 1) + "|")
    for name in found[0]:
        print(f"| {name} | {' | '.join(it[name] for it in found)} |")


if __name__ == "__main__":
    main()
