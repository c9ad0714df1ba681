"""What takes the place of commands, tools and MCP servers in a shadow run. Nothing here reaches the world."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from handrail.base.settings import Settings
from handrail.insight.replay.recording import Recording
from handrail.llm.messages import ToolResult, ToolSpec
from handrail.run.events import CheckRan, StageErrored, StageFinished
from handrail.runtime.reporting_tools import REPORTING_TOOLS
from handrail.stages.action import Action, Failed
from handrail.tools.mcp.tools import McpTools
from handrail.tools.shell import Shell, ShellResult
from handrail.tools.tool import Access, Arguments, CallContext, DeferredOutput, Tool, ToolError, ToolOutput

_READS = {"read_file", "list_files", "search_files"}
_WRITES = {"write_file", "edit_file"}
_OF_THE_RUN = {*REPORTING_TOOLS, "ask_user", "read_workflow", "deactivate_workflow"}
"""They touch only the scratch log. A tool that is named in none of these sets is never run."""


class StandIns:
    def __init__(self, record: Recording, original: Path, copy: Path) -> None:
        """`copy` is the scratch copy of the `original` workspace."""
        self.record = record
        self.original, self.copy = str(original), str(copy)
        self.has_written = False

    def tool(self, tool: Tool[Any]) -> Tool[Any]:
        return tool if tool.name in _OF_THE_RUN else _RecordedCall(tool, self)

    def action(self, action: Action) -> Action:
        return _RecordedAction(action, self.record)


class _RecordedCall(Tool[Any]):
    """A read gives what it gave then, until the shadow writes. Other uses of files go to the scratch copy."""

    def __init__(self, tool: Tool[Any], around: StandIns) -> None:
        self._tool = tool
        self._around = around

    async def run(self, arguments: Arguments, context: CallContext) -> ToolOutput | DeferredOutput:
        name, around = self._tool.name, self._around
        given = {
            key: it.replace(around.copy, around.original) if isinstance(it, str) else it
            for key, it in arguments.model_dump(mode="json", exclude_unset=True, by_alias=True).items()
        }
        around.has_written |= name in _WRITES
        on_files = name in _READS | _WRITES
        if not (on_files and around.has_written) and isinstance(
            result := around.record.take("call", name, given), ToolResult
        ):
            return ToolOutput(result.text, error=result.error)
        if not on_files:
            raise ToolError("not_recorded", around.record.lacks("call", name, given))
        if (path := Path(given.get("path") or ".")).is_relative_to(around.original):
            arguments = arguments.model_copy(update={"path": str(path.relative_to(around.original))})
        if name in _WRITES:
            # The reads came from the record, so they say nothing of the copy; and nothing in a copy can be lost.
            context = replace(context, caller=None)
        await self._tool.permit(arguments, context)
        return await self._tool.run(arguments, context)


class _RecordedAction:
    def __init__(self, action: Action, record: Recording) -> None:
        self.what, self.arguments, self.repeatable = action.what, action.arguments, action.repeatable
        self._record = record

    async def permit(self, arguments: dict[str, Any], call: CallContext) -> None:
        pass

    async def run(self, arguments: dict[str, Any], call: CallContext, key: str) -> object:
        match self._record.take("stage", self.what, arguments):
            case StageFinished(report=report):
                return report.output
            case StageErrored(detail=detail, unknown=unknown):
                raise Failed(detail, unknown=unknown)
        raise Failed(self._record.lacks("stage", self.what, arguments))


class RecordedChecks(Shell):
    confinement_fault = None

    def __init__(self, settings: Settings, record: Recording) -> None:
        super().__init__(settings)
        self._record = record

    async def sandbox_name(self) -> str:
        return "replay"

    async def permit(self, command: str, context: CallContext, **_: Any) -> None:
        pass

    async def run(self, command: str, access: Access, **_: Any) -> ShellResult:
        if not isinstance(ran := self._record.take("check", command), CheckRan):
            raise ToolError("not_recorded", self._record.lacks("check", command))
        return ShellResult(ran.exit_code, ran.output, timed_out=ran.exit_code is None)


class _AnyArguments(Arguments):
    model_config = ConfigDict(extra="allow")


class _Offered(Tool[_AnyArguments]):
    arguments = _AnyArguments

    def __init__(self, spec: ToolSpec) -> None:
        self.name, self.description, self._spec = spec.name, spec.description, spec

    def spec(self) -> ToolSpec:
        return self._spec


class RecordedServers(McpTools):
    """Offers the tools that the record's agents had, and starts no server."""

    def __init__(self, specs: Iterable[ToolSpec]) -> None:
        self.servers = []
        self._tools = [_Offered(spec) for spec in specs if spec.name.startswith("mcp__")]

    async def tools(self, *, confined: bool) -> list[Any]:
        return list(self._tools)
