"""The workflow plugin: how a run takes part in the agent loop."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from handrail.base.events import MAIN, Fact
from handrail.base.folders import own_folder
from handrail.base.prompts import Prompts
from handrail.base.text import one_line
from handrail.chat.events import MessageAdded
from handrail.chat.plugin import Plugin
from handrail.chat.thread import Call, Thread
from handrail.llm.messages import UserMessage
from handrail.llm.model import Guide, Model
from handrail.plugin.activation import check_allowed, permission_to_start
from handrail.plugin.tools import ActivateWorkflow, CreateWorkflow, DeactivateWorkflow, ReadWorkflow, startable
from handrail.run import rules
from handrail.run.fold import preview
from handrail.run.state import Run
from handrail.stages.brief import brief, mark_of
from handrail.stages.context import RunContext
from handrail.stages.report import ReportStage
from handrail.stages.survey import survey
from handrail.tools.tool import Access, Tool, ToolError
from handrail.workflow.library import Library
from handrail.workflow.schema import Stage

_WORKFLOWS_LISTED = 40


class WorkflowPlugin(Plugin):
    def __init__(self, context: RunContext, other_tools: Iterable[str] | None) -> None:
        self.library = Library(own_folder(context.settings.home, context.owner), context.workspace)
        self.tool_names = None if other_tools is None else set(other_tools)
        self._context = context
        self._journal = context.chat.journal
        self._cleared: str | None = None
        self._tools: list[Tool[Any]] = [
            ActivateWorkflow(context, self.library, self.tool_names),
            ReportStage(context),
            DeactivateWorkflow(context, self.library),
            ReadWorkflow(context, self.library),
            CreateWorkflow(context, self.library),
        ]
        self._always_allowed = {"ask_user", *(tool.name for tool in self._tools)}
        if self.tool_names is not None:
            self.tool_names |= self._always_allowed
        for run in context.runs.all.values():
            context.mask_secrets(run)

    def tools(self) -> Sequence[Tool[Any]]:
        return self._tools

    async def instructions(self) -> str:
        return await describe_startable(self.library, self._context.chat.prompts, self._context.model())

    async def before_model(self, thread: Thread) -> bool:
        context = self._context
        if context.runs.live:
            await self.get_permission(context.run)
        if context.runs.live and rules.limit_reached(context.run, now := time.time()):
            await self._journal.decide(lambda: rules.limit_reached(context.run, now))
        run = self._just_ended(thread)
        if run is None or (run.end and run.end.by == "agent"):
            return True
        return run.status == "done" and (run.start.started_by == "agent" or thread.replied_seq < run.moved_seq)

    async def context(self, thread: Thread) -> Sequence[Fact]:
        run = self._context.runs.current
        facts: list[Fact] = []
        if run and run.live and not run.visit.surveyed:
            facts.append(await survey(self._context, run))
        if run and mark_of(run) not in thread.marks:
            facts.append(_say(brief(self._context, run), mark_of(run)))
        return facts

    def guide(self, guide: Guide) -> Guide:
        if run := self._context.runs.live:
            kept = [spec for spec in guide.tools if spec.name == ReportStage.name or _lists(run.visit.stage, spec.name)]
            return Guide(kept, may_speak=False)
        return Guide([], may_speak=True) if self._is_closing() else guide

    def limit(self, access: Access) -> Access:
        run = self._context.runs.live
        return self._context.access(run) if run else access

    def before_tool(self, call: Call) -> None:
        run, name = self._context.runs.current, call.wire.name
        if run is None:
            return
        if call.reply_seq < run.moved_seq and not (run.end and run.end.by == "agent"):
            raise ToolError("stale_call", "Not run: the workflow moved after you wrote this call. See where it is now.")
        if self._is_closing():
            raise ToolError("run_done", "Not run: the workflow has passed its last gate. Close with text alone.")
        if name == ReportStage.name and any(other.name == name for other in call.reply.calls[: call.index]):
            raise ToolError("second_report", "Only the first report in a reply counts.")
        if run.live and name not in self._always_allowed and not _lists(stage := run.visit.stage, name):
            allowed = ", ".join([*(stage.tools or ()), "ask_user"])
            raise ToolError("tool_not_allowed", f"Stage {stage.id} allows only the workflow tools and: {allowed}.")

    def on_stop(self, thread: Thread) -> Sequence[Fact]:
        run = self._context.runs.live
        if run is None:
            return ()
        facts = rules.on_silence(run)
        if not preview(run, facts).live:
            return facts
        if stopped := rules.limit_reached(run, time.time()):
            return stopped
        return [*facts, _say(self._context.chat.prompts.render("reminder", stage=run.visit.stage))]

    def _just_ended(self, thread: Thread) -> Run | None:
        """The run, if it has ended and the user has not spoken since."""
        run = self._context.runs.current
        return run if run and run.end and run.moved_seq > thread.asked_seq else None

    def _is_closing(self) -> bool:
        """Not for a host, whose turns may never be seen to end."""
        if self._context.hosted:
            return False
        run = self._just_ended(self._context.chat.threads[MAIN])
        return run is not None and run.status == "done" and run.start.started_by == "person"

    async def get_permission(self, run: Run) -> None:
        if self._cleared == run.id:
            return
        # The settings may have changed since the run began.
        check_allowed(self._context, run.workflow)
        store, ask, owner = self._context.store, permission_to_start(run), self._context.owner
        grant = f"{owner}:{run.start.hash}" if owner else run.start.hash
        if ask and not await store.is_granted(grant):
            answer = await self._context.person.ask(f"{run.id}:{run.resumes}:access", ask)
            if not answer.approve:
                detail = "The access that the workflow asks for was refused."
                await self._journal.decide(lambda: rules.stop(self._context.run, "cancelled", detail, "person"))
                return
            # A flag speaks for one command, not for every later run.
            if answer.by != "--yes":
                await store.grant(grant)
        self._cleared = run.id


async def describe_startable(library: Library, prompts: Prompts, model: Model) -> str:
    entries = await asyncio.to_thread(startable, library)
    listed = [
        {"name": entry.name, "description": one_line(entry.description, 300), "inputs": list(workflow.inputs)}
        for entry in entries[: min(_WORKFLOWS_LISTED, model.context_tokens // 800)]
        if (workflow := entry.loaded.workflow)
    ]
    return prompts.render("workflows", guided=model.guided, workflows=listed, more=len(entries) - len(listed))


def _lists(stage: Stage, tool: str) -> bool:
    return stage.tools is None or any(fnmatchcase(tool, glob) for glob in stage.tools)


def _say(text: str, mark: str | None = None) -> MessageAdded:
    return MessageAdded(message=UserMessage(text=text, origin="handrail", mark=mark))
