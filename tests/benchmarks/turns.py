"""The sides of a benchmark take turns, so that a slow spell of the machine falls on all of them."""

import statistics


def medians(measure, cases, repeats):
    """For each case, the median of every figure that `measure(*case)` returns."""
    turns = [[measure(*case) for case in cases] for _ in range(repeats)]
    return [{key: statistics.median(it[key] for it in runs) for key in runs[0]} for runs in zip(*turns, strict=True)]
