"""A run's test command, and what a `tests` gate found, as lines. Lists are cut unless the lines are full."""

from handrail.base.test_results import Names, TestFailure, TestSummary
from handrail.base.text import clip, one_line
from handrail.run.events import TestsSource
from handrail_server.cli.terminal.console import Lines, duration

_NAMES_SHOWN = 3
_FAILURES_SHOWN = 5
_MESSAGE_LINES = 3
_SOURCES: dict[TestsSource, str] = {
    "stage": "from the workflow",
    "option": "from --tests",
    "found": "found in the project",
    "person": "given for this workspace",
}
_HOW = {"failed": "failed", "broken": "could not start", "missing": "missing", "skipped": "skipped"}


def describe_command(command: str | None, source: TestsSource, *, has_report: bool) -> str:
    if command is None:
        return "Tests: no command was found, so you will be asked for one"
    caveat = "" if has_report else "; it writes no report, so only its exit status counts"
    return f"Tests: {one_line(command, 1000)} ({_SOURCES[source]}{caveat})"


def print_tests(lines: Lines, title: str, result: TestSummary) -> None:
    if result.problem:
        lines.line(f"  ✗ {title}", "red", f": {_counts(result)}" if result.passed or result.failed else "")
        lines.block(result.problem if lines.full else clip(result.problem, 1000))
    else:
        took = "" if result.reused or result.seconds < 1 else f" ({duration(result.seconds)})"
        expected = " fail, as they should" if result.expect == "red" else ""
        lines.line(f"  ✓ {title}{expected}: {_counts(result)}", "green", took)
    if result.problem or lines.full:
        _print_failures(lines, result)
    told = {*result.fixed.first, *result.red.first, *result.pass_before.first, *(it.name for it in result.failures)}
    untold = tuple(name for name in result.new.first if name not in told)
    lists = {
        "red → green": result.fixed,
        "red, frozen": result.red,
        "new": Names(first=untold, count=result.new.count - len(result.new.first) + len(untold)),
        "new, passed before too": result.pass_before,
        "flaky": result.flaky,
        "failed before too": result.failing_before,
        "changed": result.changed if lines.full else Names(),
    }
    for label, names in lists.items():
        shown = names.first if lines.full else names.first[:_NAMES_SHOWN]
        for name in shown:
            _print_row(lines, label, name, "dim")
        if names.count > len(shown):
            _print_row(lines, label, f"… {names.count - len(shown):,} more", "dim")
    for note in result.notes:
        lines.block(f"Note: {lines.short(note, 400)}")


def _counts(result: TestSummary) -> str:
    hidden = f"{result.hidden_failed:,} of {result.hidden:,} hidden failed"
    parts = [
        result.counts,
        f"{result.new.count:,} new" if result.new else "",
        hidden if result.hidden_failed else f"{result.hidden:,} hidden passed" if result.hidden else "",
    ]
    return "; ".join(filter(None, parts))


def _print_failures(lines: Lines, result: TestSummary) -> None:
    shown = result.failures if lines.full else result.failures[:_FAILURES_SHOWN]
    for failure in shown:
        _print_row(lines, _HOW[failure.how], failure.name, "red")
        _print_message(lines, failure)
    if (more := len(result.failures) - len(shown)) > 0:
        lines.line(f"      … `handrail log --full` has {more:,} more", "dim")


def _print_message(lines: Lines, failure: TestFailure) -> None:
    """Each line is marked, so that none can pass for a result."""
    said = [line.rstrip() for line in failure.message.splitlines() if line.strip()]
    for line in said if lines.full else said[:_MESSAGE_LINES]:
        _print(lines, f"        │ {line if lines.full else line[:300]}", "dim")


def _print_row(lines: Lines, label: str, name: str, style: str) -> None:
    _print(lines, f"      {label}: {one_line(name, 300)}", style)


def _print(lines: Lines, text: str, style: str) -> None:
    (lines.line if lines.full else lines.clipped)(text, style)
