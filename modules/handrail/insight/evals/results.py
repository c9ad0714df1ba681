"""What came of the trials."""

from collections.abc import Sequence
from math import comb
from statistics import fmean
from typing import Literal

from handrail.base.events import Usage
from handrail.base.values import Value

Mode = Literal["workflow", "plain"]


class Trial(Value):
    case: str
    number: int
    passed: bool
    outcome: bool
    """Whether the checks and the outputs were right. Both modes are held to these alike."""
    faults: tuple[str, ...]
    error: str | None
    """What cut it short, such as the model's server or the case's timeout."""
    path: tuple[str, ...] | None
    seconds: float
    usage: Usage
    folder: str | None = None


class Score(Value):
    passed: int
    rate: float
    pass_k: dict[int, float]
    """For each k, the chance that k trials of a case all pass, averaged over the cases."""


class Results(Value):
    workflow: str
    mode: Mode
    model: str
    repeat: int
    complete: bool
    """False after Ctrl-C."""
    overall: Score
    outcome: Score
    usage: Usage
    seconds: float
    trials: tuple[Trial, ...]


def tally(workflow: str, mode: Mode, model: str, repeat: int, planned: int, trials: Sequence[Trial]) -> Results:
    return Results(
        workflow=workflow,
        mode=mode,
        model=model,
        repeat=repeat,
        complete=len(trials) == planned,
        overall=score([(it.case, it.passed) for it in trials]),
        outcome=score([(it.case, it.outcome) for it in trials]),
        usage=sum((it.usage for it in trials), Usage()),
        seconds=round(sum(it.seconds for it in trials), 3),
        trials=tuple(trials),
    )


def score(verdicts: Sequence[tuple[str, bool]]) -> Score:
    """With c passes in n trials, pass^k is C(c, k) / C(n, k): the share of all choices of k that hold no failure."""
    cases: dict[str, list[bool]] = {}
    for case, verdict in verdicts:
        cases.setdefault(case, []).append(verdict)
    passed, fewest = sum(verdict for _, verdict in verdicts), min(map(len, cases.values()), default=0)
    return Score(
        passed=passed,
        rate=passed / len(verdicts) if verdicts else 0,
        pass_k={k: fmean(comb(sum(it), k) / comb(len(it), k) for it in cases.values()) for k in range(1, fewest + 1)},
    )
