"""A type's fields as lines, by their paths. Class names are private, and JSON Schema varies with pydantic."""

import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import AwareDatetime, BaseModel, JsonValue, RootModel
from pydantic_core import to_jsonable_python

from handrail.base.requests import Request
from handrail.run.snapshot import Snapshot
from handrail.runtime.projection import PublicEvent
from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.fields import FieldSpec
from handrail.workflow.problems import Problem
from handrail.workflow.schema import Workflow
from handrail.workflow.terms import Check, Position, Route
from handrail_server.http.documents import Document

READ = {
    Workflow: "workflow",
    AgentSpec: "agent",
    FieldSpec: "field",
    Route: "route",
    Check: "check",
    Position: "position",
}
GIVEN = {Snapshot: "snapshot", Request: "request", PublicEvent: "event", Document: "document", Problem: "problem"}
"""These two sorts are listed once, and named wherever else they occur."""

_PLAIN = {
    str: "string",
    Path: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    AwareDatetime: "time",
}


def shape(path, annotation, *, read, ending=""):
    """What Handrail is to `read` is listed with its defaults; what it gives, without."""
    below = {}
    kinds = _kinds(path, annotation, read, below)
    return {path: " | ".join(kinds) + ending, **below}


def whole(path, model, *, read):
    return {path: "object", **fields(path, model, read=read)}


def fields(path, model, *, read):
    if not issubclass(model, BaseModel):
        return merged(shape(f"{path}.{name}", it, read=False) for name, it in get_type_hints(model).items())
    model.model_rebuild()
    return merged(
        shape(f"{path}.{field.alias or name}", field.annotation, read=read, ending=_ending(field) if read else "")
        for name, field in model.model_fields.items()
    )


def observed(path, value):
    """The keys of a JSON value, where no type describes it."""
    if isinstance(value, list):
        return {path: "list", **merged(observed(f"{path}[]", item) for item in value)}
    if isinstance(value, dict):
        return {path: "object", **merged(observed(f"{path}.{key}", item) for key, item in value.items())}
    return {path: "given"}


def merged(parts):
    return {key: value for part in parts for key, value in part.items()}


def default(value):
    return " = " + json.dumps(to_jsonable_python(value, by_alias=True), ensure_ascii=False)


def _ending(field):
    if field.is_required():
        return ", required"
    value = field.get_default(call_default_factory=True)
    # Its own fields have their lines.
    return default(value.model_dump(exclude_defaults=True) if isinstance(value, BaseModel) else value)


def _choices(annotation):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _choices(arguments[0])
    if origin in (Union, UnionType):
        return [choice for argument in arguments for choice in _choices(argument)]
    if origin is None and isinstance(annotation, type) and issubclass(annotation, RootModel):
        return _choices(annotation.model_fields["root"].annotation)
    return [annotation]


def _kinds(path, annotation, read, below):
    choices, kinds = _choices(annotation), set()
    names = READ if read else READ | GIVEN
    records = [it for it in choices if _is_record(it) and it not in names]
    for choice in choices:
        origin, arguments = get_origin(choice) or choice, get_args(choice)
        if origin is Literal:
            kinds |= set(map(json.dumps, arguments))
        elif choice in records:
            kinds.add("object")
            one = len(records) == 1
            below |= fields(path, choice, read=read) if one else whole(f"{path}({_tag(choice)})", choice, read=read)
        elif origin in (list, tuple, dict, Mapping):
            kind, item, inner = (
                ("map", arguments[1], path + "{}") if origin in (dict, Mapping) else ("list", arguments[0], path + "[]")
            )
            items = _kinds(inner, item, read, below)
            if len(items) > 1 or items[0].startswith('"'):
                below[inner] = " | ".join(items)
            kinds.add(kind if inner in below else f"{kind} of {items[0]}")
        elif choice in (Any, object, JsonValue):
            kinds.add("anything")
        else:
            kinds.add(f"<{names[choice]}>" if choice in names else _PLAIN[choice])
    return sorted(kinds, key=lambda kind: (kind == "null", kind))


def _is_record(it):
    is_class = get_origin(it) is None and isinstance(it, type)
    return is_class and (issubclass(it, BaseModel) or is_dataclass(it) or hasattr(it, "_fields"))


def _tag(model):
    """The one value that tells it from the others of its union."""
    literals = (it.annotation for it in model.model_fields.values() if get_origin(it.annotation) is Literal)
    return next(get_args(it)[0] for it in literals if len(get_args(it)) == 1)


def example(annotation):
    """A value with something in every field."""
    choice = next(it for it in _choices(annotation) if it is not NoneType)
    if _is_record(choice):
        return choice(**{name: example(field.annotation) for name, field in choice.model_fields.items()})
    if get_origin(choice) in (list, tuple):
        return [example(get_args(choice)[0])]
    return choice(1)
