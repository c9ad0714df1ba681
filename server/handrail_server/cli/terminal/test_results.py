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
    title += " (a new one must fail)" * (result.expect == "red")
    if result.problem:
        has_counts = result.has_report and (result.passed or result.failed)
        lines.line(f"  ✗ {title}", "red", f": {_counts(result)}" if has_counts else "")
        lines.block(result.problem if lines.full else clip(result.problem, 1000))
    else:
        took = "" if result.reused or result.seconds < 1 else f" ({duration(result.seconds)})"
        lines.line(f"  ✓ {title}: {_counts(result)}", "green", took)
    if result.has_report:
        _print_names(lines, result)
    elif result.problem and result.failures:
        output = result.failures[0].message
        lines.block(output if lines.full else clip(output, 600))
    for note in result.notes:
        lines.block(f"Note: {lines.short(note, 400)}")


def _print_names(lines: Lines, result: TestSummary) -> None:
    failures = result.failures if lines.full else result.failures[:_FAILURES_SHOWN] if result.problem else ()
    for failure in failures:
        before = ", as before" * (failure.name in result.failing_before.first)
        _print_row(lines, _HOW[failure.how] + before, failure.name, "red")
        _print_message(lines, failure)
    if failures and (more := len(result.failures) - len(failures)):
        lines.line(f"      … `handrail log --full` has {more:,} more", "dim")
    failed = {it.name for it in result.failures}
    lists = {
        "red → green": result.fixed,
        "red, frozen": result.red,
        "new": _without(result.new, {*result.fixed.first, *result.red.first, *result.pass_before.first, *failed}),
        "new, passes on the old code too": result.pass_before,
        "flaky": result.flaky,
        "failed before too": _without(result.failing_before, failed),
        "changed": result.changed if lines.full else Names(),
    }
    for label, names in lists.items():
        shown = names.first if lines.full else names.first[:_NAMES_SHOWN]
        for name in shown:
            _print_row(lines, label, name, "dim")
        if names.count > len(shown):
            _print_row(lines, label, f"… {names.count - len(shown):,} more", "dim")


def _without(names: Names, told: set[str]) -> Names:
    rest = tuple(name for name in names.first if name not in told)
    return Names(first=rest, count=names.count - len(names.first) + len(rest))


def _counts(result: TestSummary) -> str:
    hidden = f"{result.hidden_failed:,} of {result.hidden:,} hidden failed"
    parts = [
        result.counts,
        f"{result.new.count:,} new" if result.new else "",
        hidden if result.hidden_failed else f"{result.hidden:,} hidden passed" if result.hidden else "",
    ]
    return "; ".join(filter(None, parts))


def _print_message(lines: Lines, failure: TestFailure) -> None:
    """Each line is marked, so that none can pass for a result."""
    said = [line.rstrip() for line in failure.message.splitlines() if line.strip()]
    for line in said if lines.full else said[:_MESSAGE_LINES]:
        _print(lines, f"        │ {line if lines.full else line[:300]}", "dim")


def _print_row(lines: Lines, label: str, name: str, style: str) -> None:
    """Tests' names begin alike, with their file, so a long one loses its start."""
    _print(lines, lines.ending(f"      {label}: ", one_line(name, 300)), style)


def _print(lines: Lines, text: str, style: str) -> None:
    (lines.line if lines.full else lines.clipped)(text, style)
