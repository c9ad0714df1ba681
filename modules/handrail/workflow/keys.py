"""The keys of the frontmatter: which are known, which are slips, and which have no value."""

from functools import cache
from typing import Any, get_args, get_origin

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
