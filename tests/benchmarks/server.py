"""What the server costs: an unchanged poll beside a bare aiohttp handler, and a crowd of conversations.

The rate of polls is counted per second of the server's own CPU, so that the load generator's speed does not enter.
"""

import argparse
import asyncio
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import psutil

from handrail.base.events import TurnEnded, TurnStarted
from handrail.chat.events import MessageAdded, Replied
from handrail.llm.messages import AssistantMessage, UserMessage
from handrail.store.codec import encode
from tests.support.rig import Rig, report, stage
from tests.support.scripted import ScriptedModel, call, say
from tests.support.served import Client, client_of, server_process

CONNECTIONS, POLLS_EACH = 20, 1000


async def fill(rig, name, messages):
    """A finished run, then that many messages."""
    rig.script(call("list_files"), report(), report())
    seq = (await rig.start(conversation=name)).seq
    ask, reply = (
        MessageAdded(message=UserMessage(text="Why? " * 20)),
        Replied(message=AssistantMessage(text="So. " * 99)),
    )
    facts = [TurnStarted(), ask, reply, TurnEnded()] * (messages // 2)
    async with rig.open() as handrail:
        await handrail.store.append(
            name, [encode(n, time.time(), fact, {})[1] for n, fact in enumerate(facts, seq + 1)]
        )


async def poll_rate(pid, port, request):
    async def poll():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in range(POLLS_EACH):
            writer.write(request)
            assert (await reader.readuntil(b"\r\n\r\n")).startswith(b"HTTP/1.1 304")
        writer.close()

    before = sum(psutil.Process(pid).cpu_times()[:2])
    await asyncio.gather(*(poll() for _ in range(CONNECTIONS)))
    return CONNECTIONS * POLLS_EACH / (sum(psutil.Process(pid).cpu_times()[:2]) - before)


async def polls(rig):
    sizes = {"short": 0, "long": 5000}
    for name, messages in sizes.items():
        await fill(rig, name, messages)
    print("| Further messages | Unchanged polls a second | Bare aiohttp | Ratio | First poll of the last page |")
    print("|---" * 5 + "|")
    floor = subprocess.Popen([sys.executable, Path(__file__).with_name("bare_server.py")], stdout=subprocess.PIPE)
    with floor, server_process(rig, HANDRAIL_RATE_LIMIT="1000") as server:
        try:
            sides = [(server.pid, server.port), (floor.pid, int(floor.stdout.readline()))]
            async with client_of(server.url, server.token) as api:
                for name, messages in sizes.items():
                    began = time.perf_counter()
                    assert (await api.get(f"/api/conversations/{name}", tail=300))["events"]
                    opening = time.perf_counter() - began
                    tag = (await api.get("/api/workflow/status", conversation_id=name)).headers["ETag"]
                    request = (
                        f"GET /api/workflow/status?conversation_id={name} HTTP/1.1\r\nHost: localhost\r\n"
                        f"Authorization: Bearer {server.token}\r\nIf-None-Match: {tag}\r\n\r\n"
                    ).encode()
                    rates = [[await poll_rate(*side, request) for side in sides] for _ in range(3)]
                    ours, bare = map(statistics.median, zip(*rates, strict=True))
                    print(f"| {messages:,} | {ours:,.0f} | {bare:,.0f} | {ours / bare:.2f} | {opening * 1000:.0f} ms |")
        finally:
            floor.kill()


async def crowd(rig, count):
    """Each conversation runs a workflow of four replies, each a second late, while two clients follow it."""

    def slowly(seen):
        time.sleep(1)
        return [call("list_files"), report(), report(), say("Done.")][sum(m.role == "assistant" for m in seen.messages)]

    def is_over(poll):
        return poll["session_data"]["workflow"]["status"] != "none" and not poll["busy"]

    rig.model.script = slowly
    rig.model._loop.set_default_executor(ThreadPoolExecutor(count))
    with server_process(rig) as server:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            api, process = Client(session, server.url, server.token), psutil.Process(server.pid)
            names = await asyncio.gather(*(api.new() for _ in range(count)))
            clients = asyncio.gather(*(api.until(name, is_over, seconds=600) for name in names * 2))
            began, memory, at_once = time.perf_counter(), [], 0
            starts = asyncio.gather(*(api.steer("activate", name, name="job") for name in names))
            while not clients.done():
                memory.append(process.memory_info().rss)
                await asyncio.wait([clients], timeout=0.2)
                if starts.done() and not at_once:
                    listed = await api.get("/api/conversations", limit=1000)
                    at_once = sum(it["busy"] for it in listed["conversations"])
            seconds, cpu = time.perf_counter() - began, sum(process.cpu_times()[:2])
    async with rig.open() as handrail:
        logs = {name: [event.model_dump(mode="json") for event in await handrail.events(name)] for name in names}
    wrong = sum(poll["events"] != logs[poll["conversation_id"]] for poll in clients.result())
    done = sum(poll["session_data"]["workflow"]["status"] == "done" for poll in clients.result()[:count])
    print("\n| Conversations at once | Done | Clients | Whose events differ from the log | Time | CPU | Peak memory |")
    print("|---" * 7 + "|")
    print(
        f"| {at_once} | {done} | {count * 2} | {wrong} | {seconds:.0f} s | {cpu:.0f} s | {max(memory) / 1e6:.0f} MB |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=500)
    given = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (10_000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_", "HANDRAIL_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as scratch, ScriptedModel(protocol="anthropic") as model:
        rig = Rig(model, Path(scratch, "home"), Path(scratch, "work"))
        os.environ.update(model.env, HANDRAIL_HOME=str(rig.home))
        rig.workflow(stage("a", "b"), stage("b"))
        asyncio.run(polls(rig))
        asyncio.run(crowd(rig, given.conversations))


if __name__ == "__main__":
    main()
