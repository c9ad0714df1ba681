"""The workflow plugin: how a run takes part in the agent loop."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from handrail.authoring.library import Library
from handrail.base.events import MAIN, Fact
from handrail.base.prompts import Prompts
from handrail.base.requests import Suspended
from handrail.base.text import one_line
from handrail.chat.plugin import Plugin
from handrail.chat.thread import Call, Thread
from handrail.gate.gate import ReportTool
from handrail.kinds.working import Working, tell
from handrail.llm.model import Guide, Model
from handrail.run.halts import holds_chat, no_tools_text
from handrail.runtime.access import StartPermission
from handrail.runtime.activation import Starter
from handrail.runtime.tools import ActivateWorkflow, CreateWorkflow, DeactivateWorkflow, ReadWorkflow, startable
from handrail.stages.brief import brief, ended_in_chat, mark_of
from handrail.stages.context import RunContext
from handrail.tools.tool import Access, Tool, ToolError

_WORKFLOWS_LISTED = 40
_OTHER_TOOLS = (DeactivateWorkflow, ReadWorkflow, CreateWorkflow)


class WorkflowPlugin(Plugin):
    def __init__(self, context: RunContext, other_tools: Iterable[str] | None) -> None:
        own = {"ask_user", ReportTool.name, *(tool.name for tool in (ActivateWorkflow, *_OTHER_TOOLS))}
        self.starter = starter = Starter(context, None if other_tools is None else {*other_tools, *own})
        self.start_permission = StartPermission(context)
        self._context = context
        self._tools = [ActivateWorkflow(starter), ReportTool(context), *(tool(starter) for tool in _OTHER_TOOLS)]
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
