"""Telling apart tests that a runner reports under one name."""

from collections import defaultdict
from collections.abc import Iterable

from handrail.suite.results import Case

_WORST_FIRST = ("failed", "broken", "skipped", "passed")


def with_unique_names(cases: Iterable[Case]) -> list[Case]:
    """The worst of the cases that share a name keeps it, so a pass never hides a failure.

    Those of the others that passed become `name #2` and so on, so one that stops passing goes missing. The rest are
    dropped: runners list a test again for a retry or a failed teardown, and that entry goes once the test is fixed.
    """
    named = defaultdict[str, list[Case]](list)
    for case in cases:
        named[case.name].append(case)
    unique = []
    for name, group in named.items():
        worst, *others = sorted(group, key=lambda case: _WORST_FIRST.index(case.outcome))
        unique.append(worst)
        number = 1
        for case in (it for it in others if it.outcome == "passed"):
            while f"{name} #{(number := number + 1)}" in named:
                pass
            unique.append(case._replace(name=f"{name} #{number}"))
    return unique
