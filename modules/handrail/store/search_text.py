"""Which words of a log can be searched: what people and agents said and decided, but not the work of tools."""

import json
from collections.abc import Iterator
from typing import Any

_FIELDS = {
    "message_added": ("message.text", "typed", "attachments.name"),
    "replied": ("message.text",),
    "addressed": ("text",),
    "plan_started": ("task",),
    "run_started": ("run_id", "workflow.name", "task", "inputs", "feedback.text"),
    "report_made": ("report.summary", "report.output"),
    "stage_finished": ("report.summary", "report.output"),
    "routed": ("reason",),
    "reviewed": ("feedback",),
    "requested": ("request.prompt", "request.detail", "request.values"),
    "endorsed": ("answer.text", "answer.fields"),
    "answered": ("answer.text", "answer.fields"),
}
SEARCHED_EVENTS = tuple(_FIELDS)


def text_of(event_type: str, fact: Any) -> str:
    fields = _FIELDS[event_type]
    # A field at its default is not stored: no thread is the chat's own, and no origin is the user.
    if event_type in ("message_added", "replied") and "thread" in fact:
        return ""
    if event_type == "message_added" and ("typed" in fact or "origin" in fact["message"]):
        fields = fields[1:]
    return "\n".join(text for field in fields for text in _texts(fact, field.split(".")))


def _texts(value: Any, path: list[str]) -> Iterator[str]:
    if isinstance(value, list | dict):
        if isinstance(value, dict) and path:
            yield from _texts(value.get(path[0]), path[1:])
        else:
            for item in value.values() if isinstance(value, dict) else value:
                yield from _texts(item, path)
    elif not (value is None or isinstance(value, bool)):
        yield value if isinstance(value, str) else json.dumps(value)
