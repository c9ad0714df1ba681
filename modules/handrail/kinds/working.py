"""How a stage takes part in an agent's loop: its brief, its limits and its reminders. The same for every agent."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from handrail.base.events import MAIN, Fact
from handrail.chat.agent import Plugin
from handrail.chat.events import MessageAdded
from handrail.chat.thread import Call, Thread
from handrail.gate.gate import ReportTool
from handrail.llm.messages import UserMessage
from handrail.llm.model import Guide
from handrail.run import inputs as i
from handrail.run.decide import decide
from handrail.run.fold import preview
from handrail.stages.brief import brief, mark_of
from handrail.stages.context import MovedOn, RunContext
from handrail.stages.survey import survey
from handrail.tools.tool import Access, ToolError
from handrail.workflow.terms import allows


class Working(Plugin):
    def __init__(self, context: RunContext, way_out: str, always_allowed: Collection[str] = ()) -> None:
        """`way_out` is the tool that reports."""
        self._context = context
        self._way_out = way_out
        self._always_allowed = {way_out, "ask_user", *always_allowed}

    async def before_model(self, thread: Thread) -> bool:
        if self._limit_reached():
            await self._context.chat.journal.decide(self._limit_reached)
        return self._context.current is not None

    async def context(self, thread: Thread) -> Sequence[Fact]:
        context = self._context
        while (visit := context.current) and not visit.surveyed:
            with suppress(MovedOn):
                await context.at(visit).give(await survey(context, context.run, visit))
        return [*self._brief(thread), *self._unread(thread)]

    def guide(self, guide: Guide) -> Guide:
        tools = self._context.visit.gated.tools
        return Guide([it for it in guide.tools if it.name == self._way_out or allows(tools, it.name)], may_speak=False)

    def limit(self, access: Access) -> Access:
        visit = self._context.current
        return self._context.access(self._context.run, visit) if visit else access

    def before_tool(self, call: Call) -> None:
        name, visit = call.wire.name, self._context.current
        if name == self._way_out and any(other.name == name for other in call.reply.calls[: call.index]):
            raise ToolError("second_report", "Only the first report in a reply counts.")
        if visit is None and self._context.focus:
            raise MovedOn
        if visit and name == self._way_out and self._unread(self._context.chat.threads[visit.thread]):
            raise ToolError("unread_message", "The user has just sent you a message. Read it, then report.")
        if visit and name not in self._always_allowed and not allows(visit.gated.tools, name):
            allowed = f"the workflow tools and: {', '.join([*(visit.gated.tools or ()), 'ask_user'])}"
            raise ToolError("tool_not_allowed", f"Stage {visit.stage.id} allows only {allowed}.")

    def on_stop(self, thread: Thread) -> Sequence[Fact]:
        if (visit := self._context.current) is None:
            return ()
        if unseen := [*self._brief(thread), *self._unread(thread)]:
            return unseen
        run, render = self._context.run, self._context.chat.prompts.render
        facts = decide(run, i.Silence(visit.id))
        if not preview(run, facts).live:
            return facts
        if stopped := self._limit_reached():
            return stopped
        if self._way_out == ReportTool.name:
            return [*facts, tell(render("reminder", stage=visit.stage), thread=visit.thread)]
        return [*facts, tell(render("answer-now", tool=self._way_out, last=False), thread=visit.thread)]

    def _brief(self, thread: Thread) -> list[Fact]:
        context, visit = self._context, self._context.current
        if visit is None or (mark := mark_of(context.run, visit)) in thread.marks:
            return []
        return [tell(brief(context, context.run, visit), mark, visit.thread)]

    def _unread(self, thread: Thread) -> list[Fact]:
        """People's messages to the agent that are not in its view: new ones, and those that compaction has removed."""
        if (visit := self._context.current) is None:
            return []
        render = self._context.chat.prompts.render
        marks = ((f"addressed:{self._context.run.first_id}:{visit.id}:{n}", it) for n, it in enumerate(visit.messages))
        unread = ((mark, text) for mark, text in marks if mark not in thread.marks)
        return [tell(render("addressed", text=text), mark, visit.thread) for mark, text in unread]

    def _limit_reached(self) -> list[Fact]:
        visit = self._context.current
        return decide(self._context.run, i.NextReply(visit.id)) if visit else []


def tell(text: str, mark: str | None = None, thread: str = MAIN) -> MessageAdded:
    return MessageAdded(thread=thread, message=UserMessage(text=text, origin="handrail", mark=mark))
