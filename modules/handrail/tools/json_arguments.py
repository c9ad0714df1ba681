"""Reading a call's arguments when the model has sent an object or a list as a string of JSON, as many do."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from handrail.tools.tool import A, Tool

Schema = Mapping[str, Any]


def parse_arguments(tool: Tool[A], text: str) -> A:
    """Raises `ValidationError`."""
    text = text.strip() or "{}"
    with suppress(ValueError, RecursionError):
        given = json.loads(text)
        # Building the schema costs more than the rest of most calls.
        if _may_hold_json(given) and (meant := unquoted(given, tool.spec().parameters)) != given:
            text = json.dumps(meant)
    return tool.arguments.model_validate_json(text)


def unquoted(value: Any, schema: Schema) -> Any:
    """The value with each string of JSON decoded, at any depth, where `schema` wants an object or a list."""
    return _unquoted(value, [schema], schema)


def _may_hold_json(value: object) -> bool:
    if isinstance(value, str):
        return value.lstrip().startswith(("{", "["))
    return isinstance(value, dict | list) and any(
        map(_may_hold_json, value.values() if isinstance(value, dict) else value)
    )


def _unquoted(value: Any, schemas: list[Any], root: Schema) -> Any:
    choices = [choice for schema in schemas for choice in _choices(schema, root, set())]
    kinds = {kind for choice in choices for kind in _kinds(choice)}
    if isinstance(value, str) and "string" not in kinds:
        with suppress(ValueError, RecursionError):
            decoded = json.loads(value)
            if (isinstance(decoded, dict) and "object" in kinds) or (isinstance(decoded, list) and "array" in kinds):
                value = decoded
    if isinstance(value, list):
        return [_unquoted(item, [choice.get("items") for choice in choices], root) for item in value]
    if isinstance(value, dict):
        return {name: _unquoted(item, [_field(it, name) for it in choices], root) for name, item in value.items()}
    return value


def _choices(schema: object, root: Schema, followed: set[str]) -> Iterator[Schema]:
    """The schemas that this one stands for. An MCP server wrote it, so it may be of any shape."""
    if not isinstance(schema, Mapping):
        return
    parts = [part for key in ("anyOf", "oneOf", "allOf") if isinstance(schema.get(key), list) for part in schema[key]]
    if isinstance(reference := schema.get("$ref"), str) and reference not in followed:
        followed.add(reference)
        target: object = root
        for name in reference.split("/")[1:]:
            target = target.get(name) if isinstance(target, Mapping) else None
        parts.append(target)
    if "type" in schema or not parts:
        yield schema
    for part in parts:
        yield from _choices(part, root, followed)


def _kinds(schema: Schema) -> list[str]:
    """A schema that names no type takes a string too."""
    named = schema.get("type", "string")
    return [str(kind) for kind in (named if isinstance(named, list) else [named])]


def _field(schema: Schema, name: str) -> object:
    fields = schema.get("properties")
    return fields[name] if isinstance(fields, Mapping) and name in fields else schema.get("additionalProperties")
