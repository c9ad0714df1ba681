"""The agent loop. It keeps no state of its own, so running it again after a crash or a wait just carries on."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from handrail.base.errors import ContextOverflowError, ModelError
from handrail.base.events import Fact, ModelUsed, Notice
from handrail.chat import text_calls
from handrail.chat.agent import Agent, Chat, Plugin
from handrail.chat.calls import Calls
from handrail.chat.compaction import compact
from handrail.chat.cycles import current_cycle, without_repeats
from handrail.chat.events import MessageAdded, PromptFixed, Replied
from handrail.chat.thread import Call, Thread
from handrail.llm.messages import UserMessage
from handrail.llm.model import Guide, ModelRequest
from handrail.tools.tool import A, Tool, ToolError, parse_arguments

MAX_REPLIES = 500

MAX_REMINDERS = 2


class TurnLimitError(Exception):
    """The loop's own limits, which hold whatever a workflow allows."""

    _REPEATING = "with the same arguments and the same results, even after a warning."

    def __init__(self, repeated: Sequence[str] = ()) -> None:
        """`repeated` names the tools of a cycle. Without one, it is the number of replies that is at its limit."""
        cycle = f"The agent kept calling {', '.join(repeated)} {self._REPEATING}"
        super().__init__(cycle if repeated else f"The turn reached its limit of {MAX_REPLIES} replies.")

    @classmethod
    def explains(cls, detail: str) -> bool:
        """Whether the reason that was logged for a stop is one of these."""
        return detail.endswith((str(cls()), cls._REPEATING))


class Loop:
    def __init__(self, chat: Chat, agent: Agent) -> None:
        self._chat = chat
        self._agent = agent
        self._thread = chat.threads[agent.thread]
        self._calls = Calls(chat, agent)

    async def run(self, take_messages: Callable[[], Awaitable[None]] | None = None) -> None:
        """Work until the model or a plugin ends the turn. Raises `Suspended` when it waits for a person."""
        thread, plugins = self._thread, self._agent.plugins
        while True:
            while thread.open_calls:
                await self._calls.settle(thread.open_calls[0])
            if take_messages:
                await take_messages()
            if thread.at_rest and not await self._must_continue():
                return
            for plugin in plugins:
                if not await plugin.before_model(thread):
                    return
            if thread.replies >= MAX_REPLIES:
                raise TurnLimitError
            await self._check_for_cycle()
            # The last quarter of the window is left for a brief and the reply.
            if thread.tokens > self._agent.model.context_tokens * 3 // 4:
                await compact(self._chat, self._agent)
            try:
                await self._reply()
            except ContextOverflowError:
                if not (await compact(self._chat, self._agent, everything=True) or await self._fix_prompt()):
                    raise
                await self._reply()

    async def _check_for_cycle(self) -> None:
        thread = self._thread
        if (cycle := current_cycle(thread)) is None:
            return
        if cycle.must_stop:
            raise TurnLimitError(cycle.tools)
        if cycle.needs_warning and (mark := f"repeating:{thread.record[-1][0].key}") not in thread.marks:
            text = self._chat.prompts.render("repeating", tools=cycle.tools, times=cycle.times, waits=cycle.waits)
            await self._chat.journal.commit(_from_handrail(self._agent, text, mark))

    async def _correct_text_call(self) -> None:
        """Ask for a real tool call. Corrections are counted from the last real call or the user's last message."""
        thread = self._thread
        since = max(thread.asked_seq, thread.record[-1][0].reply_seq if thread.record else 0)
        marks = [f"text-call:{since}:{number}" for number in range(text_calls.MAX_CORRECTIONS)]
        if (mark := next((it for it in marks if it not in thread.marks), None)) is None:
            raise ModelError(text_calls.CAUSE)
        notices = [Notice(text=text_calls.NOTICE)] if mark == marks[0] else []
        correction = _from_handrail(self._agent, self._chat.prompts.render("text-call"), mark)
        await self._chat.journal.commit(*notices, correction)

    async def _must_continue(self) -> bool:
        if text_calls.has_text_call(self._thread.messages[-1].text, self._calls.tools):
            await self._correct_text_call()
            return True
        for plugin in self._agent.plugins:
            await self._chat.journal.decide(partial(plugin.on_stop, self._thread))
            if not self._thread.at_rest:
                return True
        return False

    async def _reply(self) -> None:
        name, model = self._agent.thread, self._agent.model
        request = await self._request()
        try:
            reply = await model.reply(request, partial(self._chat.on_draft, name))
        except ModelError:
            self._chat.on_draft(name, "")
            raise
        await self._chat.journal.commit(
            Replied(thread=name, message=reply.message, context_tokens=reply.context_tokens, cut_off=reply.cut_off),
            ModelUsed(thread=name, model=model.name, usage=reply.usage, calls=len(reply.message.calls)),
        )

    async def _fix_prompt(self) -> bool:
        """Log the system prompt and the tools. False if they are unchanged; a smaller window can shorten them."""
        agent = self._agent
        sections = [agent.instructions, *[await plugin.instructions() for plugin in agent.plugins]]
        specs = tuple(tool.spec() for tool in self._calls.tools.values())
        prompt = PromptFixed(thread=agent.thread, system="\n\n".join(filter(None, sections)), tools=specs)
        if is_new := prompt != self._thread.prompt:
            await self._chat.journal.commit(prompt)
        return is_new

    async def _request(self) -> ModelRequest:
        agent, thread, journal = self._agent, self._thread, self._chat.journal
        if thread.prompt is None:
            await self._fix_prompt()
        for plugin in agent.plugins:
            if facts := await plugin.context(thread):
                await journal.commit(*facts)
        assert thread.prompt is not None
        return ModelRequest(
            system=thread.prompt.system,
            tools=thread.prompt.tools,
            messages=tuple(thread.messages),
            cache_key=journal.conversation_id,
            guide=self._guide() if agent.model.guided else None,
            temperature=agent.temperature,
            payer=self._chat.payer,
            whole_text=agent.whole_text,
        )

    def _guide(self) -> Guide:
        access = self._agent.access_now()
        tools = self._calls.tools
        specs = filter(None, (tool.narrow(access) for tool in tools.values()))
        guide = Guide([new for spec in specs if (new := without_repeats(spec, self._thread, tools))], may_speak=True)
        for plugin in self._agent.plugins:
            guide = plugin.guide(guide)
        return guide


async def get_answer(chat: Chat, agent: Agent, task: str, tool: Tool[A], max_rounds: int) -> A | None:
    """Set the agent to `task`, on its own thread, until a call to `tool` succeeds; returns that call's arguments.

    None if one of the agent's plugins ended the turn first. Providers can't be made to call a tool, so the agent is
    asked again. Raises `ModelError` if it will not answer.
    """
    thread = chat.threads[agent.thread]
    if thread.request is None:
        await chat.journal.commit(MessageAdded(thread=agent.thread, message=UserMessage(text=task)))
    required = _RequireAnswer(chat, agent, tool, max_rounds)
    try:
        await Loop(chat, replace(agent, plugins=[required, *agent.plugins])).run()
    except TurnLimitError as error:
        raise ModelError(str(error)) from error
    call = required.answer()
    return parse_arguments(tool, call.wire.arguments) if call else None


class _RequireAnswer(Plugin):
    def __init__(self, chat: Chat, agent: Agent, tool: Tool[Any], max_rounds: int) -> None:
        self._prompts = chat.prompts
        self._agent = agent
        self._thread = chat.threads[agent.thread]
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
        return _from_handrail(self._agent, text, "last-round" if last else None)


def _from_handrail(agent: Agent, text: str, mark: str | None) -> Fact:
    return MessageAdded(thread=agent.thread, message=UserMessage(text=text, origin="handrail", mark=mark))
