"""Keeping a guided model from looking at the same thing for ever, which small models readily do."""

import json
from collections.abc import Mapping
from typing import Any

from handrail.chat.thread import Thread
from handrail.llm.messages import ToolSpec
from handrail.tools.tool import Tool


def without_repeats(spec: ToolSpec, thread: Thread, tools: Mapping[str, Tool[Any]]) -> ToolSpec | None:
    """The spec less the choices whose results the model has just seen; None if no choice is left."""
    seen = [arguments for name, arguments in _latest_looks(thread, tools) if name == spec.name]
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


def _latest_looks(thread: Thread, tools: Mapping[str, Tool[Any]]) -> list[tuple[str, object]]:
    """Back to the last message, or the last call that failed or could have changed something."""
    looks: list[tuple[str, object]] = []
    in_view = [message for message in thread.messages if message.role != "assistant"]
    for (call, result), message in zip(reversed(thread.record), reversed(in_view), strict=False):
        tool = tools.get(call.wire.name)
        if message is not result or result.error or result.mark or not (tool and tool.repeatable):
            break
        looks.append((call.wire.name, json.loads(call.wire.arguments.strip() or "{}")))
    return looks
