"""What a gate expects of each test, given the baseline and the tests that have been frozen since."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from handrail.base.test_results import Expect
from handrail.suite.results import FAILING, Case, Results
from handrail.suite.setups import Setups
from handrail.suite.terms import Terms

_MAY_VARY = re.compile(r"\[.*|0x[0-9a-f]+|\d+")
_ROW_NUMBER = re.compile(r"([\[-][^\W\d]\w*?)\d+(?=[\]-])")
"""pytest names a value that it can't print by its parameter and its row, as in `test_total[prices2-5]`."""


class Expectations:
    def __init__(self, expect: Expect, terms: Terms, setups: Setups, baseline: Results, command: str) -> None:
        self._expect, self._terms, self._setups, self._command = expect, terms, setups, command
        self.baseline = baseline
        self.is_first = baseline.is_empty or bool(baseline.fault and not setups.had_tests)
        """The project had no tests, so all of its rig is new."""
        self.frozen = {case.name: it for it in terms.frozen for case in it.tests}
        self.seen_red = {case.name for it in terms.frozen for case in it.tests if case.outcome == "failed"}
        self._unloaded = {it.file for it in baseline.having("broken")}

    def is_command(self, case: Case) -> bool:
        """Whether it stands for the whole command, which gave no report."""
        return case.name == self._command and case.outcome != "broken"

    def is_new(self, case: Case) -> bool:
        """Where the baseline could not list a file's tests, only those in a changed file may be."""
        if case.name in self.baseline.cases or self.is_command(case):
            return False
        return self.was_listed(case) or self._setups.is_changed(case.file)

    def was_listed(self, case: Case) -> bool:
        """Whether the baseline could list the tests of its file."""
        return not (self.baseline.fault or case.file in self._unloaded)

    def was_red(self, case: Case) -> bool:
        before = self.baseline.outcome(case.name)
        could_not_load = before == "missing" and case.file in self._unloaded and not self.is_new(case)
        return before in FAILING or could_not_load or case.name in self.seen_red

    def is_skipped_by_code(self, case: Case) -> bool:
        """Where the baseline can't say whether a test was skipped, the place that its message begins with may."""
        path, setups = case.message.partition(":")[0], self._setups
        if case.outcome != "skipped" or self.was_listed(case) or path in ("", case.file):
            return False
        return setups.is_changed(path) and not setups.rig.is_all_rig(path)

    def may_be_flaky(self, case: Case) -> bool:
        """A test that is to be fixed has failed twice already, so one pass in two more tries is no fix."""
        return self.is_command(case) or not (self.baseline.outcome(case.name) == "failed" or case.name in self.seen_red)

    def is_known_to_fail(self, case: Case) -> bool:
        """Whether the gate puts up with its failure."""
        if frozen := self.frozen.get(case.name):
            return frozen.may_fail
        return self._expect != "green" and self.baseline.outcome(case.name) in FAILING and not self.is_command(case)

    def is_red(self, case: Case) -> bool:
        """Whether it is a failure that the gate asks for."""
        is_new = self.is_command(case) or (self.is_new(case) and case.name not in self.frozen)
        return self._expect == "red" and case.outcome == "failed" and is_new

    def may_go(self, case: Case) -> bool:
        """Whether `may_change` covers its file, and that has changed."""
        setups = self._setups
        paths = [case.file] if case.file else setups.changed_rig
        return case.name not in self.frozen and any(setups.may_change(it) and setups.is_changed(it) for it in paths)

    def tampered(self, results: Results) -> Iterator[str]:
        """The files of the rig that were written during a run. An honest test may write those that it did at the start,
        and data that it has brought along."""
        usual, holders = {*self.baseline.written}, {it.file for it in results.cases.values()}
        for path in results.written:
            if path not in usual and (path in holders or self._setups.is_old_rig(path)):
                yield path

    def with_known_names(self, results: Results) -> Results:
        """A row that is added to a table of tests renumbers the rows below it. They get their earlier names back.

        This hides nothing: a row that poses as another is an old test that was edited, and the old rig is still run.
        """
        known = self.baseline.cases | {case.name: case for it in self._terms.frozen for case in it.tests}
        gone = defaultdict[str, list[Case]](list)
        for case in (it for it in known.values() if it.name not in results.cases):
            gone[_ROW_NUMBER.sub(r"\1", case.name)].append(case)
        come = [it for it in results.cases.values() if it.name not in known] if gone else []
        names: dict[str, str] = {}
        for needs_same_outcome in (True, False):
            for case in (it for it in come if it.name not in names):
                rows = gone[_ROW_NUMBER.sub(r"\1", case.name)]
                if row := next((it for it in rows if it.outcome == case.outcome or not needs_same_outcome), None):
                    rows.remove(row)
                    names[case.name] = row.name
        if not names:
            return results
        cases = (it._replace(name=names.get(it.name, it.name)) for it in results.cases.values())
        return results.model_copy(update={"cases": {it.name: it for it in cases}})

    def with_varying_names(self, now: Results) -> set[str]:
        """Tests that passed, whose names hold a value such as the version, and that pass under another such name."""
        gone = {
            it.name: _MAY_VARY.sub("", it.name) for it in self.baseline.having("passed") if it.name not in now.cases
        }
        come = Counter(_MAY_VARY.sub("", it.name) for it in now.having("passed") if gone and self.is_new(it))
        wanted = Counter(gone.values())
        return {name for name, stem in gone.items() if wanted[stem] <= come[stem]}
