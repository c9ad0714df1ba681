"""A host's connection to its conversation. It is held only for a step at a time, so people can reach it in between."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

from handrail.base.errors import BusyError, NotFoundError, UsageError
from handrail.base.events import Event
from handrail.chat.events import HostJoined
from handrail.runtime.handrail import Handrail
from handrail.runtime.hosted import HostedConversation, Limits
from handrail.runtime.projection import PublicEvent, project
from handrail.runtime.state import State, Summary, Watcher
from handrail.stages.brief import mark_of
from handrail.store.catalogue import Listing
from handrail.workspace.host_calls import HostCalls

TIMER_SECONDS = 30
"""A host's call stays open for a `wait` stage that ends within this time."""

_PATIENCE_SECONDS = 30
_RETRY_SECONDS = 0.02
STALE = "Not run: the workflow moved after you wrote this call. Go by its latest brief."


@dataclass
class HostConnection(Watcher):
    id: str
    handrail: Handrail
    workspace: Path
    joined: HostJoined
    on_event: Callable[[PublicEvent], None] | None
    unlogged: str | None = None
    """The user's latest message, until the conversation is next held."""
    tells_calls: bool = False
    """Whether Handrail hears of each call to the host's own tools before it runs."""
    _turn: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def listing(self) -> Listing | None:
        """The conversation's row. None until a workflow tool is used, so a host that needs none leaves no trace."""
        try:
            return await self.handrail.store.catalogue.find(self.id)
        except NotFoundError:
            return None

    async def settled_limits(self) -> Limits | None:
        """The limits in the stored digest. None if they may be out of date, or the model has news waiting."""
        listing = await self.handrail.store.catalogue.find(self.id)
        limits: Limits | None = json.loads(listing.digest or "{}").get("limits")
        return limits if limits and not limits["news"] and not await self.handrail.store.inbox(self.id) else None

    @asynccontextmanager
    async def held(self, *, finish_calls: bool = True) -> AsyncIterator[HostedConversation]:
        """Hold the conversation and take its inbox. `finish_calls` also waits for open calls, reviews included."""
        async with self._turn, AsyncExitStack() as stack:
            if await self.listing() is None:
                await self.handrail.create(self.workspace, self.id)
            conversation = await self._take(stack)
            if self.tells_calls:
                await asyncio.to_thread(conversation.host_calls.expect_calls)
            await conversation.log_changes()
            await conversation.take_inbox()
            await (conversation.work(TIMER_SECONDS) if finish_calls else conversation.workflows.prepare_stage())
            if self.unlogged is not None:
                text, self.unlogged = self.unlogged, None
                await conversation.end_turn()
                await conversation.hear(text)
            told = conversation.state.told
            try:
                yield conversation
            except UsageError:
                if conversation.state.in_turn:
                    await conversation.begin_stretch()
                raise
            if conversation.state.in_turn or conversation.state.told > told:
                await conversation.begin_stretch()

    async def host_calls(self) -> HostCalls | None:
        """None while there is no conversation. Using it needs no lease."""
        if (listing := await self.listing()) is None:
            return None
        return HostCalls(Summary(listing, self.handrail.settings.home).checkpoints)

    async def catch_up(self) -> None:
        """Log what is waiting to be, and tell nothing."""
        if await self.listing():
            async with self.held(finish_calls=False):
                pass

    def on_events(self, state: State, events: list[Event]) -> None:
        if self.on_event:
            for event in events:
                self.on_event(project(self.id, event))

    async def _take(self, stack: AsyncExitStack) -> HostedConversation:
        deadline = asyncio.get_running_loop().time() + _PATIENCE_SECONDS
        while True:
            try:
                held = await stack.enter_async_context(self.handrail.hold(self.id, self, joined=self.joined))
                assert isinstance(held, HostedConversation)
                return held
            except BusyError:
                if asyncio.get_running_loop().time() > deadline:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)


class Rounds:
    """Which of a host's calls were written together, and whether the run has moved since.

    A host that calls `before_model` has rounds as Handrail's own loop does. For any other, each call is a round.
    """

    def __init__(self) -> None:
        self.in_round = False
        self.reported = False
        """Whether the model has called the report tool in this round."""
        self.counted = False
        self._mark: str | None = None
        self._moves = 0
        self._moves_at_round = 0

    def begin_round(self) -> None:
        self.in_round, self.reported, self.counted, self._moves_at_round = True, False, False, self._moves

    def end_round(self) -> None:
        self.in_round = self.reported = self.counted = False

    def written_at(self) -> int:
        """Ask when a call arrives, and give it to `is_stale` when its turn has come."""
        return self._moves_at_round if self.in_round else self._moves

    def is_stale(self, written_at: int) -> bool:
        return written_at != self._moves

    def note_told(self, conversation: HostedConversation) -> None:
        run = conversation.state.runs.current
        mark = mark_of(run) if run else None
        self._moves, self._mark = self._moves + (mark != self._mark), mark

    async def count(self, conversation: HostedConversation, *, calls: int) -> None:
        if not self.counted:
            await conversation.count_round(calls)
            self.counted = self.in_round
