"""What a case file holds."""

import re
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from handrail.base.values import Value
from handrail.workflow.parts import Many, Text, rule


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
    """Of an expected value that is written as `{matches: PATTERN}`."""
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
    text: str | None = None
    fields: dict[str, Any] = {}

    @property
    def is_decision(self) -> bool:
        return self.approve is not None or bool(self.fields)

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not (self.is_decision or (self.text or "").strip()):
            raise ValueError("needs `approve`, `text` or `fields`")
        return self


class EvalCase(_Strict):
    task: str = ""
    inputs: dict[str, Any] = {}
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
