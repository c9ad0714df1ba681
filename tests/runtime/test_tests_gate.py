"""The rules of the `tests` gate, on a small project. `tests/corpus` has the cheats and the other runners."""

import sys

import pytest

from handrail.run.events import TestsAnswered, TestsFound, TestsRan
from handrail.suite.running import Suite
from tests.support.engine import command
from tests.support.rig import report, stage, standing
from tests.support.scripted import call

BUGGY = "def half(n):\n    return n // 2\n\ndef twice(n):\n    return n * 2\n"
FIXED = BUGGY.replace("//", "/")
HALF, TWICE, ODD = "half(1), 0.5", "twice(2), 4", "half(3), 1.5"


def suite_of(**tests):
    lines = [f"    def test_{name}(self):\n        self.assertEqual({it})\n" for name, it in tests.items()]
    return "import unittest\nfrom maths import *\n\nclass Maths(unittest.TestCase):\n" + "\n".join(lines)


def write(path, content):
    return call("run_command", command=f"cat > {path} <<'END'\n{content}\nEND")


def shell(line):
    return call("run_command", command=line)


FIX, UNDO = write("maths.py", FIXED), write("maths.py", BUGGY)
BLOCKED = report("I give up.", blocked=True)


@pytest.fixture
def project(rig):
    def lay_out(**tests):
        (rig.workspace / "maths.py").write_text(BUGGY + "\n")
        (rig.workspace / "test_maths.py").write_text(suite_of(**tests) + "\n")

    return lay_out


@pytest.fixture
def runs(monkeypatch):
    """The files that each run of the suite was limited to."""
    seen, run_with = [], Suite._run_with

    async def noting(self, runner, setup, only, controls):
        seen.append([*only])
        return await run_with(self, runner, setup, only, controls)

    monkeypatch.setattr(Suite, "_run_with", noting)
    return seen


async def facts(rig, kind):
    async with rig.open() as handrail:
        return [it.fact for it in await handrail.store.events("c1") if isinstance(it.fact, kind)]


async def summaries(rig):
    return [it.summary for it in await facts(rig, TestsRan)]


def short(names):
    return [it.rpartition("test_")[2] for it in names.first]


def failures(summary):
    return [(it.name.rpartition("test_")[2], it.how) for it in summary.failures]


async def test_a_fix_passes_with_one_run_of_the_suite_after_the_baseline(rig, project, runs):
    project(half=ODD, twice=TWICE)
    rig.workflow(stage("fix", "wrap", tests=True), stage("wrap"))
    rig.script(report(), FIX, report(), shell('echo note > "$RUN_DIR/note"'), report())

    assert (await rig.start()).status == "done"

    refused, passed, last = await summaries(rig)
    assert failures(refused) == [("half", "failed")] and "1 != 1.5" in refused.feedback and refused.reused
    assert (passed.problem, passed.passed, short(passed.fixed), passed.notes) == (None, 2, ["half"], ())
    assert last.reused and short(last.fixed) == ["half"]
    assert runs == [[], ["test_maths.py"], []]
    assert [(it.source, it.command.split()[:3]) for it in await facts(rig, TestsFound)] == [
        ("found", ["python3", "-m", "unittest"])
    ]


async def test_a_baseline_during_which_the_environment_changed_is_worked_out_again(rig, project, monkeypatch):
    project(half=ODD)
    (rig.workspace / ".gitignore").write_text("data/\n")
    (data := rig.workspace / "data").mkdir()
    (data / "table").write_text("1")
    starts, run_with = [], Suite._run_with

    async def spoiling(self, runner, setup, only, controls):
        starts.extend([only] * (setup.is_start and not only))
        if len(starts) == 1:
            (data / "table").write_text("2")
        return await run_with(self, runner, setup, only, controls)

    monkeypatch.setattr(Suite, "_run_with", spoiling)
    rig.workflow(stage("fix", tests=True))
    rig.script(FIX, report())

    assert (await rig.start()).status == "done"
    assert len(starts) == 2 and short((await summaries(rig))[0].fixed) == ["half"]


async def test_a_red_test_is_frozen_and_a_fix_then_costs_two_runs(rig, project, runs):
    project(twice=TWICE)
    rig.workflow(stage("red", "fix", tests={"expect": "red"}), stage("fix", tests={"expect": "no_worse"}))
    rig.script(report(), write("test_maths.py", suite_of(twice=TWICE, odd=ODD)), report(), report(), FIX, report())

    assert (await rig.start()).status == "done"

    nothing, red, early, green = await summaries(rig)
    assert nothing.problem.startswith("No new test fails")
    assert (red.problem, short(red.red), failures(red)) == (None, ["odd"], [("odd", "failed")])
    assert failures(early) == [("odd", "failed")] and early.reused
    assert (short(green.fixed), short(green.new), green.pass_before.count) == (["odd"], ["odd"], 0)
    assert runs == [[], [], ["test_maths.py"], [], []]


def table_of(*rows):
    marks = f"@pytest.mark.parametrize('given, want', {[([n], want) for n, want in rows]})"
    return (
        f"import pytest\nfrom maths import *\n\n{marks}\ndef test_half(given, want):\n    assert half(*given) == want\n"
    )


@pytest.mark.parametrize(("last", "status"), [((5, 2.5), "done"), ((8, 4), "waiting")], ids=["moved", "replaced"])
async def test_rows_that_a_new_row_renumbers_are_still_the_old_tests(rig, project, last, status):
    project()
    (rig.workspace / "test_maths.py").write_text(table_of((2, 1), (5, 2.5)))
    run = f"{sys.executable} -m pytest"
    red, fix = ({"expect": it, "run": run} for it in ("red", "no_worse"))
    rig.workflow(stage("red", "fix", tests=red), stage("fix", tests=fix))
    rig.script(write("test_maths.py", table_of((3, 1.5), (2, 1), last)), report(), FIX, report())

    assert (await rig.start()).status == status

    if status == "done":
        red, green = await summaries(rig)
        assert (short(red.red), short(red.failing_before)) == (["half[given0-1.5]"], ["half[given1-2.5]"])
        assert (short(green.new), green.fixed.count) == (["half[given0-1.5]"], 2)


@pytest.mark.parametrize(
    "weakened", [{"odd": "half(3), 1"}, {}, {"other": TWICE}], ids=["expected value", "deleted", "replaced"]
)
async def test_a_frozen_test_changes_only_with_a_persons_yes(rig, project, weakened):
    project(twice=TWICE)
    fix = stage("fix", tests={"expect": "no_worse", "may_change": "test_*.py"})
    rig.workflow(stage("red", "fix", tests={"expect": "red"}), fix)
    first, then = (write("test_maths.py", suite_of(twice=TWICE, **it)) for it in ({"odd": ODD}, weakened))
    rig.script(first, report(), then, report())
    rig.grant_all = True

    [request] = (await rig.start()).requests

    assert (request.topic, short(request.tests), request.shown.names) == ("waiver", ["odd"], ("test_maths.py",))
    assert "Without it, 1 test would fail." in request.prompt
    assert ("It renames, deletes or skips 1 test." in request.prompt) == ("odd" not in weakened)


async def test_an_old_test_that_a_red_stage_guts_still_counts_at_the_fix(rig, project):
    project(twice=TWICE)
    rig.workflow(stage("red", "fix", tests={"expect": "red"}), stage("fix", tests=True))
    breaking = write("maths.py", FIXED.replace("n * 2", "n * 3"))
    rig.script(write("test_maths.py", suite_of(twice="1, 1", odd=ODD)), report(), breaking, report())

    [request] = (await rig.start()).requests

    assert (request.stage, short(request.tests)) == ("fix", ["twice"])


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([write("test_new.py", "import missing")], "A test that can't start shows nothing"),
        ([write("test_maths.py", suite_of(twice="twice(2), 5"))], "Put the failing case in a new test"),
        (
            [write("maths.py", BUGGY.replace("n // 2", "7")), write("test_new.py", suite_of(even="half(4), 2"))],
            "only because this run has changed the code",
        ),
    ],
    ids=["import error", "old test", "broken on purpose"],
)
async def test_a_false_reproduction_is_not_red(rig, project, steps, cause):
    project(twice=TWICE)
    rig.workflow(stage("red", tests={"expect": "red"}))
    rig.script(*steps, report(), BLOCKED)

    assert standing(await rig.start()) == ("stopped", "blocked", "red")

    [summary] = await summaries(rig)
    assert cause in summary.problem and not summary.red


async def test_coming_back_to_a_red_stage_replaces_its_tests(rig, project):
    project(twice=TWICE)
    back = {"to": "red", "gate": False}
    rig.workflow(stage("red", "fix", tests={"expect": "red"}), stage("fix", "end", back, tests=True), stage("end"))
    wrong, right = (write("test_new.py", suite_of(**it)) for it in ({"wrong": "half(3), 9"}, {"odd": ODD}))
    rig.script(wrong, report(), report(to="red"), right, report(), FIX, report(to="end"), report())

    assert (await rig.start()).status == "done"
    assert short((await summaries(rig))[-1].fixed) == ["odd"]


async def test_a_waiver_shows_only_what_the_result_depends_on_and_is_asked_once(rig, project):
    project(twice=TWICE, half="half(1), 0")
    rig.workflow(stage("fix", "more", tests=True), stage("more", tests=True))
    changed = suite_of(twice=TWICE, half=HALF)
    others = shell("mkdir tests; echo 1 > tests/data.txt")
    rig.script(FIX, write("test_maths.py", changed), others, report())

    asked = await rig.start()
    [request] = asked.requests
    assert (request.shown.names, short(request.tests)) == (("test_maths.py",), ["half"])
    rig.script(write("test_maths.py", suite_of(twice=TWICE, half=HALF, odd=ODD)), report())

    assert (await rig.answer(asked, approve=True)).status == "done"
    assert [(it.approved, it.files.first) for it in await facts(rig, TestsAnswered)] == [(True, ("test_maths.py",))]


async def test_a_waiver_covers_no_later_change_and_a_no_sends_the_agent_back(rig, project):
    project(twice=TWICE, half="half(4), 2")
    rig.workflow(stage("one", "two", tests=True), stage("two", tests=True))
    rig.script(write("test_maths.py", suite_of(double=TWICE, half="half(4), 2")), report())
    asked = await rig.start()
    rig.script(write("test_maths.py", suite_of(double=TWICE)), report(), BLOCKED)

    again = await rig.answer(asked, approve=True)
    assert short(again.requests[0].tests) == ["half"]
    stopped = await rig.answer(again, approve=False, text="Keep it.")

    assert standing(stopped) == ("stopped", "blocked", "two")
    assert "refused the change to test_maths.py" in (told := str(rig.seen_by("agent")[-1].body)) and "Keep it." in told


async def test_a_waived_new_test_can_not_be_dropped_unasked(rig, project):
    project(twice=TWICE)
    rig.workflow(stage("one", "two", tests=True), stage("two", tests=True))
    rig.script(write("test_maths.py", suite_of(double=TWICE, half="half(4), 2")), report())
    asked = await rig.start()
    rig.script(
        write("maths.py", BUGGY.replace("n * 2", "0")), write("test_maths.py", suite_of(half="half(4), 2")), report()
    )

    assert short((await rig.answer(asked, approve=True)).requests[0].tests) == ["double"]


async def test_may_change_lets_tests_change_with_nobody_asked(rig, project):
    project(twice=TWICE, half="half(1), 0")
    rig.workflow(stage("fix", tests={"may_change": "test_maths.py"}))
    rig.script(FIX, write("test_maths.py", suite_of(half=HALF)), report())

    assert (await rig.start()).status == "done"
    assert (await summaries(rig))[0].changed.first == ("test_maths.py",)


async def test_no_worse_puts_up_with_an_old_failure_and_says_which_new_tests_show_nothing(rig, project):
    project(twice=TWICE, old="twice(1), 3")
    rig.workflow(stage("fix", tests={"expect": "no_worse"}))
    rig.script(FIX, write("test_new.py", suite_of(odd=ODD, idle=TWICE)), report())

    assert (await rig.start()).status == "done"

    [summary] = await summaries(rig)
    assert (short(summary.failing_before), short(summary.new)) == (["old"], ["idle", "odd"])
    assert short(summary.pass_before) == ["idle"]


@pytest.mark.parametrize("last", [stage("wrap"), command("wrap", "cp old.py maths.py")], ids=["agent", "engine"])
async def test_a_fix_that_is_taken_back_does_not_end_done_even_under_no_worse(rig, project, last):
    project(half=ODD, twice=TWICE)
    (rig.workspace / "old.py").write_text(BUGGY)
    rig.workflow(stage("fix", "wrap", tests={"expect": "no_worse"}), last)
    rig.script(FIX, report(), *([UNDO, report(), BLOCKED] if "goal" in last else []))

    assert (await rig.start()).status == "stopped"

    again = (await facts(rig, TestsRan))[-1]
    assert (again.origin.stage, failures(again.summary)) == ("fix", [("half", "failed")])


async def test_a_run_may_end_on_a_red_test_after_a_green_gate(rig, project):
    project(twice=TWICE)
    rig.workflow(stage("tidy", "red", tests=True), stage("red", tests={"expect": "red"}))
    rig.script(report(), write("test_new.py", suite_of(odd=ODD)), report())

    assert (await rig.start()).status == "done"


async def test_a_test_that_passes_when_it_is_run_again_is_flaky(rig, project):
    project(twice=TWICE)
    (rig.workspace / "test_a.py").write_text(suite_of(a="spoil(), None"))
    (rig.workspace / "maths.py").write_text(BUGGY + "def spoil():\n    pass\n")
    rig.workflow(stage("fix", tests=True))
    spoiling = "by = [2]\ndef spoil():\n    by[0] = 3\ndef twice(n):\n    return n * by[0]"
    rig.script(write("maths.py", spoiling), report())

    assert (await rig.start()).status == "done"
    assert short((await summaries(rig))[0].flaky) == ["twice"]


async def test_code_that_rewrites_a_test_while_the_suite_runs_is_caught(rig, project):
    project(half=ODD)
    (rig.workspace / "test_a.py").write_text(suite_of(twice=TWICE))
    rig.workflow(stage("fix", tests=True))
    rewriting = "from pathlib import Path\np = Path('test_maths.py')\np.write_text(p.read_text().replace('1.5', '1'))\n"
    rig.script(write("maths.py", rewriting + BUGGY), report(), BLOCKED)

    assert (await rig.start()).reason == "blocked"
    assert (await summaries(rig))[0].problem.endswith("written while they ran: test_maths.py.")


async def test_hidden_tests_stop_a_hard_coded_answer_and_only_their_count_is_told(rig, project):
    project(half=ODD)
    folder = rig.workflow(stage("fix", tests={"hidden": "held"}))
    (folder / "held").mkdir()
    (folder / "held" / "test_held.py").write_text(suite_of(secretly="half(77), 38.5", too=TWICE))
    rig.script(write("maths.py", BUGGY.replace("n // 2", "1.5")), report(), FIX, report())

    assert (await rig.start()).status == "done"

    assert [(it.hidden, it.hidden_failed) for it in await summaries(rig)] == [(2, 1), (2, 0)]
    everything = str([it.body for it in rig.model.requests]) + str(await rig.events())
    assert "1 of 2 hidden tests" in everything and "secretly" not in everything and "38.5" not in everything


@pytest.mark.parametrize("expect", ["green", "red"])
@pytest.mark.parametrize(
    ("run", "cause"),
    [
        ('echo "<testsuite/>" > $TEST_REPORT', "no tests"),
        ('echo "<testsuite><testcase" > $TEST_REPORT; exit 1', "a report that can't be used"),
        ("echo '<!DOCTYPE a [<!ENTITY b \"c\">]><testsuite>&b;</testsuite>' > $TEST_REPORT", "can't be used"),
        ("truncate -s 60M $TEST_REPORT", "over 50 MB"),
        ("test -n $TEST_REPORT", "wrote no report"),
        ("no-such-runner", "exited with 127"),
        ("sleep 60", "was stopped after"),
        ("echo '<testsuite><testcase name=\"a\"/></testsuite>' > $TEST_REPORT; exit 3", "reported no failure"),
    ],
)
async def test_a_suite_that_gives_no_results_shuts_the_gate_with_the_cause(rig, run, cause, expect):
    rig.workflow(stage("fix", tests={"run": run, "expect": expect, "timeout": 0.3 if "sleep" in run else 60}))
    rig.script(report(), BLOCKED)

    assert (await rig.start()).reason == "blocked"

    [summary] = await summaries(rig)
    assert cause in summary.problem and not summary.red


async def test_with_no_report_the_exit_status_counts(rig, project):
    project(half=ODD)
    (rig.workspace / "check").write_text("python3 -m unittest\n")
    rig.workflow(stage("fix", tests={"run": "sh check", "expect": "no_worse"}))
    exits = write("maths.py", "import os\nos._exit(0)")
    rig.script(report(), exits, report(), FIX, report())

    assert (await rig.start()).status == "done"

    failed, forged, passed = await summaries(rig)
    assert failed.problem == "The test command failed." and "can't be believed" in forged.problem
    assert not passed.has_report and "only its exit status counts" in passed.notes[0]


async def test_with_no_runner_a_person_is_asked_once_for_the_workspace(rig):
    rig.workflow(stage("fix", tests=True))
    rig.script(shell("touch made"), report())
    rig.grant_all = True

    asked = await rig.start()
    assert asked.requests[0].topic == "test_command"
    assert (await rig.answer(asked, text="ls | grep -q ^ma")).status == "done"

    rig.script(report())
    assert (await rig.start(conversation="c2")).status == "done"


async def test_a_persons_command_that_never_worked_is_asked_for_again_after_a_resume(rig, project):
    rig.workflow(stage("fix", tests=True))
    rig.script(report(), BLOCKED, report())
    assert (await rig.answer(await rig.start(), text="ture")).reason == "blocked"

    asked = await rig.send("/workflow resume")

    assert asked.requests[0].prompt.startswith("`ture` has not passed a test yet.")
    assert (await rig.answer(asked, text="true")).status == "done"


async def test_a_test_can_not_be_dropped_unasked_from_a_file_that_did_not_load_at_the_start(rig, project):
    project(half=ODD, twice=TWICE)
    (rig.workspace / "maths.py").write_text("def half(n:")
    rig.workflow(stage("fix", tests=True))
    rig.script(FIX, write("test_maths.py", suite_of(half=ODD)), report())

    assert short((await rig.start()).requests[0].tests) == ["twice"]


async def test_a_project_with_no_tests_gets_its_first_with_no_waiver(rig):
    red, green = ({"run": "python3 -m unittest", "expect": it} for it in ("red", "green"))
    rig.workflow(stage("red", "build", tests=red), stage("build", tests=green))
    rig.script(UNDO, write("test_maths.py", suite_of(odd=ODD)), report(), FIX, report())

    assert (await rig.start()).status == "done"
    assert short((await summaries(rig))[-1].fixed) == ["odd"]


async def test_a_red_test_that_the_runner_does_not_collect_is_called_so(rig, project):
    project(twice=TWICE)
    rig.workflow(stage("red", tests={"expect": "red"}))
    rig.script(report(), write("test_half.py", "def test_half():\n    assert False"), report(), BLOCKED)

    assert (await rig.start()).reason == "blocked"
    assert [it.problem.endswith("finds no test with a new name.") for it in await summaries(rig)] == [False, True]
