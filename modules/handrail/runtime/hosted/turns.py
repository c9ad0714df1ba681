"""The phases of the agent loop, one at a time, for a host that runs the loop itself.

Everything for the host's model goes onto the main thread as usual, and `tell` hands over what is new there. So a
sign-off that is given in another process, or a stage that is passed by hand, reaches the model like any result.
"""

from contextlib import suppress

from handrail.base.events import Fact, ModelUsed, TurnEnded, TurnStarted, Usage
from handrail.base.requests import Suspended
from handrail.base.text import mask
from handrail.chat.agent import Agent
from handrail.chat.calls import Calls
from handrail.chat.events import MessageAdded, Replied
from handrail.chat.host_events import HostTold
from handrail.llm.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from handrail.run.halts import on_message
from handrail.runtime.hosted.news import untold
from handrail.runtime.hosted.tools import PauseForUser
from handrail.runtime.plugin import WorkflowPlugin
from handrail.runtime.state import State
from handrail.stages.brief import brief, mark_of
from handrail.stages.context import RunContext


class HostedTurns:
    def __init__(self, state: State, context: RunContext, workflows: WorkflowPlugin) -> None:
        self._state = state
        self._context = context
        self._workflows = workflows
        self._journal = context.chat.journal

    async def settle(self, agent: Agent) -> None:
        """Raises `Suspended` when a call waits for a person."""
        calls = Calls(self._context.chat, agent)
        while self._state.main.open_calls:
            await calls.settle(self._state.main.open_calls[0])

    async def keep_up(self) -> None:
        """What must be logged before the host touches anything: a permission to start, the survey and the brief."""
        if self._state.main.open_calls:
            return
        with suppress(Suspended):
            if self._context.runs.live:
                await self._workflows.clearance.get()
            await self._journal.commit(*await self._workflows.context(self._state.main))

    async def begin_round(self) -> None:
        """Stops the run if a limit is reached."""
        if not (self._state.requests.open or self._state.main.open_calls):
            await self._journal.commit(*self._turn())
            with suppress(Suspended):
                await self._workflows.before_model(self._state.main)
            await self.keep_up()

    async def end_turn(self) -> None:
        if self._state.in_turn and not self._state.requests.open:
            await self._journal.commit(TurnEnded())

    async def hear(self, text: str, mark: str | None = None) -> None:
        """With a `mark`, the words are the model's own, which resume nothing."""
        heard = MessageAdded(message=UserMessage(text=text, mark=mark))
        await self._journal.decide(
            lambda: [*([] if mark else on_message(self._state.runs.current)), *self._turn(), heard]
        )

    async def count_round(self, calls: int) -> None:
        used = ModelUsed(model=self._state.host.host if self._state.host else "", usage=Usage(), calls=calls)
        await self._journal.commit(*self._turn(), used)

    async def open_call(self, name: str, arguments: str) -> None:
        call = ToolCall(id=f"call-{self._state.seq}", name=name, arguments=arguments)
        await self._journal.commit(*self._turn(), Replied(message=AssistantMessage(calls=(call,))))

    async def stop(self, text: str) -> bool:
        """The model has ended its turn. False if it is sent back, with a reminder for `tell`."""
        state, main = self._state, self._state.main
        if state.requests.open:
            return True
        if text.strip():
            await self._journal.commit(Replied(message=AssistantMessage(text=text)))
        last = main.record[-1][0] if main.record else None
        if not (last and last.wire.name == PauseForUser.name and last.reply_seq > main.asked_seq):
            await self._journal.decide(lambda: self._workflows.on_stop(main))
            if self._context.current:
                return False
        await self.keep_up()
        await self.end_turn()
        return True

    async def tell(self, *, brief_again: bool = False, peek: bool = False) -> tuple[str, bool]:
        """The news, and whether it holds a failed result."""
        news, run = untold(self._state), self._state.runs.live
        texts = [message.text for message in news]
        if brief_again and run and all(message.mark != mark_of(run) for message in news):
            texts.append(mask(brief(self._context, run), self._journal.secrets))
        if news and not peek:
            await self._journal.commit(HostTold(messages=len(self._state.main.messages)))
        return "\n\n".join(texts), any(isinstance(message, ToolResult) and message.error for message in news)

    def _turn(self) -> list[Fact]:
        return [] if self._state.in_turn else [TurnStarted()]
