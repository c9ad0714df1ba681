"""What the models of a workflow are made of: their base, and the forms in which people type values."""

import json
import math
import re
from collections.abc import Callable
from functools import cache
from keyword import iskeyword
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict
from pydantic.fields import FieldInfo

from handrail.base.values import Value

T = TypeVar("T")

_JSON_SCALAR = re.compile(r"true|false|null|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


class Part(Value):
    """Keys that Handrail does not know are kept, in `model_extra`."""

    model_config = ConfigDict(
        extra="allow", validate_by_name=True, validate_by_alias=True, serialize_by_alias=True, allow_inf_nan=False
    )
    unwritten: ClassVar[tuple[str, ...]] = ()
    """The fields that are not keys in a file."""


@cache
def fields_of(model: type[Part]) -> dict[str, FieldInfo]:
    """A model's fields, by the key that a file uses."""
    model.model_rebuild()
    return {field.alias or name: field for name, field in model.model_fields.items() if name not in model.unwritten}


def value_at(holder: object, key: str) -> Any:
    """The value under a file's key in a part, or in the mapping that is written for one. None if there is none."""
    if isinstance(holder, Part):
        return vars(holder).get(f"{key}_" if iskeyword(key) else key)
    return holder.get(key) if isinstance(holder, dict) else None


class KeyProperty(property):
    key: str


def from_key(key: str) -> Any:
    """A property that gives the value of one key. Validation can look that key up even in a stage that has errors."""
    found = KeyProperty(lambda part: value_at(part, key))
    found.key = key
    return found


def is_false(value: object) -> bool:
    return str(value).lower() in ("false", "f", "no", "n", "off", "0")


class Unquoted(str):
    """Text that had no quotes in the file. The field that it is given to decides what it means."""


def as_json(value: Any) -> Any:
    """For values that no field gives a type: unquoted numbers, `true`, `false` and `null` mean what they do in JSON."""
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, Unquoted):
        return json.loads(value) if len(value) < 40 and _JSON_SCALAR.fullmatch(value) else str(value)
    return value


def as_number(value: object) -> int | float:
    if isinstance(value, str) and len(text := value.strip()) < 100 and _NUMBER.fullmatch(text):
        value = int(text) if text.lstrip("+-").isdecimal() else float(text)
    if isinstance(value, int) and not isinstance(value, bool):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    raise ValueError("must be a number, such as 1200 or 0.5")


def as_list(value: object) -> object:
    """`next: fix` means `next: [fix]`."""
    return [value] if isinstance(value, str | dict) else value


def rule(holds: Callable[[str], object], complaint: str) -> AfterValidator:
    def check(text: str) -> str:
        if not holds(text):
            raise ValueError(complaint)
        return text

    return AfterValidator(check)


Many = Annotated[tuple[T, ...], BeforeValidator(as_list)]
Number = Annotated[int | float, BeforeValidator(as_number)]
Text = Annotated[str, rule(str.strip, "is empty. Fill it in")]
