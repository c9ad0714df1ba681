"""The scripted server does refuse what it claims to, or the tests that lean on it would show nothing."""

import copy
import json

import aiohttp
import pytest

from tests.support.scripted import KEY, PROTOCOLS, ScriptedModel, call, say
from tests.support.scripted_client import answered, ask, model_at


@pytest.fixture(params=PROTOCOLS)
async def server(request):
    """It has seen a sound conversation: a question, a call with reasoning, and its result."""
    with ScriptedModel([call("read_file", path="a"), say("Done.")], request.param, thinking=True) as server:
        async with model_at(server.env) as model:
            await model.reply(ask("Hello", *answered(await model.reply(ask()))))
        server.script = lambda _: say("Accepted.")
        yield server


async def post(server, text, key=KEY):
    headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
    url = server.url + PROTOCOLS[server.protocol].path
    async with aiohttp.ClientSession() as session, session.post(url, data=text, headers=headers) as response:
        return response.status, "" if response.ok else (await response.json())["error"]["message"]


def sound(server):
    body = copy.deepcopy(server.requests[1].body)
    return body, body.get("messages") or body["input"]


def drop_reasoning(history):
    history[:] = [item for item in history if item.get("type") != "reasoning"]
    for item in history:
        item.pop("reasoning_content", None)
        item.pop("id", None)
        if isinstance(item.get("content"), list):
            item["content"] = [block for block in item["content"] if block["type"] != "thinking"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("Thought 1.", "Thought 2.", "signature"),
        ("Be brief.", "Be long.", "signature"),
        ("Read a file.", "Read.", "signature"),
        ("Hello", "Hullo", "signature"),
        ("read_file", "read.file", "pattern"),
        ("call_1_0", "call 1", "pattern"),
        ("contents", "\\ud800", "not valid"),
    ],
)
async def test_an_altered_request_is_refused(server, old, new, complaint):
    text = json.dumps(sound(server)[0])
    assert await post(server, text) == (200, "")
    status, message = await post(server, text.replace(old, new))
    assert status == 400 and complaint in message and server.refused == [message]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda history: history.__setitem__(-1, {"role": "user", "content": "Hm"}), "no results"),
        (lambda history: history.append(history[-1]), "No tool call found"),
        (lambda history: history.extend(history[-2:]), "unique|required 'reasoning'"),
        (drop_reasoning, "must be passed back"),
    ],
)
async def test_a_broken_history_is_refused(server, change, complaint):
    body, history = sound(server)
    change(history)
    status, message = await post(server, json.dumps(body))
    assert status == 400 and any(words in message for words in complaint.split("|"))


async def test_reasoning_may_go_with_a_compaction(server):
    body, history = sound(server)
    drop_reasoning(history)
    assert await post(server, json.dumps(body).replace("Hello", "A summary")) == (200, "")
    assert not server.requests[-1].extends(server.requests[0])


@pytest.mark.parametrize("server", ["anthropic", "openai-chat"], indirect=True)
@pytest.mark.parametrize("text", ["Prefill", ""])
async def test_a_final_assistant_message_is_refused(server, text):
    body, history = sound(server)
    history.append({"role": "assistant", "content": text})
    assert (await post(server, json.dumps(body)))[0] == 400


@pytest.mark.parametrize("server", ["anthropic"], indirect=True)
async def test_a_blank_text_block_is_refused(server):
    body, history = sound(server)
    history.append({"role": "user", "content": [{"type": "text", "text": " "}]})
    assert "non-whitespace" in (await post(server, json.dumps(body)))[1]


async def test_the_key_the_window_and_the_end_of_the_script(server):
    text = json.dumps(sound(server)[0])
    assert (await post(server, text, key="wrong"))[0] == 401
    server.script = []
    assert await post(server, text) == (400, "The script ran out at request 3.")
    server.context_tokens = 50
    status, message = await post(server, text)
    assert status == 400 and ("too long" in message or "context" in message)
