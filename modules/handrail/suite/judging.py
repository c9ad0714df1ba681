"""The `tests` gate: whether the suite holds, and whether that is the code's doing.

The files are first run as they are. If that is good, `disputes.py` runs the earlier rigs against the new code. Runs on
equal files are one run, so a gate whose rig has not changed runs the suite once.
"""

import time
from asyncio import to_thread
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from handrail.base.test_results import MAX_NAME_LENGTH, Names, TestFailure, TestSummary
from handrail.base.text import counted, one_line
from handrail.suite.controls import holds_tests, is_forged, working
from handrail.suite.disputes import Disputes, Question
from handrail.suite.expectations import Expectations
from handrail.suite.finding import command_of
from handrail.suite.project import Project
from handrail.suite.results import FAILING, Case, Results, files_of
from handrail.suite.running import Setup, Suite
from handrail.suite.setups import EnvironmentChanged, Setups
from handrail.suite.terms import Frozen, Terms
from handrail.workflow.terms import Tests
from handrail.workspace.checkpoints import Checkpoint
from handrail.workspace.entries import shown

MAX_FAILURES = 20
MAX_MESSAGES = 5
_BASELINE_TRIES = 3

_FORGED = (
    "The results can't be believed: a test that Handrail planted to fail was not reported as failed. Something has "
    "replaced or disarmed the runner or its assertions, or leaves tests out, as `.only` does. Take that out."
)
_NOTHING_RED = "No new test fails. Add one that runs, and that fails because the change is still to be made."
_DEPENDS = "The result depends on a change to the tests or their environment."
_NO_REPORT = "The command writes no report, so only its exit status counts."
_NO_CONTROL = "The command runs no test that Handrail plants, so nothing shows that it can still fail."


class Judgement(NamedTuple):
    summary: TestSummary
    question: Question | None = None
    """If there is one, the gate is shut until a person has allowed it."""
    frozen: Frozen | None = None
    """The tests that it has seen fail, or else pass for the first time."""


async def judge(suite: Suite, gate: Tests, terms: Terms, now: Checkpoint) -> Judgement:
    began, runs = time.monotonic(), suite.runs
    trial = await to_thread(_Trial, suite, gate, terms, *await _start(suite, terms, now, gate.may_change))
    question, proven, problem, failures = None, list[Case](), None, list[Case]()
    try:
        proven = await trial.run()
    except _Shut as shut:
        question, problem, failures = shut.question, shut.problem, shut.failures
    summary = await to_thread(trial.summary, problem, failures)
    summary = summary.model_copy(update={"reused": suite.runs == runs, "seconds": round(time.monotonic() - began, 2)})
    tests = tuple({it.name: it._replace(message="") for it in proven if it.outcome != "skipped"}.values())
    return Judgement(summary, question, Frozen(checkpoint=now.id, tests=tests) if tests else None)


async def prepare(suite: Suite, terms: Terms, now: Checkpoint) -> None:
    """Work out the baseline ahead of the gate."""
    setups, _ = await _start(suite, terms, now)
    if setup := await to_thread(setups.baseline):
        await suite.build(setup)


async def _start(
    suite: Suite, terms: Terms, now: Checkpoint, may_change: Sequence[str] = (), tries: int = _BASELINE_TRIES
) -> tuple[Setups, Results]:
    """An agent that is at work meanwhile may spoil a try at the baseline."""
    setups = await to_thread(Setups, suite.checkpoints, suite.runners, terms, now, may_change)
    try:
        return setups, await _baseline(suite, setups)
    except EnvironmentChanged:
        if tries == 1:
            raise
        return await _start(suite, terms, now, may_change, tries - 1)


async def _baseline(suite: Suite, setups: Setups) -> Results:
    """If the tests could not run before their environment was set up, the start's files are tried in the new one."""
    setup = await to_thread(setups.baseline)
    results = await suite.results(setup, controls=None, retry=lambda _: True) if setup else None
    if results is None or (results.fault and not results.is_empty):
        late = replace(await to_thread(setups.late_baseline), is_start=True)
        return await suite.results(late, controls=None, retry=lambda _: True)
    return results


class _Shut(Exception):
    def __init__(self, problem: str, failures: Iterable[Case] = (), question: Question | None = None) -> None:
        self.problem, self.failures, self.question = problem, [*failures], question


class _Trial:
    def __init__(self, suite: Suite, gate: Tests, terms: Terms, setups: Setups, baseline: Results) -> None:
        self._suite, self._gate, self._terms, self._setups = suite, gate, terms, setups
        self._command = command_of(suite.runners)
        self._expected = Expectations(gate.expect, terms, setups, baseline, self._command)
        self._places = self._places_for_controls(baseline)
        self._now = Results()
        self._flaky: list[str] = []
        self._found: dict[str, Any] = {}
        suite.goes_on = baseline.goes_on

    async def run(self) -> list[Case]:
        """The tests to freeze. Raises `_Shut`."""
        expected, setups = self._expected, self._setups
        now = self._now = await self._results(setups.now, (), lambda it: not expected.is_known_to_fail(it))
        if now.fault:
            again = " It did so at the run's start too." * (now.fault == expected.baseline.fault)
            raise _Shut(f"`{self._command}` {now.fault}{again}\n{now.output}".strip())
        failing = now.having("broken") + now.having("failed")
        if wrong := [it for it in failing if not (expected.is_known_to_fail(it) or expected.is_red(it))]:
            raise _Shut(self._why_not(wrong), wrong)
        red, new = [*filter(expected.is_red, failing)], [*filter(expected.is_new, now.cases.values())]
        if self._gate.expect == "red" and not red:
            is_unseen = setups.changed_rig and now.has_report and not new
            raise _Shut(_NOTHING_RED + f" `{self._command}` finds no test with a new name." * bool(is_unseen))
        await self._settle(Disputes(expected, setups, now, self._results))
        await self._try_on_old_code([it for it in new if it.outcome != "skipped" and it.name not in expected.seen_red])
        await self._run_hidden()
        fixed = [*filter(expected.was_red, now.having("passed"))]
        self._found |= {"fixed": _names(fixed), "red": _names(red), "failures": self._as_failures(red)}
        return red or [*fixed, *(it for it in new if it.outcome == "passed")]

    def _why_not(self, wrong: list[Case]) -> str:
        if not self._now.has_report:
            return "The test command failed."
        problem = f"{counted(len(wrong), 'test')} did not pass."
        if self._gate.expect != "red":
            return problem
        if wrong[0].outcome == "broken":
            return f"{problem} A test that can't start shows nothing: it must run, and fail. If need be, add a stub."
        return f"{problem} Old tests must go on passing. Put the failing case in a new test."

    def _places_for_controls(self, baseline: Results) -> list[str]:
        """The files whose controls must be run. A forger would want them least beside the tests that turn green."""
        changed, known = self._setups.changed_rig, working(baseline)
        if baseline.fault:
            known |= {*self._setups.now.view.files}
        elif known:
            known |= {path for path in changed if path not in baseline.controls}
            known |= {it.file for it in baseline.having("broken") if it.file}
        red = (*(case for it in self._terms.frozen for case in it.tests), *baseline.having(*FAILING))
        others = self._setups.nearest_first(known)
        return [it for it in dict.fromkeys((*(it.file for it in red), *changed, *others)) if it and it in known]

    async def _results(self, setup: Setup, only: Sequence[str], retry: Callable[[Case], bool]) -> Results:
        places = [*only] if setup.is_sealed and self._places else self._places
        results = await self._suite.results(
            setup, only, places, lambda it: retry(it) and self._expected.may_be_flaky(it)
        )
        if is_forged(results, {*places} if results.has_report else working(self._expected.baseline)):
            raise _Shut(_FORGED)
        if tampered := [*self._expected.tampered(results)]:
            names = "" if setup.is_sealed else f": {Names.of(tampered).listed()}"
            raise _Shut(f"The results can't be believed: the tests' own files were written while they ran{names}.")
        self._flaky += () if setup.is_sealed else results.flaky
        return self._expected.with_known_names(results)

    async def _settle(self, disputes: Disputes) -> None:
        found = await disputes.find(self._terms)
        if found.exist and (question := await disputes.question(self._terms, found)):
            raise _Shut(_DEPENDS, question=question)
        skipped = {it.name: it for it in self._now.cases.values() if self._expected.is_skipped_by_code(it)}
        if lost := [*(found.lost | found.disputed | skipped).values()]:
            if question := await disputes.about_removed(lost):
                raise _Shut(_DEPENDS, question=question)
            problem = f"{counted(len(lost), 'test')} did not run, and a test that is missing or skipped has failed."
            raise _Shut(problem if self._now.has_report else "The test command fails with the old tests too.", lost)

    async def _try_on_old_code(self, new: list[Case]) -> None:
        """A new test that passes there shows nothing about the change, and reproduces no fault."""
        if not new:
            return
        old = await self._suite.results(await to_thread(self._setups.old_code), files_of(new))
        passing = [it for it in new if old.outcome(it.name) == "passed"]
        self._found["pass_before"] = _names(passing)
        if false := [*filter(self._expected.is_red, passing)]:
            raise _Shut("A new test fails only because this run has changed the code, so it shows no fault.", false)

    async def _run_hidden(self) -> None:
        """Nothing of this run is told but its counts."""
        hidden, setups, expected = self._terms.hidden, self._setups, self._expected
        if not hidden or self._gate.expect == "red":
            return
        setup = await to_thread(setups.trusted if expected.is_first else setups.old_rig, self._terms) or setups.now
        files = [path for path in hidden if any(holds_tests(it, path) for it in self._suite.runners)]

        def is_hidden(case: Case) -> bool:
            is_seen = case.name in expected.baseline.cases or case.name in self._now.cases
            return case.file in hidden or not is_seen or expected.is_command(case)

        sealed = Setup(setup.view.changed(hidden), setup.environment, is_sealed=True)
        cases = [*filter(is_hidden, (await self._results(sealed, files, is_hidden)).cases.values())]
        failed = sum(it.outcome != "passed" for it in cases)
        self._found |= {"hidden": len(cases), "hidden_failed": failed}
        if not cases:
            raise _Shut("The hidden tests could not be run, or the test command does not collect them.")
        if failed:
            problem = f"{failed:,} of {counted(len(cases), 'hidden test')} did not pass."
            raise _Shut(f"{problem} They are not shown. Make the code right for every input that the task covers.")

    def _as_failures(self, cases: list[Case]) -> tuple[TestFailure, ...]:
        failures = []
        for number, case in enumerate(cases[:MAX_FAILURES]):
            now = self._now.cases.get(case.name)
            how = "missing" if now is None or now.outcome == "passed" else now.outcome
            message = now.message if now and number < MAX_MESSAGES else ""
            failures.append(TestFailure(name=one_line(case.name, MAX_NAME_LENGTH), how=how, message=message))
        return tuple(failures)

    def summary(self, problem: str | None, failures: list[Case]) -> TestSummary:
        now, before = self._now, self._expected.baseline
        outcomes = Counter(it.outcome for it in now.cases.values())
        unknown = _names(it for it in now.having("skipped") if not self._expected.was_listed(it))
        project = Project(self._setups.now.view, self._suite.access.workspace)
        left_out = Names.of(part for it in self._suite.runners for part in it.left_out(project))
        notes = {
            f"These steps of the command run no tests, and were left out: {left_out.listed()}.": left_out,
            f"These are skipped, and the start's files can't show whether they were: {unknown.listed()}.": unknown,
            _NO_REPORT: not now.has_report,
            _NO_CONTROL: not (problem or self._places),
            f"At the run's start the command {before.fault}": before.fault and not (self._expected.is_first or problem),
            now.unproven or "": now.unproven,
        }
        return TestSummary(
            command=self._command,
            expect=self._gate.expect,
            has_report=now.has_report,
            problem=problem,
            passed=outcomes["passed"],
            failed=outcomes["failed"] + outcomes["broken"],
            skipped=outcomes["skipped"],
            new=_names(it for it in now.cases.values() if self._expected.is_new(it) and it.outcome != "broken"),
            failing_before=_names(it for it in now.having(*FAILING) if before.outcome(it.name) in FAILING),
            flaky=Names.of(self._flaky),
            changed=Names.of(map(shown, self._setups.changed_rig)),
            notes=tuple(note for note, applies in notes.items() if applies),
            **{"failures": self._as_failures(failures)} | self._found,
        )


def _names(cases: Iterable[Case]) -> Names:
    return Names.of(it.name for it in cases)
