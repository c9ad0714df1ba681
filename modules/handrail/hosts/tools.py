"""The tools that a host is given, and their schemas in each provider's shape."""

from collections.abc import Collection
from typing import Any, Literal

from handrail.base.errors import UsageError
from handrail.gate.report_tool import ReportTool
from handrail.llm.messages import ToolSpec
from handrail.runtime.hosted import PauseForUser
from handrail.runtime.tools import ActivateWorkflow, CreateWorkflow, DeactivateWorkflow, ReadWorkflow
from handrail.tools.tool import Tool

Shape = Literal["anthropic", "openai", "openai-chat"]

_TASK = {"type": "string", "description": "The user's request, in their own words."}


def host_specs(others: Collection[Tool[Any]]) -> list[ToolSpec]:
    start = ActivateWorkflow.declared()
    properties = start.parameters["properties"] | {"task": _TASK}
    rest: list[type[Tool[Any]]] = [ReportTool, DeactivateWorkflow, ReadWorkflow, CreateWorkflow, PauseForUser]
    return [
        start.model_copy(update={"parameters": start.parameters | {"properties": properties}}),
        *(tool.declared() for tool in rest),
        *(tool.spec() for tool in others),
    ]


def shaped(spec: ToolSpec, shape: Shape) -> dict[str, Any]:
    plain = spec.model_dump()
    match shape:
        case "anthropic":
            return {"name": spec.name, "description": spec.description, "input_schema": plain["parameters"]}
        case "openai":
            return {"type": "function", **plain, "strict": False}
        case "openai-chat":
            return {"type": "function", "function": plain}
    raise UsageError(f"{shape!r} is not a shape of tool schema: use anthropic, openai or openai-chat.")
