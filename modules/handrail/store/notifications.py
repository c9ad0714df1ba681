"""Waking the tasks that wait for a change to the database, so that none of them has to poll it.

A topic is one of the constants below, or a conversation's id, which is notified when its inbox gets an item.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

OUTSIDE = ""
"""Notified when another process has committed anything."""
ASKED = "?"
"""Notified when a request to a person may have been logged."""
PAUSED = "~"
"""Notified when a process has paused the calls to a model's provider."""
DUE = "!"
"""Notified when a conversation may need a worker."""

_MAX_NAMES = 5000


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
