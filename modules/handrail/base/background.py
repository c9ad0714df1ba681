"""Work that goes on beside the conversations, for as long as the process is open."""

import asyncio
from collections.abc import Coroutine
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary


class Background:
    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._names: set[object] = set()
        self._locks = WeakValueDictionary[Path, asyncio.Lock]()

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def is_first(self, name: object) -> bool:
        """True once for each name, for work that need not be started twice."""
        is_new = name not in self._names
        self._names.add(name)
        return is_new

    def lock(self, file: Path) -> asyncio.Lock:
        """Held while the file's content is worked out, so that nobody does that twice."""
        return self._locks.setdefault(file, asyncio.Lock())

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
