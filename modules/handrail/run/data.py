"""What expressions read: a view of the run from one scope."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from typing import Any

from pydantic_core import from_json, to_json

from handrail.run.state import Run
from handrail.workflow.expressions import ExpressionError, MissingValueError, evaluate
from handrail.workflow.fields import plain_data
from handrail.workflow.hints import code, listing
from handrail.workflow.kinds import EffectStage

MAX_VALUE_BYTES = 1_000_000
MAX_VALUES_BYTES = 10_000_000
"""Of one stage's `vars` or `with`."""

_USE_A_FILE = "Keep what is large in a file, and pass the path"
_PENDING = {"status": "pending", "visits": 0}


def step_of(run: Run, scope: str, stage: str) -> Mapping[str, Any]:
    for here in run.around(scope):
        if stage in here.steps:
            return here.steps[stage]
    return _PENDING


def afresh(step: Mapping[str, Any]) -> dict[str, Any]:
    """A stage's step at the start of a new pass. What it gave last time can still be handed on as data."""
    return {**step, "status": "pending"}


def holds(run: Run, scope: str, source: str, *, loop_count: int | None = None) -> bool:
    return bool(_evaluate(source, _Names(run, scope, loop_count, is_condition=True)))


def value_of(run: Run, scope: str, source: str) -> Any:
    """Plain data that the log can hold. The limits keep a loop from doubling a value until memory runs out."""
    return _sized(run, scope, source)[0]


def values_of(run: Run, scope: str, sources: Mapping[str, str]) -> dict[str, Any]:
    values, room = {}, MAX_VALUES_BYTES
    for name, source in sources.items():
        values[name], size = _sized(run, scope, source)
        if (room := room - size) < 0:
            raise ExpressionError(f"The stage's values come to more than 10 MB. {_USE_A_FILE}.")
    return values


def _sized(run: Run, scope: str, source: str) -> tuple[Any, int]:
    value = _evaluate(source, _Names(run, scope))
    if value is None or isinstance(value, int | float):
        return value, len(to_json(value))
    try:
        if _room_left(value, MAX_VALUE_BYTES) < 0 or len(data := to_json(value, fallback=dict)) > MAX_VALUE_BYTES:
            raise ValueError(f"is larger than 1 MB. {_USE_A_FILE}")
        return plain_data(from_json(data)), len(data)
    except ValueError as error:
        raise ExpressionError(f"In {code(source)}: the value {error}.") from None


def _room_left(value: Any, room: int) -> int:
    """Counts no more than its JSON would take, and stops once that is too much: `[vars, vars]` costs little to make."""
    if isinstance(value, str):
        return room - len(value) - 2
    if isinstance(value, Mapping | list | tuple):
        for part in chain(value, value.values()) if isinstance(value, Mapping) else value:
            if (room := _room_left(part, room)) < 0:
                break
    return room - 1


def printed_data(text: str) -> object:
    """A JSON object if that is all of the text; else the text."""
    with suppress(ValueError, RecursionError):
        if isinstance(data := json.loads(text.removeprefix("\ufeff")), dict):
            return data
    return text.rstrip("\r\n")


def is_silence(output: Mapping[str, Any]) -> bool:
    """Whether it is the output of a command or tool that printed nothing."""
    return output == {"text": ""}


def _evaluate(source: str, names: "_Names") -> Any:
    try:
        return evaluate(source, names)
    except MissingValueError as error:
        match error.reference:
            case ("steps", str(stage), "output" | "summary" | "arguments" | "done_before" as part, *_):
                raise ExpressionError(
                    f"{error} {_what_it_gave(names.run, names.scope, stage, part)}".rstrip()
                ) from None
        raise


def _what_it_gave(run: Run, scope: str, name: str, part: str) -> str:
    step = step_of(run, scope, name)
    if step["status"] != "done":
        return f"The status of stage {name} is {step['status']}."
    if part == "arguments":
        return f"Stage {name} ran with {listing(step.get(part, ())) or 'no arguments that are known'}."
    if not step["output"]:
        return f"Stage {name} gave no output."
    if list(step["output"]) == ["text"] and isinstance(run.definition(scope).workflow.stage(name), EffectStage):
        return f"Stage {name} gave text, not one JSON object. A command's other words belong on stderr."
    return ""


class _View(Mapping[str, Any]):
    """Looks up only what is asked for, so an expression costs the same however much the run has done."""

    def __init__(self, run: Run, scope: str, loop_count: int | None = None, *, is_condition: bool = False) -> None:
        self.run = run
        self.scope = scope
        self.loop_count = loop_count
        self.is_condition = is_condition

    def __len__(self) -> int:
        return sum(1 for _ in self)


class _Steps(_View):
    def __getitem__(self, stage: str) -> Any:
        self.run.definition(self.scope).workflow.stage(stage)
        step = step_of(self.run, self.scope, stage)
        # A condition must not hold because of an approval or a result from an earlier pass.
        return {**_PENDING, "visits": step["visits"]} if self.is_condition and step["status"] == "pending" else step

    def __iter__(self) -> Iterator[str]:
        return (stage.id for stage in self.run.definition(self.scope).workflow.stages)


class _Agents(_View):
    def __getitem__(self, name: str) -> Any:
        return {"status": self.run.agents.get(name, "pending")}

    def __iter__(self) -> Iterator[str]:
        return iter(self.run.agents)


class _Names(_View):
    def __getitem__(self, name: str) -> Any:
        run, scope = self.run, self.scope
        match name:
            case "vars":
                return run.flow(scope).vars
            case "input":
                return {"task": run.start.task, **run.flow(scope).inputs}
            case "steps":
                return _Steps(run, scope, is_condition=self.is_condition)
            case "agents":
                return _Agents(run, scope)
            case "system":
                passes = (here.index + 1 for here in run.around(scope) if here.kind in ("pass", "item"))
                return {
                    "user": run.start.user,
                    "elapsed_ms": max(int((run.clock - run.began) * 1000), 0),
                    "last_error": run.last_error,
                    "loop_count": next(passes, 0) if self.loop_count is None else self.loop_count,
                }
            case "item":
                for here in run.around(scope):
                    if here.kind == "item":
                        return here.item
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(("input", "vars", "steps", "agents", "system"))
