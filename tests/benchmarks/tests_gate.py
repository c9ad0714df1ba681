"""What a passing `tests` gate costs beside the plain suite, on real projects. Run it with `make bench`.

Give it project folders whose suites are ready to run, or it fetches click from PyPI. It works on copies.
"""

import argparse
import asyncio
import itertools
import os
import shutil
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import psutil

from handrail.suite.finding import command_of, runners_for
from handrail.suite.project import Project
from handrail.suite.rig import Rig as TestRig
from handrail.tools.shell import Shell
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.lending import lend
from handrail.workspace.view import view_of
from tests.benchmarks.instant import clean_environment
from tests.support.projects import write
from tests.support.rig import Rig, report, stage
from tests.support.scripted import ScriptedModel, say

FETCHED = "click==8.5.1"
COMMENTS = {"python": (".py", "#"), "node": (".js", "//"), "go": (".go", "//"), "rust": (".rs", "//")}
"""For each language, the ending of its files and what starts a comment."""
IDLE_SECONDS = 1.5


class Turn(NamedTuple):
    plain: float
    gate: float
    own_cpu: float
    whole_runs: int
    partial_runs: int
    baseline: float


def fetch(folder):
    download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--no-binary", "click", FETCHED]
    subprocess.run(download, cwd=folder, check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        archive.extractall(folder, filter="data")
    project = next(it for it in folder.iterdir() if it.is_dir())
    (project / ".gitignore").write_text(".venv/\n__pycache__/\n")
    subprocess.run([sys.executable, "-m", "venv", ".venv"], cwd=project, check=True)
    subprocess.run([".venv/bin/pip", "install", "-q", "-e", ".", "pytest"], cwd=project, check=True)
    return project


class Runs:
    """Watches the commands that run in views, and which of them are given only some of the test files."""

    def __init__(self):
        self.under_way, self.ended, self.seconds = 0, time.perf_counter(), []
        self.selections = []

    def watch(self, runner):
        run, plan = Shell.run, type(runner).plan

        async def watched_run(shell, *arguments, **more):
            self.under_way, began = self.under_way + 1, time.perf_counter()
            try:
                return await run(shell, *arguments, **more)
            finally:
                self.under_way, self.ended = self.under_way - 1, time.perf_counter()
                self.seconds.append(self.ended - began)

        def watched_plan(runner, project, only=()):
            self.selections.append(only)
            return plan(runner, project, only)

        return patch.object(Shell, "run", watched_run), patch.object(type(runner), "plan", watched_plan)

    def wait_for_baseline(self):
        while not self.seconds or self.under_way or time.perf_counter() - self.ended < IDLE_SECONDS:
            time.sleep(0.1)


class Bench:
    def __init__(self, original, scratch):
        self.home, self.workspace = scratch / "home", scratch / "gated"
        self.plain = scratch / "plain"
        for copy in (self.workspace, self.plain):
            copy.mkdir(parents=True)
            lend(original, copy, [it.name for it in original.iterdir() if it.name not in (".git", "target")])
        checkpoints = Checkpoints(scratch / "finding", self.workspace, holder="bench")
        project = Project(view_of(checkpoints, (now := checkpoints.take()).id, now), self.workspace)
        runners = runners_for(None, project)
        assert len(runners) == 1, f"{original} must have one suite that Handrail finds, not {len(runners)}."
        self.runner, self.command, rig = runners[0], command_of(runners), TestRig(checkpoints, runners, project)
        ending, self.comment = COMMENTS[self.runner.language]
        sizes = {path: len(project.read(path)) for path in project.paths if path.endswith(ending)}
        self.source = max((it for it in sizes if not rig.is_all_rig(it)), key=sizes.get)
        with_tests = (it for it in sorted(sizes, key=sizes.get) if self.runner.control(project, it, "word"))
        self.beside, self.numbers = Path(next(filter(rig.is_all_rig, with_tests))), itertools.count()
        self.time_plain({})

    def change(self, with_test):
        """A comment in the largest source file, and perhaps a file with one test."""
        number = next(self.numbers)
        files = {self.source: f"{(self.workspace / self.source).read_text()}\n{self.comment} Change {number}\n"}
        return files | ({} if not with_test else self.new_test(number))

    def new_test(self, number):
        beside, name = self.beside, self.runner.name
        if name == "go":
            package = next(it for it in (self.plain / beside).read_text().splitlines() if it.startswith("package "))
            file, text = f"new{number}_test.go", f'{package}\nimport "testing"\nfunc TestNew{number}(t *testing.T) {{}}'
        elif name == "cargo":
            file, text = f"new{number}.rs", "#[test]\nfn holds() {}\n"
        elif self.runner.language == "python":
            file = f"test_new{number}.py"
            text = "import unittest\nclass TestNew(unittest.TestCase):\n    def test_holds(self): pass\n"
        else:
            file, text = f"new{number}{''.join(beside.suffixes)}", (self.plain / beside).read_text()
        return {str(beside.with_name(file)): text}

    def time_plain(self, files):
        write(self.plain, files)
        programs = f"{self.plain}/node_modules/.bin{os.pathsep}{os.environ['PATH']}"
        variables, began = os.environ | {"GOFLAGS": "-count=1", "PATH": programs}, time.perf_counter()
        subprocess.run(["bash", "-c", self.command], cwd=self.plain, env=variables, capture_output=True)
        return time.perf_counter() - began

    def turn(self, with_test):
        """One run of a workflow. The gate is timed from the model's report to the next thing that it is asked."""
        files, runs, marks = self.change(with_test), Runs(), []

        def mark():
            marks.append((time.perf_counter(), sum(psutil.Process().cpu_times()[:2]), len(runs.selections)))

        def work(seen):
            runs.wait_for_baseline()
            write(self.workspace, files)
            mark()
            return report()

        def finish(seen):
            mark()
            return say("Done.")

        watchers = runs.watch(self.runner)
        with ScriptedModel() as model, patch.dict(os.environ, model.env, HANDRAIL_HOME=str(self.home)):
            rig = Rig(model, self.home, self.workspace)
            rig.workflow(stage("work", tests={"expect": "no_worse"}))
            rig.script(work, finish)
            with watchers[0], watchers[1]:
                snapshot = asyncio.run(rig.start(conversation=f"c{next(self.numbers)}"))
        assert snapshot.status == "done", model.requests[-1].last
        assert snapshot.tests.result.passed and bool(snapshot.tests.result.new.count) == with_test, snapshot.tests
        (began, cpu_before, before), (ended, cpu_after, after) = marks
        partial = sum(map(bool, runs.selections[before:after]))
        spent = ended - began, cpu_after - cpu_before
        return Turn(self.time_plain(files), *spent, after - before - partial, partial, runs.seconds[0])


def measure(project, scratch, repeats):
    bench = Bench(project.resolve(), scratch)
    for label, with_test in {"Rig unchanged": False, "A new test": True}.items():
        turns = [bench.turn(with_test) for _ in range(repeats)]
        middle, ratio = (
            Turn(*map(statistics.median_low, zip(*turns, strict=True))),
            [it.gate / it.plain for it in turns],
        )
        cells = (
            *(f"{project.name}, {bench.runner.name}", label, f"{middle.plain:.2f} s", f"{middle.gate:.2f} s"),
            f"{statistics.median(ratio):.2f}",
            f"{middle.whole_runs}" + f", and {middle.partial_runs} of one file" * bool(middle.partial_runs),
            *(f"{middle.own_cpu:.2f} s", f"{middle.baseline:.2f} s"),
        )
        print(f"| {' | '.join(cells)} |", flush=True)
    shutil.rmtree(scratch, ignore_errors=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("projects", type=Path, nargs="*")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        projects = given.projects or [fetch(Path(scratch))]
        with patch.dict(os.environ, clean_environment(), clear=True):
            print("| Suite | Change | Plain | Gate | Ratio | Runs of the suite | Handrail's CPU | Baseline |")
            print("|---" * 8 + "|")
            for number, project in enumerate(projects):
                measure(project, Path(scratch, str(number)), given.repeats)


if __name__ == "__main__":
    main()
