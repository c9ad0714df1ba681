"""From a file in `evals/` to a case, or to problems that name their lines."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from handrail.insight.evals.case import CaseAnswer, Commit, EvalCase
from handrail.workflow.document import LINE_BREAK, lost_to_comment, read_yaml
from handrail.workflow.fields import FieldError, check_values
from handrail.workflow.files import read_text
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.parts import Unquoted
from handrail.workflow.problems import Findings, InvalidWorkflowError, Place, Unreadable, label
from handrail.workflow.schema import Workflow

_PROSE = {"task", "text", "message", "checks", "matches", "files", "answers"}
_PARTS: dict[str, type[BaseModel]] = {"commits": Commit, "answers": CaseAnswer}
_SHAPES = {
    "missing": "is missing",
    "string_type": "must be text. Put it in quotes",
    "dict_type": "must be `key: value` lines",
    "model_type": "must be `key: value` lines",
    "too_short": "is empty. Fill it in",
    "bool_parsing": "must be true or false",
    "float_parsing": "must be a number of seconds, such as 600",
}


def read_case(path: Path, workflow: Workflow, known_stages: set[str]) -> EvalCase:
    """`known_stages` includes those of the workflows that it calls. Raises `InvalidWorkflowError`."""
    findings, case = Findings(), None
    try:
        text = read_text(path)
        data = read_yaml(text, findings)
        if not isinstance(data, dict):
            raise Unreadable("A case is `key: value` lines, such as `task: Fix the bug.` and `checks: [make test]`.")
        _find_cuts(data, (), LINE_BREAK.split(text), findings)
        try:
            case = EvalCase.model_validate(data)
        except ValidationError as error:
            for problem in error.errors():
                findings.error(*_described(problem))
        else:
            for place, message in _misfits(case, workflow, known_stages):
                findings.error(place, message)
    except Unreadable as error:
        findings.problems.append(error.problem)
    if case is None or findings.problems:
        raise InvalidWorkflowError(path, sorted(findings.problems, key=lambda it: it.line))
    return case


def _find_cuts(value: Any, place: Place, lines: list[str], findings: Findings) -> None:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            _find_cuts(item, (*place, step), lines, findings)
    elif isinstance(value, Unquoted) and _PROSE.intersection(place):
        line = findings.line(place)
        if not any(it.line == line for it in findings.problems) and (rest := lost_to_comment(lines[line - 1], value)):
            findings.error(place, f"{label(place)} would lose {code(rest)} as a comment. Put the value in quotes.")


def _described(problem: ErrorDetails) -> tuple[Place, str]:
    place = tuple(step for step in problem["loc"] if step != "[key]")
    if problem["type"] == "extra_forbidden":
        keys = _PARTS.get(str(place[0]) if place[1:] else "", EvalCase).model_fields
        hint = did_you_mean(str(place[-1]), keys) or f" The keys are {listing(keys)}."
        return place, f"{label(place)} is not a key here.{hint}"
    why = _SHAPES.get(problem["type"]) or problem["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return place, f"{label(place) if place else 'The case'} {why}."


def _misfits(case: EvalCase, workflow: Workflow, known_stages: set[str]) -> Iterator[tuple[Place, str]]:
    try:
        check_values(workflow.inputs, case.inputs, typed=True)
    except FieldError as error:
        yield from ((("inputs", name), f"The input {message}") for name, message in error.problems.items())
    own = {stage.id for stage in workflow.stages}
    named: list[tuple[Place, str, set[str]]] = [(("outputs", name), name, own) for name in case.outputs]
    named += [(("path", index), name, own) for index, name in enumerate(case.path or ())]
    named += [(("answers", at, "stage"), it.stage, known_stages) for at, it in enumerate(case.answers) if it.stage]
    for place, name, stages in named:
        if name not in stages:
            hint = did_you_mean(name, stages) or f" It has {listing(sorted(stages))}."
            yield place, f"{workflow.name} has no stage {code(name)}.{hint}"
    names = {PurePosixPath(name) for files in (case.files, *(it.files for it in case.commits)) for name in files}
    for clash in sorted(names.intersection(folder for name in names for folder in name.parents)):
        yield ("files", str(clash)), f"{code(clash)} is given as a file and as a folder. Rename one."
