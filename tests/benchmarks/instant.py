"""A model that answers at once and parses nothing, and the process of one side that works against it."""

import asyncio
import os
import random
import re
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from aiohttp import web

from tests.support.scripted import KEY, PROTOCOLS, call, frames_of, say

_REPLY_ID = re.compile(rb'"(resp_|msg_|chatcmpl-)1"')
_QUIET = {"LANGSMITH_TRACING": "false", "OPENAI_AGENTS_DISABLE_TRACING": "1", "BURR_TELEMETRY_ENABLED": "false"}


@dataclass
class Readings:
    """Taken from outside, when a request has arrived."""

    start: float = 0
    """Seconds from the process's launch to its first request."""
    cpu: list = field(default_factory=list)
    memory: int = 0
    last_body: bytes = b""


def clean_environment():
    return {name: os.environ[name] for name in ("PATH", "HOME", "TMPDIR", "LANG") if name in os.environ} | _QUIET


def write_files(work, count):
    """The texts, 1 KB each, and the steps that read them."""
    dice = random.Random(0)
    texts = [dice.randbytes(512).hex() for _ in range(count)]
    for number, text in enumerate(texts):
        Path(work, f"{number}.txt").write_text(text)
    return texts, [call("read_file", path=f"{number}.txt") for number in range(count)]


async def run_against(protocol, steps, command, work, home):
    """Answers with the steps, then with a last word. The command must take every step, and succeed."""
    wire, readings = PROTOCOLS[protocol], Readings()

    async def answer(request):
        body, number = await request.read(), len(readings.cpu)
        readings.start = readings.start or time.perf_counter() - launched
        readings.cpu.append(sum(child.cpu_times()[:2]))
        readings.memory, readings.last_body = max(readings.memory, child.memory_info().rss), body
        step = steps[number] if number < len(steps) else say("Done.")
        asked = {"model": wire.model, "stream_options": {"include_usage": b'"include_usage"' in body}}
        ids = [f"call_{number}"] * len(step.calls)
        content, ending = wire.stream(step, ids, None, (len(body) // 4, 0, 10), asked)
        # LangGraph takes replies with one id for versions of one message.
        frames = _REPLY_ID.sub(b'"reply-%d"' % number, frames_of([*content, *ending]))
        return web.Response(body=frames + wire.done, content_type="text/event-stream")

    app = web.Application(client_max_size=64 << 20)
    app.router.add_post(wire.path, answer)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        env = clean_environment() | wire.env(f"http://127.0.0.1:{runner.addresses[0][1]}", KEY)
        env |= {"HANDRAIL_MODEL": f"{protocol}:{wire.model}", "HANDRAIL_HOME": str(home)}
        env |= {"HANDRAIL_CONTEXT_TOKENS": "10000000"}
        with Path(work, "output").open("w+") as output:
            launched = time.perf_counter()
            process = await asyncio.create_subprocess_exec(
                *command, cwd=work, env=env, stdin=asyncio.subprocess.DEVNULL, stdout=output, stderr=output
            )
            child = psutil.Process(process.pid)
            failed = await process.wait()
        assert not failed and len(readings.cpu) >= len(steps), Path(work, "output").read_text()[-3000:]
    finally:
        await runner.cleanup()
    return readings
