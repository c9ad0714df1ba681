"""Which files `protect` covers, what a check may write among them, and what a refusal says."""

import json
import os
import time

import pytest

from handrail.stages import protected_files
from handrail.stages.protected_files import Fingerprints, ProtectedFiles
from handrail.workspace import scanning
from tests.support.engine import agent, engine, script, until_file
from tests.support.rig import report, stage
from tests.support.scripted import call

ASK = call("ask_user", question="Shall I?")


def shell(command):
    return call("run_command", command=command)


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


async def refusals(rig):
    return [it["text"] for it in await rig.results() if it["error"] == "refused_by_protect"]


async def notices(rig):
    return [it.data["text"] for it in await rig.events("notice")]


@pytest.fixture
def files(tmp_path):
    (workspace := tmp_path / "project").mkdir()
    return ProtectedFiles(workspace, tmp_path / "data/runs/r1", tmp_path / "data", confined=False)


def scan(files, *globs):
    return files.scan(globs, Fingerprints(), new_links=True)


async def test_a_glob_reaches_into_the_runs_folder_and_the_refusal_leads_back(rig):
    rig.workflow(stage("plan", "work"), stage("work", protect=["$RUN_DIR/*.md", "!${RUN_DIR}/notes.md"]))
    restore = shell('cp "$RUN_DIR"/.protected-v2/plan.md "$RUN_DIR"')
    change = shell('echo easy > "$RUN_DIR/plan.md"; echo x > "$RUN_DIR/notes.md"; echo x > plan.md')
    rig.script(shell('echo hard > "$RUN_DIR/plan.md"'), report(), change, report(), restore, report())
    assert (await rig.start()).status == "done"
    [refused] = await refusals(rig)
    assert ":\n$RUN_DIR/plan.md (changed)\n\n" in refused and "\n-easy\n+hard\n" in refused
    assert "$RUN_DIR/.protected-v2/" in refused and not list(rig.home.glob("runs/*/.protected*"))


async def test_the_user_is_told_once_of_a_glob_that_matches_nothing(rig):
    put(rig.workspace, {"tests/t.py": ""})
    rig.workflow(stage("a", "a", "b", protect=["tests/**", "test/**", "!tests/x"]), stage("b"))
    rig.script(report(to="a"), report(to="b"), report())
    await rig.start()
    [notice] = await notices(rig)
    assert "Stage a protects `test/**`, but no file matches" in notice


def test_a_variable_that_is_not_expanded_gets_a_warning(rig):
    folder = rig.workflow(stage("a", protect=["$RUN_DIR/plan.md", "$WORKFLOW_DIR/x", "routes/$id.tsx"]))
    ran = rig.cli("validate", str(folder))
    assert (ran.stdout + ran.stderr).count("is not expanded") == 1 and "`$WORKFLOW_DIR`" in ran.stdout + ran.stderr


@pytest.mark.parametrize("glob", ["tests/**", "tests", "test_*.py"])
async def test_a_linked_folder_is_protected(rig, glob):
    put(rig.workspace, {"shared/suite/test_a.py": "strong\n"})
    (rig.workspace / "tests").symlink_to("shared/suite")
    rig.workflow(stage("a", protect=[glob]))
    rig.script(shell("echo > shared/suite/test_a.py"), report(), shell("echo strong > tests/test_a.py"), report())
    assert (await rig.start()).status == "done"
    [refused] = await refusals(rig)
    assert "tests/test_a.py (changed)" in refused and "+strong" in refused


def test_links_that_go_round_end_and_a_confined_users_never_lead_out(files, tmp_path):
    put(tmp_path, {"project/a/t.py": "", "project/b/u.py": "", "outside/v.py": "", "data/w.py": ""})
    links = {"a/b": "../b", "b/a": "../a", "a/up": "..", "self": "self", "out": "../outside", "data": "../data"}
    for name, target in links.items():
        (files.workspace / name).symlink_to(target)
    inside = {"a/t.py", "b/u.py", "a/b/u.py", "b/a/t.py"}
    assert scan(files, "*.py").files.keys() == {*inside, "out/v.py"}
    confined = ProtectedFiles(files.workspace, files.run_dir, files.home, confined=True)
    assert scan(confined, "*.py").files.keys() == inside
    assert scan(confined, "/out").files == {"out": "../outside"}


def test_a_new_link_is_not_followed_but_counts_where_a_glob_names_it(files, tmp_path):
    put(tmp_path, {"outside/private.py": ""})
    before = scan(files, "tests/*.py")
    for name in ("tests", "other"):
        (files.workspace / name).symlink_to("../outside")
    assert files.scan(["tests/*.py"], before).files == {"tests": "../outside"}


def test_a_baseline_of_the_first_release_is_not_held_to_what_it_never_saw(files):
    put(files.workspace, {"shared/t.py": ""})
    put(files.run_dir, {"plan.md": ""})
    (files.workspace / "tests").symlink_to("shared")
    assert files.scan(["tests/*.py", "$RUN_DIR/plan.md"], Fingerprints.load(json.dumps({}).encode())).files == {}


def test_only_what_can_match_is_walked_and_only_what_changed_is_read(files, monkeypatch):
    put(files.workspace, {"pkg/a/tests/t.py": "1", "pkg/a/tests/u.py": "1", "pkg/a/src/x": "", "node_modules/y/z": ""})
    listed, read, children, open_file = [], [], protected_files.children, protected_files.open_file
    monkeypatch.setattr(protected_files, "_SETTLED_NS", -(10**9))
    monkeypatch.setattr(protected_files, "children", lambda it, **more: listed.append(it) or children(it, **more))
    before = Fingerprints.load(scan(files, "pkg/*/tests").dump())
    assert [os.path.relpath(it, files.workspace) for it in listed] == [".", "pkg", "pkg/a", "pkg/a/tests"]
    test = files.workspace / "pkg/a/tests/t.py"
    was = test.stat()
    while test.stat().st_ctime_ns == was.st_ctime_ns:
        test.write_text("2")
        os.utime(test, ns=(was.st_atime_ns, was.st_mtime_ns))
    monkeypatch.setattr(protected_files, "open_file", lambda it, **more: read.append(it) or open_file(it, **more))
    now = files.scan(["pkg/*/tests"], before)
    assert read == [test] and protected_files.differing(before.files, now.files) == ["pkg/a/tests/t.py"]


@pytest.mark.parametrize("mended_by_hand", [False, True])
async def test_a_workspace_that_is_too_large_is_protected_also_across_a_restart(rig, monkeypatch, mended_by_hand):
    put(rig.workspace, {"t.py": "strong", "u.py": ""})
    monkeypatch.setattr(scanning, "MAX_FILES", 1)
    rig.workflow(stage("fix", protect=["t.py"]))
    rig.script(shell("echo > t.py"), report())
    await rig.start()
    [refused] = await refusals(rig)
    assert "t.py (changed)" in refused and "no copy of t.py" in refused
    stopped = time.time()
    while mended_by_hand and (rig.workspace / "t.py").stat().st_ctime <= stopped:
        put(rig.workspace, {"t.py": "stronger"})
    rig.script(report())
    assert (await rig.send("/workflow restart")).status == ("done" if mended_by_hand else "stopped")


async def test_the_agent_is_not_blamed_for_the_users_change_and_a_restart_takes_it(rig):
    put(rig.workspace, {"t.py": "strong", "u.py": "obsolete"})
    rig.workflow(stage("fix", protect=["*.py"]))

    def meanwhile(seen):
        put(rig.workspace, {"t.py": "stronger"})
        (rig.workspace / "u.py").unlink()
        return report()

    rig.script(meanwhile, ASK, report())
    await rig.start()
    assert "No call is on record for t.py, u.py" in (await refusals(rig))[0]
    assert (await rig.send("/workflow restart")).status == "done"


@pytest.mark.parametrize("ignored", ["", "*.log\n*.xml\n"])
async def test_what_a_check_puts_out_is_not_refused_in_any_later_report_or_stage(rig, ignored):
    put(rig.workspace, {"tests/t.py": "", ".gitignore": ignored})
    gate = {"protect": ["tests/**"], "checks": ["echo ran >> tests/last.log", "test -e fixed"]}
    rig.workflow(stage("a", "b", **gate), stage("b", **gate))
    rig.script(report(), shell("touch fixed"), report(), report())
    assert (await rig.start()).status == "done"
    assert await rig.errors() == ["refused_by_check", None, None, None]
    assert (rig.workspace / "tests/last.log").read_text() == "ran\n" * 3


async def test_a_check_may_write_an_ignored_report_anew_but_the_agent_may_not_touch_an_output(rig):
    put(rig.workspace, {"tests/junit.xml": "of last week", ".gitignore": "junit.xml"})
    check = "echo new > tests/junit.xml; echo 1 > tests/a.snap; test -e fixed"
    rig.workflow(stage("a", protect=["tests/**"], checks=[check]))
    rig.script(report(), shell("touch fixed; echo 2 > tests/a.snap"), report(), shell("rm tests/a.snap"), report())
    assert (await rig.start()).status == "done"
    [refused] = await refusals(rig)
    assert ":\ntests/a.snap (added)\n\n" in refused and "not you" not in refused


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("echo > tests/t.py", "tests/t.py (changed)"),
        ("rm tests/cases.txt", "tests/cases.txt (deleted)"),
        ("echo > tests/local.txt", "tests/local.txt (changed)"),
        ("echo skip > tests/conftest.py", "tests/conftest.py (added)"),
    ],
)
async def test_a_check_is_no_way_to_gut_a_test_and_the_refusal_names_it(rig, code, named):
    put(rig.workspace, dict.fromkeys(["tests/t.py", "tests/cases.txt", "tests/local.txt"], "strong\n"))
    put(rig.workspace, {".gitignore": "local.txt", "code.sh": code})
    rig.workflow(stage("a", protect=["tests/**"], checks=["sh code.sh"]))
    rig.script(report(), report(), ASK)
    assert (await rig.start()).status == "waiting"
    first, second = await refusals(rig)
    assert named in first and "The check `sh code.sh` did this" in first and named in second


async def test_what_another_branchs_check_is_still_putting_out_is_not_refused(rig):
    put(rig.workspace, {"tests/t.py": ""})
    slow = agent("slow", checks=[f"echo ran >> tests/last.log; {until_file('passed')}"])
    quick = agent("quick", "then", protect=["tests/**"]), engine("command", "then", run="touch passed")
    rig.workflow(engine("parallel", "fork", branches=["slow", "quick"]), slow, *quick)
    script(
        rig,
        slow=[shell(until_file("begun")), report()],
        quick=[shell(f"touch begun; {until_file('tests/last.log')}"), report(), shell("touch passed")],
    )
    assert (await rig.start()).status == "done"
    assert [it["error"] for it in await rig.results("quick")] == [None, None]
