"""What was said in each span, where `otel_content` is set. It comes from the log, in which secrets are masked."""

import json
from collections import defaultdict
from typing import Any

from handrail.base.events import Event
from handrail.chat import events as chat
from handrail.llm.messages import AssistantMessage
from handrail.tracing.otel.naming import Attributes
from handrail.tracing.spans import Span

_LONGEST = 10_000
_ARGUMENTS, _RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"

_Part = dict[str, Any]


class Content:
    def __init__(self) -> None:
        self._unread: dict[str, list[_Part]] = defaultdict(list)
        """What each thread has gained since its last reply. A span with the whole history would grow with it."""
        self._arguments: dict[str, str] = {}
        self._ended: dict[int, Attributes] = {}
        """By the number of the event that ends the span."""

    def apply(self, event: Event, *, keep: bool) -> None:
        said: Attributes
        end = event.seq
        match fact := event.fact:
            case chat.MessageAdded():
                self._unread[fact.thread].append({"role": "user", "parts": [_text(fact.message.text)]})
                return
            case chat.Replied(message=message):
                self._arguments |= {f"{event.seq}.{index}": it.arguments for index, it in enumerate(message.calls)}
                said = {
                    "gen_ai.input.messages": json.dumps(self._unread.pop(fact.thread, []), ensure_ascii=False),
                    "gen_ai.output.messages": json.dumps([_reply(message)], ensure_ascii=False),
                }
                end += 1
            case chat.CallFinished(result=result):
                part = {"type": "tool_call_response", "id": result.call_id, "response": result.text[:_LONGEST]}
                self._unread[fact.thread].append({"role": "tool", "parts": [part]})
                said = {_ARGUMENTS: self._arguments.pop(fact.key, "")[:_LONGEST], _RESULT: result.text[:_LONGEST]}
            case chat.CallObserved():
                said = {_ARGUMENTS: fact.arguments[:_LONGEST], _RESULT: fact.text[:_LONGEST]}
            case _:
                return
        if keep:
            self._ended[end] = said

    def of(self, span: Span) -> Attributes:
        if span.kind == "check":
            return {"handrail.check.command": span.name}
        return self._ended.get(span.end_seq or 0, {}) if span.kind in ("model", "tool") else {}

    def forget(self) -> None:
        """The spans that have ended are sent."""
        self._ended.clear()


def _text(text: str) -> _Part:
    return {"type": "text", "content": text[:_LONGEST]}


def _reply(message: AssistantMessage) -> _Part:
    calls = [
        {"type": "tool_call", "id": it.id, "name": it.name, "arguments": it.arguments[:_LONGEST]}
        for it in message.calls
    ]
    parts = [*([_text(message.text)] if message.text else []), *calls]
    return {"role": "assistant", "parts": parts, "finish_reason": "tool_call" if calls else "stop"}
