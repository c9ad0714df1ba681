"""One seeded story of a run, its user and their mishaps, played through the `handrail` command.

The oracle is a set of copies of the workspace. The user's edits are made in every copy as well, and the run's in none,
so a copy is what the workspace would be had the run done nothing since it was taken.
"""

import os
import queue
import re
import signal
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from random import Random
from typing import NamedTuple

from tests.support.engine import command
from tests.support.forking import Forked
from tests.support.rig import report, stage, workflow_text
from tests.support.scripted import call, say
from tests.undo.edits import Edits
from tests.undo.faults import Fault, prepare
from tests.undo.trees import (
    LAYOUTS,
    SIGNALS,
    as_git_sees,
    copy_tree,
    differences,
    make_repositories,
    patched,
    read_tree,
    shell,
)

KILLED = -signal.SIGKILL
_SETUP = command("setup", "echo made > by-stage", "a", idempotent=True)
_WORKFLOW = workflow_text([_SETUP, stage("a", "b"), stage("b")])


class Ran(NamedTuple):
    status: int
    said: str


class Trial:
    def __init__(self, seed, model, folder):
        self._random, self._folder, self._numbers = Random(seed), folder, count()
        self._workspace, self._output = folder / "workspace", folder / "stdout"
        self._signals = self._workspace / SIGNALS.decode()
        self._edits = Edits(self._random, self._workspace)
        self._requests = queue.Queue()
        self._env = dict(os.environ)
        self._layout, self._is_run = LAYOUTS[seed % len(LAYOUTS)], seed % 4 != 3
        self._copies = {}
        self._calls_left, self._busy, self._kills = 0, (), 0
        self._doubtful = None
        """A file that the user edited after a kill cut short a call to it. Nobody can tell the two edits apart."""
        model.script = self._ask_the_test

    def play(self):
        self._set_up()
        self._work()
        overlap = self._random.random() < 0.3 and self._edits.overlap(read_tree(self._copies["start"]))
        if self._doubtful:
            self._undo_or_refuse(self._doubtful, may_succeed=True)
        elif overlap:
            print("overlap:", overlap[1])
            shell(overlap[1], self._workspace)
            self._undo_or_refuse(overlap[0], may_succeed=False)
        else:
            self._check_diff()
            self._undo_and_redo()
        assert not differences(self._repositories(), self._first_repositories)

    def _set_up(self):
        shell(self._edits.first_files(), self._workspace)
        make_repositories(self._layout, self._workspace)
        self._edits.tracked = {b"draft.txt"} if self._layout == "repository" else set()
        (outer := self._folder / "other").mkdir()
        if self._random.random() < 0.3:
            make_repositories("repository", outer)
            self._env |= {"GIT_DIR": f"{outer}/.git", "GIT_WORK_TREE": str(outer), "GIT_INDEX_FILE": f"{outer}/.git/i"}
        self._first_repositories = self._repositories()
        self._edits.claims[b"by-stage"] = {"all"}
        (self._folder / "job").mkdir()
        (self._folder / "job/WORKFLOW.md").write_text(_WORKFLOW)
        self._copy("start")
        print(self._layout, "with GIT_DIR" * ("GIT_DIR" in self._env))

    def _repositories(self):
        other = read_tree(self._folder / "other", git=True)
        return read_tree(self._workspace, git=True) | {b"../other/" + path: it for path, it in other.items()}

    def _work(self):
        """A run or a plain turn. After a kill it is taken up again, or left as it is."""
        random = self._random
        self._calls_left, self._kills = random.randint(2, 5), random.choice([0, 1, 1, 2])
        start = ("run", self._folder / "job") if self._is_run else ("chat",)
        words = (*start, "--conversation", "c1")
        while True:
            points = 300 if words[0] == "run" else 150
            fault = random.choice([None, _fault(random, "kill", points)]) if self._kills else None
            ran = self._handrail(*words, fault=fault, typed="Go.\n")
            self._user_edits(self._busy)
            if ran.status != KILLED:
                assert ran.status == 0 or not self._is_run, ran.said
                return
            self._kills -= 1
            self._handrail("status", "c1", "--json")
            begun = '"run_id": "' in self._output.read_text() if self._is_run else len(self._edits.claims) > 1
            if random.random() < 0.7 and (beside := self._edits.beside(self._busy)):
                print("doubtful:", ascii(beside[0]))
                self._doubtful = beside[0]
                self._user_does(beside[1])
                return
            if begun and random.random() < 0.4:
                return
            words = ("resume", "c1") if begun else words

    def _check_diff(self):
        ran = self._handrail("diff", "c1")
        assert ran.status == 0, ran.said
        if self._edits.has_mixed and "may hold someone else's changes" in ran.said:
            return
        made = patched(self._copies["start"], self._output, self._folder / "patched")
        assert not differences(as_git_sees(made), as_git_sees(_without_drafts(read_tree(self._workspace))))

    def _undo_and_redo(self):
        to = ("--to", "b") if "b" in self._copies and self._random.random() < 0.3 else ()
        self._copy("end")
        self._reach("b" if to else "start", "undo", "c1", *to)
        self._user_edits()
        self._reach("end", "undo", "c1", "--redo")
        if self._random.random() < 0.3:
            self._reach("start", "undo", "c1")

    def _undo_or_refuse(self, path, *, may_succeed):
        before, refused = read_tree(self._workspace), self._handrail("undo", "c1")
        if may_succeed and refused.status == 0:
            assert not differences(read_tree(self._workspace), read_tree(self._copies["start"]))
            return
        before = _without_drafts(before)
        assert not differences(read_tree(self._workspace), before)
        assert refused.status == 1, refused.said
        assert re.search(rb"n\d+n|[\w.-]+$", re.sub(rb".*/|^.(?=n\d)", b"", path))[0].decode() in refused.said
        kept = self._handrail("undo", "c1", f"--keep={os.fsdecode(path)}")
        assert kept.status == 0, kept.said
        assert not differences(read_tree(self._workspace), read_tree(self._copies["start"]) | {path: before[path]})

    def _reach(self, copy, *words):
        """Gives the command until it is not cut short. The workspace must then be the same as the copy."""
        random, target = self._random, self._copies[copy]
        faults = [_fault(random, random.choice(["kill", "kill", "full"]), 60) for _ in range(random.randint(0, 2))]
        for fault in [*faults, None]:
            was_there = read_tree(self._workspace) == read_tree(target)
            if (ran := self._handrail(*words, fault=fault)).status == 0:
                break
            if fault is None:
                assert was_there, ran.said
                break
            self._user_edits(self._busy)  # A killed undo may not have got as far as recording a killed call.
        assert not differences(read_tree(self._workspace), _without_drafts(read_tree(target)))

    def _copy(self, name):
        self._copies[name] = copy_tree(self._workspace, self._folder / f"copy-{name}")

    def _user_edits(self, busy=(), least=0):
        for _ in range(self._random.randint(least, 2)):
            self._user_does(self._edits.by_user(busy))

    def _user_does(self, script):
        print("user:", script)
        shell(script, self._workspace, *self._copies.values())

    def _handrail(self, *arguments, fault=None, typed=""):
        """Runs the command. Meanwhile the test answers for the model, and edits as the user."""
        print("handrail", *map(ascii, map(str, arguments)), fault or "")
        with Forked(arguments, self._workspace, self._env, partial(prepare, fault, typed, self._output)) as process:
            try:
                deadline = time.monotonic() + 120
                while process.poll() is None:
                    assert time.monotonic() < deadline
                    self._attend(process)
            finally:
                process.kill()
            said = process.stderr.read()
        _wait_for_commands(self._workspace)
        while not self._requests.empty():
            self._requests.get()[1].set_result(say("Nobody hears this."))
        for signal_file in self._signals.iterdir():
            signal_file.unlink()
        print(f"exit {process.returncode}:", said)
        assert "Traceback" not in said and "fault of its own" not in said
        return Ran(process.returncode, said)

    def _attend(self, process):
        with suppress(queue.Empty):
            seen, reply = self._requests.get(timeout=0.005)
            reply.set_result(self._next_step(seen))
        for waiting in self._signals.glob("waiting-*"):
            self._user_edits(self._busy, least=1)
            if self._kills and self._random.random() < 0.5:
                process.kill()
                process.wait()
            else:
                waiting.unlink()

    def _ask_the_test(self, seen):
        self._requests.put((seen, reply := Future()))
        return reply.result(timeout=120)

    def _next_step(self, seen):
        random, self._busy = self._random, ()
        if "The goal of b." in seen.text and "b" not in self._copies:
            self._copy("b")
            self._calls_left = random.randint(1, 3)
        self._user_edits()
        if not self._calls_left:
            reports = sum(name == "report_workflow_stage" for it in seen.messages for name, _ in it.calls)
            return report() if self._is_run and reports < 2 else say("Done.")
        self._calls_left -= 1
        edits = self._edits.by_run(random.choice([1, 1, 2, 4]))
        self._busy = [path for edit in edits for path in edit.claims]
        if len(edits) == 1 and edits[0].tool:
            print("run:", ascii(edits[0].tool))
            return call(edits[0].tool[0], **edits[0].tool[1])
        scripts = [edit.script for edit in edits]
        if random.random() < 0.5:
            waiting = f"{SIGNALS.decode()}/waiting-{next(self._numbers)}"
            pause = f": > {waiting}; while [ -e {waiting} ]; do sleep 0.01; done"
            scripts.insert(random.randint(0, len(scripts)), pause)
        print("run:", "\n     ".join(scripts))
        return call("run_command", command="\n".join(["export LC_ALL=C", *scripts]))


def _without_drafts(tree):
    """The draft of an edit that was killed is cleared away by the next command that writes, whatever else it does."""
    return {path: it for path, it in tree.items() if b".draft-handrail-" not in path}


def _fault(random, kind, points):
    """Anywhere among that many points, or while the workspace's files are being replaced."""
    return random.choice([Fault(kind, random.randrange(points)), Fault(kind, random.randrange(8), late=True)])


def _wait_for_commands(workspace):
    """A killed process leaves its command to the keeper, which takes a moment to end it."""

    def is_at_work(process):
        with suppress(OSError):
            return (process / "cwd").readlink() == workspace

    deadline = time.monotonic() + 60
    while any(map(is_at_work, Path("/proc").glob("[0-9]*"))):
        assert time.monotonic() < deadline
        time.sleep(0.01)
