"""`handrail verify --rerun`, with the real sandbox and test runner."""

import shutil

import pytest

from handrail.base.errors import UsageError
from handrail.base.folders import SIGNING_KEY
from handrail.insight.receipt import receipt_of
from handrail.insight.receipt_text import receipt_as_markdown
from handrail.receipts.keys import own_key
from handrail.receipts.rerunning import run_again
from handrail.receipts.verifying import Verification
from tests.support.needs import need
from tests.support.receipts import RECEIPT, clone, commit_all, failures, finish, forge, signed, statement_in, writes
from tests.support.repositories import commit, git, write
from tests.support.rig import report, stage, workflow_text
from tests.support.scripted import call
from tests.tools.conftest import works

BUG, FIX = "def total(items):\n    return sum(items[:-1])\n", "def total(items):\n    return sum(items)\n"


def a_test(name, claim):
    return f"import unittest, shop\nclass T(unittest.TestCase):\n    def {name}(self): self.assertTrue({claim})\n"


def replaces(path, content):
    return call("read_file", path=path), writes(path, content)


OLD, NEW = a_test("test_none", "shop.total([]) == 0"), a_test("test_last", "shop.total([1, 2]) == 3")


@pytest.fixture
def work(rig):
    need(works("bubblewrap"), "bubblewrap")
    commit(rig.workspace, {"shop.py": BUG, "test_old.py": OLD})
    return rig.workspace


async def again(file, folder, workflow="job", base=None, tests=None):
    found = Verification(file, folder, (), rerun=True)
    found.require_workflow(workflow)
    assert found.ok, found.findings
    await run_again(found, base, tests, {})
    return found


async def test_an_honest_fix_holds_in_a_clone_with_no_key_and_no_data_folder(rig, work, tmp_path):
    checks = [{"run": "grep -q sum shop.py && touch litter", "keep": True}, "test -e $RUN_DIR"]
    rig.workflow(stage("red", "fix", tests={"expect": "red"}), stage("fix", tests=True, checks=checks))
    commit(work, {".gitignore": "litter\n"})
    base = git(work, "rev-parse", "HEAD")
    rig.script(writes("test_new.py", NEW), report(), *replaces("shop.py", FIX), report())
    assert (await rig.start()).status == "done"
    commit_all(work)
    commit(work, {RECEIPT: (file := await signed(rig)).read_text()})

    tests = statement_in(file)["predicate"]["tests"]
    assert (tests["passed"], tests["fixed"]["count"]) == (2, 1) and "test_last" in tests["fixed"]["first"][0]
    async with rig.open() as handrail:
        lines = receipt_as_markdown(receipt_of("c1", await handrail.store.events("c1"))).splitlines()
    assert lines[2] == "- **What changed:** edited `shop.py`; added `test_new.py`"
    assert lines[3] == f"- **Red to green:** `{tests['fixed']['first'][0]}`" and "- **Waived:** nothing" in lines

    rig.workspace, temporary = clone(work), tmp_path / "temporary"
    temporary.mkdir()
    places = {"HANDRAIL_HOME": str(tmp_path / "nowhere"), "TMPDIR": str(temporary)}
    found = rig.json("verify", RECEIPT, "--rerun", "--workflow", "job", **places)
    assert [it["about"] for it in found["findings"] if it["ok"]] == ["tests", "check"] and found["signer"] is None
    assert ["New, and none passes on the old code: test_new.T.test_last"] in [it["details"] for it in found["findings"]]
    assert any(base[:12] in it["text"] for it in found["findings"])
    assert not ((tmp_path / "nowhere").exists() or (rig.workspace / "litter").exists() or list(temporary.iterdir()))


async def test_only_a_trusted_receipt_has_a_say_in_the_baseline_and_the_waivers(rig, work, tmp_path):
    git(work, "switch", "-qc", "change")
    rig.workflow(stage("work", tests=True))
    rig.keep_in_library()
    changed = OLD.replace("== 0", "== 1")
    rig.script(*replaces("shop.py", "def total(items):\n    return 1\n"), *replaces("test_old.py", changed), report())
    assert (await rig.answer(await rig.start(), True, user="ann")).status == "done"
    commit_all(work)
    commit(work, {RECEIPT: (file := await signed(rig)).read_text()})
    found = await again(file, work)
    assert found.ok and any("ann waived a change to test_old.py" in it.text for it in found.findings)

    whole = file.read_text()
    forge(file, lambda it: it["predicate"].update(waivers=[]), rig.home)
    assert "no trusted receipt waives that" in failures(await again(file, work))["tests"]

    def lie(it):
        it["predicate"].update(base={"gitCommit": git(work, "rev-parse", "HEAD")}, steps=[], tests={"command": "true"})

    file.write_text(whole)
    forge(file, lie, tmp_path / "eve")
    assert "depends on a change to test_old.py" in failures(await again(file, work))["tests"]
    assert (await again(file, work, base="HEAD")).ok
    assert "lacks the commit nothing" in failures(await again(file, work, base="nothing"))["rerun"]


async def claimed(rig, tmp_path, *stages, name="job"):
    """A stranger's receipt which says that the files here came through these stages."""
    file = await finish(rig)
    (rig.home / "workflows/job/WORKFLOW.md").write_text(workflow_text(list(stages)))
    found = Verification(file, rig.workspace, ())
    found.require_workflow(name)
    forge(file, lambda it: it["predicate"]["workflow"].update(sha256=found.definition.hash), tmp_path / "eve")
    return file


async def test_a_red_gate_needs_a_test_that_fails_on_the_baseline_and_hidden_tests_run(rig, work, tmp_path):
    write(work, {"test_new.py": OLD})
    file = await claimed(rig, tmp_path, stage("red", "fix", tests={"expect": "red"}), stage("fix", tests=True))
    assert "none of them fails on the baseline's code" in failures(await again(file, work))["tests"]

    shutil.rmtree(rig.home / "workflows/job")
    write(tmp_path, {"own/WORKFLOW.md": workflow_text([stage("a", tests={"hidden": "h"})]), "own/h/test_h.py": NEW})
    found = Verification(file, work, (), rerun=True)
    found.require_workflow(str(tmp_path / "own"))
    await run_again(found, None, None, {})
    assert "1 of 1 hidden test did not pass" in failures(found)["tests"]


async def test_a_kept_check_runs_in_the_sandbox_and_can_fail(rig, work, tmp_path, monkeypatch):
    own_key(rig.home)
    monkeypatch.setenv("HANDRAIL_SANDBOX_READ", f'["{rig.home}"]')
    write(work, {"shop.py": FIX})
    file = await claimed(rig, tmp_path, stage("a", checks=[{"run": f"test -r {rig.home / SIGNING_KEY}", "keep": True}]))
    assert "exits with 1" in failures(await again(file, work))["check"]
    monkeypatch.setenv("HANDRAIL_SANDBOX", "none")
    assert "There is no sandbox" in failures(await again(file, work))["rerun"]
    monkeypatch.setenv("HANDRAIL_HOME", str(rig.home.rename(work / "data")))
    with pytest.raises(UsageError, match="could read its key"):
        await again(file, work)


async def test_the_work_can_not_bring_its_own_runner(rig, work, tmp_path):
    write(work, {".venv/bin/python": "#!/bin/sh\n"})
    git(work, "add", "-f", ".venv")
    file = await claimed(rig, tmp_path, stage("a", tests=True))
    assert "commits .venv/bin/python" in failures(await again(file, work))["rerun"]


async def test_a_missing_runner_is_put_down_to_the_dependencies(rig, work, tmp_path):
    write(work, {"shop.py": FIX})
    file = await claimed(rig, tmp_path, stage("a", tests={"run": "not-installed"}))
    [failed] = [it for it in (await again(file, work)).findings if it.ok is False]
    assert failed.details[-1] == "No test ran. Are the project's dependencies installed here?"


async def test_nothing_to_run_is_no_pass(rig, work, tmp_path):
    write(work, {"shop.py": FIX})
    file = await claimed(rig, tmp_path, stage("a", checks=["true"]))
    assert "no `tests` gate and no kept check" in failures(await again(file, work))["rerun"]


@pytest.mark.parametrize("name", ["own", "fix-bug"])
async def test_the_work_can_not_write_its_own_gate(rig, work, tmp_path, name):
    rig.workflow(stage("a", tests=True), name="own")
    commit_all(work)
    rig.workflow(stage("a", tests={"run": "true"}), name=name)
    file = await claimed(rig, tmp_path, stage("a"), name=name)
    assert f"This work changes the workflow {name}" in failures(await again(file, work, name))["rerun"]
