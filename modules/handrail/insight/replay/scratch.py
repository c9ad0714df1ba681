"""Where a shadow run happens: a throw-away data folder and workspace, with stand-ins for all that reaches the world."""

import asyncio
import os
import shutil
import stat
import tempfile
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import ConfigDict

from handrail.base.errors import TooLargeError
from handrail.base.events import Event, Fact
from handrail.base.settings import Settings
from handrail.insight.replay.recording import Recording
from handrail.llm.messages import ToolResult, ToolSpec
from handrail.run.baselines import CheckWrote
from handrail.run.events import CheckRan, RunStarted, StageErrored, StageFinished, StageSurveyed
from handrail.runtime.handrail import Handrail
from handrail.runtime.plugin import REPORTING_TOOLS
from handrail.runtime.state import State
from handrail.stages.action import Action, Failed
from handrail.stages.context import RunContext
from handrail.stages.hidden_places import hidden_test_folders
from handrail.store.codec import Row, encode
from handrail.store.journal import Journal
from handrail.tools.mcp.tools import McpTools
from handrail.tools.paths import hidden_places
from handrail.tools.shell import Shell, ShellResult
from handrail.tools.tool import Access, Arguments, CallContext, DeferredOutput, Tool, ToolError, ToolOutput
from handrail.workflow.kinds import HumanStage
from handrail.workflow.schema import Workflow
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.ignoring import CACHES, ENVIRONMENTS

_READS = {"read_file", "list_files", "search_files"}
_WRITES = {"write_file", "edit_file"}
_OF_THE_RUN = {*REPORTING_TOOLS, "read_diff", "ask_user", "read_workflow", "deactivate_workflow"}
"""They touch only the scratch log. A tool that is named in none of these sets is never run."""


class StandIns:
    def __init__(self, recording: Recording, original: Path, copy: Path) -> None:
        """`copy` is the scratch copy of the `original` workspace."""
        self.recording = recording
        self.original, self.copy = str(original), str(copy)
        self.has_written = False

    def tool(self, tool: Tool[Any]) -> Tool[Any]:
        return tool if tool.name in _OF_THE_RUN else _RecordedCall(tool, self)

    def action(self, action: Action) -> Action:
        return _RecordedAction(action, self.recording)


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
            result := around.recording.take("call", name, given), ToolResult
        ):
            return ToolOutput(result.text, error=result.error)
        if not on_files:
            raise ToolError("not_recorded", around.recording.lacks("call", name, given))
        if (path := Path(given.get("path") or ".")).is_relative_to(around.original):
            arguments = arguments.model_copy(update={"path": str(path.relative_to(around.original))})
        if name in _WRITES:
            # The reads came from the record, so they say nothing of the copy; and nothing in a copy can be lost.
            context = replace(context, caller=None)
        await self._tool.permit(arguments, context)
        return await self._tool.run(arguments, context)


class _RecordedAction:
    def __init__(self, action: Action, recording: Recording) -> None:
        self.what, self.arguments, self.repeatable = action.what, action.arguments, action.repeatable
        self._recording = recording

    async def permit(self, arguments: dict[str, Any], call: CallContext) -> None:
        pass

    async def run(self, arguments: dict[str, Any], call: CallContext, key: str) -> object:
        match self._recording.take("stage", self.what, arguments):
            case StageFinished(report=report):
                return report.output
            case StageErrored(detail=detail, unknown=unknown):
                raise Failed(detail, unknown=unknown)
        raise Failed(self._recording.lacks("stage", self.what, arguments))


class RecordedChecks(Shell):
    confinement_fault = None

    def __init__(self, settings: Settings, recording: Recording) -> None:
        super().__init__(settings)
        self._recording = recording

    async def sandbox_name(self) -> str:
        return "replay"

    async def permit(self, command: str, context: CallContext, **_: Any) -> None:
        pass

    async def run(self, command: str, access: Access, **_: Any) -> ShellResult:
        if not isinstance(ran := self._recording.take("check", command), CheckRan):
            raise ToolError("not_recorded", self._recording.lacks("check", command))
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


MAX_COPIED_BYTES = 10**9
_TIMES = ("retry_at", "wake_at")
_NO_FIELDS: dict[str, Any] = {"type": "object", "properties": {}, "required": []}


class Scratch(Handrail):
    def __init__(self, real: Handrail, state: State, recording: Recording, folder: Path) -> None:
        apart: dict[str, Any] = {"home": folder / "home", "database_url": None, "otel_endpoint": None, "mcp": {}}
        super().__init__(real.settings.model_copy(update=apart))
        self.id, self.recording, self.workspace = state.id, recording, folder / "workspace"
        self.models, self.shell = real.models, RecordedChecks(self.settings, recording)
        self._real, self._original = real, state.workspace
        self._recorded_runs = state.runs.all.values()
        self._stand_ins = StandIns(recording, state.workspace, self.workspace)

    def borrow(self, *names: str) -> None:
        """Copies of these files and folders of the real data folder, where they exist."""
        for name in names:
            source, target = self._real.settings.home / name, self.settings.home / name
            if source.is_file():
                shutil.copyfile(source, target)
            elif source.is_dir() and not target.exists():
                _copy(source, target, set(), [])

    async def load(self, events: Sequence[Event], started: RunStarted, shift: float = 0) -> None:
        """Begin the scratch log with `events`, `shift` seconds later than they were."""
        called = (it.called_tool for it in started.every_stage() if it.called_tool)
        unseen = {name: ToolSpec(name=name, description=name, parameters=_NO_FIELDS) for name in called}
        self.mcp = RecordedServers((unseen | self.recording.tools).values())
        await self.create(self.workspace, self.id)
        await asyncio.to_thread(self._copy_checkpoints)
        for key, effect in self.recording.done_before.items():
            await self.store.effects.put(key, effect)
        rows = [_shifted(replace(event, fact=await self._carried(event.fact)), shift) for event in events]
        await self.store.append(self.id, rows)

    async def let_pass(self, seconds: float) -> None:
        """Put all that has happened further into the past, so that nobody waits for a timer."""
        rows = [_shifted(event, -seconds) for event in await self.store.events(self.id)]
        statement = "UPDATE events SET at = $1, data = $2, checksum = $3 WHERE seq = $4"
        values = [(row.at, row.data, row.checksum, row.seq) for row in rows]
        await self.store.db.write(lambda db: db.executemany(statement, values))

    def _context(self, state: State, journal: Journal) -> RunContext:
        context, stand_ins = super()._context(state, journal), self._stand_ins
        # The scratch folder has no secrets, but a file that an agent reads may hold one.
        for run in self._recorded_runs:
            replace(context, settings=self._real.settings).mask_secrets(run)
        chat = replace(context.chat, stand_in=stand_ins.tool)
        return replace(
            context,
            chat=chat,
            stand_in=stand_ins.action,
            check_script=_as_written,
            recorded_tests=self.recording.tested,
        )

    def _keys(self) -> dict[str, str]:
        return self._real._keys()

    def _copy_checkpoints(self) -> None:
        source = Checkpoints(self._real.settings.home, self._original, holder=self.id)
        target = Checkpoints(self.settings.home, self.workspace, holder=self.id).file
        if source.file.exists():
            target.parent.mkdir(exist_ok=True)
            with source.reading():
                shutil.copyfile(source.file, target)

    async def _carried(self, fact: Fact) -> Fact:
        if isinstance(fact, RunStarted):
            called = fact.workflows.items()
            inner = {name: it.model_copy(update={"workflow": _for_one(it.workflow)}) for name, it in called}
            return fact.model_copy(update={"workflow": _for_one(fact.workflow), "workflows": inner})
        if isinstance(fact, CheckWrote):
            await self.store.put_blob(self.id, await self._real.store.blob(self.id, fact.files))
        if isinstance(fact, StageSurveyed):
            for name in filter(None, (fact.protected, *fact.tampered.values())):
                await self.store.put_blob(self.id, await self._real.store.blob(self.id, name))
            return fact.model_copy(update={"left_out": None})  # The copy has no environments, and other times.
        return fact


@asynccontextmanager
async def scratch(real: Handrail, state: State, recording: Recording) -> AsyncIterator[Scratch]:
    with tempfile.TemporaryDirectory(prefix="handrail-replay-", ignore_cleanup_errors=True) as name:
        folder = Path(name).resolve()
        (folder / "home").mkdir()
        home, starts = real.settings.home, [it.start for it in state.runs.all.values()]
        tests = hidden_test_folders(home, state.workspace, starts, confined=state.owner is not None)
        hidden = [folder, *hidden_places(home), *tests]
        await asyncio.to_thread(_copy, state.workspace, folder / "workspace", {".git", *CACHES, *ENVIRONMENTS}, hidden)
        shadow = Scratch(real, state, recording, folder)
        try:
            shadow.borrow("prompts", "workflow_review.json")
            yield shadow
        finally:
            await shadow.store.aclose()


def _copy(source: Path, target: Path, skipped: set[str], hidden: list[Path]) -> None:
    """A link is kept only if it stays within the folder, and then leads within the copy."""
    room, source = MAX_COPIED_BYTES, source.resolve()
    target.mkdir(parents=True)
    for folder, folders, files in os.walk(source):
        folders[:] = [name for name in folders if name not in skipped and Path(folder, name) not in hidden]
        for path in (Path(folder, name) for name in (*folders, *files) if Path(folder, name) not in hidden):
            copy = target / path.relative_to(source)
            with suppress(FileNotFoundError, PermissionError):
                status = path.lstat()
                if stat.S_ISLNK(status.st_mode):
                    if (end := Path(os.path.realpath(path))).is_relative_to(source):
                        copy.symlink_to(target / end.relative_to(source))
                elif stat.S_ISDIR(status.st_mode):
                    copy.mkdir()
                elif stat.S_ISREG(status.st_mode):
                    if (room := room - status.st_size) < 0:
                        raise TooLargeError(f"{source} has over {MAX_COPIED_BYTES:,} bytes, too many to copy.")
                    shutil.copy2(path, copy, follow_symlinks=False)


async def _as_written(check: str, access: Access) -> str:
    return check


def _for_one(workflow: Workflow) -> Workflow:
    """The record has one answer for each request, however many people it took."""
    stages = tuple(it.model_copy(update={"quorum": 1}) if isinstance(it, HumanStage) else it for it in workflow.stages)
    return workflow.model_copy(update={"stages": stages})


def _shifted(event: Event, seconds: float) -> Row:
    times = {name: at + seconds for name in _TIMES if (at := getattr(event.fact, name, None))}
    return encode(event.seq, event.at + seconds, event.fact.model_copy(update=times), {})[1]
