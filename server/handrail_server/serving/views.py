"""Conversations as pollers see them. A view follows the log, so a poll with no news touches neither disk nor thread.

The views that are kept in memory are those in use, and the ones that were asked for last.
"""

import asyncio
import secrets
from collections import OrderedDict, deque
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from handrail.base.errors import DamagedLogError, HandrailError, NotFoundError
from handrail.base.events import Event, Notice, Refused
from handrail.run.events import RunEnded, RunResumed
from handrail.run.snapshot import Snapshot
from handrail.runtime.commands import COMMANDS, Command
from handrail.runtime.handrail import Handrail
from handrail.runtime.state import State, Summary, Watcher, drop_drafts
from handrail.store.catalogue import Listing

_RECENT_EVENTS = 32
_RECENT_ITEMS = 256
_KEPT = 2000


class View(Watcher):
    def __init__(self, handrail: Handrail, listing: Listing) -> None:
        self.id = listing.id
        self.summary = Summary(listing, handrail.settings.home)
        self.renamed = listing.title
        self.drafts: dict[str, str] = {}
        self.inbox: dict[int, Command] = {}
        self.trouble: str | None = None
        """Why work stopped, when the log itself could not be told."""
        self.working = False
        """This process has a task for it."""
        self.handling = False
        self.held_outside = False
        self.gone = False
        self.version = secrets.randbits(62)
        """Grows with each change. It starts at random, so that it fits no other view of the conversation."""
        self.run_ends: dict[str, int] = {}
        """The number of the event that ended each run that is over."""
        self._store = handrail.store
        self._refusals: list[tuple[int, Refused, str]] = []
        self._recent: deque[Event] = deque(maxlen=_RECENT_EVENTS)
        self._taken: deque[int] = deque(maxlen=_RECENT_ITEMS)
        """A read of the inbox that was under way may still show these."""
        self.waiters: set[asyncio.Future[None]] = set()
        self._snapshot: Snapshot | None = None

    @property
    def busy(self) -> bool:
        """It turns false with the event that ends the work, a moment before the lease is let go."""
        has_work = self.handling or bool(self.inbox) or self.summary.has_work
        if self._store.cluster and self.summary.served:
            return has_work
        return self.held_outside or (self.working and has_work)

    async def until_released(self) -> None:
        """Wait until the lease of a conversation that is no longer busy has been released."""
        await self.until(lambda: self.busy or not (self.working or self.held_outside), 5)

    def snapshot(self) -> Snapshot:
        """The same object until something in it changes."""
        last, busy = self._snapshot, self.busy
        if last is None or last.seq != self.summary.seq or last.busy != busy:
            last = self._snapshot = self.summary.snapshot(busy=busy)
        return last

    def snapshot_of(self, run_id: str) -> Snapshot:
        run = self.summary.runs.all[run_id]
        if run is self.summary.runs.current:
            return self.snapshot()
        return self.summary.snapshot(busy=False, earlier=run).model_copy(update={"seq": self.run_ends[run_id]})

    async def events(self, after: int, last: int) -> list[Event]:
        if after >= last:
            return []
        if self._recent and self._recent[0].seq <= after + 1 and last <= self._recent[-1].seq:
            return [event for event in self._recent if after < event.seq <= last]
        return await self._store.events(self.id, after, last - after)

    async def until(self, done: Callable[[], bool], seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not (done() or self.gone):
                    waiter = asyncio.get_running_loop().create_future()
                    self.waiters.add(waiter)
                    try:
                        await waiter
                    finally:
                        self.waiters.discard(waiter)
        return done()

    async def until_after(self, seq: int, seconds: float, otherwise: Callable[[], bool]) -> None:
        await self.until(lambda: self.summary.seq > seq or otherwise(), seconds)

    def changed(self) -> None:
        self.version += 1
        for waiter in self.waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def catch_up(self) -> None:
        """Read what another process has done. The lease is looked at first, so that "not busy" has all its events."""
        before = (self.held_outside, self.summary.seq, list(self.inbox), dict(self.drafts))
        held = None if self.working else await self._store.leases.drafts_of(self.id)
        inbox = {number: COMMANDS.validate_json(item) for number, item in await self._store.inbox(self.id)}
        known = set(self.inbox)
        # An item leaves the view only with the events that settle it.
        self._apply(await self._store.events(self.id, self.summary.seq))
        inbox |= {number: command for number, command in self.inbox.items() if number not in known}
        self.inbox = {number: command for number, command in inbox.items() if number not in self._taken}
        if not self.working:
            self.held_outside = held is not None
            if held is None or held.seq >= self.summary.seq:
                self.drafts = held.texts if held else {}
        if before != (self.held_outside, self.summary.seq, list(self.inbox), self.drafts):
            self.changed()

    def refusal(self, number: int, after: int) -> HandrailError | None:
        return next((it.as_error(text) for seq, it, text in self._refusals if it.item == number and seq > after), None)

    def expect(self, number: int, command: Command) -> None:
        if number not in self._taken:
            self.inbox[number] = command
            self.changed()

    def end_work(self) -> None:
        self.working = self.handling = False
        self.drafts.clear()
        self._recent.clear()
        self.changed()

    def on_events(self, state: State, events: list[Event]) -> None:
        self._apply(events)
        if state.taken is not None:
            self._taken.append(state.taken)
            self.inbox.pop(state.taken, None)
        self.changed()

    def on_draft(self, thread: str, text: str) -> None:
        self.drafts[thread] = text
        self.changed()

    def _apply(self, events: list[Event]) -> None:
        """What is known already is skipped, and so is what lies past a gap: `catch_up` will bring it."""
        for event in events:
            if event.seq == self.summary.seq + 1:
                self.summary.apply([event])
                if self.working:
                    self._recent.append(event)
                drop_drafts(self.drafts, event)
                if isinstance(event.fact, RunEnded):
                    self.run_ends[event.fact.run_id] = event.seq
                elif isinstance(event.fact, RunResumed):
                    self.run_ends.pop(event.fact.run_id, None)
                elif isinstance(event.fact, Notice) and event.fact.refused:
                    self._refusals = [*self._refusals[-20:], (event.seq, event.fact.refused, event.fact.text)]


class Views:
    def __init__(self, handrail: Handrail) -> None:
        self._handrail = handrail
        self._views: OrderedDict[str, View] = OrderedDict()
        self._loading: dict[str, asyncio.Task[View]] = {}

    def kept(self, conversation_id: str) -> View | None:
        if view := self._views.get(conversation_id):
            self._views.move_to_end(conversation_id)
        return view

    def all(self) -> list[View]:
        return list(self._views.values())

    async def get(self, conversation_id: str) -> View:
        if view := self.kept(conversation_id):
            return view
        if conversation_id not in self._loading:
            task = self._loading[conversation_id] = asyncio.create_task(self._load(conversation_id))
            task.add_done_callback(lambda _: task.cancelled() or task.exception())
        return await asyncio.shield(self._loading[conversation_id])

    def drop(self, view: View) -> None:
        self._views.pop(view.id, None)
        view.gone = True
        view.changed()

    async def catch_up(self, nonempty: set[str]) -> None:
        """Bring the views up to date after another process has written."""
        views = self.all()
        heads = await self._handrail.store.catalogue.heads([view.id for view in views])
        for view in views:
            if view.id not in heads:
                self.drop(view)
            elif heads[view.id] > view.summary.seq or view.inbox or view.id in nonempty:
                await self.refresh(view)

    async def reload(self, view: View) -> None:
        """Bring a view up to date, after another server may also have renamed or deleted its conversation."""
        try:
            title = (await self._handrail.store.catalogue.find(view.id)).title
        except NotFoundError:
            self.drop(view)
            return
        if title != view.renamed:
            view.renamed = title
            view.changed()
        await self.refresh(view)

    async def refresh(self, view: View) -> None:
        try:
            await view.catch_up()
        except DamagedLogError:
            # Whoever asks next loads it anew, and is told.
            self._views.pop(view.id, None)

    async def _load(self, conversation_id: str) -> View:
        try:
            view = View(self._handrail, await self._handrail.store.catalogue.find(conversation_id))
            await view.catch_up()
            self._views[conversation_id] = view
        finally:
            del self._loading[conversation_id]
        idle = (old.id for old in self._views.values() if not (old.working or old.waiters or old is view))
        for name in list(islice(idle, max(len(self._views) - _KEPT, 0))):
            del self._views[name]
        # Another process may have written while this was not yet among the views that follow it.
        await view.catch_up()
        return view
