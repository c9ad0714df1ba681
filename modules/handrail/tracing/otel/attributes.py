"""Spans' names and attributes, by OpenTelemetry's conventions for GenAI.

Only `Content` holds any of the run's own words. It is used where `otel_content` is set, and reads the masked log.
"""

import json
from collections import defaultdict
from typing import Any

from handrail.base.events import Event
from handrail.chat import events as chat
from handrail.llm.messages import AssistantMessage
from handrail.run.events import RunEnded
from handrail.run.state import Run
from handrail.tracing.timeline import Span

Attributes = dict[str, str | int | float | None]
"""An attribute that is None is not sent."""

OPERATION, ERROR = "gen_ai.operation.name", "error.type"


def describe_run(run: Run, end: RunEnded, resumes: int) -> tuple[str, Attributes]:
    return f"invoke_workflow {run.workflow.name}", {
        OPERATION: "invoke_workflow",
        "handrail.kind": "run",
        "handrail.status": end.status,
        "handrail.run.reason": end.reason,
        "handrail.run.revision": run.start.revision,
        "handrail.run.resumes": resumes,
        ERROR: "run_failed" if end.status == "failed" else None,
    }


def describe(span: Span) -> tuple[str, Attributes]:
    attributes: Attributes = {
        "handrail.kind": span.kind,
        "handrail.status": span.status,
        "handrail.stage.id": span.stage,
        "handrail.stage.kind": span.stage_kind,
        "handrail.stage.workflow": span.workflow or None,
        "handrail.visit.id": span.visit,
        ERROR: (span.error or f"{span.kind}_failed") if span.status == "error" else None,
    }
    match span.kind:
        case "model":
            provider, _, model = span.name.partition(":")
            return f"chat {model or provider}", attributes | _of_model(span, provider, model)
        case "tool":
            return f"execute_tool {span.name}", attributes | {OPERATION: "execute_tool", "gen_ai.tool.name": span.name}
        case "review":
            return "invoke_agent reviewer", attributes | {OPERATION: "invoke_agent", "gen_ai.agent.name": "reviewer"}
        case "visit":
            of_visit: Attributes = {"handrail.visit.try": span.attempt, "handrail.visit.outcome": span.outcome}
            return f"visit {span.stage}", attributes | of_visit
        case "wait":
            return f"wait {span.name}", attributes
        case "check":
            return "check", attributes


def _of_model(span: Span, provider: str, model: str) -> Attributes:
    """A host's reply has only the host's name, and no usage that Handrail could know."""
    usage = span.usage if model else None
    return {
        OPERATION: "chat",
        "gen_ai.provider.name": provider.removesuffix("-chat"),
        "gen_ai.request.model": model or None,
        "gen_ai.usage.input_tokens": usage.input_tokens if usage else None,
        "gen_ai.usage.output_tokens": usage.output_tokens if usage else None,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens if usage else None,
        "handrail.prompt.version": span.prompt,
        "handrail.cost.usd": usage.cost if usage else None,
    }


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
