"""What each of a host's steps does to its conversation."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

from handrail.base.errors import UsageError
from handrail.base.events import Notice
from handrail.base.requests import Request
from handrail.gate.report_tool import ReportTool
from handrail.hosts.connection import TIMER_SECONDS, HostConnection
from handrail.hosts.rounds import STALE, Rounds
from handrail.hosts.turns import HostTurns
from handrail.runtime.commands import Command, Observe, parse
from handrail.runtime.conversation import Conversation
from handrail.runtime.host_agent import limits_of, stopped_text, untold, waiting_text
from handrail.runtime.tools import ActivateWorkflow, ReadWorkflow
from handrail.stages.brief import mark_of

NOT_RUN = "This call was not run, since the workflow was waiting for a person. What follows is not its result."
_ACCOUNT = "account"
"""Marks a request that is in the model's words."""


@dataclass(frozen=True)
class ToolReply:
    text: str
    """For the model."""
    is_error: bool = False
    waiting: Request | None = None
    """What a person has to answer before the run goes on."""


def not_run(reply: ToolReply) -> ToolReply:
    """For a call that was turned away and then given the outcome of an earlier one, which could pass for its own."""
    return reply if reply.text.startswith(NOT_RUN) else replace(reply, text=f"{NOT_RUN}\n\n{reply.text}")


class Steps:
    def __init__(self, link: HostConnection, user: str) -> None:
        self.rounds = Rounds()
        self._link = link
        self._user = user
        self._unlogged: str | None = None
        """The user's latest message, while there is no conversation to log it in."""

    async def hear(self, text: str) -> None:
        self.rounds.end_round()
        self._unlogged = text
        await self.catch_up()

    async def catch_up(self) -> None:
        """Log what is waiting to be, and tell nothing."""
        if await self._link.listing():
            async with self._held(finish_calls=False):
                pass

    async def slash_command(self, text: str) -> ToolReply:
        self.rounds.end_round()
        self._unlogged = None
        async with self._held(finish_calls=False) as conversation:
            await HostTurns(conversation).end_turn()
            try:
                facts = await conversation.handle(parse(text, self._user))
                said = [fact.text for fact in facts if isinstance(fact, Notice)]
            except UsageError as error:
                said = [str(error)]
            return await self._tell(conversation, *(f"[Handrail] Tell the user this:\n{it}" for it in said))

    async def command(self, command: Command | None, *, brief_again: bool = False, peek: bool = False) -> ToolReply:
        """With `peek`, the news stays untold."""
        async with self._held() as conversation:
            if command:
                await conversation.handle(command)
            return await self._tell(conversation, brief_again=brief_again, peek=peek)

    async def begin_round(self, messages: object) -> ToolReply:
        reply = ToolReply("")
        if await self._link.listing():
            async with self._held() as conversation:
                await HostTurns(conversation).begin_round()
                run = conversation.state.runs.live
                reply = await self._tell(conversation, brief_again=bool(run and mark_of(run) not in str(messages)))
        return reply

    async def call(self, name: str, arguments: str, *, lent: bool) -> ToolReply:
        """One of Handrail's tools. One that is `lent` does the agent's work, so it is held up as the host's own are."""
        rounds, written_at, is_report = self.rounds, self.rounds.written_at(), name == ReportTool.name
        async with self._held() as conversation:
            state, turns = conversation.state, HostTurns(conversation)
            if rounds.is_stale(written_at) or (is_report and rounds.reported):
                return ToolReply("Only the first report in a reply counts." if is_report else STALE, True)
            # A report that is repeated after a sign-off must not be taken for the next stage's.
            if is_report and untold(state) and not state.requests.open:
                return await self._tell(conversation, "This call was not run, since there is news that comes first.")
            if not rounds.in_round:
                await turns.begin_round()
            if state.requests.open:
                return await self._tell(conversation, *([] if name == ReadWorkflow.name else [NOT_RUN]))
            if lent and (blocked := limits_of(state)["blocked"]):
                return ToolReply(blocked, True)
            if name == ActivateWorkflow.name:
                # Starting again must not be a way round a limit.
                if stopped := stopped_text(state):
                    return ToolReply(f"{stopped} They can go on with `handrail resume {state.id}`.", True)
                arguments = await _take_task(conversation, arguments, sees_turns=rounds.in_round)
            rounds.reported |= is_report and rounds.in_round
            await rounds.count(conversation, calls=1)
            await turns.open_call(name, arguments)
            return await self._tell(conversation, brief_again=name == ReadWorkflow.name and "name" not in arguments)

    async def news(self) -> str | None:
        """What must be told before one of the host's own tools may run."""
        async with self._held(finish_calls=False) as conversation:
            state = conversation.state
            if untold(state) and not (state.requests.open or state.main.open_calls):
                return f"{STALE}\n\n{(await self._tell(conversation)).text}"
        return None

    async def observe(self, seen: Observe | None) -> None:
        """None for a call that was refused: it still makes a round."""
        if await self._link.listing() and (seen or (self.rounds.in_round and not self.rounds.counted)):
            async with self._held(finish_calls=False) as conversation:
                if seen:
                    await conversation.handle(seen)
                if self.rounds.in_round:
                    await self.rounds.count(conversation, calls=1)

    async def stop(self, text: str) -> str | None:
        if await self._link.listing() is None:
            return None
        async with self._held() as conversation:
            state = conversation.state
            if not (state.runs.live and untold(state) and not state.requests.open):
                await self.rounds.count(conversation, calls=0)
                if await HostTurns(conversation).stop(text):
                    self.rounds.end_round()
                    return None
            return (await self._tell(conversation)).text

    @asynccontextmanager
    async def _held(self, *, finish_calls: bool = True) -> AsyncIterator[Conversation]:
        async with self._link.held(finish_calls=finish_calls) as conversation:
            if self._unlogged is not None:
                text, self._unlogged = self._unlogged, None
                await HostTurns(conversation).end_turn()
                await HostTurns(conversation).hear(text)
            yield conversation

    async def _tell(
        self, conversation: Conversation, *first: str, brief_again: bool = False, peek: bool = False
    ) -> ToolReply:
        """Nothing is handed over while a person is awaited: their answer may change it."""
        await conversation.work(TIMER_SECONDS)
        if waiting := waiting_text(conversation.state):
            request = conversation.state.snapshot(busy=False).requests[0]
            return ToolReply("\n\n".join([*first, waiting]), waiting=request)
        text, failed = await HostTurns(conversation).tell(brief_again=brief_again, peek=peek)
        if not peek:
            self.rounds.note_told(conversation)
        return ToolReply("\n\n".join(filter(None, [*first, text])), failed)


async def _take_task(conversation: Conversation, arguments: str, *, sees_turns: bool) -> str:
    """The arguments less `task`. The model's account of the request is used only where the user's own is not known."""
    with suppress(ValueError, RecursionError):
        given = json.loads(arguments)
        if isinstance(given, dict) and "task" in given:
            task, main, run = given.pop("task"), conversation.state.main, conversation.state.runs.current
            own = main.request is not None and main.request.mark != _ACCOUNT and main.request_seq == main.asked_seq
            # Where the end of a turn goes unseen, words that an earlier run was for may be from long ago.
            known = own and (sees_turns or main.request_seq > (run.start_seq if run else 0))
            if isinstance(task, str) and task.strip() and not known:
                await HostTurns(conversation).hear(task, _ACCOUNT)
            return json.dumps(given, ensure_ascii=False)
    return arguments
