"""How processes share a store: leases say which may write to a conversation, and notifications spare the rest polling.

A notification's topic is one of the constants below, or the id of a conversation whose inbox has got an item.
"""

import asyncio
import os
import socket
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from typing import NamedTuple

from handrail.base.errors import BusyError

_POLL_SECONDS = 0.05

OUTSIDE = ""
"""Notified when another process has committed anything."""
ASKED = "?"
"""Notified when a request to a person may have been logged."""
PAUSED = "~"
"""Notified when a process has paused the calls to a model's provider."""
DUE = "!"
"""Notified when a conversation may need a worker."""

_MAX_NAMES = 5000


def this_process() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


def held_by(holder: str | None, conversation_id: str) -> BusyError:
    who = holder or "another process"
    return BusyError(f"Conversation {conversation_id} is held by {who}. Wait for it, or stop it.")


class Drafts(NamedTuple):
    """The replies that are being written, by thread."""

    seq: int
    """The number of the last event before the drafts."""
    texts: dict[str, str]


class Lease(ABC):
    lost = False
    """Whether the lease ran out while its holder was cut off or paused."""

    @abstractmethod
    async def release(self) -> None: ...

    async def schedule(self, at: float | None, seq: int) -> None:
        """Say when, with the log at `seq`, a worker is next needed. One machine's server keeps that in memory."""
        return

    def share_drafts(self, drafts: Drafts) -> None:
        """Let other servers see the replies that are being written."""
        return


class Leases(ABC):
    @abstractmethod
    async def take(self, name: str) -> Lease:
        """Take the lease, or raise `BusyError`, which names its holder."""

    @abstractmethod
    async def drafts_of(self, name: str) -> Drafts | None:
        """The drafts that the lease's holder shares, or None if nobody holds the lease."""

    @abstractmethod
    def serving(self, *, multi_user: bool) -> AbstractAsyncContextManager[None]:
        """Let terminals know, for as long as this lasts, that what they leave in an inbox will be taken."""

    @abstractmethod
    async def has_server(self, *, multi_user: bool) -> bool: ...

    async def confirm(self, name: str) -> None:
        """Raises `BusyError` if this process has been away for so long that it has lost the lease."""
        return

    async def is_held(self, name: str) -> bool:
        return await self.drafts_of(name) is not None

    async def held_among(self, names: Collection[str]) -> set[str]:
        return {name for name in names if await self.is_held(name)}

    @asynccontextmanager
    async def locked(self, kind: str, key: str) -> AsyncIterator[None]:
        """Wait until no other process is at work on the key."""
        while True:
            try:
                lease = await self.take(f".{kind}/{key}")
                break
            except BusyError:
                await asyncio.sleep(_POLL_SECONDS)
        try:
            yield
        finally:
            await lease.release()


class Subscription(asyncio.Event):
    """An event that is set by each notification, and remembers which conversations they were about."""

    _about: set[str] | None = None

    def notify(self, about: str | None) -> None:
        if about is None or self._about is None or len(self._about) > _MAX_NAMES:
            self._about = None
        else:
            self._about.add(about)
        self.set()

    def take(self) -> "frozenset[str] | None":
        """Clear the event, and return the conversations that have changed. None means that any may have."""
        about, self._about = self._about, set()
        self.clear()
        return None if about is None else frozenset(about)


class Notifications(ABC):
    def __init__(self) -> None:
        self._subscriptions: dict[str, set[Subscription]] = {}
        self._watching: asyncio.Task[None] | None = None

    @contextmanager
    def listening(self, topic: str) -> Iterator[Subscription]:
        """To miss no change, read the database once after subscribing, and clear the event before each read."""
        subscription = Subscription()
        self._subscriptions.setdefault(topic, set()).add(subscription)
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch())
        try:
            yield subscription
        finally:
            self._subscriptions[topic].remove(subscription)
            if not self._subscriptions[topic]:
                del self._subscriptions[topic]

    def notify(self, topic: str, about: str | None = None) -> None:
        for subscription in self._subscriptions.get(topic, ()):
            subscription.notify(about)

    async def aclose(self) -> None:
        if self._watching:
            self._watching.cancel()
            await asyncio.wait([self._watching])

    @abstractmethod
    async def _watch(self) -> None:
        """Notify the subscribers of what other processes commit."""
