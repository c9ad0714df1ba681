"""The adapters and guided mode against llama.cpp's real server, with a real model of 135M parameters."""

import asyncio
import importlib.util
import json
import os
import subprocess
import sys

import aiohttp
import psutil
import pytest

from handrail.base.errors import ContextOverflowError, ModelError
from handrail.llm.local.server_process import LocalServer
from handrail.llm.local.weights import Weights
from handrail.llm.messages import AssistantMessage, ToolCall, ToolResult, ToolSpec
from handrail.llm.model import Guide
from tests.support.needs import need
from tests.support.scripted_client import answered, ask, model_at

QUESTION = "What is the capital of France?"
PICK = ToolSpec(
    name="pick",
    description="Pick a file.",
    parameters={
        "type": "object",
        "properties": {"file": {"$ref": "#/$defs/File"}},
        "required": ["file"],
        "$defs": {"File": {"enum": ["é 1.txt", 'b"2.txt']}},
    },
)


@pytest.fixture(scope="module")
def gguf():
    need(importlib.util.find_spec("xllamacpp"), "the local extra")
    try:
        return Weights("HuggingFaceTB/SmolLM2-135M-Instruct", lambda _: None).fetch()
    except ModelError as error:
        need(False, f"a model: {error}")


@pytest.fixture
async def access(gguf):
    host = LocalServer(str(gguf), 2048, lambda _: None)
    yield await host.access()
    await host.aclose()


def pointed_at(access, provider):
    return {
        "HANDRAIL_MODEL": f"{provider}:smol",
        "OPENAI_BASE_URL": access.url,
        "OPENAI_API_KEY": access.key,
        "ANTHROPIC_BASE_URL": access.url.removesuffix("/v1"),
        "ANTHROPIC_API_KEY": access.key,
    }


@pytest.mark.parametrize("provider", ["openai-chat", "anthropic"])
async def test_an_adapter_converses(access, provider):
    async with model_at(pointed_at(access, provider), max_output_tokens=24) as model:
        drafts = []
        first = await model.reply(ask(QUESTION, tools=()), drafts.append)
        assert first.message.text == drafts[-1] and len(drafts) > 1
        assert first.usage.input_tokens > 10 and first.usage.output_tokens > 0

        broken = AssistantMessage(calls=(ToolCall(id="", name="read.file", arguments='{"path": "a'),))
        history = [QUESTION, first.message, "Read a.", broken, ToolResult(call_id="", text="", error="bad"), "\ud800"]
        second = await model.reply(ask(*history, tools=()))
        assert second.usage.cached_tokens > 0
        assert (await model.reply(ask(QUESTION))).usage.output_tokens > 0

        with pytest.raises(ContextOverflowError):
            await model.reply(ask("word " * 3000))


async def test_the_converted_model_knows_things_and_is_behind_a_key(access):
    body = {"prompt": "The capital of France is", "max_tokens": 3, "temperature": 0}
    async with aiohttp.ClientSession() as session:
        url = f"{access.url}/completions"
        async with session.post(url, json=body) as response:
            assert response.status == 401
        async with session.post(url, json=body, headers={"authorization": f"Bearer {access.key}"}) as response:
            assert "Paris" in (await response.json())["choices"][0]["text"]
    assert access.url.startswith("http://127.0.0.1:")


async def test_guided_replies_fit_the_guide_hit_the_cache_and_outlive_a_crash(gguf, capfd):
    before = set(psutil.Process().children())
    guide = Guide([PICK], may_speak=False)
    async with model_at({}, model=f"local:{gguf}", context_tokens=2048, model_retry_delay=0.2) as model:
        first = await model.reply(ask("Pick one.", guide=guide))
        second = await model.reply(ask("Pick one.", *answered(first), guide=guide))
        (server,) = set(psutil.Process().children()) - before
        server.kill()
        third = await model.reply(ask("Pick one.", guide=guide))
    for reply in (first, second, third):
        (call,) = reply.message.calls
        assert call.name == "pick" and json.loads(call.arguments)["file"] in ("é 1.txt", 'b"2.txt')
    assert second.usage.cached_tokens >= first.usage.input_tokens - 1
    assert set(psutil.Process().children()) == before
    assert capfd.readouterr() == ("", "")


HOLDER = """
import asyncio, sys
from handrail.llm.local.server_process import LocalServer

async def main():
    host = LocalServer(sys.argv[1], 2048, lambda _: None)
    await host.access()
    print("ready", flush=True)
    await asyncio.sleep(600)

asyncio.run(main())
"""


async def test_the_server_ends_when_handrail_is_killed(gguf, workspace):
    (workspace / "xllamacpp.py").write_text("raise SystemExit('imported from the workspace')")
    command = [sys.executable, "-P", "-c", HOLDER, gguf]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=workspace) as holder:
        try:
            assert holder.stdout.readline() == b"ready\n"
            (server,) = psutil.Process(holder.pid).children()
            assert os.getpgid(server.pid) != os.getpgid(holder.pid), "Ctrl-C in the terminal must spare it"
        finally:
            holder.kill()
    async with asyncio.timeout(20):
        while alive(server):
            await asyncio.sleep(0.02)


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
