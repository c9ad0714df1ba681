"""What a server does with conversations, whatever protocol it speaks.

Each conversation that has work gets a task, which outlives the request that started it and ends when the work does.
A single-user service has the conversations with no owner, and a multi-user one has all the others.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from handrail.base.errors import BusyError, HandrailError, StoreError, no_room, own_fault
from handrail.runtime.attachments import Files, attached
from handrail.runtime.commands import Command, Compact, Interrupt, Say
from handrail.runtime.handrail import Handrail, remove
from handrail.runtime.state import Digest, digest_of
from handrail.runtime.tasks import cancel, wait_for
from handrail.store.catalogue import no_such_conversation
from handrail.store.coordination import OUTSIDE
from handrail.store.users import hash_token
from handrail_server.serving.admission import Admission
from handrail_server.serving.views import View, Views

AT_WORK = "The conversation is at work. Stop it, or wait for it."
PATIENCE_SECONDS = 1
"""For a shorter wait, keeping a conversation costs less than reading its log again."""
_LEASE_LOOK_SECONDS = 0.25
_SEARCH_UPDATE_SECONDS = 300

_log = logging.getLogger(__name__)

Outcome = asyncio.Future[HandrailError | None]
"""Is set once a command is logged, or to its refusal."""


class Service:
    def __init__(self, handrail: Handrail, *, multi_user: bool) -> None:
        self.handrail = handrail
        self.multi_user = multi_user
        self.closing = False
        self._store = handrail.store
        self._views = Views(handrail)
        self._tasks: dict[View, asyncio.Task[None]] = {}
        self._timers: dict[str, asyncio.TimerHandle] = {}
        """By conversation. A timer is all that is kept of one that waits for a time."""
        self._due: set[str] = set()
        self._admission = Admission(handrail, self._at_work)
        self._users: dict[str, str] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Take up what a server left unfinished. At the end, let every conversation go as it stands."""
        async with self._store.leases.serving(multi_user=self.multi_user):
            await self._load_users()
            await self._take_up()
            tasks = [asyncio.create_task(it) for it in (self._follow_other_processes(), self._keep_search_ready())]
            try:
                yield
            finally:
                await cancel(*tasks)
                self.closing = True
                for view in self._views.all():
                    view.changed()
                for timer in self._timers.values():
                    timer.cancel()
                await asyncio.gather(*map(self._halt, list(self._tasks)))

    async def user_of(self, token: str) -> str | None:
        if (hashed := hash_token(token)) not in self._users:
            await self._load_users()
        return self._users.get(hashed)

    async def still_serves(self, *owners: str | None) -> bool:
        """Asks the database, so that it knows of a user who was removed a moment ago."""
        await self._load_users()
        return all(map(self._serves, owners))

    async def view(self, conversation_id: str, owner: str | None) -> View:
        """Someone else's conversation is one that does not exist."""
        view = self._views.kept(conversation_id)
        found = view.summary.owner if view else (await self._store.catalogue.find(conversation_id)).owner
        if found != owner:
            raise no_such_conversation(conversation_id)
        return view or await self._views.get(conversation_id)

    async def digests(self, owner: str | None, words: str, offset: int, limit: int) -> list[Digest]:
        if words:
            matches = await self._store.search.find("conversation", owner, words, offset + limit)
            listings = await self._store.catalogue.named(matches[offset:])
        else:
            listings = await self._store.catalogue.page(owner, offset, limit)
        found = {
            listing.id: digest_of(view.summary).as_of(listing, busy=view.busy)
            for listing in listings
            if (view := self._views.kept(listing.id))
        }
        for digest in await self.handrail.digests([listing for listing in listings if listing.id not in found]):
            found[digest.conversation_id] = digest
        return [found[listing.id] for listing in listings]

    async def submit(
        self, view: View, command: Command, *, wait: float = 0, files: Files = (), or_refuse: str | None = None
    ) -> bool:
        """True once it is carried out; False if it still lies in the inbox after `wait` seconds. Either is durable.

        With `or_refuse`, it is never stored in the inbox: that is the text of the `BusyError` that is raised instead.
        """
        await view.until_released()
        async with attached(view.summary, command, files) as command:
            command = await self._admission.check(view, command)
            async with self._admission.admitting(view, command):
                # Compacting takes a model's time, which a request should not have to wait for.
                if not (isinstance(command, Compact) or view.working or self.closing):
                    if (error := await asyncio.shield(self._start(view, command))) is None:
                        return True
                    if not isinstance(error, BusyError):
                        raise error
                if or_refuse:
                    raise BusyError(or_refuse)
                if isinstance(command, Say):
                    await view.catch_up()
                    command = command.model_copy(update={"seen": tuple(view.summary.requests.open)})
                seq, number = view.summary.seq, await self.handrail.post(view.id, command)
                await self._expect(view, number, command)
            done = await view.until(lambda: number not in view.inbox, wait)
            if refusal := view.refusal(number, seq):
                raise refusal
        return done

    @asynccontextmanager
    async def trying_new(
        self, workspace: Path, name: str | None, owner: str | None, *, worktree: bool = False
    ) -> AsyncIterator[View]:
        """Open a conversation, and delete it again if what it was opened for is refused."""
        view = await self.view(await self.handrail.create(workspace, name, owner, worktree=worktree), owner)
        try:
            yield view
        except HandrailError:
            if not (view.summary.runs.all or view.summary.plans.all or view.inbox):
                with suppress(HandrailError):
                    await self.delete(view.id, owner)
            raise

    async def rename(self, view: View, title: str) -> None:
        await self._store.catalogue.rename(view.id, title)
        view.renamed = title
        view.changed()

    async def delete(self, conversation_id: str, owner: str | None) -> None:
        """Works on a damaged one too."""
        if (await self._store.catalogue.find(conversation_id)).owner != owner:
            raise no_such_conversation(conversation_id)
        if view := self._views.kept(conversation_id):
            await self._halt(view)
        await remove(self.handrail, conversation_id)
        if view:
            self._views.drop(view)

    def _wake(self, view: View) -> None:
        """See that the inbox is taken and an unfinished turn goes on."""
        if not (view.working or view.gone or self.closing):
            self._start(view, None)

    def _start(self, view: View, command: Command | None) -> Outcome:
        def finished(_: object) -> None:
            del self._tasks[view]
            view.end_work()
            self._after_work(view)
            if not outcome.done():
                outcome.set_result(HandrailError("The work was stopped before this was carried out. Try again."))
            elif view.inbox and not (task.cancelled() or view.trouble or view.held_outside):
                self._wake(view)

        outcome: Outcome = asyncio.get_running_loop().create_future()
        view.working, view.handling, view.trouble = True, command is not None, None
        task = self._tasks[view] = asyncio.create_task(self._work(view, command, outcome))
        task.add_done_callback(finished)
        view.changed()
        return outcome

    async def _work(self, view: View, command: Command | None, outcome: Outcome) -> None:
        try:
            async with self.handrail.hold(view.id, view, served=True) as conversation:
                view.held_outside, refusal = False, None
                if view.summary.seq != conversation.state.seq:
                    await view.catch_up()
                if command:
                    await conversation.take_inbox()
                    try:
                        await conversation.handle(command)
                    except (StoreError, BusyError):
                        raise
                    except HandrailError as error:
                        refusal = error
                view.handling = False
                view.changed()
                outcome.set_result(refusal)
                # Where servers share PostgreSQL, the work is left to the queue.
                if not self._store.cluster:
                    await conversation.work(PATIENCE_SECONDS)
        except Exception as error:
            error = no_room(error) or error
            if not isinstance(error, HandrailError):
                _log.exception("The work on conversation %s failed", view.id)
                error = HandrailError(own_fault())
            if isinstance(error, BusyError):
                view.held_outside = True
            else:
                view.trouble = str(error)
            if not outcome.done():
                outcome.set_result(error)

    def _after_work(self, view: View) -> None:
        if not (self.closing or view.gone or view.trouble or view.held_outside):
            self._set_timer(view.id, view.summary.wake_at)

    async def _halt(self, view: View) -> None:
        """Cancel the conversation's task. As after a crash, the log stays as it is, and commands end."""
        while task := self._tasks.get(view):
            await cancel(task)

    def _set_timer(self, name: str, at: float | None) -> None:
        def ring() -> None:
            del self._timers[name]
            self._due.add(name)
            self._store.notifications.notify(OUTSIDE)

        if earlier := self._timers.pop(name, None):
            earlier.cancel()
        if at is not None:
            self._timers[name] = asyncio.get_running_loop().call_later(at - time.time(), ring)

    async def _take_up(self) -> None:
        listings = [listing for listing in await self._store.catalogue.not_at_rest() if self._serves(listing.owner)]
        for digest in await self.handrail.digests(listings):
            if digest.served and digest.unfinished and not digest.busy:
                self._wake(await self._views.get(digest.conversation_id))
            elif digest.served:
                self._set_timer(digest.conversation_id, digest.wake_at)

    async def _at_work(self, owner: str) -> list[str]:
        return [view.id for view in self._tasks if view.summary.owner == owner and view.busy]

    async def _expect(self, view: View, number: int, command: Command) -> None:
        view.expect(number, command)
        self._wake(view)

    def _serves(self, owner: str | None) -> bool:
        return owner in self._users.values() if self.multi_user else owner is None

    async def _load_users(self) -> None:
        if self.multi_user:
            before, self._users = self._users, await self._store.users.by_token_hash()
            for name in set(before.values()) - set(self._users.values()):
                for conversation_id in await self._at_work(name):
                    await self.handrail.post(conversation_id, Interrupt(user="the operator"))

    async def _keep_search_ready(self) -> None:
        while True:
            # A search does the same first, and its caller is told of the fault.
            with suppress(HandrailError):
                await self._store.search.catch_up()
            await asyncio.sleep(_SEARCH_UPDATE_SECONDS)

    async def _follow_other_processes(self) -> None:
        with self._store.notifications.listening(OUTSIDE) as subscription:
            subscription.set()
            while True:
                try:
                    if subscription.is_set():
                        subscription.clear()
                        await self._take_outside_news()
                    # A lease ends without a word to the database.
                    for view in self._views.all():
                        if view.held_outside and not await self._store.leases.is_held(view.id):
                            await self._views.refresh(view)
                            if view.inbox:
                                self._wake(view)
                            elif view.summary.served and self._serves(view.summary.owner):
                                self._set_timer(view.id, view.summary.wake_at)
                except HandrailError as error:
                    _log.warning("Can't follow other processes: %s", error)
                await wait_for(subscription, _LEASE_LOOK_SECONDS)

    async def _take_outside_news(self) -> None:
        await self._load_users()
        nonempty = await self._store.nonempty_inboxes()
        await self._views.catch_up(nonempty)
        due, self._due = self._due, set()
        for name in {*nonempty, *due}:
            with suppress(HandrailError):
                view = await self._views.get(name)
                if self._serves(view.summary.owner) and not view.held_outside:
                    self._wake(view)
