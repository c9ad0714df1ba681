"""Fields: the typed values that a workflow takes as `inputs` and that a stage's report carries as `output`."""

import json
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal

from pydantic import Field, JsonValue, ValidationInfo, field_validator, model_validator

from handrail.base.errors import UsageError
from handrail.base.text import encodable, one_line
from handrail.workflow.hints import did_you_mean, listing
from handrail.workflow.parts import Many, Number, Part, as_json, as_list, as_number

FieldType = Literal["string", "number", "integer", "boolean", "list", "object", "file"]

_APPLIES_TO = {
    "min": ("number", "integer", "list"),
    "max": ("number", "integer", "list"),
    "max_length": ("string", "file", "list"),
    "items": ("list",),
    "enum": ("string", "file", "number", "integer"),
}
_TRUTHS = dict.fromkeys(["true", "yes", "y", "on", "1"], True) | dict.fromkeys(["false", "no", "n", "off", "0"], False)
# llama.cpp spells a length out as repeated grammar rules, and refuses a grammar with too many.
_LONGEST_IN_GRAMMAR = 500


class FieldError(UsageError):
    """`problems` maps each bad, missing or unknown field to what is wrong with it."""

    def __init__(self, problems: Mapping[str, str]) -> None:
        super().__init__(" ".join(problems.values()))
        self.problems = self.fields = dict(problems)


class FieldSpec(Part):
    """One named value. A type by itself is short for `{type: ...}`."""

    type: FieldType = Field("string", description="The kind of value. A `file` is a path in the workspace")
    description: str | None = Field(None, description="What the value is, for whoever gives it")
    required: bool = Field(True, description="Whether it must be given. A field with a default need not be")
    secret: bool = Field(False, description="For inputs: keep the value out of the log")
    min: Number | None = Field(None, description="The lowest number, or the fewest items of a list")
    max: Number | None = Field(None, description="The highest number, or the most items of a list")
    max_length: int | None = Field(None, ge=1, description="The most characters of a text, or items of a list")
    items: "FieldSpec | None" = Field(None, description="What each item of a list is")
    # These two come last because each is checked against everything above it.
    enum: Many[JsonValue] | None = Field(None, description="The only values allowed")
    default: JsonValue = Field(None, description="The value when none is given")

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, data: Any) -> Any:
        if isinstance(data, str):
            return {"type": data}
        if isinstance(data, dict) and "default" in data:
            return {"required": False, **data} if data["default"] is None else {**data, "required": False}
        return data

    @field_validator("min", "max", "max_length", "items", "enum")
    @classmethod
    def _suits_the_type(cls, value: Any, info: ValidationInfo) -> Any:
        kind, types = info.data.get("type"), _APPLIES_TO[str(info.field_name)]
        if value is None:
            return value
        if kind and kind not in types:
            raise ValueError(f"does not apply to the type {kind}. Remove it, or make the type {listing(types, 'or')}")
        if info.field_name == "max" and info.data.get("min") is not None and value < info.data["min"]:
            raise ValueError("is below `min`, so no value would fit. Swap them")
        return value

    @field_validator("enum", "default", mode="before")
    @classmethod
    def _fits_the_field(cls, value: Any, info: ValidationInfo) -> Any:
        if value is None or "type" not in info.data:
            return as_json(value)
        if info.data.get("secret"):
            raise ValueError("would put a secret in the file and the log. Remove it")
        spec = cls.model_construct(**info.data)
        if info.field_name == "default":
            return _convert(spec, value, typed=True)
        choices = as_list(value)
        if not choices or not isinstance(choices, list | tuple):
            raise ValueError("must list the allowed values, as in [low, high]")
        if isinstance(value, str) and re.search("[,，|]", value):
            raise ValueError("is one value with separators in it. Write a list, as in [low, high]")
        return [_convert(spec, choice, typed=True) for choice in choices] if spec.type in _APPLIES_TO["enum"] else ()


def input_variable(name: str) -> str:
    """The environment variable through which commands see an input."""
    return "INPUT_" + name.upper().replace("-", "_")


def check_values(
    fields: Mapping[str, FieldSpec], values: Mapping[str, object], *, typed: bool = False
) -> dict[str, object]:
    """The values with their defaults. None counts as not given, and an optional field that has no value is left out.

    With `typed`, text as a person types it is converted to the field's type.
    """
    checked: dict[str, object] = {}
    problems: dict[str, str] = {}
    for name, spec in fields.items():
        value = values.get(name)
        if typed and value == "" and spec.type not in ("string", "list"):
            value = None
        if value is not None:
            try:
                checked[name] = _convert(spec, value, typed)
            except ValueError as error:
                problems[name] = f"`{name}` {error}{'' if spec.secret else f' (got {_shown(value)})'}."
        elif spec.default is not None:
            checked[name] = as_json(spec.default)
        elif spec.required:
            about = f": {one_line(spec.description).rstrip('.')}" if spec.description else ""
            wanted = listing(map(str, spec.enum), "or") if spec.enum else spec.type
            problems[name] = f"`{name}` is missing ({wanted}{about})."
    for name in values:
        if name not in fields:
            known = f" The fields are {listing(fields)}." if fields else " There are none; leave it out."
            problems[name] = f"`{one_line(name, 60)}` is not a field.{did_you_mean(name, fields) or known}"
    if problems:
        raise FieldError(problems)
    return checked


def values_schema(fields: Mapping[str, FieldSpec]) -> dict[str, Any]:
    """The JSON Schema of an object with these fields: no references, unions or patterns."""
    return {
        "type": "object",
        "properties": {name: _value_schema(spec) for name, spec in fields.items()},
        "required": [name for name, spec in fields.items() if spec.required],
        "additionalProperties": False,
    }


def _value_schema(spec: FieldSpec) -> dict[str, Any]:
    schema: dict[str, Any] = {"type": {"list": "array", "file": "string"}.get(spec.type, spec.type)}
    notes = [spec.description, "A path in the workspace." if spec.type == "file" else None]
    if spec.type in ("number", "integer"):
        low, high = spec.min, spec.max
        if spec.type == "integer":
            low, high = low and -int(-low // 1), high and int(high // 1)
        schema |= {"minimum": low, "maximum": high}
    else:
        unit, suffix = ("items", "Items") if spec.type == "list" else ("characters", "Length")
        for key, words, size in (("min", "At least", spec.min), ("max", "At most", _longest(spec))):
            if size is not None and size > _LONGEST_IN_GRAMMAR:
                notes.append(f"{words} {size} {unit}.")
            elif size is not None:
                schema[key + suffix] = max(int(size), 0)
    schema |= {
        "items": (_value_schema(spec.items) if spec.items else {}) if spec.type == "list" else None,
        "enum": list(spec.enum) if spec.enum else None,
        "default": spec.default,
        "description": " ".join(filter(None, notes)) or None,
    }
    return {key: value for key, value in schema.items() if value is not None}


def _longest(spec: FieldSpec) -> float | None:
    return min((size for size in (spec.max, spec.max_length) if size is not None), default=None)


def _shown(value: object) -> str:
    """The value, short enough for a message. It is cut between words, since a part of a secret could not be masked."""
    line = one_line(json.dumps(value, ensure_ascii=False, default=str), 60)
    return encodable(f"{line.rpartition(' ')[0] or line[0]}…" if line.endswith("…") else line)


def _convert(spec: FieldSpec, value: object, typed: bool) -> Any:
    """The value as the field's type. A ValueError's words follow the field's name, and never hold the value."""
    converted: Any = _CONVERTERS[spec.type](spec, value, typed)
    if spec.enum and converted not in spec.enum:
        raise ValueError(f"must be {listing(map(str, spec.enum), 'or')}")
    if isinstance(converted, str | list):
        size, high = len(converted), _longest(spec)
        demand = "have {} {} " + ("items" if spec.type == "list" else "characters")
    else:
        size, high, demand = converted, spec.max, "be {} {}"
    if spec.min is not None and size < spec.min:
        raise ValueError("must " + demand.format("at least", spec.min))
    if high is not None and size > high:
        raise ValueError("must " + demand.format("at most", high))
    return converted


def _text(spec: FieldSpec, value: object, typed: bool) -> str:
    if not isinstance(value, str) or (spec.type == "file" and not value.strip()):
        raise ValueError("must be the path of a file" if spec.type == "file" else "must be text")
    if re.search("[\0\ud800-\udfff]", value):
        raise ValueError("must be UTF-8 text with no NUL character")
    return str(value)


def _number(spec: FieldSpec, value: object, typed: bool) -> int | float:
    if isinstance(value, str) and not typed:
        raise ValueError("must be a number, without quotes")
    try:
        number = as_number(value)
    except ValueError:
        if spec.type != "integer":
            raise
        raise ValueError("must be a whole number, such as 12") from None
    if spec.type == "integer" and number != int(number):
        raise ValueError("must be a whole number")
    return int(number) if spec.type == "integer" else number


def _boolean(spec: FieldSpec, value: object, typed: bool) -> bool:
    if typed and isinstance(value, str):
        value = _TRUTHS.get(value.strip().lower())
    if not isinstance(value, bool):
        raise ValueError("must be true or false")
    return value


def _list(spec: FieldSpec, value: object, typed: bool) -> list[Any]:
    if typed and isinstance(value, str):
        is_json = value.lstrip().startswith("[")
        value = _from_json(value) if is_json else [item.strip() for item in re.split("[,，]", value) if item.strip()]
    if not isinstance(value, list | tuple):
        raise ValueError('must be a list, such as a,b or ["a", "b"]' if typed else "must be a list")
    if spec.items is None:
        return list(plain_data(value))
    items = []
    for number, item in enumerate(value, 1):
        try:
            items.append(_convert(spec.items, item, typed))
        except ValueError as error:
            raise ValueError(f"item {number} {error}") from None
    return items


def _object(spec: FieldSpec, value: object, typed: bool) -> dict[str, Any]:
    if typed and isinstance(value, str):
        value = _from_json(value)
    if not isinstance(value, dict):
        raise ValueError('must be an object, such as {"key": "value"}')
    return dict(plain_data(value))


def _from_json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def plain_data(value: object, depth: int = 0) -> Any:
    """A copy of a value whose shape no field describes, if the log can hold it."""
    if depth > 32:
        raise ValueError("must be nested at most 32 deep")
    if isinstance(value, dict):
        return {plain_data(str(key)): plain_data(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_data(item, depth + 1) for item in value]
    try:
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, TypeError):
        raise ValueError("must hold only what JSON can, so no NaN, infinity or broken character") from None
    return as_json(value)


_CONVERTERS: dict[str, Callable[[FieldSpec, object, bool], object]] = {
    "string": _text,
    "file": _text,
    "number": _number,
    "integer": _number,
    "boolean": _boolean,
    "list": _list,
    "object": _object,
}


def written(fields: Mapping[str, FieldSpec]) -> dict[str, dict[str, Any]]:
    """The fields as plain data, for a request to a person. `FieldSpec.model_validate` reads each back."""
    return {
        name: spec.model_dump(mode="json", exclude_defaults=True) | {"type": spec.type, "required": spec.required}
        for name, spec in fields.items()
    }
