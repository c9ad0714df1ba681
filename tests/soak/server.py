"""A server that a mishap strikes while one client chats and another runs a job.

A client sends a request again, under the same key, until it is acknowledged, and never after that.
"""

import asyncio
import random
import re
import time
from collections import Counter

import aiohttp

from tests.soak.jobs import EngineJob
from tests.soak.mishaps import FullDisk, Kill
from tests.soak.terminal import assert_no_fault
from tests.support.served import client_of, server_process

MESSAGES, MOST_STARTS = 6, 40


class Refused(Exception):
    """The server said that it can't do it now."""


class Clients:
    def __init__(self, job):
        self.job = job
        self.acknowledged = {}
        """The answer to each key."""
        self.shown = {}
        """The events of each conversation, as a poll last gave them."""
        self.answers = {}
        self.news = asyncio.Event()
        self.client = None

    async def post(self, key, path, **body):
        if key not in self.acknowledged:
            answer = await self.client.post(path, {"Idempotency-Key": key}, **body)
            if answer.status >= 500:
                raise Refused(answer.message)
            assert answer.status < 300, (key, answer.body)
            self.acknowledged[key] = answer.body
            self.news.set()
        return self.acknowledged[key]

    async def settle(self, name):
        """Waits until the server has nothing more to do there."""

        def rests(poll):
            before, self.shown[name] = self.shown.get(name, []), poll["events"]
            assert poll["events"][: len(before)] == before, "Events that were shown are lost."
            self.news.set()
            return not poll["busy"] and (poll["trouble"] or not (poll["queued"] or poll["unfinished"]))

        poll = await self.client.until(name, rests, seconds=240)
        if poll["trouble"]:
            raise Refused(poll["trouble"])
        return poll["session_data"]["workflow"]

    async def chat(self):
        name = (await self.post("chat", "/api/conversations"))["conversation_id"]
        for number in range(MESSAGES):
            if f"message-{number}" not in self.acknowledged:
                await self.post(f"message-{number}", f"/api/conversations/{name}/messages", text=f"Message {number}.")
                if number % 2:
                    await self.settle(name)
        await self.settle(name)

    async def run(self):
        name = (await self.post("run", "/api/runs", workflow="job", task="Do it."))["conversation_id"]
        while True:
            for id, answer in self.answers.items():
                await self.post(id, f"/api/requests/{id}", **answer)
            if (snapshot := await self.settle(name))["status"] == "done":
                return
            request = snapshot["requests"][0]
            assert request["id"] not in self.answers, "An answer that was acknowledged is lost."
            self.answers[request["id"]] = self.job.answer(request)

    async def judge(self, counts):
        chat, run = (self.shown[self.acknowledged[key]["conversation_id"]] for key in ("chat", "run"))
        sent = [f"Message {number}." for number in range(MESSAGES)]
        assert [it["data"]["text"] for it in chat if it["type"] == "message" and it["data"]["origin"] == "user"] == sent
        last = [seen for seen in self.job.rig.model.requests if sent[0] in seen.text][-1]
        assert re.findall(r"Message \d+\.", last.text) == sent
        assert Counter(it["data"]["request_id"] for it in run if it["type"] == "answer") == Counter(list(self.answers))
        assert len((await self.client.get("/api/runs"))["runs"]) == 1
        self.job.judge(counts)
        counts["acknowledged messages"] += MESSAGES
        counts["acknowledged answers"] += len(self.answers)

    async def work(self, mishap):
        """Whether both have finished."""
        endings = await asyncio.gather(self.chat(), self.run(), return_exceptions=True)
        for ending in filter(None, endings):
            gone = isinstance(ending, aiohttp.ClientError) and isinstance(mishap, Kill)
            if not (gone or (isinstance(ending, Refused) and mishap.explains(None, str(ending)))):
                raise ending
        return not any(endings)

    async def strike(self, mishap, process):
        """After so many answers and polls, and then a share of the time that one has taken."""
        begun, answers, share = time.monotonic(), self.job.dice.randint(1, 12), self.job.dice.random()
        for _ in range(answers):
            self.news.clear()
            await self.news.wait()
        await asyncio.sleep(share * (time.monotonic() - begun) / answers)
        mishap.strike(process)
        return True


async def _life(clients, mishap, process, struck):
    """Whether the clients finished, with the server still there to be asked."""
    striking = asyncio.create_task(clients.strike(mishap, process) if struck else asyncio.sleep(0))
    try:
        finished = await clients.work(mishap)
    finally:
        hit = striking.done() and striking.result()
        striking.cancel()
        mishap.mend()
    return finished and not hit


async def kill_server(rig, seed, counts):
    dice = random.Random(seed)
    clients, kill = Clients(EngineJob(rig, dice)), Kill(rig, dice, counts)
    for starts in range(MOST_STARTS):
        with server_process(rig) as process:
            async with client_of(process.url, process.token) as clients.client:
                if await _life(clients, kill, process, starts < kill.most):
                    assert_no_fault(rig, "")
                    return await clients.judge(counts)
            assert kill.explains(process.wait(60), ""), process.stderr.read()
    raise AssertionError("The clients do not finish.")


async def fill_server(rig, seed, counts):
    """The server is not restarted."""
    dice = random.Random(seed)
    clients, full = Clients(EngineJob(rig, dice)), FullDisk(rig, dice, counts)
    with server_process(rig) as process:
        async with client_of(process.url, process.token) as clients.client:
            for tries in range(MOST_STARTS):
                if await _life(clients, full, process, tries < full.most):
                    assert_no_fault(rig, "")
                    return await clients.judge(counts)
                for name in clients.shown:
                    await clients.client.steer("resume", name)
    raise AssertionError("The clients do not finish.")
