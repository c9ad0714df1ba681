"""The tools with which an agent starts, stops, reads and writes workflows."""

import asyncio
import json
import stat
import tempfile
from pathlib import Path
from typing import Any

from pydantic import Field

from handrail.authoring.library import Library, LibraryEntry
from handrail.base.events import MAIN, Fact
from handrail.base.requests import Ask
from handrail.llm.messages import ToolSpec
from handrail.run import inputs as i
from handrail.run.conflicts import abandoned_in_turn, already_running
from handrail.run.decide import decide
from handrail.run.fold import as_started, preview
from handrail.run.state import Run
from handrail.runtime.activation import Starter
from handrail.runtime.progress import describe_library, describe_run
from handrail.stages.brief import brief, mark_of
from handrail.tools.copy_out import copy_out, remove_original
from handrail.tools.descriptors import mode_of
from handrail.tools.paths import file_errors
from handrail.tools.protected_paths import real
from handrail.tools.tool import A, Access, Arguments, CallContext, DeferredOutput, Tool, ToolError, ToolOutput
from handrail.workflow.files import FILE_NAME, IGNORED, MAX_ENTRIES, MAX_FOLDER_BYTES
from handrail.workflow.parser import InvalidWorkflowError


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
    description = "Start a workflow from the library for the user's request. Returns the first stage's brief."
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
    description = "Abandon the running workflow, unfinished. If the user started it, they are asked first."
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
    path: str = Field(description="A folder in the workspace that holds a WORKFLOW.md.")


class CreateWorkflow(WorkflowTool[_Create]):
    name = "create_workflow"
    description = "Validate a workflow folder and move it into the user's library."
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
        entry = await asyncio.to_thread(self._adopt_copy if confined else self._library.adopt, folder)
        warnings = "".join(f"\nWarning, line {problem.line}: {problem.message}" for problem in entry.loaded.problems)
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
