"""A request as a host's dialog, and the dialog's content as an answer. A dialog has only flat, simple properties."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from handrail.base.requests import Request
from handrail.workflow.fields import FieldSpec, values_schema

_FIELD = "field_"
"""Keeps a workflow's names apart from the dialog's own."""
_NESTED = {"list": 'As JSON, such as ["a", "b"].', "object": 'As JSON, such as {"key": "value"}.'}


class Given(NamedTuple):
    approve: bool | None
    text: str | None
    fields: dict[str, Any]
    remember: bool = False


def message_of(request: Request, problem: str | None = None) -> str:
    values = json.dumps(request.values, indent=2, ensure_ascii=False) if request.values else None
    options = f"Options: {', '.join(request.options)}" if request.options and not request.strict else None
    done = (effect.words for effect in request.done_before)
    return "\n\n".join(filter(None, [problem, request.prompt, *done, request.detail, values, options]))


def schema_of(request: Request) -> dict[str, Any]:
    own: dict[str, Any]
    fields = {_FIELD + name: _property(request, name) for name in request.fields}
    if request.kind == "question":
        choices = {"enum": list(request.options)} if request.strict else {}
        own, required = {"answer": {"type": "string", "title": "Answer", **choices}}, ["answer"]
    elif request.kind == "form":
        own = {
            "refuse": {"type": "boolean", "title": "Refuse instead", "default": False},
            "feedback": {"type": "string", "title": "A note, or why you refuse"},
        }
        required = [_FIELD + name for name, field in request.fields.items() if field["required"]]
    else:
        own = {
            "approve": {"type": "boolean", "title": "Approve", "default": False},
            "feedback": {"type": "string", "title": "If not, what should change?"},
        }
        if coverage := request.coverage():
            title = f"For the rest of this conversation, allow {coverage}"
            own["remember"] = {"type": "boolean", "title": title, "default": False}
        required = ["approve"]
    return {"type": "object", "properties": fields | own, "required": required}


def given_in(request: Request, content: Mapping[str, object]) -> Given | None:
    """The answer in a dialog, or None if it decides nothing. Of editable arguments, only changed ones count."""
    text = content.get("answer" if request.kind == "question" else "feedback")
    text = text if isinstance(text, str) and text.strip() else None
    if request.kind == "question":
        return Given(None, text, {}) if text else None
    box = content.get("refuse", False) if request.kind == "form" else content.get("approve")
    if not (content and isinstance(box, bool)):
        return None
    fields = {name: content[_FIELD + name] for name in request.fields if content.get(_FIELD + name) is not None}
    if request.kind == "form":
        return Given(not box, text, {name: value for name, value in fields.items() if value != ""})
    changed = {name: it for name, it in fields.items() if it != _start(request, name, "")}
    return Given(box, text, changed, remember=box and content.get("remember") is True)


def _property(request: Request, name: str) -> dict[str, Any]:
    spec = FieldSpec.model_validate(request.fields[name])
    schema: dict[str, Any] = values_schema({name: spec})["properties"][name]
    if spec.type in _NESTED:
        schema = {"type": "string", "description": " ".join(filter(None, [spec.description, _NESTED[spec.type]]))}
    elif spec.enum:
        schema = {"type": "string", "enum": list(map(str, spec.enum)), "description": spec.description}
    start = _start(request, name, None)
    schema |= {"title": name, "default": str(start) if spec.enum and start is not None else start}
    return {key: value for key, value in schema.items() if value is not None}


def _start(request: Request, name: str, otherwise: str | None) -> object:
    """What the dialog holds before it is touched."""
    value = request.start_value(name)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    return otherwise if value is None else value
