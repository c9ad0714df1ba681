"""The built-in `fix-bug` and `feature`, and what their agents and reviewers are told about the tests."""

import pytest

from tests.support.rig import passes, report, stage, stages_of, standing
from tests.support.scripted import call

HEAD = "import unittest, shop\nclass T(unittest.TestCase):\n"
SHOP = "def total(items): return sum(items[:-1])\n"


def write(path, content):
    return call("write_file", path=path, content=content)


def run(command):
    return call("run_command", command=command)


def cases(**claims):
    return HEAD + "".join(
        f"    def test_{name}(self): assert {claim}, '{name} is off'\n" for name, claim in claims.items()
    )


async def refusals(rig):
    return [(it["error"], it["text"]) for it in await rig.results() if it["error"]]


@pytest.fixture(autouse=True)
def shop(rig):
    (rig.workspace / "shop.py").write_text(SHOP)
    (rig.workspace / "test_old.py").write_text(cases(empty="shop.total([]) == 0", unrelated="False"))


RED = write("test_new.py", cases(two="shop.total([2, 3]) == 5", idle="True")), report("It drops the last item.")
FIX = call("edit_file", path="shop.py", old="[:-1]", new="")
MESSAGE = write("$RUN_DIR/FIX.md", "Sum every item")
PLAN = write("$RUN_DIR/PLAN.md", "Add tax()."), report("Add tax().")
TAX_TESTS = write("test_tax.py", "from shop import tax\n" + cases(tax="tax(10) == 2"))
STUB = run("echo 'def tax(price): return 0' >> shop.py")
BUILD = call("edit_file", path="shop.py", old="return 0", new="return price // 5")


async def test_fix_bug_needs_red_then_green_and_bears_a_failure_from_before(rig):
    blank = write("$RUN_DIR/FIX.md", " \n")
    rig.script(report(), *RED, blank, report(), MESSAGE, report(), FIX, report(), reviewer=[passes()])
    snapshot = await rig.start(name="fix-bug")
    assert (snapshot.status, stages_of(snapshot)) == ("done", ["reproduce", "fix"])
    refused = await refusals(rig)
    assert [by for by, _ in refused] == ["refused_by_tests", "refused_by_check", "refused_by_tests"]
    assert "FIX.md" in refused[1][1] and "two is off" in refused[2][1]

    first, second = rig.seen_by("agent")[0].text, rig.seen_by("agent")[3].last
    assert "-m unittest" in first and "A new test must run and fail" in first and "The user is asked if" in first
    assert "Every new test must pass" in second and named(second, "Seen to fail, and now frozen") == ["two"]

    (audit,) = (seen.last for seen in rig.seen_by("reviewer"))
    red, green = audit.split("Stage fix, expecting no_worse")
    assert "two is off" in red.partition("Stage reproduce, expecting red")[2]
    assert named(green, "Red to green") == ["two"] and named(green, "show nothing about the change") == ["idle"]
    assert named(green, "Failed before this run, and still do") == ["unrelated"]
    assert "test_new.py" in green.partition("Changed tests and test settings:\n")[2].splitlines()[0]


def named(text, label):
    """The tests that are listed under the label, by the last word of their names."""
    line = text.partition(f"{label}:\n> ")[2].splitlines()[0]
    return [name.rpartition("test_")[2] for name in line.split(", ")]


async def test_fix_bug_in_a_project_with_no_tests(rig):
    (rig.workspace / "test_old.py").unlink()
    rig.script(*RED, FIX, MESSAGE, report(), reviewer=[passes()])
    waiting = await rig.start(name="fix-bug")
    assert [it.topic for it in waiting.requests] == ["test_command"]
    assert (await rig.answer(waiting, text="python3 -m unittest")).status == "done"
    assert not await refusals(rig)


async def test_fix_bug_asks_before_its_frozen_test_changes_and_tells_the_reviewer(rig):
    weaken = call("edit_file", path="test_new.py", old="== 5", new="== 2")
    rig.script(*RED, weaken, MESSAGE, report(), reviewer=[passes()])
    waiting = await rig.start(name="fix-bug")
    assert [it.topic for it in waiting.requests] == ["waiver"] and not rig.seen_by("reviewer")
    assert (await rig.answer(waiting, True, "Two is right.")).status == "done"
    waiver = rig.seen_by("reviewer")[0].last.partition("The user allowed a change")[2]
    assert "> Files: test_new.py" in waiver and "> Their note: Two is right." in waiver


async def test_feature_is_held_to_its_own_new_tests(rig):
    rig.script(
        *PLAN,
        *(TAX_TESTS, report(to="build"), STUB, report(to="build")),
        *(report(to="verify"), BUILD, report(to="verify"), report(to="hand-over")),
        *(write("$RUN_DIR/PULL_REQUEST.md", " \n"), report(), write("$RUN_DIR/PULL_REQUEST.md", "Adds it."), report()),
        reviewer=[passes()] * 3,
    )
    waiting = await rig.start(name="feature")
    assert waiting.requests[0].detail == "Add tax()."
    snapshot = await rig.answer(waiting, True)
    assert (snapshot.status, stages_of(snapshot)) == ("done", ["plan", "test", "build", "verify", "hand-over"])
    causes = ["cannot import name 'tax'", "tax is off", "PULL_REQUEST.md"]
    assert all(cause in text for cause, (_, text) in zip(causes, await refusals(rig), strict=True))


@pytest.mark.parametrize(
    ("cheat", "asked"),
    [("rm test_tax.py", "test_tax.py"), ("echo 'Add nothing.' > $RUN_DIR/PLAN.md", "PLAN.md")],
)
async def test_feature_can_drop_neither_its_tests_nor_the_signed_plan_unasked(rig, cheat, asked):
    rig.script(*PLAN, TAX_TESTS, STUB, report(to="build"), BUILD, run(cheat), report(to="verify"))
    waiting = await rig.answer(await rig.start(name="feature"), True)
    assert standing(waiting) == ("waiting", None, "build") and asked in waiting.requests[0].prompt


async def test_a_review_stage_gets_the_result_with_hidden_tests_only_counted(rig):
    tests = {"expect": "no_worse", "hidden": "held", "may_change": ["test_old.py"]}
    folder = rig.workflow(stage("fix", "audit", tests=tests), {"id": "audit", "kind": "review"})
    (folder / "held").mkdir()
    (folder / "held/test_held.py").write_text(cases(unseen="shop.total([7]) == 7"))
    rig.script(FIX, report(), reviewer=[passes()])
    assert (await rig.start()).status == "done"
    brief, audit = rig.seen_by("agent")[0].last, rig.seen_by("reviewer")[0].last
    assert "can't see must pass too" in brief and "except in test_old.py" in brief
    assert "Hidden tests: 1 of 1 passed." in audit and "unseen" not in audit and "test_held" not in audit
