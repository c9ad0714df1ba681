"""What a server does with conversations, whatever protocol it speaks.

A single-user service has the conversations with no owner, and a multi-user one has all the others.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from handrail.base.errors import BusyError, HandrailError
from handrail.runtime.commands import Activate, Command, Compact, Interrupt, Say
from handrail.runtime.digest import Digest, digest_of
from handrail.runtime.handrail import Handrail
from handrail.runtime.preconditions import check_task_taken
from handrail.runtime.removal import remove
from handrail.store.catalogue import no_such_conversation
from handrail.store.notifications import OUTSIDE
from handrail.store.users import hash_token
from handrail_server.serving.admission import Admission
from handrail_server.serving.timers import Timers
from handrail_server.serving.view import View
from handrail_server.serving.views import Views
from handrail_server.serving.workers import Workers

_LEASE_LOOK_SECONDS = 0.25
_SEARCH_UPDATE_SECONDS = 300

_log = logging.getLogger(__name__)


class Service:
    def __init__(self, handrail: Handrail, *, multi_user: bool) -> None:
        self.handrail = handrail
        self.multi_user = multi_user
        self.closing = False
        self._store = handrail.store
        self._views = Views(handrail)
        self._timers = Timers(lambda: self._store.notifications.notify(OUTSIDE))
        self._workers = Workers(handrail, self._timers)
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
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)
                await self.let_go()

    async def let_go(self) -> None:
        """Release whoever waits for news, and stop all work."""
        self.closing = True
        for view in self._views.all():
            view.changed()
        await self._workers.aclose()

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

    async def submit(self, view: View, command: Command, *, wait: float = 0, secret: bool = False) -> bool:
        """True once it is carried out; False if it still lies in the inbox after `wait` seconds. Either is durable.

        A `secret` command is refused rather than stored.
        """
        await view.let_go()
        if isinstance(command, Activate):
            check_task_taken(view.summary, command)
        async with self._admission.admitting(view, command):
            # Compacting takes a model's time, which a request should not have to wait for.
            if not isinstance(command, Compact) and await self._workers.carry_out(view, command):
                return True
            if secret:
                raise BusyError("The agent is working, and secret inputs can't be queued. Stop it, or wait for it.")
            if isinstance(command, Say):
                await view.catch_up()
                command = command.model_copy(update={"seen": tuple(view.summary.requests.open)})
            seq, number = view.summary.seq, await self.handrail.post(view.id, command)
            await self._expect(view, number, command)
        done = await view.until(lambda: number not in view.mail, wait)
        if refusal := view.refusal(number, seq):
            raise refusal
        return done

    async def rename(self, view: View, title: str) -> None:
        await self._store.catalogue.rename(view.id, title)
        view.renamed = title
        view.changed()

    async def delete(self, conversation_id: str, owner: str | None) -> None:
        """Works on a damaged one too."""
        if (await self._store.catalogue.find(conversation_id)).owner != owner:
            raise no_such_conversation(conversation_id)
        if view := self._views.kept(conversation_id):
            await self._workers.halt(view)
        await remove(self.handrail, conversation_id)
        if view:
            self._views.drop(view)

    async def _take_up(self) -> None:
        listings = [listing for listing in await self._store.catalogue.not_at_rest() if self._serves(listing.owner)]
        for digest in await self.handrail.digests(listings):
            if digest.served and digest.unfinished and not digest.busy:
                self._workers.wake(await self._views.get(digest.conversation_id))
            elif digest.served:
                self._timers.set(digest.conversation_id, digest.wake_at)

    async def _at_work(self, owner: str) -> list[str]:
        return [view.id for view in self._workers.at_work(owner)]

    async def _expect(self, view: View, number: int, command: Command) -> None:
        view.expect(number, command)
        self._workers.wake(view)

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
                            if view.mail:
                                self._workers.wake(view)
                            elif view.summary.served and self._serves(view.summary.owner):
                                self._timers.set(view.id, view.summary.wake_at)
                except HandrailError as error:
                    _log.warning("Can't follow other processes: %s", error)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LEASE_LOOK_SECONDS):
                        await subscription.wait()

    async def _take_outside_news(self) -> None:
        await self._load_users()
        with_mail = await self._store.with_mail()
        await self._views.catch_up(with_mail)
        for name in {*with_mail, *self._timers.take_due()}:
            with suppress(HandrailError):
                view = await self._views.get(name)
                if self._serves(view.summary.owner) and not view.held_outside:
                    self._workers.wake(view)
