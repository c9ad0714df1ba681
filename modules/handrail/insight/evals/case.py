"""A case of an eval: what its file holds, and reading that with problems that name their lines."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from handrail.base.values import Value
from handrail.workflow.document import LINE_BREAK, lost_to_comment, read_yaml
from handrail.workflow.fields import FieldError, check_values
from handrail.workflow.files import read_text
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.parts import Many, Text, Unquoted, rule
from handrail.workflow.problems import Findings, InvalidWorkflowError, Place, Unreadable, label
from handrail.workflow.schema import Workflow

_PROSE = {"task", "tests", "text", "message", "checks", "matches", "files", "answers"}
_SHAPES = {
    "missing": "is missing",
    "string_type": "must be text. Put it in quotes",
    "dict_type": "must be `key: value` lines",
    "model_type": "must be `key: value` lines",
    "too_short": "is empty. Fill it in",
    "bool_parsing": "must be true or false",
    "float_parsing": "must be a number of seconds, such as 600",
}


def _is_inside(name: str) -> bool:
    path = PurePosixPath(name)
    outside = path.is_absolute() or {"..", ".git"} & {part.casefold() for part in path.parts}
    return bool(path.parts) and not (outside or "\\" in name or name.endswith("/"))


def _expected(value: Any) -> Any:
    if (pattern := pattern_of(value)) is not None:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"has a broken regular expression ({error})") from None
    return value


def pattern_of(expected: object) -> str | None:
    """The pattern of an expected value that is written as `{matches: PATTERN}`, else None."""
    return str(expected["matches"]) if isinstance(expected, dict) and list(expected) == ["matches"] else None


FileName = Annotated[str, rule(_is_inside, "must be a file's path within the workspace and outside .git, with `/`")]
Tag = Annotated[str, rule(re.compile(r"\w[\w./-]*").fullmatch, "must be a name such as v1.0")]


class _Strict(Value):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, data: Any) -> Any:
        """A key with nothing after it is as good as left out."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value != "" or key not in cls.model_fields}


class Commit(_Strict):
    message: Text
    files: dict[FileName, str] = {}
    tag: Tag | None = None


class CaseAnswer(_Strict):
    """What the person says when asked."""

    stage: str | None = None
    approve: bool | None = None
    waive: bool | None = None
    """The answer on a change to the tests, which `approve` never gives."""
    text: str | None = None
    fields: dict[str, Any] = {}

    @property
    def is_decision(self) -> bool:
        return self.approve is not None or bool(self.fields)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.is_decision or self.waive is not None or (self.text or "").strip()):
            raise ValueError("needs `approve`, `waive`, `text` or `fields`")
        if self.is_decision and self.waive is not None:
            raise ValueError("answers two requests. Give `waive` an answer of its own")
        return self


class EvalCase(_Strict):
    task: str = ""
    inputs: dict[str, Any] = {}
    tests: Text | None = None
    commits: Many[Commit] = ()
    files: dict[FileName, str] = {}
    answers: Many[Annotated[CaseAnswer, BeforeValidator(lambda it: {"text": it} if isinstance(it, str) else it)]] = ()
    timeout: float = Field(1800, gt=0, allow_inf_nan=False)
    status: Literal["done", "stopped", "failed", "waiting"] = "done"
    path: Many[str] | None = None
    outputs: dict[str, Annotated[dict[str, Annotated[Any, AfterValidator(_expected)]], Field(min_length=1)]] = {}
    checks: Many[Text] = ()

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not (self.checks or self.outputs):
            raise ValueError("needs `checks` or `outputs`, to tell a good outcome from a bad one")
        return self


_PARTS: dict[str, type[BaseModel]] = {"commits": Commit, "answers": CaseAnswer}


def read_case(path: Path, workflow: Workflow, known_stages: set[str]) -> EvalCase:
    """Read a case, or raise `InvalidWorkflowError`. `known_stages` includes the stages of called workflows."""
    findings, case = Findings(), None
    try:
        text = read_text(path)
        data = read_yaml(text, findings)
        if not isinstance(data, dict):
            raise Unreadable("A case is `key: value` lines, such as `task: Fix the bug.` and `checks: [make test]`.")
        _find_lost_comments(data, (), LINE_BREAK.split(text), findings)
        try:
            case = EvalCase.model_validate(data)
        except ValidationError as error:
            for problem in error.errors():
                findings.error(*_described(problem))
        else:
            for place, message in _mismatches(case, workflow, known_stages):
                findings.error(place, message)
    except Unreadable as error:
        findings.problems.append(error.problem)
    if case is None or findings.problems:
        raise InvalidWorkflowError(path, sorted(findings.problems, key=lambda it: it.line))
    return case


def _find_lost_comments(value: Any, place: Place, lines: list[str], findings: Findings) -> None:
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            _find_lost_comments(item, (*place, step), lines, findings)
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


def _mismatches(case: EvalCase, workflow: Workflow, known_stages: set[str]) -> Iterator[tuple[Place, str]]:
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
