"""Noticing that an agent repeats the same calls with the same results, and keeping a guided model from doing so."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice, takewhile
from typing import Any

from handrail.chat.thread import Call, Thread
from handrail.llm.messages import ToolResult, ToolSpec
from handrail.tools.tool import Tool

MAX_TIMES = 6
MAX_TIMES_WHILE_WAITING = 100
"""The limit for a cycle that pauses, as one that polls a build does."""
_TIMES_AFTER_WARNING = 3
_LONGEST_CYCLE = 4
"""The most replies that one cycle can span."""

_WAITING_TOOL = re.compile("(?:(?<![A-Za-z])(?:sleep|wait|watch|poll)|Sleep|Wait|Watch|Poll)(?![a-z])")
_DURATION = re.compile(r"(?<![\d.])\d+(?:\.\d+ ?(?:m?s|sec|seconds)|ms)\b|duration_ms:? [\d.]+")

_Round = list[tuple[Call, ToolResult]]
"""The calls of one reply, with their results."""


@dataclass(frozen=True)
class Cycle:
    tools: tuple[str, ...]
    times: int
    waits: bool
    needs_warning: bool
    must_stop: bool


def current_cycle(thread: Thread) -> Cycle | None:
    """The replies that have been repeated for longest, up to the latest one and since the user last spoke."""
    latest = takewhile(lambda done: _can_be_in_cycle(*done, thread), reversed(thread.record))
    grouped = (list(calls) for _, calls in groupby(latest, key=lambda done: done[0].reply_seq))
    rounds = list(islice(grouped, _LONGEST_CYCLE * MAX_TIMES_WHILE_WAITING))
    length = size = 0
    for period in range(1, _LONGEST_CYCLE + 1):
        repeated = sum(takewhile(bool, map(_is_same_round, rounds, rounds[period:])))
        if repeated >= period and repeated + period > length:
            length, size = repeated + period, period
    if not size:
        return None
    calls = [call for done in reversed(rounds[:size]) for call, _ in reversed(done)]
    tools = tuple(dict.fromkeys(call.wire.name for call in calls))
    waits = any(map(_waits, calls))
    most = MAX_TIMES_WHILE_WAITING if waits else MAX_TIMES
    return Cycle(tools, length // size, waits, length == size * (most - _TIMES_AFTER_WARNING), length >= size * most)


def _can_be_in_cycle(call: Call, result: ToolResult, thread: Thread) -> bool:
    """False for a call that brought a new brief, a person's answer or a gate's refusal, which has its own limit."""
    is_exempt = result.mark or call.wire.name == "ask_user" or (result.error or "").startswith("refused_by_")
    return call.reply_seq > thread.asked_seq and not is_exempt


def _is_same_round(one: _Round, other: _Round) -> bool:
    return len(one) == len(other) and all(
        call.wire.name == earlier.wire.name
        and _arguments(call) == _arguments(earlier)
        and _is_same_result(result.text, earlier_result.text)
        for (call, result), (earlier, earlier_result) in zip(one, other, strict=True)
    )


def _is_same_result(one: str, other: str) -> bool:
    """A test suite that says "1 failed in 0.12s" has no news when it next takes 0.13 s."""
    return one == other or _DURATION.sub("", one) == _DURATION.sub("", other)


def _arguments(call: Call) -> object:
    with suppress(ValueError, RecursionError):
        return json.loads(call.wire.arguments)
    return call.wire.arguments


def _waits(call: Call) -> bool:
    from handrail.tools.bash.idioms import waits

    arguments = _arguments(call)
    command = arguments.get("command") if isinstance(arguments, dict) else None
    return bool(_WAITING_TOOL.search(call.wire.name)) or (isinstance(command, str) and waits(command))


def without_repeats(spec: ToolSpec, thread: Thread, tools: Mapping[str, Tool[Any]]) -> ToolSpec | None:
    """The tool's spec without the choices whose results the model has just seen. None if no choice is left."""
    seen = [arguments for name, arguments in _latest_reads(thread, tools) if name == spec.name]
    properties = spec.parameters["properties"]
    if not seen or len(properties) > 1:
        return spec
    for name, schema in properties.items():
        if "enum" not in schema:
            return spec
        if left := [value for value in schema["enum"] if {name: value} not in seen]:
            parameters = {**spec.parameters, "properties": {name: {**schema, "enum": left}}}
            return spec.model_copy(update={"parameters": parameters})
    return None


def _latest_reads(thread: Thread, tools: Mapping[str, Tool[Any]]) -> list[tuple[str, object]]:
    """The read-only calls since the last message, or since the last call that failed or could change something."""
    reads: list[tuple[str, object]] = []
    in_view = [message for message in thread.messages if message.role != "assistant"]
    for (call, result), message in zip(reversed(thread.record), reversed(in_view), strict=False):
        tool = tools.get(call.wire.name)
        if message is not result or result.error or result.mark or not (tool and tool.repeatable):
            break
        reads.append((call.wire.name, _arguments(call)))
    return reads
