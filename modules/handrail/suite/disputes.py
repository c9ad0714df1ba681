"""Whether a good result is the code's doing, or depends on a change of the rig or the environment.

Each earlier word on the tests is run against the new code: the rig of the start, the rig of each frozen test, and the
environment that is trusted. A test that then has another result is in dispute, and only a person can settle that.
"""

from asyncio import to_thread
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from handrail.suite.expectations import Expectations
from handrail.suite.results import FAILING, Case, Results, files_of
from handrail.suite.running import Setup
from handrail.suite.setups import Setups
from handrail.suite.terms import Frozen, Terms, Waiver
from handrail.workspace.entries import Change

_MAX_SINGLE_FILES = 4
_GONE = ("missing", "skipped")

Run = Callable[[Setup, Sequence[str], Callable[[Case], bool]], Awaitable[Results]]
"""Runs those files, or all, and runs the failed tests that the function picks once more."""


class Question(NamedTuple):
    """A change on which the result depends."""

    waiver: Waiver
    changes: list[Change]
    environment: list[str]
    """The ignored paths that have changed."""
    description: str
    """Of the environment's change."""
    tests: list[str]
    failing: int = 0
    """How many of those fail without the change."""


@dataclass
class Differences:
    disputed: dict[str, Case] = field(default_factory=dict)
    lost: dict[str, Case] = field(default_factory=dict)
    """No change of the rig accounts for these: they are missing, skipped or failing under the earlier one too."""
    failing: set[str] = field(default_factory=set)
    """The disputed tests that fail under an earlier rig or environment."""
    changes: dict[str, Change] = field(default_factory=dict)
    """Of the rigs under which a result differs."""
    exist: bool = False


class _Claim(NamedTuple):
    """Tests, and what they are to be run on."""

    of: Literal["old", "new"] | Frozen
    tests: list[Case]
    setup: Setup | None
    """None if the environment can't be had as it was."""


class Disputes:
    def __init__(self, expected: Expectations, setups: Setups, now: Results, run: Run) -> None:
        """`now` are the results for the files as they are."""
        self._expected, self._setups, self._now, self._run = expected, setups, now, run
        self._files = {it.file for it in now.cases.values()}
        self._renamed = expected.with_varying_names(now)

    async def find(self, terms: Terms, among: Collection[Case] = ()) -> Differences:
        """`among` are the tests that matter, if not all do."""
        found, names = Differences(), {it.name for it in among}
        excused = {name for it in terms.waivers() for name in it.tests}
        for claim in await to_thread(lambda: [*self._claims(terms)]):
            if names and claim.of != "old" and names.isdisjoint(it.name for it in claim.tests):
                continue
            then = await self._results(claim, among)
            tests = {it.name: it for it in (*(self._old_tests(then) if claim.of == "old" else ()), *claim.tests)}
            disputed = dict[str, Case]()
            for case in (it for it in tests.values() if it.name in (names or tests)):
                if verdict := self._verdict(case, then, excused):
                    (disputed if verdict == "disputed" else found.lost)[case.name] = case
            if disputed or then.fault:
                found.exist = True
                found.disputed |= disputed
                found.failing |= {name for name in disputed if then.outcome(name) in FAILING}
                found.changes = await to_thread(self._changes, terms, claim, disputed.values()) | found.changes
        return found

    def _claims(self, terms: Terms) -> Iterator[_Claim]:
        expected, setups = self._expected, self._setups
        if not expected.is_first:
            yield _Claim("old", expected.baseline.having("passed", *FAILING), setups.old_rig(terms))
        for frozen in terms.frozen:
            if tests := [it for it in frozen.tests if expected.frozen[it.name] is frozen]:
                yield _Claim(frozen, tests, setups.old_rig(terms, frozen))
        if new := [it for it in self._now.cases.values() if expected.is_new(it) and it.name not in expected.frozen]:
            yield _Claim("new", new, setups.trusted(terms))

    def _old_tests(self, then: Results) -> list[Case]:
        """Those under the old rig that the baseline may not have."""
        return [*then.having(*FAILING), *(it for it in then.having("passed") if not self._expected.was_listed(it))]

    async def _results(self, claim: _Claim, among: Collection[Case]) -> Results:
        if (setup := claim.setup) is None:
            return Results(fault="could not be run.")
        if await to_thread(lambda: setup.key == self._setups.now.key):
            return self._now
        only = files_of(among or (() if claim.of == "old" else claim.tests))
        return await self._run(setup, only, lambda it: self._now.outcome(it.name) == "passed")

    def _verdict(self, case: Case, then: Results, excused: set[str]) -> Literal["disputed", "lost"] | None:
        expected, was, outcome = self._expected, then.outcome(case.name), self._now.outcome(case.name)
        if was in _GONE and not then.fault and (case.name in excused or expected.may_go(case)):
            return None
        if outcome in FAILING and expected.is_command(case):
            has_got_worse = was != "passed" and case.outcome == "passed"
            return "lost" if has_got_worse and not expected.is_known_to_fail(case) else None
        if outcome in FAILING:
            return "disputed" if expected.is_red(case) and was != "failed" else None
        if was != outcome or (outcome == "skipped" and expected.is_new(case) and case.name not in expected.frozen):
            return "disputed"
        is_loaded_at_last = case.outcome == "broken" and outcome == "missing" and case.file in {*self._files, None}
        return "lost" if outcome in _GONE and not (case.name in self._renamed or is_loaded_at_last) else None

    def _changes(self, terms: Terms, claim: _Claim, disputed: Collection[Case]) -> dict[str, Change]:
        changes = self._setups.unwaived(terms, claim.of if isinstance(claim.of, Frozen) else None)
        skipping = {it.file for it in disputed if it.outcome == "skipped"}
        return {it.path: it for it in changes if claim.of != "new" or it.path in skipping}

    async def question(self, terms: Terms, found: Differences) -> Question | None:
        """The smallest change that accounts for the differences. None if nothing has changed that could."""
        setups, tests, changes = self._setups, [*found.disputed.values()], found.changes
        environment = await to_thread(setups.unwaived_environment, terms)
        gone = tuple(it.name for it in tests if self._now.outcome(it.name) in _GONE)
        waiver = None
        for paths, with_environment in _suspects([*changes], bool(environment), {it.file for it in tests}):
            files = {path: changes[path].new for path in paths}
            waiver = Waiver(files=files, environment=setups.environment if with_environment else None, tests=gone)
            is_whole = len(paths) == len(changes) and with_environment == bool(environment)
            if is_whole or not (await self.find(replace(terms, since=[*terms.since, waiver]), tests)).exist:
                break
        if waiver is None:
            return None
        description = await to_thread(setups.describe_environment, terms) if waiver.environment else ""
        shown = [changes[path] for path in sorted(waiver.files)]
        environment = environment if waiver.environment else []
        return Question(waiver, shown, environment, description, [*found.disputed], len(found.failing))

    async def about_removed(self, lost: Collection[Case]) -> Question | None:
        """Tests that passed may go with their code, as a doctest does with its function. No rig brings those back."""
        is_removed = (it.outcome == "passed" and self._now.outcome(it.name) == "missing" for it in lost)
        if not all(is_removed) or any(map(self._expected.was_red, lost)):
            return None
        changes, names = await to_thread(self._setups.changes), [it.name for it in lost]
        own = [it for it in changes if it.path in {case.file for case in lost}]
        return Question(Waiver(tests=tuple(names)), own or changes, [], "", names) if changes else None


def _suspects(paths: list[str], environment: bool, holders: set[str | None]) -> Iterator[tuple[list[str], bool]]:
    """Parts of a change, each with whether the environment's is in it. The likeliest come first, and the whole last."""
    own, others = [it for it in paths if it in holders], [it for it in paths if it not in holders]
    singles = [([it], False) for it in others[:_MAX_SINGLE_FILES]]
    tried: list[tuple[list[str], bool]] = [([], False)]
    for suspect in ([], environment), (own, False), *singles, (own, environment), (paths, False), (paths, environment):
        if suspect not in tried:
            tried.append(suspect)
            yield suspect
