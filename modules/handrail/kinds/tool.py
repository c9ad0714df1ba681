"""A `tool` stage: one call to a built-in or MCP tool, with no model."""

import asyncio
import hashlib
import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from handrail.base.errors import UsageError
from handrail.base.requests import Ask
from handrail.base.values import explain
from handrail.kinds.effects import Once, stage_output
from handrail.run.data import printed_data
from handrail.run.state import Finished, Run, Visit
from handrail.run.work import earlier_work
from handrail.stages.action import Failed
from handrail.stages.context import RunContext
from handrail.tools.builtin import builtin_tools
from handrail.tools.paths import Paths
from handrail.tools.read_file import ReadArguments, ReadFile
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
    builtin = builtin_tools(context.settings, context.shell, confined=context.confined)
    tools = [tool for tool in builtin if tool.name != RunCommand.name]
    if stage.tool.startswith("mcp__"):
        tools += await context.mcp.tools(confined=context.confined)
    if found := next((tool for tool in tools if tool.name == stage.tool), None):
        return found
    hint, faults = did_you_mean(stage.tool, [it.name for it in tools]), context.mcp.faults(confined=context.confined)
    raise UsageError(" ".join([f"Stage {stage.id} calls {stage.tool}, which is not here.{hint}", *faults]))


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
            writes = self._tool.writes(parsed := self._parsed(arguments), call.access)
            recorded = self._context.recorder.call(call, writes, self._context.visit)
            async with recorded as call, asyncio.timeout(self._timeout):
                outcome = await self._tool.run(parsed, call)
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


async def confirm_if_changed(context: RunContext, path: str, call: CallContext) -> None:
    """Writing back a file that has changed since a stage read it raises `Failed`, unless a person accepts the loss.

    The request has no scope, so `--yes` does not answer it.
    """
    read = _last_read(context.run, context.visit, _normal(context.workspace, path), context.workspace)
    if read is None or call.ask is None:
        return
    arguments = ReadArguments.model_validate(read.step["arguments"])
    try:
        now = printed_data((await ReadFile(Paths(context.settings.home)).run(arguments, call)).text)
    except ToolError as error:
        if error.code == "not_found":
            return
        now = str(error)
    if _as_output(now, read.visit) != read.report.output:
        stage = read.visit.stage.name
        prompt = f"{path} has changed since {stage} read it. Replace it all the same, and lose that change?"
        version = hashlib.sha256(repr(now).encode()).hexdigest()[:12]
        answer = await call.ask(f"overwrite:{version}", Ask(kind="approval", prompt=prompt, detail=path))
        if not answer.approve:
            raise Failed(answer.with_text(f"{path} has changed since {stage} read it, and {answer.by} kept it"))


def _last_read(run: Run, visit: Visit, path: str, workspace: Path) -> Finished | None:
    """The latest `tool` stage that read the file. None if none did, or the visit's own track has written it since."""
    if not any(isinstance(stage, ToolStage) and stage.tool == ReadFile.name for stage in run.start.every_stage()):
        return None
    for done in reversed(run.history):
        stage = done.visit.stage
        if not (isinstance(stage, ToolStage) and done.status == "done"):
            continue
        if _normal(workspace, str(done.step["arguments"].get("path"))) != path:
            continue
        if stage.tool == ReadFile.name:
            return done
        if stage.tool in ("write_file", "edit_file") and any(it.visit is done.visit for it in earlier_work(run, visit)):
            return None
    return None


def _as_output(data: object, read: Visit) -> object:
    """What the stage that read the file would give now."""
    assert isinstance(read.stage, ToolStage)
    try:
        return stage_output(read.stage, data, {})
    except Failed:
        return None


def _normal(workspace: Path, path: str) -> str:
    return os.path.normpath(os.path.join(workspace, path))
