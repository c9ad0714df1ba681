"""Getting one structured answer from an agent. Providers can't be made to call a tool, so it is asked again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from handrail.base.errors import ModelError
from handrail.base.events import Fact
from handrail.chat.agent import Agent, Chat
from handrail.chat.events import MessageAdded
from handrail.chat.loop import Loop, TurnLimitError
from handrail.chat.plugin import Plugin
from handrail.chat.thread import Call, Thread
from handrail.llm.messages import UserMessage
from handrail.llm.model import Guide
from handrail.tools.json_arguments import parse_arguments
from handrail.tools.tool import A, Tool, ToolError

MAX_REMINDERS = 2


async def get_answer(chat: Chat, agent: Agent, task: str, tool: Tool[A], max_rounds: int) -> A | None:
    """Set the agent to `task`, on its own thread, until a call to `tool` succeeds; returns that call's arguments.

    None if one of the agent's plugins ended the turn first. Raises `ModelError` if the agent will not answer.
    """
    thread = chat.threads[agent.thread]
    if thread.request is None:
        await chat.journal.commit(MessageAdded(thread=agent.thread, message=UserMessage(text=task)))
    required = _RequireAnswer(chat, agent.thread, tool, max_rounds)
    try:
        await Loop(chat, replace(agent, plugins=[required, *agent.plugins])).run()
    except TurnLimitError as error:
        raise ModelError(str(error)) from error
    call = required.answer()
    return parse_arguments(tool, call.wire.arguments) if call else None


class _RequireAnswer(Plugin):
    def __init__(self, chat: Chat, name: str, tool: Tool[Any], max_rounds: int) -> None:
        self._prompts = chat.prompts
        self._name = name
        self._thread = chat.threads[name]
        self._tool = tool
        self._max_rounds = max_rounds

    def answer(self) -> Call | None:
        record = self._thread.record
        return next((call for call, result in record if call.wire.name == self._tool.name and not result.error), None)

    def tools(self) -> Sequence[Tool[Any]]:
        return [self._tool]

    async def before_model(self, thread: Thread) -> bool:
        if self.answer():
            return False
        if thread.replies >= self._max_rounds:
            raise ModelError(f"It gave no valid answer in {self._max_rounds} replies.")
        return True

    async def context(self, thread: Thread) -> Sequence[Fact]:
        return [self._reminder(last=True)] if self._is_last_round() and "last-round" not in thread.marks else []

    def guide(self, guide: Guide) -> Guide:
        tools = [spec for spec in guide.tools if spec.name == self._tool.name or not self._is_last_round()]
        return Guide(tools, may_speak=False)

    def before_tool(self, call: Call) -> None:
        if self.answer():
            raise ToolError("already_answered", "Your first answer stands.")

    def on_stop(self, thread: Thread) -> Sequence[Fact]:
        silent = thread.replies - len({call.reply_seq for call, _ in thread.record})
        if silent > MAX_REMINDERS:
            raise ModelError(f"It did not call {self._tool.name}, though it was asked {silent} times.")
        return [self._reminder(last=False)]

    def _is_last_round(self) -> bool:
        return self._thread.replies == self._max_rounds - 1

    def _reminder(self, *, last: bool) -> Fact:
        text = self._prompts.render("answer-now", tool=self._tool.name, last=last)
        message = UserMessage(text=text, origin="handrail", mark="last-round" if last else None)
        return MessageAdded(thread=self._name, message=message)
