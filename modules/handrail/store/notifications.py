"""Waking whoever waits for a change to the database, without each of them polling it."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

OUTSIDE = ""
"""Rung when another process has committed anything."""
ASKED = "?"
"""Rung when a request may have been logged."""
PAUSED = "~"
"""Rung when a process has paused the calls to a provider."""
DUE = "!"
"""Rung when a conversation may need a worker. Any other bell is a conversation's, and rung for mail."""

_MAX_NAMES = 5000


class Bell(asyncio.Event):
    _about: set[str] | None = None

    def ring(self, about: str | None) -> None:
        if about is None or self._about is None or len(self._about) > _MAX_NAMES:
            self._about = None
        else:
            self._about.add(about)
        self.set()

    def take(self) -> "frozenset[str] | None":
        """Clear it, and give the conversations that it rang for. None means that it could be any."""
        about, self._about = self._about, set()
        self.clear()
        return None if about is None else frozenset(about)


class Notifications(ABC):
    def __init__(self) -> None:
        self._bells: dict[str, set[Bell]] = {}
        self._watching: asyncio.Task[None] | None = None

    @contextmanager
    def listening(self, name: str) -> Iterator[Bell]:
        """Look for yourself once after you start to listen, and clear the bell before each look."""
        bell = Bell()
        self._bells.setdefault(name, set()).add(bell)
        if self._watching is None or self._watching.done():
            self._watching = asyncio.create_task(self._watch())
        try:
            yield bell
        finally:
            self._bells[name].remove(bell)
            if not self._bells[name]:
                del self._bells[name]

    def ring(self, name: str, about: str | None = None) -> None:
        for bell in self._bells.get(name, ()):
            bell.ring(about)

    async def aclose(self) -> None:
        if self._watching:
            self._watching.cancel()
            await asyncio.wait([self._watching])

    @abstractmethod
    async def _watch(self) -> None:
        """Ring for what other processes do."""
