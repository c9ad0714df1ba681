"""The workflow plugin: how a run takes part in the agent loop, and the tools that the agent has for workflows."""

import asyncio
import json
import stat
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from handrail.authoring.library import Library, LibraryEntry
from handrail.base.events import MAIN, Fact
from handrail.base.prompts import Prompts
from handrail.base.requests import Ask, Suspended
from handrail.base.text import one_line
from handrail.chat.agent import Plugin
from handrail.chat.thread import Call, Thread
from handrail.gate.gate import ReportTool
from handrail.gate.review import GiveVerdict
from handrail.kinds.agent import Answering, Routing
from handrail.kinds.working import Working, tell
from handrail.llm.messages import ToolSpec
from handrail.llm.model import Guide, Model
from handrail.run import inputs as i
from handrail.run.conflicts import abandoned_in_turn, already_running
from handrail.run.decide import decide
from handrail.run.fold import as_started, preview
from handrail.run.halts import holds_chat, no_tools_text
from handrail.run.state import Run
from handrail.runtime.access import StartPermission
from handrail.runtime.activation import Starter
from handrail.runtime.progress import describe_library, describe_run
from handrail.stages.brief import brief, ended_in_chat, mark_of
from handrail.stages.context import RunContext
from handrail.tools.copy_out import copy_out, remove_original
from handrail.tools.paths import file_errors, is_among, real
from handrail.tools.tool import A, Access, Arguments, CallContext, DeferredOutput, Tool, ToolError, ToolOutput
from handrail.workflow.files import FILE_NAME, IGNORED, MAX_ENTRIES, MAX_FOLDER_BYTES
from handrail.workflow.parser import InvalidWorkflowError
from handrail.workspace.descriptors import mode_of

_WORKFLOWS_LISTED = 40
REPORTING_TOOLS = tuple(tool.name for tool in (ReportTool, GiveVerdict, Answering, Routing))
"""With these an agent hands in its work. A transcript shows the run's events in place of their calls."""
VERDICTS = ("refused_by_", "gate_", "low_confidence")
"""How the error of such a call begins if it was heard and turned down. The client's `chat/entries.ts` has both too."""


class WorkflowPlugin(Plugin):
    def __init__(self, context: RunContext, other_tools: Iterable[str] | None) -> None:
        rest = (DeactivateWorkflow, ReadWorkflow, CreateWorkflow)
        own = {"ask_user", ReportTool.name, *(tool.name for tool in (ActivateWorkflow, *rest))}
        self.starter = starter = Starter(context, None if other_tools is None else {*other_tools, *own})
        self.start_permission = StartPermission(context)
        self._context = context
        self._tools = [ActivateWorkflow(starter), ReportTool(context), *(tool(starter) for tool in rest)]
        self._working = Working(context, ReportTool.name, own)
        for run in context.runs.all.values():
            context.mask_secrets(run)

    def tools(self) -> Sequence[Tool[Any]]:
        return self._tools

    async def instructions(self) -> str:
        return await describe_startable(self.starter.library, self._context.chat.prompts, self._context.model())

    async def before_model(self, thread: Thread) -> bool:
        if self._context.current:
            await self.start_permission.get()
            await self._working.before_model(thread)
        return self.wants_reply(thread)

    async def context(self, thread: Thread) -> Sequence[Fact]:
        return await self._working.context(thread) if self._context.current else self._run_update(thread)

    async def prepare_stage(self) -> None:
        """Log what must precede any work on the chat's stage: the permission to start, the survey and the brief."""
        main = self._context.chat.threads[MAIN]
        if not main.open_calls:
            with suppress(Suspended):
                await self.start_permission.get()
                await self._context.chat.journal.commit(*await self.context(main))

    def guide(self, guide: Guide) -> Guide:
        if self._context.current:
            return self._working.guide(guide)
        return Guide([], may_speak=True) if self._is_closing() or holds_chat(self._context.runs.current) else guide

    def limit(self, access: Access) -> Access:
        return self._working.limit(access) if self._context.current else self._context.chat_access()

    def before_tool(self, call: Call) -> None:
        run, marks = self._context.runs.current, self._context.chat.threads[MAIN].marks
        if run is None:
            return
        # The engine may open a stage while the model is still writing its reply.
        unbriefed = self._context.current and mark_of(run) not in marks
        if unbriefed or (call.reply_seq < run.moved_seq and not (run.end and run.end.by == "agent")):
            raise ToolError("stale_call", "Not run: the workflow moved after you wrote this call. See where it is now.")
        if self._is_closing():
            raise ToolError("run_done", "Not run: the workflow has passed its last gate. Close with text alone.")
        if holds_chat(run) and call.wire.name not in (ReadWorkflow.name, "ask_user"):
            raise ToolError("run_stopped", f"Not run. {no_tools_text(run)}")
        self._working.before_tool(call)

    def on_stop(self, thread: Thread) -> Sequence[Fact]:
        if self._context.current:
            return self._working.on_stop(thread)
        return self._run_update(thread) if self.holds_turn(thread) else ()

    def wants_reply(self, thread: Thread) -> bool:
        """Whether to ask the model again: not once the run has stopped or left the chat, until the user speaks."""
        run = self._context.runs.current
        if run is None or self._context.current or run.moved_seq <= thread.asked_seq:
            return True
        if run.end and run.end.by == "agent":
            return True
        closing = ended_in_chat(run) and thread.replied_seq < run.moved_seq
        return run.status == "done" and (run.start.started_by == "agent" or closing)

    def holds_turn(self, thread: Thread) -> bool:
        """Whether the agent has a stage, or has yet to hear that the run which it started is done."""
        run = self._context.runs.current
        if run is None or run.live:
            return self._context.current is not None
        own = run.status == "done" and run.start.started_by == "agent" and run.in_turn
        return own and mark_of(run) not in thread.marks

    def _run_update(self, thread: Thread) -> list[Fact]:
        run = self._context.runs.current
        return [tell(brief(self._context, run), mark_of(run))] if run and mark_of(run) not in thread.marks else []

    def _is_closing(self) -> bool:
        """Whether a person's run has just finished, so that the agent may only say so until the user speaks."""
        run, asked = self._context.runs.current, self._context.chat.threads[MAIN].asked_seq
        just_done = run and run.status == "done" and run.start.started_by == "person" and run.moved_seq > asked
        return bool(just_done) and self._context.chat_agent.sees_user


async def describe_startable(library: Library, prompts: Prompts, model: Model) -> str:
    entries = await asyncio.to_thread(startable, library)
    listed = [
        {"name": entry.name, "description": one_line(entry.description, 300), "inputs": list(workflow.inputs)}
        for entry in entries[: min(_WORKFLOWS_LISTED, model.context_tokens // 800)]
        if (workflow := entry.loaded.workflow)
    ]
    return prompts.render("workflows", guided=model.guided, workflows=listed, more=len(entries) - len(listed))


class WorkflowTool(Tool[A]):
    repeatable = True

    def __init__(self, starter: Starter) -> None:
        self._starter, self._context, self._library = starter, starter.context, starter.library

    def narrow(self, access: Access) -> ToolSpec | None:
        """A small model is not offered these: it has enough to choose between."""
        return None

    def _briefing(self, news: str, run: Run, facts: list[Fact]) -> ToolOutput:
        after = preview(run, facts)
        return ToolOutput(f"{news}\n\n{brief(self._context, after)}".lstrip(), facts=tuple(facts), mark=mark_of(after))


def startable(library: Library) -> list[LibraryEntry]:
    """The workflows that the agent may start by itself."""
    return [entry for entry in library.entries() if entry.loaded.workflow and entry.loaded.workflow.auto_activate]


class _Activate(Arguments):
    name: str
    inputs: dict[str, Any] | None = None


class ActivateWorkflow(WorkflowTool[_Activate]):
    name = "activate_workflow"
    description = "Start a workflow for the user's request. Returns the first brief."
    arguments = _Activate

    async def run(self, arguments: _Activate, context: CallContext) -> ToolOutput:
        runs = self._context.runs
        if "@" in arguments.name:  # An earlier version may have weaker gates.
            raise ToolError("person_only", "Only the user can choose a version. Give the name alone.")
        if already_running(runs, arguments.name):
            return self._briefing("It is already running.", self._context.run, [])
        if run := abandoned_in_turn(runs, arguments.name):
            return self._briefing("The earlier run goes on.", run, decide(run, i.Resume(fresh=False)))
        entry = await asyncio.to_thread(self._library.get, arguments.name)
        if not entry.loaded.require().auto_activate:
            raise ToolError("person_only", f"Only the user can start this one, with /workflow {entry.name}.")
        request = self._context.chat.threads[MAIN].request
        task = request.text if request else ""
        facts = await self._starter.prepare(entry.path, task, arguments.inputs or {}, "agent", started_by="agent")
        return self._briefing("Started.", as_started(facts), facts)

    def narrow(self, access: Access) -> ToolSpec | None:
        if self._context.runs.live or not (names := [entry.name for entry in startable(self._library)]):
            return None
        parameters = {"type": "object", "properties": {"name": {"enum": names}}, "required": ["name"]}
        return ToolSpec(name=self.name, description="Start a workflow that the user asks for.", parameters=parameters)


class _Deactivate(Arguments):
    reason: str


class DeactivateWorkflow(WorkflowTool[_Deactivate]):
    name = "deactivate_workflow"
    description = "Abandon the running workflow. The user may be asked first."
    arguments = _Deactivate

    async def permit(self, arguments: _Deactivate, context: CallContext) -> None:
        run = self._context.runs.live
        if run is None:
            raise ToolError("no_run", "No workflow is running.")
        if run.start.started_by == "person":
            # With no scope, only a person can grant it.
            prompt = f"The agent wants to abandon the workflow {run.workflow.name}. Allow it?"
            ask = Ask(kind="permission", prompt=prompt, detail=arguments.reason)
            answer = await self._context.person.ask(f"{context.key}:deactivate", ask)
            if not answer.approve:
                raise ToolError("denied", f"The user wants the workflow to go on. {answer.text or ''}".strip())

    async def run(self, arguments: _Deactivate, context: CallContext) -> DeferredOutput:
        def abandon() -> ToolOutput:
            stop = i.Stop("cancelled", f"The agent abandoned it: {arguments.reason}", "agent")
            return self._briefing("", self._context.run, decide(self._context.run, stop))

        return abandon


class _Read(Arguments):
    name: str | None = None


class ReadWorkflow(WorkflowTool[_Read]):
    name = "read_workflow"
    description = "Read a workflow's definition. With no name: the library, and this run's progress."
    arguments = _Read

    async def run(self, arguments: _Read, context: CallContext) -> ToolOutput:
        run = self._context.runs.live
        if not arguments.name:
            library = await asyncio.to_thread(describe_library, self._library)
            return ToolOutput(f"{describe_run(self._context.runs.current)}\n\n{library}")
        if run and run.workflow.name == arguments.name:
            workflow = run.workflow
        else:
            workflow = (await asyncio.to_thread(self._library.get, arguments.name)).loaded.require()
        definition = workflow.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        return ToolOutput(json.dumps(definition, ensure_ascii=False))


class _Create(Arguments):
    path: str


class CreateWorkflow(WorkflowTool[_Create]):
    name = "create_workflow"
    description = "Validate a workspace folder that holds a WORKFLOW.md, and move it into the user's library."
    arguments = _Create
    repeatable = False

    async def run(self, arguments: _Create, context: CallContext) -> ToolOutput:
        workspace = context.access.workspace
        if not context.access.write_workspace:
            raise ToolError("read_only", "This stage is read-only, and moving the folder would change the workspace.")
        folder = real(workspace / arguments.path)
        folder = folder.parent if folder.name == "WORKFLOW.md" else folder
        home = self._context.settings.home
        parts = folder.relative_to(workspace).parts if folder.is_relative_to(workspace) else ()
        guarded = {".git", ".handrail"} & {part.lower() for part in parts}
        confined = context.access.confined  # Then the whole workspace lies in the data folder.
        in_data = not confined and (folder.is_relative_to(home) or home.is_relative_to(folder))
        if not parts or guarded or in_data or not stat.S_ISDIR(mode_of(folder, exact=confined)):
            raise ToolError("bad_path", "Give a folder of its own inside the workspace, outside .git and .handrail.")
        if any(is_among(it, [folder]) or is_among(folder, [it]) for it in context.access.hidden):
            raise ToolError("hidden", f"{arguments.path} holds hidden tests, so only the user can move it.")
        entry = await asyncio.to_thread(self._adopt_copy if confined else self._library.adopt, folder)
        warnings = "".join(f"\nWarning, line {problem.line}: {problem.message}" for problem in entry.loaded.problems)
        warnings += "".join(f"\nHint, line {hint.line}: {hint.message}" for hint in entry.loaded.hints)
        return ToolOutput(f"Saved as {entry.path}. The user can start it with /workflow {entry.name}.{warnings}")

    def _adopt_copy(self, folder: Path) -> LibraryEntry:
        """The library follows links, so it is shown only a copy that no command can reach."""
        with tempfile.TemporaryDirectory(prefix="handrail-") as scratch:
            copy = Path(scratch, folder.name)
            with file_errors(folder.name):
                copy_out(folder, copy, skipped=IGNORED, max_bytes=MAX_FOLDER_BYTES, max_entries=MAX_ENTRIES)
            try:
                entry = self._library.adopt(copy)
            except InvalidWorkflowError as error:
                raise InvalidWorkflowError(folder / FILE_NAME, error.problems) from None
        remove_original(folder)
        return entry


def is_told_by_events(tool: str, error: str | None) -> bool:
    """Not a call that went wrong before it was heard, as with bad arguments: only its own result tells of that."""
    return tool in REPORTING_TOOLS and (not error or error.startswith(VERDICTS))
