"""The agent loop. It keeps no state of its own, so running it again after a crash or a wait just carries on."""

from collections.abc import Awaitable, Callable
from functools import partial

from handrail.base.errors import ContextOverflowError, ModelError
from handrail.base.events import ModelUsed
from handrail.chat.agent import Agent, Chat
from handrail.chat.calls import Calls
from handrail.chat.compaction import compact, is_full
from handrail.chat.events import PromptFixed, Replied
from handrail.chat.repeats import without_repeats
from handrail.llm.model import Guide, ModelRequest

MAX_REPLIES = 500


class TurnLimitError(Exception):
    def __init__(self) -> None:
        super().__init__(f"The turn reached its limit of {MAX_REPLIES} replies.")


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
            if thread.at_rest and not await self._is_sent_back():
                return
            for plugin in plugins:
                if not await plugin.before_model(thread):
                    return
            if thread.replies >= MAX_REPLIES:
                raise TurnLimitError
            if is_full(thread, self._agent.model):
                await compact(self._chat, self._agent)
            try:
                await self._reply()
            except ContextOverflowError:
                if not (await compact(self._chat, self._agent, everything=True) or await self._fix_prompt()):
                    raise
                await self._reply()

    async def _is_sent_back(self) -> bool:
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
            Replied(thread=name, message=reply.message, context_tokens=reply.context_tokens),
            ModelUsed(thread=name, model=model.name, usage=reply.usage, calls=len(reply.message.calls)),
        )

    async def _fix_prompt(self) -> bool:
        """False if it comes out as it was. A prompt that was written for a larger window may now be shorter."""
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
