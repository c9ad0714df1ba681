"""The tools that a host is given, and their schemas in each provider's shape."""

from collections.abc import Collection
from typing import Any, Literal

from handrail.base.errors import UsageError
from handrail.gate.report_tool import ReportTool
from handrail.llm.messages import ToolSpec
from handrail.runtime.tools import ActivateWorkflow, CreateWorkflow, DeactivateWorkflow, ReadWorkflow
from handrail.tools.ask_user import QuestionArguments
from handrail.tools.tool import CallContext, Tool, ToolOutput

Shape = Literal["anthropic", "openai", "openai-chat"]

_TASK = {"type": "string", "description": "The user's request, in their own words."}


class PauseForUser(Tool[QuestionArguments]):
    """The host has the user's ear. All that this does is let the turn end without a reminder."""

    name = "ask_user"
    description = "Call this before you stop in mid-stage to ask the user something."
    arguments = QuestionArguments
    repeatable = True

    async def run(self, arguments: QuestionArguments, context: CallContext) -> ToolOutput:
        return ToolOutput("Now put the question to the user and end your turn. The stage stays open.")


def hosted_specs(others: Collection[Tool[Any]]) -> list[ToolSpec]:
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
