"""From a mapping to a model, with each of pydantic's errors put in the words of the file."""

from contextlib import suppress
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from handrail.workflow.hints import code
from handrail.workflow.parts import Part
from handrail.workflow.problems import Findings, Place, label

P = TypeVar("P", bound=Part)

_DEMANDS = {
    "string_type": "must be text",
    "bool_parsing": "must be true or false",
    "bool_type": "must be true or false",
    "int_parsing": "must be a whole number, in digits alone",
    "int_parsing_size": "must be a smaller number",
    "int_type": "must be a whole number",
    "float_parsing": "must be a number such as 90 or 0.5, with no unit",
    "float_type": "must be a number",
    "finite_number": "must be a finite number",
    "greater_than": "must be more than {gt:g}",
    "greater_than_equal": "must be at least {ge:,}",
    "less_than_equal": "must be at most {le:,.0f}",
    "literal_error": "must be {expected}",
    "tuple_type": "must be a list",
    "dict_type": "must be `name: value` pairs",
    "model_type": "must be `key: value` pairs",
}
_EXAMPLES = {
    "name": "name: fix-bug",
    "description": "description: What it does, and when to use it",
    "entry": "entry: ID-OF-THE-FIRST-STAGE",
    "id": "id: plan",
    "goal": "goal: What this stage must achieve",
    "to": "to: ID-OF-A-STAGE",
    "run": "run: make test",
    "tool": "tool: read_file",
    "if": "if: input.amount > 1000",
    "default": "default: ID-OF-A-STAGE",
    "vars": "vars: {count: 0}",
    "branches": "branches: [ONE-STAGE, ANOTHER]",
    "body": "body: ID-OF-A-STAGE",
    "workflow": "workflow: NAME",
}


def build(model: type[P], data: object, place: Place, findings: Findings) -> P | None:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        for detail in error.errors(include_url=False):
            here = (*place, *(step for step in detail["loc"] if step != "[key]"))
            # None stands for an alias, which has been reported.
            if detail["input"] is not None:
                findings.error(here, f"{label(here)} {_complaint(detail)}.")
        return None


def build_rest(model: type[P], data: dict[str, Any]) -> tuple[P | None, set[str]]:
    """The model without the keys that have errors, if it can do without them, and those keys."""
    faulty: set[str] = set()
    try:
        return model.model_validate(data), faulty
    except ValidationError as error:
        faulty = {str(step) for detail in error.errors() for step in detail["loc"][:1]}
    with suppress(ValidationError):
        return model.model_validate({key: value for key, value in data.items() if key not in faulty}), faulty
    return None, faulty


def _complaint(detail: ErrorDetails) -> str:
    kind, value = detail["type"], detail["input"]
    if kind == "missing":
        example = _EXAMPLES.get(str(detail["loc"][-1]))
        return f"is missing. Add it, as in `{example}`" if example else "is missing. Add it"
    if kind not in _DEMANDS:
        return detail["msg"].removeprefix("Value error, ")
    if kind == "model_type" and "checks" in detail["loc"]:
        kind = "string_type"
    demand = _DEMANDS[kind].format_map(detail.get("ctx", {})).replace("'", "`")
    if isinstance(value, str):
        return f"{demand}, not {code(value) if value else 'empty'}"
    found = f"{demand}, but YAML reads {'a list' if isinstance(value, list) else '`key: value` pairs'} here"
    if kind == "string_type":
        return f"{found}. Put it in quotes, or start a block of several lines with `|`"
    return found
