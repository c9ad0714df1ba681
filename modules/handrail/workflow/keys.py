"""From the keys of a file to a model: slips, blank values and pydantic's errors, all put in the words of the file."""

from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, get_args, get_origin

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from handrail.workflow.fields import FieldSpec
from handrail.workflow.hints import code, nearest
from handrail.workflow.kinds import AnyStage, Case, EffectStage, GatedStage, Stage
from handrail.workflow.parts import Part, Unquoted, as_json, fields_of
from handrail.workflow.problems import Findings, Place, label
from handrail.workflow.schema import Workflow
from handrail.workflow.terms import Check, Route

_NOTHING = ("", "~", "null", "Null", "NULL")
_IDS = ("id", "entry", "to", "name")
# One level too far in or out, these would be ignored, and a limit or a gate with them.
_HOMES: list[tuple[type[Part], str, tuple[str, ...]]] = [
    (Stage, "a stage", ("next", "if", "tools", "read_only", "output", "checks", "protect", "approve")),
    (Stage, "a stage", ("review", "review_prompt", "max_rounds", "max_rejections", "network", "secrets")),
    (Route, "a route under `next`", ("gate", "when")),
    (Workflow, "the workflow itself", ("end_conditions", "review_mode", "max_stage_rounds", "budget", "auto_activate")),
]


def tidy(model: type[Part], data: dict[str, Any], place: Place, findings: Findings) -> dict[str, Any]:
    """The mapping as `model` should see it, parts within it included. Stages are left for their own kind's model."""
    known = fields_of(model)
    tidied: dict[str, Any] = {}
    for written, value in data.items():
        key = written if written in known else _unknown(model, written, (*place, written), findings)
        if key is None or (key != written and key in data):
            continue
        if key not in known:
            tidied[key] = as_json(value)
        elif not is_blank(key, value):
            tidied[key] = _within(known[key].annotation, value, (*place, key), findings)
        elif key == "default" and model is FieldSpec:
            tidied[key] = None
        elif known[key].annotation is bool or (key, value) == ("tools", ""):
            remedy = "List the tools, or write [] for none" if key == "tools" else "Write true or false"
            findings.error((*place, key), f"{label((*place, key))} has no value. {remedy}, or remove the key.")
    return tidied


def is_blank(key: str, value: object) -> bool:
    return isinstance(value, Unquoted) and (value == "" if key in _IDS else value in _NOTHING)


def _unknown(model: type[Part], key: str, place: Place, findings: Findings) -> str | None:
    """Reports the key. Returns the key to keep its value under: for a slip, the one that was meant."""
    if key.startswith("x-"):
        return key
    home = next((where for owner, where, keys in _HOMES if key in keys and owner is not model), None)
    if (model, key) == (Workflow, "body"):
        findings.error(place, "`body` is not a key. Write the body after the closing `---`.")
    elif model is Case and key in ("when", "condition"):
        findings.error(place, f"{code(key)} is not a key of a case. Write `if`.")
        findings.lines.setdefault((*place[:-1], "if"), findings.line(place))
        return "if"
    elif home:
        findings.error(place, f"{code(key)} would do nothing here, because it belongs to {home}. Move it there.")
    elif meant := nearest(key, fields_of(model)):
        findings.error(place, f"{code(key)} is not a key. Did you mean `{meant}`? Start a key of your own with `x-`.")
        findings.lines.setdefault((*place[:-1], meant), findings.line(place))
        return meant
    elif issubclass(model, AnyStage) and ("approv" in key.lower() or "confirm" in key.lower()):
        findings.error(place, f"{code(key)} is not a key, so nobody would be asked. {_how_to_ask(model)}")
    elif key != key.strip() or "：" in key or ":" in key:
        findings.error(place, f"{code(key)} has a special space or a colon in it. Retype the line as `key: value`.")
    else:
        findings.warning(place, f"{label(place)} is not a key, and does nothing. Remove it, or start it with `x-`.")
        return key
    return None


def _how_to_ask(model: type[AnyStage]) -> str:
    if issubclass(model, EffectStage):
        return "Write `confirm: true`, or lead here from a `human` stage."
    return "Write `approve: true`." if issubclass(model, GatedStage) else "Use a `human` stage, with `approvers`."


def _within(annotation: Any, value: Any, place: Place, findings: Findings) -> Any:
    model = _part_in(annotation)
    if model is None or issubclass(model, AnyStage):
        return value
    if get_origin(annotation) is dict:
        if not isinstance(value, dict):
            return value
        return {name: _within(model, item, (*place, name), findings) for name, item in value.items()}
    if get_origin(annotation) is tuple and isinstance(value, list):
        return [_within(model, item, (*place, index), findings) for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    if model is Check and len(value) == 1 and " " in next(iter(value)):
        findings.error(place, f"{label(place)} has `: ` in it, which YAML takes for a key. Put the command in quotes.")
        return next(iter(value))
    return tidy(model, value, place, findings)


@cache
def _part_in(annotation: Any) -> type[Part] | None:
    if isinstance(annotation, type) and get_origin(annotation) is None:
        return annotation if issubclass(annotation, Part) else None
    return next(filter(None, map(_part_in, get_args(annotation))), None)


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
