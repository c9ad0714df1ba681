"""The figures that a report may state without citing: what the user gave as fact.

Feedback, a check's complaints and earlier drafts are about the report, and often quote the very figure that is wrong.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from handrail.reports.figure_matching import StatedFigures, stated_in
from handrail.reports.figures import Figure
from handrail.reports.run_reports import before, reports_of
from handrail.run.reads import reads_of
from handrail.run.state import Run, Visit
from handrail.workflow.expressions import spelled
from handrail.workflow.kinds import HumanStage, ReportStage, ReviewStage


def given_to(run: Run, writing: Visit) -> list[Figure]:
    stage, (task, inputs) = writing.stage, run.request(writing.scope)
    assert isinstance(stage, ReportStage)
    sourced = [(spelled(("input", name)), it) for name, it in {"task": task, **inputs}.items()]
    if not stage.spec.citations:
        sourced += [(stage.with_[name], it) for name, it in writing.values.items()]
    facts = [it for source, it in sourced if _is_material(run, writing.scope, source)]
    return [*_figures([facts, stage.spec.sections, stage.spec.audience]), *_answered(run, writing)]


def _is_material(run: Run, scope: str, source: str) -> bool:
    """Whether an expression reads facts, and no verdict or draft. A person's answers are left to `_answered`."""
    for flow, *reference in reads_of(run, scope, [source]):
        match reference:
            case ["steps"] | ["system"] | ["system", "last_error"]:
                return False
            case ["steps", str(name), *_]:
                stage = run.definition(str(flow)).workflow.stage(name)
                if isinstance(stage, ReviewStage | HumanStage):
                    return False
                if any(it.stage == name and it.draft for it in reports_of(run)):
                    return False
    return True


def _answered(run: Run, writing: Visit) -> Iterator[Figure]:
    """The figures in each form's latest answer, less those that only a draft had: it may be objecting to them."""
    answers: dict[str, list[Figure]] = {}
    drafted: list[Figure] = []
    for done in [*before(run, writing, "human", "report")][::-1]:
        output, known = done.report.output, StatedFigures(it for figures in answers.values() for it in figures)
        if done.visit.stage.kind == "report":
            drafted += [it for it in _figures([output.get("title"), output.get("text")]) if not known.alike(it)]
        else:
            echo, numbers = StatedFigures(drafted), [it for it in output.values() if isinstance(it, int | float)]
            answers[done.visit.place] = [*_figures(numbers), *(it for it in _figures(output) if not echo.alike(it))]
    return (figure for figures in answers.values() for figure in figures)


def _figures(data: Any) -> Iterator[Figure]:
    if isinstance(data, Mapping | list | tuple):
        for inner in data.values() if isinstance(data, Mapping) else data:
            yield from _figures(inner)
    else:
        yield from stated_in(str(data))
