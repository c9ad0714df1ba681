"""The times at which waiting conversations have something to do. A time is all that is kept of one."""

import asyncio
import time
from collections.abc import Callable


class Timers:
    def __init__(self, on_due: Callable[[], None]) -> None:
        self._on_due = on_due
        self._handles: dict[str, asyncio.TimerHandle] = {}
        self._due: set[str] = set()

    def set(self, conversation_id: str, at: float | None) -> None:
        if handle := self._handles.pop(conversation_id, None):
            handle.cancel()
        if at is not None:
            loop = asyncio.get_running_loop()
            self._handles[conversation_id] = loop.call_later(at - time.time(), self._ring, conversation_id)

    def take_due(self) -> list[str]:
        due, self._due = list(self._due), set()
        return due

    def clear(self) -> None:
        for name in list(self._handles):
            self.set(name, None)

    def _ring(self, conversation_id: str) -> None:
        del self._handles[conversation_id]
        self._due.add(conversation_id)
        self._on_due()
