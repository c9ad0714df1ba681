"""The cap on model calls, and the common pause after a 429."""

import asyncio
import threading
import time
from dataclasses import replace
from email.utils import formatdate

import pytest

from handrail.base.errors import ModelError
from handrail.base.settings import load_settings
from handrail.llm.errors import ProviderFailure, retry_after
from handrail.llm.traffic import Traffic
from tests.support.scripted import fail, say
from tests.support.scripted_client import ask, model_at
from tests.support.team import eventually


class Callers:
    """Calls that stay in flight until they are told to leave. A name's first letter is its party."""

    def __init__(self, **settings):
        self.traffic, self.entered, self.tasks = Traffic(load_settings(**settings)), [], {}
        self.lane = self.traffic.lane("one")

    async def come(self, names, lane=None):
        async def enter(name):
            await self.traffic.enter(lane or self.lane, name[0])
            self.entered.append(name)

        self.tasks |= {name: asyncio.create_task(enter(name)) for name in names.split()}
        await self.settle()

    async def leave(self):
        self.traffic.leave(self.lane)
        await self.settle()

    async def settle(self):
        for _ in range(3):
            await asyncio.sleep(0)


async def test_parties_take_turns_and_a_cancelled_call_loses_no_place():
    callers = Callers(model_calls=1)
    await callers.come("a1 a2 a3 a4 b1 b2 b3 c1 c2")
    assert callers.entered == ["a1"]
    callers.tasks["b1"].cancel()
    await callers.leave()
    await callers.leave()
    callers.traffic.leave(callers.lane)
    callers.tasks["c1"].cancel()  # It has just been given the place.
    await callers.settle()
    for _ in range(4):
        await callers.leave()
    await callers.come("d1 d2")
    assert callers.entered == ["a1", "a2", "b2", "a3", "b3", "c2", "a4", "d1"]


async def test_after_a_pause_calls_come_back_one_by_one_and_other_providers_go_on():
    callers = Callers(model_calls=3, model_retries=1)
    traffic, lane = callers.traffic, callers.lane
    await callers.come("a1 a2 a3")
    for _ in range(3):
        await traffic.refused(lane, 0, ProviderFailure("answered HTTP 429"))
        traffic.leave(lane)
    await callers.come("b1 b2 b3")
    await callers.come("b4", traffic.lane("other"))
    assert callers.entered[3:] == ["b4"]
    await eventually(lambda: "b1" in callers.entered)
    traffic.accepted(lane, 0)
    await callers.settle()
    assert callers.entered[4:] == ["b1"]
    traffic.accepted(lane, lane.pauses)
    await callers.settle()
    assert callers.entered[4:] == ["b1", "b2"]


async def test_the_cap_holds_at_the_provider(rig):
    flying, peak, both = [], [], threading.Barrier(2)

    def answer(seen):
        flying.append(seen)
        peak.append(len(flying))
        both.wait(30)
        time.sleep(0.02)
        flying.pop()
        return say("Ok")

    rig.model.script = answer
    async with model_at(rig.model.env, model_calls=2) as model:
        await asyncio.gather(*(model.reply(replace(ask(), cache_key=str(n))) for n in range(6)))
    assert (max(peak), len(peak)) == (2, 6)


async def test_a_provider_that_keeps_refusing_is_given_up_by_all_at_once(rig):
    rig.model.script = lambda seen: fail(429)
    async with model_at(rig.model.env, model_calls=1, model_retries=2) as model:
        errors = await asyncio.gather(*(model.reply(ask()) for _ in range(8)), return_exceptions=True)
        assert all(isinstance(it, ModelError) and "HTTP 429" in str(it) for it in errors)
        assert len(rig.model.requests) <= 5  # Three in a row, and the last caller's own two retries.
        rig.model.script = [say("Back")]
        assert (await model.reply(ask())).message.text == "Back"


async def test_with_postgres_a_pause_reaches_running_and_new_processes(shared, rig):
    async def is_held_up(handrail):
        call = asyncio.create_task(handrail.models.get().reply(ask()))
        await asyncio.wait([call], timeout=0.2)
        call.cancel()
        await asyncio.wait([call])
        return call.cancelled() and len(rig.model.requests) == 2

    rig.model.script = [say("Ok"), fail(429, headers={"retry-after": "86400"})]
    async with rig.open() as running, rig.open() as refused, rig.open() as new:
        await running.models.get().reply(ask())
        first = asyncio.create_task(refused.models.get().reply(ask()))
        await eventually(lambda: running.models.get()._lane.pauses)
        assert await is_held_up(running) and await is_held_up(new) and not first.done()
        [(left,)] = await new.store.db.rows("SELECT extract(epoch FROM ends_at - now()) FROM pauses")
        assert 240 < left <= 300
        first.cancel()
        await asyncio.wait([first])


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({}, 0),
        ({"retry-after": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "6500"}, 6.5),
        ({"retry-after": formatdate(1_000_090, usegmt=True)}, 90),
        *(({"retry-after": it}, 0) for it in ("soon", "", "-3", "nan")),
    ],
)
def test_each_form_of_retry_after_is_read(headers, seconds, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_000_000)
    assert retry_after(headers) == seconds
