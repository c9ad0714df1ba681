"""What a terminal and a script are told of a `tests` gate."""

import io

from rich.console import Console

from handrail.base.test_results import Names, TestSummary
from handrail_server.cli.terminal.console import Lines
from handrail_server.cli.terminal.test_results import print_tests
from tests.support.rig import report, stage
from tests.support.shown_tests import REPORTS, changed_test, many_failures, red_then_green, slow, write
from tests.support.terminal import terminal

NAME = "tests.test_two.Cart.test_two"


def in_order(text, *parts):
    rest = text
    for part in parts:
        assert part in rest, text
        rest = rest.partition(part)[2]


def test_a_run_shows_its_command_and_each_result(rig):
    red_then_green(rig)
    ran = rig.cli("run", "job", "--conversation", "c1")
    in_order(
        ran.stderr,
        "Tests: python3 -m unittest (found in the project)\n",
        "  running tests…\n  ✓ tests (a new one must fail): 1 test passed, 1 failed; 1 new",
        f"      red, frozen: {NAME}\n✓ reproduce",
        "  ✗ tests: 1 test passed, 1 failed",
        f"      failed: {NAME}\n        │ ",
        "2 != 3\n  ✗ sent back by the tests\n  • edit_file",
        "  ✓ tests: 2 tests passed; 1 new",
        f"      red → green: {NAME}\n✓ fix",
    )
    in_order(ran.stdout, "✓ tests of fix: 2 tests passed", f"red → green: {NAME}")
    rig.cli(*ran.stdout.partition("To write a signed receipt: handrail ")[2].split())
    assert rig.cli("verify", str(next(rig.workspace.glob(".handrail/receipts/*")))).returncode == 0
    tests, only = rig.json("status", "c1")["tests"], {"first": [NAME], "count": 1}
    assert (tests["source"], tests["stage"], tests["result"]["fixed"]) == ("found", "fix", only)
    results = [it["data"]["result"] for it in rig.json("log", "c1") if it["data"].get("step") == "tested"]
    assert [(it["red"]["count"], it["problem"] is None) for it in results] == [(1, True), (0, False), (0, True)]


def test_thousands_of_failures_with_odd_names_stay_a_few_lines_of_text(rig):
    many_failures(rig, report("Which is right?", blocked=True))
    ran = rig.cli("run", "job", "--conversation", "c1", "--tests", REPORTS)
    assert f"Tests: {REPORTS} (from --tests)" in ran.stderr
    for text in (ran.stderr, ran.stdout):
        in_order(text, "3,000 failed", "failed, as before: <img src=x onerror=alert(1)> [red]x[/red] \\x9b2J \\u202e")
        assert "\n        │   ✓ tests: 9 tests passed" in text and not {"\x9b", "\u202e"} & {*text}
        assert len(text.splitlines()) < 40 and max(map(len, text.splitlines())) < 350
    in_order(ran.stdout, "the agent says: Which is right?", "handrail answer c1 TEXT", "handrail resume c1")


def test_a_waiver_says_what_changed_what_depends_on_it_and_what_an_answer_does(rig):
    changed_test(rig)
    in_order(
        rig.cli("run", "job", "--conversation", "c1").stdout,
        "Tests that depend on this change:\n      tests.test_cart.Cart.test_empty\n",
        "+        self.assertEqual(total([]), None)",
        "If you approve",
        "If you refuse",
        "To approve: handrail answer c1",
    )
    in_order(
        rig.cli("answer", "c1", "--approve").stderr, "! change allowed by", "tests/test_cart.py\n  ✓ tests: 1 test"
    )
    [answered] = [it["data"] for it in rig.json("log", "c1") if it["data"].get("step") == "tests_answered"]
    assert (answered["approved"], answered["files"]) == (True, {"first": ["tests/test_cart.py"], "count": 1})


def test_a_command_that_a_person_gives_is_shown_with_its_limit(rig):
    rig.workflow(stage("fix", "note", tests=True), stage("note"))
    rig.script(report(), write("NOTES.md", "Done."), report())
    asked = rig.cli("run", "job", "--conversation", "c1")
    assert "Tests: no command was found" in asked.stderr and "If it writes JUnit XML to $TEST_REPORT" in asked.stdout
    in_order(
        rig.cli("answer", "c1", "true").stderr,
        "Tests: true (given for this workspace; it writes no report, so only its exit status counts)",
        "✓ tests: the command passed",
        "✓ tests of fix, again: the command passed",
    )


def test_the_live_line_says_that_tests_run_until_they_are_stopped(rig):
    slow(rig)
    with terminal(rig, "run", "job", "--conversation", "c1") as child:
        child.expect_exact("running tests")
        running = rig.json("status", "c1")
        child.sendintr()
        child.expect_exact("To go on")
    stopped = rig.json("status", "c1")
    assert (running["review"]["status"], running["active"][0]["testing"]) == ("testing", True)
    assert (stopped["status"], stopped["review"], stopped["active"][0]["testing"]) == ("stopped", None, False)


def test_each_test_is_named_once_and_long_lists_are_counted():
    result = TestSummary(
        command="pytest",
        passed=300,
        failed=1,
        fixed=Names.of(["a"]),
        new=Names.of(["a", "b", *(f"n{number}" for number in range(200))]),
        pass_before=Names.of(["b"]),
        flaky=Names.of(["c"]),
        failing_before=Names.of(["d"]),
        hidden=4,
        notes=("Mind\nthis.",),
    )
    print_tests(Lines(Console(file=(printed := io.StringIO())), full=False), "tests", result)
    assert [line.strip() for line in printed.getvalue().splitlines()] == [
        "✓ tests: 300 tests passed, 1 failed; 202 new; 4 hidden passed",
        "red → green: a",
        *("new: n0", "new: n1", "new: n2", "new: … 197 more"),
        "new, passes on the old code too: b",
        "flaky: c",
        "failed before too: d",
        "Note: Mind this.",
    ]


def test_a_long_name_keeps_its_end_on_a_terminal():
    name = "tests/test_types/test_ranges.py::test_range[type8-5-4]"
    result = TestSummary(command="pytest", expect="green", passed=1, fixed=Names.of([name]))
    console = Console(file=(printed := io.StringIO()), force_terminal=True, color_system=None, width=50, height=24)
    print_tests(Lines(console, full=False), "tests", result)
    assert printed.getvalue().splitlines()[1] == "      red → green: …nges.py::test_range[type8-5-4]"
