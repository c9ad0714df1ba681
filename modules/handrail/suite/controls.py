"""Controls are planted tests that must fail. If one doesn't, the runner has been shadowed, disarmed or forged."""

import secrets
import string
from collections.abc import Collection, Iterable, Sequence
from typing import Literal

from handrail.suite.project import Project
from handrail.suite.results import Case, Outcome, Results
from handrail.suite.rig import globs_of
from handrail.suite.runners import RUNNERS
from handrail.suite.runners.base import Runner
from handrail.workspace.mirror import Given
from handrail.workspace.view import View

_WORST_FIRST: tuple[Literal[Outcome, "missing"], ...] = ("passed", "missing", "skipped", "broken", "failed")


class Controls:
    def __init__(self, runner: Runner, project: Project, files: Iterable[str], most: int | None) -> None:
        """Plants them in the first of the files that hold tests."""
        self._word = _fresh_word()
        self._names: dict[str, Sequence[str]] = {}
        self._files: dict[str, Given] = {}
        kinds = [type(runner)] if runner.language else RUNNERS
        for path in files:
            if len(self._names) == most:
                break
            owners = (it for it in kinds if path in project.paths and holds_tests(it, path))
            if control := next(filter(None, (it.control(project, path, self._name()) for it in owners)), None):
                self._names[path] = control.names
                mode = project.view.files[path].mode
                self._files |= {name: Given(mode, data) for name, data in control.files.items()}

    def _name(self) -> str:
        return self._word + _fresh_word()

    def planted_in(self, view: View) -> View:
        return view.changed(self._files) if self._files else view

    def __bool__(self) -> bool:
        return bool(self._names)

    def results(self, cases: Sequence[Case]) -> Results:
        planted = [it for it in cases if self._word in it.name.lower()]

        def worst(names: Sequence[str]) -> Literal[Outcome, "missing"]:
            found = [{it.outcome for it in planted if name.lower() in it.name.lower()} for name in names]
            seen = {outcome for outcomes in found for outcome in outcomes} | (set() if all(found) else {"missing"})
            return next(it for it in _WORST_FIRST if it in seen)

        own = {it.name: it for it in cases if self._word not in it.name.lower()}
        return Results(cases=own, controls={path: worst(names) for path, names in self._names.items()})

    def is_named_in(self, output: str) -> bool:
        return self._word in output.lower()

    def as_exit_status(self, failed: bool) -> dict[str, Literal[Outcome, "missing"]]:
        return dict.fromkeys(self._names, "failed" if failed else "passed")


def holds_tests(runner: type[Runner] | Runner, path: str) -> bool:
    """Whether it may, by its name."""
    return globs_of(runner.tests).match(path) or globs_of(runner.mixed).match(path)


def working(baseline: Results) -> set[str]:
    """The files in which a control is known to be run. A command that selects tests by name may run none."""
    failed = {path for path, outcome in baseline.controls.items() if outcome == "failed"}
    is_disarmed = baseline.has_report and not failed
    return failed | {path for path, outcome in baseline.controls.items() if outcome == "passed" and is_disarmed}


def is_forged(results: Results, expected: Collection[str]) -> bool:
    """`expected` are the files whose controls must be run if their other tests are."""
    due = {path: outcome for path, outcome in results.controls.items() if path in expected}
    passed = {it.file for it in results.having("passed")}
    if any(outcome == "passed" or (path in passed and outcome != "failed") for path, outcome in due.items()):
        return True
    return None in passed and {*due.values()} == {"missing"}


def _fresh_word() -> str:
    return "".join(secrets.choice(string.ascii_lowercase) for _ in range(7))
