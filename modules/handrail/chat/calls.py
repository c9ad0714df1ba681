"""Taking a tool call from the model's arguments to a logged result. Every call gets one."""

import logging
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import ValidationError

from handrail.base.errors import BusyError, HandrailError, StoreError
from handrail.base.events import MAIN, Fact
from handrail.base.requests import Answer, Ask, Suspended
from handrail.base.text import bytes_within, clip_tokens, mask, one_line
from handrail.base.values import explain
from handrail.chat.agent import Agent, Chat
from handrail.chat.events import CallFinished, CallStarted
from handrail.chat.thread import Call, Thread
from handrail.llm.messages import AssistantMessage, ToolResult
from handrail.tools.tool import CallContext, Caller, DeferredOutput, Tool, ToolError, ToolOutput, parse_arguments

MAX_RESULT_TOKENS = 12_000

_log = logging.getLogger(__name__)


class Calls:
    def __init__(self, chat: Chat, agent: Agent) -> None:
        self._chat = chat
        self._journal = chat.journal
        self._agent = agent
        self._thread = chat.threads[agent.thread]
        offered = [*agent.tools, *(tool for plugin in agent.plugins for tool in plugin.tools())]
        self.tools: dict[str, Tool[Any]] = {tool.name: tool for tool in offered}

    async def settle(self, call: Call) -> None:
        """Run the call and log its result. Raises `Suspended` if it waits for a person."""
        try:
            outcome = await self._run(call)
        except (Suspended, StoreError, BusyError):
            raise
        except Exception as error:
            outcome = failure(error)
        await self._journal.decide(lambda: self._finish(call, outcome))

    async def _run(self, call: Call) -> ToolOutput | DeferredOutput:
        tool = self.tools.get(call.wire.name)
        if tool is None:
            raise ToolError("unknown_tool", f"There is no such tool. Use one of: {', '.join(self.tools)}.")
        again = self._thread.started == call.key
        if again and not tool.repeatable:
            raise _interrupted()
        for plugin in self._agent.plugins:
            plugin.before_tool(call)
        try:
            arguments = parse_arguments(tool, call.wire.arguments)
        except ValidationError as error:
            raise ToolError("bad_arguments", f"{explain(error)}. Correct the arguments and call it again.") from error
        only_reads = tool.repeatable
        await self._chat.find_secrets(call.wire.arguments)
        tool, context = self._chat.stand_in(tool), self._context(call)
        await tool.permit(arguments, context)
        async with self._chat.recording(context, tool.writes(arguments, context.access), self._agent.thread) as context:
            if not again:
                await self._journal.commit(CallStarted(thread=self._agent.thread, key=call.key))
            outcome = await tool.run(arguments, context)
        # A command may have made a .env file and printed it, and a search may have come upon a distant one.
        if isinstance(outcome, ToolOutput) and not outcome.seen and (not only_reads or ".env" in outcome.text):
            await self._chat.find_secrets(outcome.text)
        return outcome

    def _context(self, call: Call) -> CallContext:
        person = self._agent.person

        async def ask(name: str, what: Ask) -> Answer:
            assert person is not None
            return await person.ask(f"{call.key}:{name}", what)

        access = replace(self._agent.access_now(), masked=self._journal.secrets)
        may_call = partial(self._may_call, call)
        caller = Caller(bytes_within(self._result_tokens), self._thread.files, may_call, self._agent.model.guided)
        return CallContext(call.key, call.reply_seq, access, ask if person else None, caller)

    def _may_call(self, call: Call, name: str) -> bool:
        """Whether the tool of that name would be let through in this call's place."""
        reply = AssistantMessage(calls=(call.wire.model_copy(update={"name": name}),))
        try:
            for plugin in self._agent.plugins:
                plugin.before_tool(Call(call.reply_seq, 0, reply))
        except ToolError as error:
            if error.code != "tool_not_allowed":
                raise
            return False
        return name in self.tools

    @property
    def _result_tokens(self) -> int:
        return min(MAX_RESULT_TOKENS, self._agent.model.context_tokens // 6)

    def _finish(self, call: Call, outcome: ToolOutput | DeferredOutput) -> list[Fact]:
        if not isinstance(outcome, ToolOutput):
            try:
                outcome = outcome()
            except Exception as error:
                outcome = failure(error)
        # Mask first: a secret that the cut runs through would no longer be recognised.
        whole = mask(outcome.text, self._journal.secrets)
        text = clip_tokens(whole, self._result_tokens) if outcome.mark is None else whole
        seen = outcome.seen if text == whole else None
        result = ToolResult(call_id=call.wire.id, text=text, error=outcome.error, mark=outcome.mark)
        return [*outcome.facts, CallFinished(thread=self._agent.thread, key=call.key, result=result, seen=seen)]


def failure(error: Exception, *facts: Fact) -> ToolOutput:
    if isinstance(error, HandrailError):
        error = ToolError(error.code, str(error))
    elif not isinstance(error, ToolError):
        _log.error("A tool call failed", exc_info=error)
        error = ToolError("tool_failed", f"The tool failed ({one_line(str(error), 300)}). Try another way.")
    retry = "a retry may help" if error.retry else "the same call will fail again"
    return ToolOutput(f"Error ({error.code}; {retry}): {error}", error=error.code, facts=facts)


def abandon(thread: Thread, repeatable: Collection[str], name: str = MAIN) -> list[Fact]:
    """Results for a thread's open calls, when the turn is cut short."""
    not_run = ToolError("interrupted", "The turn moved on without this call. Make it again if need be.", retry=True)
    facts: list[Fact] = []
    for call in thread.open_calls:
        unknown = call.key == thread.started and call.wire.name not in repeatable
        outcome = failure(_interrupted() if unknown else not_run)
        result = ToolResult(call_id=call.wire.id, text=outcome.text, error=outcome.error)
        facts.append(CallFinished(thread=name, key=call.key, result=result))
    return facts


def _interrupted() -> ToolError:
    return ToolError(
        "interrupted",
        "Handrail was stopped during this call, so it may already have happened, wholly or in part. "
        "Look at its effects before you repeat it.",
        retry=True,
    )
