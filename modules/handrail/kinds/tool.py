"""A `tool` stage: one call to a built-in or MCP tool, with no model."""

import asyncio
from typing import Any

from pydantic import ValidationError

from handrail.base.errors import UsageError
from handrail.base.values import explain
from handrail.kinds.effects import Once
from handrail.kinds.overwriting import confirm_if_changed
from handrail.run.data import printed_data
from handrail.stages.action import Failed
from handrail.stages.context import RunContext
from handrail.tools.builtin import builtin_tools
from handrail.tools.run_command import RunCommand
from handrail.tools.tool import CallContext, Tool, ToolError, ToolOutput
from handrail.tools.write_file import WriteArguments
from handrail.workflow.hints import did_you_mean
from handrail.workflow.kinds import ToolStage

_OUTCOME_UNKNOWN = ("timeout", "connection_lost")


async def do(context: RunContext, stage: ToolStage) -> None:
    await Once(context, stage, _Call(context, stage, await find_tool(context, stage))).do()


async def check_needs(context: RunContext, stage: ToolStage) -> None:
    await find_tool(context, stage)


async def find_tool(context: RunContext, stage: ToolStage) -> Tool[Any]:
    """Never `run_command`, which would turn a value into shell text."""
    tools = [
        it
        for it in builtin_tools(context.settings, context.shell, confined=context.confined)
        if it.name != RunCommand.name
    ]
    if stage.tool.startswith("mcp__"):
        tools += await context.mcp.tools(confined=context.confined)
    if found := next((tool for tool in tools if tool.name == stage.tool), None):
        return found
    names, faults = [tool.name for tool in tools], context.mcp.faults(confined=context.confined)
    raise UsageError(
        " ".join([f"Stage {stage.id} calls {stage.tool}, which is not here.{did_you_mean(stage.tool, names)}", *faults])
    )


class _Call:
    def __init__(self, context: RunContext, stage: ToolStage, tool: Tool[Any]) -> None:
        self.what = tool.name
        self.arguments = context.visit.arguments
        self.repeatable = tool.repeatable
        self._context = context
        self._tool = tool
        self._timeout = stage.timeout

    async def permit(self, arguments: dict[str, Any], call: CallContext) -> None:
        await self._tool.permit(parsed := self._parsed(arguments), call)
        if isinstance(parsed, WriteArguments):
            await confirm_if_changed(self._context, parsed.path, call)

    async def run(self, arguments: dict[str, Any], call: CallContext, key: str) -> object:
        try:
            async with asyncio.timeout(self._timeout):
                outcome = await self._tool.run(self._parsed(arguments), call)
        except TimeoutError as error:
            raise Failed(f"{self.what} did not finish within {self._timeout:g} s.", unknown=True) from error
        except ToolError as error:
            raise Failed(f"{self.what}: {error}", unknown=error.code in _OUTCOME_UNKNOWN) from error
        assert isinstance(outcome, ToolOutput)
        await self._context.chat.find_secrets(outcome.text)
        if outcome.error:
            raise Failed(f"{self.what}: {outcome.text}", unknown=outcome.error in _OUTCOME_UNKNOWN)
        return outcome.data if isinstance(outcome.data, dict) else printed_data(outcome.text)

    def _parsed(self, arguments: dict[str, Any]) -> Any:
        try:
            return self._tool.arguments.model_validate(arguments)
        except ValidationError as error:
            raise Failed(f"The arguments of {self.what} do not fit: {explain(error)}.") from error
