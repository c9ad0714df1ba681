"""The phases of the agent loop, one at a time, for a host that runs the loop itself.

Everything for the host's model goes onto the main thread as usual, and `tell` hands over what is new there. So a
sign-off that is given in another process, or a stage that is passed by hand, reaches the model like any result.
"""

from contextlib import suppress

from handrail.base.events import Fact, ModelUsed, TurnEnded, TurnStarted, Usage
from handrail.base.requests import Suspended
from handrail.base.text import mask
from handrail.chat.events import HostTold, MessageAdded, Replied
from handrail.llm.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from handrail.run.halts import on_message
from handrail.runtime.conversation import Conversation
from handrail.runtime.host_agent import PauseForUser, untold
from handrail.stages.brief import brief, mark_of


class HostTurns:
    def __init__(self, conversation: Conversation) -> None:
        self._state = conversation.state
        self._context = conversation.context
        self._workflows = conversation.workflows
        self._journal = conversation.context.chat.journal

    async def begin_round(self) -> None:
        """Stops the run if a limit is reached."""
        if not (self._state.requests.open or self._state.main.open_calls):
            await self._journal.commit(*self._turn())
            with suppress(Suspended):
                await self._workflows.before_model(self._state.main)
            await self._workflows.prepare_stage()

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
        await self._workflows.prepare_stage()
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
