"""Turns any history into one that providers accept, and encodes each part of it once.

How a message is sent depends only on the messages up to the next reply, so each request extends the one before.
"""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import from_json

from handrail.llm.messages import AssistantMessage, Message, ToolCall, ToolResult

Json = dict[str, Any]

_GOOD_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_GO_ON = "Continue."
_NO_RESULT = "No result was recorded for this call."


@dataclass(frozen=True)
class SentCall:
    """A call with a valid name, an id of its own, an object for arguments, and its result."""

    id: str
    name: str
    arguments: str
    parsed: Json
    result: str
    failed: bool


@dataclass(frozen=True)
class Exchange:
    """A reply, if it had anything in it, then what was said to the model before the next one. No text is blank."""

    text: str
    calls: Sequence[SentCall]
    native: Sequence[Json]
    said: Sequence[str]

    def laid_out(self, text_type: str, call_type: str) -> Iterator[tuple[Json, str | SentCall | None]]:
        """The reply in its first order: each native item, with the piece of text or the call that it stands for.

        Native items of the two given types are only markers, so that nothing is stored twice.
        """
        text, calls = self.text, deque(self.calls)
        for item in self.native:
            if not (text.strip() or calls):
                return  # Providers refuse reasoning that leads to nothing.
            if item["type"] == text_type:
                piece, text = text[: item["length"]], text[item["length"] :]
                if piece.strip():
                    yield item, piece
            elif item["type"] != call_type:
                yield item, None
            elif calls:
                yield item, calls.popleft()
        if text.strip():
            yield {}, text
        for call in calls:
            yield {}, call


def to_json(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def own_id(wanted: str, taken: set[str]) -> str:
    """A unique id for a call: `wanted` if it is valid and free, else a made-up one. It is added to `taken`."""
    number = len(taken)
    while wanted in taken or not _GOOD_ID.fullmatch(wanted):
        number += 1
        wanted = f"call{number:05}"
    taken.add(wanted)
    return wanted


def exchanges(messages: Sequence[Message], model: str) -> list[Exchange]:
    taken: set[str] = set()
    return [_exchange(group, model, taken) for group in _groups(messages, opening=True)]


def _groups(messages: Sequence[Message], *, opening: bool) -> list[list[Message]]:
    """Split before each reply. A history's first group has no reply, and may be empty."""
    groups: list[list[Message]] = [[]] if opening else []
    for message in messages:
        if message.role == "assistant":
            groups.append([])
        groups[-1].append(message)
    return groups


def _exchange(group: list[Message], model: str, taken: set[str]) -> Exchange:
    reply = group[0] if group and group[0].role == "assistant" else None
    rest = [message for message in group if message.role != "assistant"]
    blank = reply is not None and not reply.calls and not reply.text.strip()
    reply = reply or AssistantMessage()
    calls = [_call(call, _take_result(call, rest), taken) for call in reply.calls]
    said = [_filled(message.text) for message in rest]
    if not (calls or said or blank):
        said = [_GO_ON]  # A history must start and end with the user.
    native = reply.native.items if reply.native and reply.native.model == model else ()
    return Exchange(reply.text if reply.text.strip() else "", calls, native, said)


def _take_result(call: ToolCall, messages: list[Any]) -> ToolResult:
    for index, message in enumerate(messages):
        if isinstance(message, ToolResult) and message.call_id == call.id:
            del messages[index]
            return message
    return ToolResult(call_id=call.id, text=_NO_RESULT, error="no_result")


def _call(call: ToolCall, result: ToolResult, taken: set[str]) -> SentCall:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"
    arguments, parsed = call.arguments, as_object(call.arguments)
    if parsed is None:
        # Servers parse earlier arguments again, and refuse the whole request if they can't.
        parsed = {"malformed_arguments": call.arguments}
        arguments = to_json(parsed).decode()
    return SentCall(own_id(call.id, taken), name, arguments, parsed, _filled(result.text), result.error is not None)


def as_object(text: str) -> Json | None:
    try:
        value = from_json(text.encode())
        json.dumps(value, allow_nan=False)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _filled(text: str) -> str:
    return text if text.strip() else "(empty)"


@dataclass
class _EncodedHistory:
    """A history up to its last reply. What follows a reply can still grow, so that part is not kept."""

    messages: list[Message] = field(default_factory=list)
    parts: list[bytes] = field(default_factory=list)
    ids: set[str] = field(default_factory=set)


class Encoder:
    """Remembers the last few histories, since a conversation, its reviewer and others may share a model."""

    def __init__(self, model: str, convert: Callable[[Exchange], list[Json]]) -> None:
        self._model = model
        self._convert = convert
        self._recent: deque[_EncodedHistory] = deque(maxlen=16)

    def encode(self, messages: Sequence[Message]) -> list[bytes]:
        known = self._take(list(messages))
        *closed, last = _groups(messages[len(known.messages) :], opening=not known.messages)
        for group in closed:
            known.parts += self._parts(group, known.ids)
            known.messages += group
        if known.messages:
            self._recent.appendleft(known)
        return known.parts + self._parts(last, set(known.ids))

    def _take(self, messages: list[Message]) -> _EncodedHistory:
        for index, known in enumerate(self._recent):
            count = len(known.messages)
            if count < len(messages) and messages[count].role == "assistant" and messages[:count] == known.messages:
                del self._recent[index]
                return known
        return _EncodedHistory()

    def _parts(self, group: list[Message], taken: set[str]) -> list[bytes]:
        return [to_json(item) for item in self._convert(_exchange(group, self._model, taken))]
