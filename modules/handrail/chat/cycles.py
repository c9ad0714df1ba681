"""Noticing that an agent makes the same calls over and over, and gets the same results."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, islice, takewhile

from handrail.chat.thread import Call, Thread
from handrail.llm.messages import ToolResult

MAX_TIMES = 6
MAX_TIMES_WHILE_WAITING = 100
"""For a cycle that pauses, as one that polls a build does."""
_TIMES_AFTER_WARNING = 3
_LONGEST_CYCLE = 4
"""In replies."""

_WAITING_TOOL = re.compile("(?:(?<![A-Za-z])(?:sleep|wait|watch|poll)|Sleep|Wait|Watch|Poll)(?![a-z])")
_DURATION = re.compile(r"(?<![\d.])\d+(?:\.\d+ ?(?:m?s|sec|seconds)|ms)\b|duration_ms:? [\d.]+")

_Round = list[tuple[Call, ToolResult]]
"""The calls of one reply, with their results."""


@dataclass(frozen=True)
class Cycle:
    tools: tuple[str, ...]
    times: int
    waits: bool
    has_just_come_round: bool

    @property
    def max_times(self) -> int:
        return MAX_TIMES_WHILE_WAITING if self.waits else MAX_TIMES

    @property
    def needs_warning(self) -> bool:
        return self.has_just_come_round and self.times == self.max_times - _TIMES_AFTER_WARNING

    @property
    def must_stop(self) -> bool:
        return self.times >= self.max_times


def current_cycle(thread: Thread) -> Cycle | None:
    """The replies that have been repeated for longest, up to the latest one and since the user last spoke."""
    latest = takewhile(lambda done: _counts(*done, thread), reversed(thread.record))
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
    return Cycle(tools, length // size, any(map(_waits, calls)), length % size == 0)


def _counts(call: Call, result: ToolResult, thread: Thread) -> bool:
    """A new brief is progress, a person's answer is news, and a gate's refusals have a limit of their own."""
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
    from handrail.tools.bash.waiting import waits

    arguments = _arguments(call)
    command = arguments.get("command") if isinstance(arguments, dict) else None
    return bool(_WAITING_TOOL.search(call.wire.name)) or (isinstance(command, str) and waits(command))
