"""Which model calls may go now: a cap for the process, turns among users, and a common pause after a 429.

A place is held for one HTTP request only. Nothing that holds one waits for a tool or another call, so none deadlocks.
"""

import asyncio
import math
import random
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from handrail.base.settings import Settings
from handrail.llm.errors import ProviderFailure

_LONGEST_BACKOFF = 60.0
_LONGEST_PAUSE = 300.0
_RECOVERY_SECONDS = 30.0


def backoff(settings: Settings, failures: int) -> float:
    return min(settings.model_retry_delay * 2.0 ** (failures - 1) * random.uniform(1, 1.25), _LONGEST_BACKOFF)


class SharedPauses(Protocol):
    async def announce(self, provider: str, seconds: float) -> None: ...

    async def follow(self, on_pause: Callable[[str, float], None]) -> None:
        """Tell of the pauses that are on now, and then of each new one, this process's own included."""


@dataclass(eq=False)
class Lane:
    """The calls to one provider."""

    provider: str
    in_flight: int = 0
    room: float = math.inf
    """How many calls may be in flight: none in a pause, then one, and one more for each that is accepted."""
    pauses: int = 0
    """How many pauses there have been. A call that began before the last says nothing of the provider now."""
    refusals: int = 0
    """The 429s that started a pause since a call was last accepted."""
    timer: asyncio.TimerHandle | None = None


_Waiter = tuple[Lane, asyncio.Future[None]]


class Traffic:
    def __init__(self, settings: Settings, shared: SharedPauses | None = None) -> None:
        self._settings = settings
        self._shared = shared
        self._follows = False
        self._free = settings.model_calls or math.inf
        self._lanes: dict[str, Lane] = {}
        self._waiting: dict[str | None, deque[_Waiter]] = {}
        """By party, in the order of their turns. None of them could go now, so a call that can passes nobody."""

    def lane(self, provider: str) -> Lane:
        return self._lanes.setdefault(provider, Lane(provider))

    async def enter(self, lane: Lane, party: str | None) -> None:
        """Wait for a place, and `leave` it afterwards. Raises `ProviderFailure` if retries run out meanwhile."""
        if self._shared and not self._follows:
            await self._shared.follow(lambda provider, seconds: self._pause(self.lane(provider), seconds))
            self._follows = True
        while True:
            if self._free > 0 and lane.in_flight < lane.room:
                self._take(lane)
                return
            turn = asyncio.get_running_loop().create_future()
            self._waiting.setdefault(party, deque()).append((lane, turn))
            try:
                await turn
            except asyncio.CancelledError:
                if not turn.cancelled() and turn.exception() is None:
                    self.leave(lane)
                raise
            if lane.room:
                return
            self.leave(lane)

    def leave(self, lane: Lane) -> None:
        self._free += 1
        lane.in_flight -= 1
        self._admit()

    def accepted(self, lane: Lane, pauses_before: int) -> None:
        """Note that the provider took a call. `pauses_before` is the lane's count of pauses when it was made."""
        if pauses_before == lane.pauses and lane.room:
            lane.refusals = 0
            lane.room += 1
            self._admit()

    async def refused(self, lane: Lane, pauses_before: int, failure: ProviderFailure) -> None:
        """Pause the lane after a 429. Call it before `leave`."""
        seconds = min(failure.wait, _LONGEST_PAUSE)
        if pauses_before == lane.pauses:
            lane.refusals += 1
            seconds = max(seconds, backoff(self._settings, lane.refusals))
        elif not seconds:
            return
        self._pause(lane, seconds)
        if lane.refusals > self._settings.model_retries:
            self._give_up(lane, failure)
        if self._shared:
            await self._shared.announce(lane.provider, seconds)

    def _take(self, lane: Lane) -> None:
        self._free -= 1
        lane.in_flight += 1

    def _admit(self) -> None:
        while self._free > 0 and self._waiting and self._admit_one():
            pass

    def _admit_one(self) -> bool:
        for party, queue in self._waiting.items():
            for index, (lane, turn) in enumerate(queue):
                if turn.done() or lane.in_flight < lane.room:
                    del queue[index]
                    if not (queue and turn.done()):
                        del self._waiting[party]
                    if not turn.done():
                        self._take(lane)
                        turn.set_result(None)
                    if queue:
                        self._waiting[party] = queue
                    return True
        return False

    def _pause(self, lane: Lane, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if lane.timer:
            if not lane.room and lane.timer.when() >= loop.time() + seconds:
                return
            lane.timer.cancel()
        lane.room, lane.pauses = 0, lane.pauses + 1
        lane.timer = loop.call_later(seconds, self._open, lane, 1)

    def _open(self, lane: Lane, room: float) -> None:
        lane.room, lane.timer = room, None
        if room < math.inf:
            lane.timer = asyncio.get_running_loop().call_later(_RECOVERY_SECONDS, self._open, lane, math.inf)
        self._admit()

    def _give_up(self, lane: Lane, failure: ProviderFailure) -> None:
        """Fail the lane's waiting calls. If each used up its own retries in turn, the last would wait for hours."""
        lane.refusals = 0
        for queue in self._waiting.values():
            for its_lane, turn in queue:
                if its_lane is lane and not turn.done():
                    turn.set_exception(
                        ProviderFailure(f"{failure} to the calls before this: try again later", retryable=False)
                    )
