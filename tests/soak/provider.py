"""A provider that rate-limits, and that stalls, resets or ends its reply at a random byte."""

import asyncio
import os
import random
import re
from unittest import mock

from aiohttp import web

from tests.soak.jobs import ChatJob, EngineJob
from tests.soak.mishaps import Mishap
from tests.soak.terminal import finish
from tests.support.scripted import fail, frames_of, hang


class Flaky(Mishap):
    """Spoils two replies in five. `spoilt` has the tags of the calls in replies that were cut before their ending."""

    def __init__(self, rig, dice, counts):
        super().__init__(rig, dice, counts)
        self.spoilt = set()
        self._script, self._stream = rig.model.script, rig.model._stream
        rig.model.script, rig.model._stream = self.step, self.stream

    def step(self, seen):
        step = self._script(seen)
        if self.dice.random() >= 0.15:
            return step
        how = self.dice.choice(["rate limit", "rate limit", "overload", "silence"])
        self._count(how)
        headers = self.dice.choice([{}, {"retry-after-ms": "30"}, {"retry-after": "0"}])
        return hang() if how == "silence" else fail(429 if how == "rate limit" else 503, headers=headers)

    async def stream(self, request, step, content, ending):
        if self.dice.random() >= 0.3:
            return await self._stream(request, step, content, ending)
        whole = frames_of([*content, *ending]) + self.rig.model._wire.done
        cut, how = self.dice.randrange(len(whole)), self.dice.choice(["stall", "reset", "truncation"])
        self._count(how)
        if cut <= len(frames_of(content)):
            self.spoilt.update(re.findall(r"tag-\d+\.", str(step.calls)))
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        await response.write(whole[:cut])
        if how == "stall":
            await self.rig.model._closing.wait()
        elif how == "reset":
            await asyncio.sleep(0.01)
            if request.transport:
                request.transport.abort()
        return response

    def _count(self, how):
        self.counts.update(["faults", f"{self.rig.model.protocol}: {how}"])

    def explains(self, status, said):
        self.counts["runs that gave up on the provider, and were resumed"] += 1
        return status == 1 and re.search(r"after\s+\d\s+tries|to\s+the\s+calls\s+before\s+this", said)


async def flaky_provider(rig, seed, counts):
    dice = random.Random(seed)
    job = (ChatJob, EngineJob)[seed % 2](rig, dice)
    flaky = Flaky(rig, dice, counts)
    with mock.patch.dict(os.environ, HANDRAIL_MODEL_TIMEOUT="0.5", HANDRAIL_MODEL_RETRIES="3"):
        await finish(rig, job, flaky, counts)
    assert not flaky.spoilt & set(job.ledger()), "A call of an unfinished reply was run."
