"""What a person may change in the values that they approve. An edit must not get round a rule that has been applied."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from handrail.run.data import step_of
from handrail.run.reads import Read, reads_of
from handrail.run.state import Run, Visit
from handrail.workflow.fields import FieldSpec
from handrail.workflow.kinds import EffectStage, HumanStage, SomeStage

_TYPES = {bool: "boolean", int: "number", float: "number", list: "list", dict: "object"}


def editable_values(stage: HumanStage, values: Mapping[str, Any]) -> dict[str, FieldSpec]:
    """A number with no `max` of its own can't be raised."""
    optional = {name: it.model_copy(update={"required": False, "default": None}) for name, it in stage.editable.items()}
    return {name: _no_larger(it, values.get(name)) if it.max is None else it for name, it in optional.items()}


def editable_arguments(
    run: Run, visit: Visit, key: str, by_others: Callable[[HumanStage], bool]
) -> tuple[dict[str, FieldSpec], dict[str, str]]:
    """For `confirm`: the fields, and for each other argument why it is fixed.

    `by_others` says whether an approval was another person's than the one who now confirms.
    """
    stage = visit.stage
    assert isinstance(stage, EffectStage)
    keyed = reads_of(run, visit.scope, [stage.idempotency_key])
    routed, approved = set[Read](), set[Read]()
    for scope, earlier in _reached(run, visit.scope):
        routed |= reads_of(run, scope, earlier.conditions)
        if isinstance(earlier, HumanStage) and by_others(earlier):
            approved |= {(run.flow(scope).id, "steps", earlier.id), *reads_of(run, scope, earlier.with_.values())}
    inputs = {f"input.{name}": it for name, it in run.definition(visit.scope).workflow.inputs.items()}
    fields, fixed = {}, {}
    for name, value in visit.arguments.items():
        source = stage.with_.get(name, "")
        reads = reads_of(run, visit.scope, [source])
        spec = inputs.get(source.strip()) or FieldSpec.model_validate(_TYPES.get(type(value), "string"))
        spec = spec.model_copy(update={"required": False, "default": None})
        if _overlap(reads, keyed) or (stage.idempotency_key and _is_part(value, key)):
            fixed[name] = "it is part of the idempotency key"
        elif _overlap(reads, approved):
            fixed[name] = "others have approved it"
        elif not _overlap(reads, routed):
            fields[name] = spec
        elif _is_number(value):
            fields[name] = _no_larger(spec, value)
        else:
            fixed[name] = "the route here depended on it"
    return fields, fixed


def _no_larger(spec: FieldSpec, value: Any) -> FieldSpec:
    """Between zero and the value, so that its sign stays too."""
    if not (_is_number(value) and spec.type in ("number", "integer")):
        return spec
    low, high = sorted((0, value))
    low = low if spec.min is None else min(max(low, spec.min), value)
    return spec.model_copy(update={"min": low, "max": high if spec.max is None else min(high, spec.max)})


def _is_number(value: object) -> bool:
    return type(value) in (int, float)


def _is_part(value: object, key: str) -> bool:
    """An earlier stage may have built the key, which no expression shows."""
    return isinstance(value, str) and bool(value and re.search(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", key))


def _reached(run: Run, scope: str) -> Iterator[tuple[str, SomeStage]]:
    """The stages that the run has come to, in the scope's workflow and in those that called it."""
    for stage in run.definition(scope).workflow.stages:
        step = step_of(run, scope, stage.id)
        if step["visits"] or step["status"] != "pending":
            yield scope, stage
    if caller := run.active.get(run.flow(scope).opener or ""):
        yield from _reached(run, caller.scope)


def _overlap(one: set[Read], other: set[Read]) -> bool:
    """An object overlaps each of its parts."""
    return any(mine[: len(theirs)] == theirs[: len(mine)] for mine in one for theirs in other)
