"""A file as an editor holds it: the keys that it has, typed and in their long forms, whether or not it is valid."""

import re
from contextlib import suppress
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import TypeAdapter

from handrail.base.text import with_lf
from handrail.workflow.document import read_document
from handrail.workflow.fields import FieldSpec
from handrail.workflow.keys import is_blank
from handrail.workflow.kinds import STAGE_KINDS, AnyStage
from handrail.workflow.nodes import as_stages
from handrail.workflow.parts import Part, Unquoted, as_json, as_list, as_number, fields_of
from handrail.workflow.problems import Findings, Unreadable
from handrail.workflow.schema import Workflow
from handrail.workflow.terms import Check, Route, Tests, as_expression

Written = dict[str, Any]

_SHORT_FOR: dict[type, str] = {Route: "to", Check: "run", FieldSpec: "type"}
_ORDER = {"id": -3, "to": -3, "kind": -2, "name": -1, "next": 1, "stages": 1, "position": 2}
_NEEDS_NO_QUOTES = re.compile(r"true|false|-?(0|[1-9][0-9]*)(\.[0-9]+)?")
_TRUTH = TypeAdapter(bool, config={"defer_build": True})


def as_read(text: str) -> str:
    """The text as reading it from a file gives it: no byte-order mark, and `\\n` for every line end."""
    return with_lf(text.removeprefix("\ufeff"))


def frontmatter_of(text: str) -> tuple[Written, str] | None:
    """The frontmatter and the body. None if the YAML is broken, or would be misread."""
    findings = Findings()
    with suppress(Unreadable):
        data, body = read_document(as_read(text), findings)
        if not findings.errors and "body" not in data:
            return data, body
    return None


def has_nodes(text: str) -> bool:
    return "nodes" in text and "nodes" in (frontmatter_of(text) or [{}])[0]


def written_form(text: str, model: type[Part] = Workflow) -> Written | None:
    """The frontmatter and `body`. A file that has `nodes` is given as the stages that it runs as."""
    if (found := frontmatter_of(text)) is None:
        return None
    data, findings = found[0], Findings()
    if model is Workflow and "nodes" in data:
        if "stages" in data or not isinstance(data["nodes"], list):
            return None
        with suppress(Unreadable):
            data = as_stages(data, findings)
    return None if findings.errors else {**Form(model).long(data), "body": found[1]}


class Form:
    """What the schema expects at one place in a file. A value that does not fit it passes through as plain data."""

    def __init__(self, annotation: Any) -> None:
        self._choices = _choices(annotation)
        first = self._choices[0]
        self.is_list = get_origin(first) is tuple
        self._items = Form(get_args(first)[not self.is_list]) if get_origin(first) in (tuple, dict) else None
        self._part = first if type(first) is type(Part) and issubclass(first, Part) else None
        self._is_stage = self._part is not None and issubclass(first, AnyStage)

    def within(self, key: str | int, whole: Any) -> "Form":
        """The form of a list's items, or of one key of the mapping `whole`."""
        if self._items:
            return self._items
        model = self._model(whole)
        if model is FieldSpec and key in _AS_TEXT and whole.get("type", "string") in ("string", "file"):
            return _AS_TEXT[key]
        return _forms_in(model).get(str(key), _ANY) if model else _ANY

    def is_unset(self, key: str, whole: Written) -> bool:
        """Whether the key is there in name only."""
        if whole[key] is not None and not is_blank(key, whole[key]):
            return False
        return (model := self._model(whole)) is not None and key in fields_of(model)

    def long(self, value: Any) -> Any:
        choices, model = self._choices, self._model(value)
        if self.is_list and isinstance(items := as_list(value), list):
            return [self.within(0, None).long(item) for item in items]
        if model in _SHORT_FOR and isinstance(value, str):
            return {_SHORT_FOR[model]: str(value)}
        if str in choices and isinstance(value, dict) and list(value) == ["goto"]:
            return f"goto:{value['goto']}"
        if isinstance(value, dict):
            kept = (key for key in value if not self.is_unset(key, value))
            return {str(key): self.within(key, value).long(value[key]) for key in kept}
        is_flag = bool in choices or Tests in choices  # `tests: true` stays so, where the long form would be `{}`.
        if is_flag or int in choices or float in choices:
            with suppress(ValueError):
                return _TRUTH.validate_python(value) if is_flag else as_number(value)
        if str in choices and value is not None:
            return str(value if isinstance(value, str) else as_expression(value))
        return as_json(value)

    def short(self, value: Any) -> Any:
        """How a person would write a value that is in its long form."""
        if isinstance(value, list):
            return [self.within(0, None).short(item) for item in value]
        if isinstance(value, dict):
            keys = {key: self.within(key, value).short(value[key]) for key in self.in_order(value)}
            only = _SHORT_FOR.get(self._model(value) or NoneType)
            return keys[only] if only and list(keys) == [only] and isinstance(keys[only], str) else keys
        is_text = isinstance(value, str) and str in self._choices
        return Unquoted(value) if is_text and _NEEDS_NO_QUOTES.fullmatch(value) else value

    def in_order(self, value: Written) -> list[str]:
        return sorted(value, key=lambda key: _ORDER.get(key, 0)) if self._model(value) else list(value)

    def _model(self, value: Any) -> type[Part] | None:
        if self._is_stage and isinstance(value, dict):
            return STAGE_KINDS.get(str(value.get("kind") or "chat"), AnyStage)
        return self._part


def _choices(annotation: Any) -> tuple[Any, ...]:
    if get_origin(annotation) is Annotated:
        return _choices(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return tuple(choice for one in get_args(annotation) if one is not NoneType for choice in _choices(one))
    return (annotation,)


@cache
def _forms_in(model: type[Part]) -> dict[str, Form]:
    return {key: Form(field.annotation) for key, field in fields_of(model).items()}


_ANY = Form(object)
_AS_TEXT: dict[str | int, Form] = {"default": Form(str), "enum": Form(tuple[str, ...])}
