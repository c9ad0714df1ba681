"""Makes time pass at once in this process, so that a test of a timeout neither waits for it nor races it."""

import asyncio
import time
from contextlib import asynccontextmanager

from tests.support.engine import eventually

TIMEOUT = 20
"""Seconds that a busy machine never uses up by itself. Skipping them trips none of the tests' own limits."""


class Clock:
    def __init__(self, monkeypatch):
        self._monkeypatch = monkeypatch

    def skip(self, seconds=TIMEOUT):
        """Puts the time of day and the running loop's timers forward."""
        for owner in (time, asyncio.get_running_loop()):
            self._monkeypatch.setattr(owner, "time", lambda read=owner.time: read() + seconds)

    @asynccontextmanager
    async def skipping(self, when, seconds=TIMEOUT):
        """Skips once during the block, as soon as `when()` is true."""

        async def watch():
            await eventually(when)
            self.skip(seconds)

        watching = asyncio.create_task(watch())
        try:
            yield
        finally:
            watching.cancel()
