"""The tools that a host is given: their schemas in each provider's shape, and their replies."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal

from handrail.base.errors import UsageError
from handrail.base.requests import Request
from handrail.gate.gate import ReportTool
from handrail.llm.messages import ToolSpec
from handrail.runtime.hosted import PauseForUser
from handrail.runtime.plugin import ActivateWorkflow, CreateWorkflow, DeactivateWorkflow, ReadWorkflow
from handrail.tools.tool import Tool

Shape = Literal["anthropic", "openai", "openai-chat"]

_TASK = {"type": "string", "description": "The user's request, in their own words."}
NOT_RUN = "This call was not run, since the workflow was waiting for a person. What follows is not its result."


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


@dataclass(frozen=True)
class ToolReply:
    text: str
    """What to give the model."""
    is_error: bool = False
    waiting: Request | None = None
    """What a person has to answer before the run goes on."""


def not_run(reply: ToolReply) -> ToolReply:
    """Say that the call was not run. It is given an earlier call's outcome, which could pass for its own."""
    return reply if reply.text.startswith(NOT_RUN) else replace(reply, text=f"{NOT_RUN}\n\n{reply.text}")
