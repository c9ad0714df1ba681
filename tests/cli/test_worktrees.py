"""`--worktree`, as a user meets it: on the command line, in the terminal chat and over HTTP."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import venv
from collections import deque
from pathlib import Path

import pytest

from handrail.base.errors import UsageError
from handrail.workspace import worktree_git
from handrail_server.upkeep.pruning import prune
from tests.support.forking import Forked
from tests.support.needs import need
from tests.support.projects import users_machine
from tests.support.repositories import commit, git, users_files, write
from tests.support.rig import passes, report, role_of, stage
from tests.support.scripted import call, say
from tests.support.served import served
from tests.support.team import human
from tests.support.terminal import terminal, type_at_prompt
from tests.tools.conftest import works

END = {"id": "end", "kind": "end"}
BUGS = ("add", "double", "negate")
TEST = "import unittest, {0}\n\nclass T(unittest.TestCase):\n    def test(self):\n        assert {0}.{1}\n"


def command(run, then="end"):
    return {"id": "work", "kind": "command", "run": run, "idempotent": True, "next": [then]}


@pytest.fixture
def project(rig):
    """A repository whose workflows are not committed: `job` writes a file, and `hold` waits for a person."""
    commit(rig.workspace, {"a.txt": "one\n"})
    rig.workflow(command("echo two >> a.txt"), END)
    rig.workflow(human("ask", "end"), END, name="hold")
    return rig.workspace


def subjects(checkout, name="c1"):
    return git(checkout, "log", "--format=%s", f"main..handrail/{name}").splitlines()


def fixing(bug):
    test = TEST.format(f"shop.{bug}", "OK")
    return [
        call("write_file", path=f"tests/test_{bug}.py", content=test),
        report(f"{bug} is wrong."),
        call("edit_file", path=f"src/shop/{bug}.py", old="False", new="bool(1)"),
        call("run_command", command="echo damaged > .venv/CACHEDIR.TAG"),
        call("write_file", path="$RUN_DIR/FIX.md", content=f"# Mend {bug}\n\nIt was wrong."),
        report(),
    ]


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_three_runs_fix_three_bugs_at_once_in_a_project_with_an_editable_install(rig, monkeypatch, sandbox):
    need(works(sandbox), sandbox)
    steps, together = {bug: deque(fixing(bug)) for bug in BUGS}, threading.Barrier(len(BUGS), timeout=90)

    def next_step(seen):
        if role_of(seen) == "reviewer":
            return passes()
        own = steps[re.search(r"The bug is in (\w+)", seen.text)[1]]
        if len(own) == 2:
            together.wait()
        return own.popleft() if own else say("Fixed.")

    rig.model.script = next_step
    with users_machine(monkeypatch) as user:
        rig.workspace = checkout = user / "shop"
        sources = {f"src/shop/{bug}.py": "OK = False\n" for bug in BUGS}
        old_test = TEST.format("shop", "VERSION")
        files = {"src/shop/__init__.py": "from shop._version import VERSION\n", "tests/test_old.py": old_test}
        commit(checkout, sources | files | {".gitignore": ".venv/\n_version.py\n"})
        venv.create(checkout / ".venv", symlinks=True)
        site = f".venv/lib/python3.{sys.version_info.minor}/site-packages"
        write(checkout, {f"{site}/shop.pth": f"{checkout}/src\n", "src/shop/_version.py": "VERSION = 1\n"})
        env = {"PATH": f"{checkout}/.venv/bin:{os.environ['PATH']}", "HANDRAIL_SANDBOX": sandbox}
        env |= {"HANDRAIL_HOME": str(user / "Application Support/handrail")}
        before = users_files(checkout)
        runs = [rig.spawn("run", "fix-bug", f"The bug is in {bug}.", "--worktree", "--json", **env) for bug in BUGS]
        ended = [run.communicate(timeout=120) for run in runs]
        assert [run.returncode for run in runs] == [0, 0, 0], ended
        assert users_files(checkout) == before
        for bug, (out, _) in zip(BUGS, ended, strict=True):
            worktree = json.loads(out)["worktree"]
            shown = git(checkout, "show", "--name-only", "--format=%s", worktree["commit"])
            assert shown.splitlines() == [f"Mend {bug}", "", f"src/shop/{bug}.py", f"tests/test_{bug}.py"]
            git(checkout, "merge", worktree["branch"])
        suite = [checkout / ".venv/bin/python", "-m", "unittest", "discover", "-s", "tests"]
        assert "Ran 4 tests" in subprocess.run(suite, cwd=checkout, check=True, capture_output=True, text=True).stderr


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
def test_a_subfolder_has_its_repository_its_instructions_and_its_secrets_masked(rig, sandbox):
    need(works(sandbox), sandbox)
    checkout = rig.workspace
    commit(checkout, {"top.txt": "above\n", "app/a.txt": "one\n", ".gitignore": ".env\nAGENTS.md\n"})
    write(checkout, {".env": "API_KEY=fake-4f9a1c77e2b34d08", "AGENTS.md": "Use tabs.", "top.txt": "edited\n"})
    rig.workflow(stage("work"))
    look = "cat ../top.txt ../.env; echo; git branch --show-current; echo two >> a.txt"
    rig.script(call("run_command", command=look), report("Added a line."))
    arguments = ("run", "job", "Extend a.txt", "--worktree", "--workspace", "app", "--conversation", "c1")
    ran = rig.cli(*arguments, HANDRAIL_SANDBOX=sandbox, GIT_DIR=str(checkout / ".git"))
    assert ran.returncode == 0, ran.stderr
    assert "Working on the branch handrail/c1, from main at" in ran.stderr
    assert "Your uncommitted changes are not in it: top.txt\n" in ran.stderr
    assert f"To merge it: git -C {checkout} merge handrail/c1" in ran.stdout
    seen = rig.seen_by("agent")[1]
    assert "above\nAPI_KEY=[secret:API_KEY]\nhandrail/c1" in seen.last and "Use tabs." in seen.text
    assert git(checkout, "show", "handrail/c1:app/a.txt") == "one\ntwo"
    assert git(checkout, "log", "-1", "--format=%B", "handrail/c1").startswith("Extend a.txt\n\n- work: Added a line.")


def die_at_the_commit():
    """Runs in the command's process."""
    real = worktree_git.commit_worktree

    def dying(*arguments):
        if os.environ["DIE"] == "after":
            real(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)

    worktree_git.commit_worktree = dying


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_crash_around_the_commit_leaves_exactly_one(rig, project, when):
    arguments = ("run", "job", "Extend it", "--worktree", "--conversation", "c1")
    killed = Forked(arguments, project, os.environ | {"DIE": when}, die_at_the_commit)
    killed.communicate(timeout=60)
    assert killed.returncode == -signal.SIGKILL
    assert "not committed yet. To commit it: handrail resume c1" in rig.cli("status", "c1").stdout
    assert rig.json("resume", "c1")["worktree"]["commit"] == git(project, "rev-parse", "handrail/c1")
    assert rig.json(*arguments)["status"] == "done"
    assert subjects(project) == ["Extend it"]


def test_feedback_gets_a_commit_of_its_own(rig, project):
    rig.workflow(stage("work"))
    rig.script(
        *(call("write_file", path="b.txt", content="first"), report(), say("Done.")),
        *(call("run_command", command="echo second > b.txt"), report()),
    )
    rig.json("run", "job", "Write it", "--worktree", "--conversation", "c1")
    rig.json("feedback", "c1", "work", "Say second")
    assert subjects(project) == ["Revise work: Say second", "Write it"]
    assert git(project, "show", "handrail/c1:b.txt") == "second"


def test_diff_and_undo_work_there_and_the_branch_follows(rig, project):
    rig.json("run", "job", "Extend it", "--worktree", "--conversation", "c1")
    assert "+++ b/a.txt\n@@ -1 +1,2 @@\n one\n+two\n" in rig.cli("diff", "c1").stdout
    assert rig.json("undo", "c1")["files"] == ["a.txt"]
    assert git(project, "diff", "main", "handrail/c1") == ""
    rig.json("undo", "c1", "--redo")
    assert git(project, "show", "handrail/c1:a.txt") == "one\ntwo"
    assert subjects(project) == ["Redo: Extend it", "Undo: Extend it", "Extend it"]
    assert (project / "a.txt").read_text() == "one\n"


def test_a_commit_that_fails_is_no_success(rig, project):
    rig.workflow(command("echo two >> a.txt", "ask"), human("ask", "end"), END)
    waiting = rig.json("run", "job", "--worktree", "--conversation", "c1", status=3)
    git(waiting["worktree"]["path"], "switch", "--detach")
    ran = rig.cli("answer", "c1", "--approve")
    assert ran.returncode == 1 and "could not be committed to handrail/c1" in ran.stdout
    assert "To commit it: git -C" in ran.stdout and subjects(project) == []


def test_a_refused_start_leaves_no_worktree(rig, project):
    assert rig.cli("run", "job", "--worktree", "--input", "unknown=1").returncode == 2
    assert rig.cli("run", "job", "--worktree", "--conversation", "../up").returncode == 2
    rig.json("run", "job", "--conversation", "plain")
    assert "A worktree needs a new one" in rig.cli("run", "job", "--worktree", "--conversation", "plain").stderr
    assert git(project, "branch") == "* main" and not list(rig.home.glob("worktrees/*/"))


def test_a_busy_workspace_is_advice_in_a_script_and_a_question_in_a_terminal(rig, project):
    assert "--worktree" not in rig.cli("run", "hold", "--conversation", "first").stderr
    ran = rig.cli("run", "job")
    assert "hold is under way in this workspace (conversation first). With --worktree" in ran.stderr
    assert (ran.returncode, (project / "a.txt").read_text()) == (0, "one\ntwo\n")
    with terminal(rig, "run", "job", "Asked", "--conversation", "c1") as child:
        type_at_prompt(child, "\r")
        child.expect_exact("To drop it")
    with terminal(rig, "chat") as child:
        type_at_prompt(child, "/workflow job Chatted \r")
        child.expect_exact("Two runs would change")
        type_at_prompt(child, "y\r")
        child.expect(r"The work is on the branch handrail/(\w+)")
        assert subjects(project, child.match[1]) == ["Chatted"]
    assert (subjects(project), (project / "a.txt").read_text()) == (["Asked"], "one\ntwo\n")


def test_a_worktree_outlasts_the_git_guard_of_a_command_in_the_checkout(rig, project):
    need(works("landlock"), "landlock")
    rig.workflow(command("touch started; until test -e go; do sleep 0.05; done"), END, name="slow")
    slow = rig.spawn("run", "slow", HANDRAIL_SANDBOX="landlock")
    try:
        while not (project / "started").exists() and slow.poll() is None:
            time.sleep(0.05)
        worktree = rig.json("run", "job", "--worktree")["worktree"]
    finally:
        (project / "go").touch()
        said = slow.communicate(timeout=60)
    assert slow.returncode == 0, said
    assert git(worktree["path"], "rev-parse", "HEAD") == worktree["commit"]


async def test_deletion_and_pruning_remove_only_merged_work(rig, project, either_store, monkeypatch):
    async def start(client, name):
        rig.workflow(command(f"echo new > {name}.txt"), END, name=name)
        started = await client.post("/api/runs", workflow=name, worktree=True)
        await client.settled(started["conversation_id"])
        return (await client.handrail.snapshot(started["conversation_id"])).worktree

    async with served(rig) as client:
        made = {name: await start(client, name) for name in ("merged", "deleted", "kept", "old")}
        ids = {name: it.branch.removeprefix("handrail/") for name, it in made.items()}
        git(project, "merge", made["merged"].branch, made["deleted"].branch)
        for name in ("deleted", "kept"):
            await client.ask("DELETE", f"/api/conversations/{ids[name]}")
    async with rig.open() as handrail:
        assert (await prune(handrail, 30, dry_run=True)).worktrees == [ids["merged"]]
        assert Path(made["merged"].path).exists()
        pruned = await prune(handrail, 30, dry_run=False)
        assert (pruned.worktrees, pruned.unmerged) == ([ids["merged"]], [made["kept"].path])
        assert (await handrail.snapshot(ids["merged"])).worktree.removed
        with pytest.raises(UsageError, match="has been removed"):
            await rig.send("/undo", ids["merged"])
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + 31 * 86400)
        assert set((await prune(handrail, 30, dry_run=False)).unmerged) == {made["kept"].path, made["old"].path}
    assert {it.name for it in rig.home.glob("worktrees/*/")} == {ids["kept"], ids["old"]}
    assert set(git(project, "branch", "--format=%(refname:short)").split()) == {
        "main",
        made["kept"].branch,
        made["old"].branch,
    }


async def test_a_multi_user_server_refuses(rig):
    async with served(rig, multi_user=True) as operator:
        client = operator.with_token(await operator.handrail.store.users.add("clerk"))
        await asyncio.to_thread(commit, rig.home / "users/clerk/workspace", {"a.txt": ""})
        refused = await client.post("/api/conversations", worktree=True)
        assert refused.message == (await client.get("/api/workspace"))["no_worktree"]
        assert "multi-user server gives no worktrees" in refused.message
