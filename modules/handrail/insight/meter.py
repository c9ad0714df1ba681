"""Measuring a store's runs, without reading a log twice or adding up the same runs for many callers."""

import asyncio
import time
from collections.abc import Sequence
from functools import cache, partial
from weakref import WeakValueDictionary

from pydantic import TypeAdapter

from handrail.authoring.library import Library
from handrail.authoring.versions import Versions
from handrail.base.errors import DamagedLogError
from handrail.insight.metrics import DAY, Metrics, add_up
from handrail.store.run_index import Everyone, Tallied, Tallies
from handrail.store.store import Store
from handrail.tracing.tally import FORM, RunTally, tally

_LOGS_A_WRITE = 200
_REST = 20
"""A slow answer is given again for this many times as long as it took, up to `_STALEST` seconds."""
_STALEST = 60

_Question = tuple[str | Everyone | None, float, str | None]


class Meter:
    def __init__(self, store: Store, slow_seconds: float = 0.5) -> None:
        self._store = store
        self._tallies = Tallies(store.db)
        self._slow_seconds = slow_seconds
        self._answers: dict[_Question, tuple[float, Metrics]] = {}
        self._turns: WeakValueDictionary[str | Everyone | None, asyncio.Lock] = WeakValueDictionary()

    async def measure(
        self, owner: str | Everyone | None, library: Library, days: float, workflow: str | None = None
    ) -> Metrics:
        """The metrics of the runs that started in the last `days`. `library` gives the versions their numbers."""
        question = owner, days, workflow
        async with self._turns.setdefault(owner, asyncio.Lock()):
            self._answers = {key: it for key, it in self._answers.items() if it[0] > time.monotonic()}
            if question in self._answers:
                return self._answers[question][1]
            until, began = time.time(), time.monotonic()
            since = until - days * DAY
            found = await self._tallies.since(since, owner, workflow, FORM)
            stored = await self._up_to_date(found)

            def work() -> Metrics:
                every = (run for data in stored for run in _format().validate_json(data))
                runs = [run for run in every if run.started_at >= since and workflow in (None, run.workflow)]
                return add_up(runs, since, until, len(found) - len(stored), partial(_numbers, library))

            metrics = await asyncio.to_thread(work)
            if (took := time.monotonic() - began) >= self._slow_seconds:
                self._answers[question] = time.monotonic() + min(_REST * took, _STALEST), metrics
            return metrics

    async def of_runs(self, owner: str | None, run_ids: Sequence[str]) -> list[RunTally]:
        """Someone else's run is left out, as is one whose log is damaged."""
        stored = await self._up_to_date(await self._tallies.of_runs(run_ids, owner, FORM))
        return [run for data in stored for run in _format().validate_json(data) if run.run_id in run_ids]

    async def _up_to_date(self, found: Sequence[Tallied]) -> list[str]:
        stored = [it.data for it in found if it.data is not None]
        grown = [it.conversation_id for it in found if it.data is None]
        for start in range(0, len(grown), _LOGS_A_WRITE):
            stored += await self._count(grown[start : start + _LOGS_A_WRITE])
        return stored

    async def _count(self, conversation_ids: Sequence[str]) -> list[str]:
        counted = []
        for name in conversation_ids:
            try:
                events = await self._store.events(name)
            except DamagedLogError:
                continue
            data = _format().dump_json(await asyncio.to_thread(tally, events), exclude_defaults=True)
            counted.append(Tallied(name, len(events), data.decode()))
        await self._tallies.keep(counted, FORM)
        return [it.data for it in counted if it.data]


@cache
def _format() -> TypeAdapter[list[RunTally]]:
    return TypeAdapter(list[RunTally])


def _numbers(library: Library, name: str) -> dict[str, int]:
    """The same files may have been published twice. They go by the later number."""
    histories = library.history(name, "user"), library.history(name, "workspace")
    return {it.hash: it.number for history in histories for it in reversed(Versions(history).all())}
