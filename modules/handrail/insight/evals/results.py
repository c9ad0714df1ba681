"""The results of an eval's trials, with their scores and as JUnit XML."""

import re
from collections.abc import Sequence
from math import comb
from statistics import fmean
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from handrail.base.events import Usage
from handrail.base.text import one_line
from handrail.base.values import Value

EvalMode = Literal["workflow", "plain"]
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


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
    mode: EvalMode
    model: str
    repeat: int
    complete: bool
    """False after Ctrl-C."""
    overall: Score
    outcome: Score
    usage: Usage
    seconds: float
    trials: tuple[Trial, ...]


def tally(workflow: str, mode: EvalMode, model: str, repeat: int, planned: int, trials: Sequence[Trial]) -> Results:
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


def junit_xml(results: Results) -> str:
    """A JUnit report, with a test case for each trial."""
    name, trials = results.workflow + ".plain" * (results.mode == "plain"), results.trials
    totals = {
        "name": name,
        "tests": str(len(trials)),
        "failures": str(sum(not (it.passed or it.error) for it in trials)),
        "errors": str(sum(bool(it.error) for it in trials)),
        "time": f"{results.seconds:.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(root, "testsuite", totals)
    properties = SubElement(suite, "properties")
    figures = {"model": results.model, "pass_rate": results.overall.rate, "cost": results.usage.cost}
    for key, value in (figures | {f"pass^{k}": chance for k, chance in results.overall.pass_k.items()}).items():
        if value is not None:
            SubElement(properties, "property", name=key, value=str(value))
    for trial in trials:
        title = f"{trial.case}[{trial.number}]" if results.repeat > 1 else trial.case
        case = SubElement(suite, "testcase", classname=name, name=title, time=f"{trial.seconds:.3f}")
        if reasons := [*filter(None, [trial.error]), *trial.faults]:
            fault = SubElement(case, "error" if trial.error else "failure", message=one_line(reasons[0], 200))
            fault.text = "\n".join(reasons)
    indent(root)
    text = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
