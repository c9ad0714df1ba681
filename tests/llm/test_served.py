"""Replies, faults and retries, over each protocol and through the real SDKs."""

import asyncio
import json
from types import SimpleNamespace

import pytest

from handrail.base.errors import ContextOverflowError, ModelError
from handrail.llm import provider_model
from tests.support.clock import TIMEOUT
from tests.support.scripted import (
    KEY,
    PROTOCOLS,
    ScriptedModel,
    call,
    calls,
    cut_off,
    events,
    fail,
    hang,
    mid_stream_error,
    refuse,
    reset,
    say,
    stall,
    truncated,
)
from tests.support.scripted_client import answered, ask, model_at

READING = call("read_file", path="notes/é.txt")


@pytest.fixture(params=PROTOCOLS)
def server(request):
    with ScriptedModel(protocol=request.param) as server:
        yield server


@pytest.fixture
async def model(server):
    async with model_at(server.env) as model:
        yield model


async def test_text_streams_as_a_growing_draft(server, model):
    server.script = [say("Hello there, 世界 🙂")]
    drafts = []
    reply = await model.reply(ask(), drafts.append)
    assert reply.message.text == drafts[-1] == "Hello there, 世界 🙂"
    assert len(drafts) > 1 and all(reply.message.text.startswith(draft) for draft in drafts)
    assert reply.message.native is None
    assert (server.requests[0].system, server.requests[0].tools) == ("Be brief.", ["read_file"])


async def test_calls_and_results_go_round(server, model):
    server.script = [calls(say("Looking."), READING, call("read_file", path="b")), say("Done.")]
    first = await model.reply(ask())
    assert [json.loads(one.arguments)["path"] for one in first.message.calls] == ["notes/é.txt", "b"]
    second = await model.reply(ask("Hello", *answered(first), "And hurry."))
    before, after = server.requests
    assert [message.role for message in after.messages] == ["user", "assistant", "tool", "tool", "user"]
    assert after.extends(before)
    assert 0 < second.usage.cached_tokens < second.usage.input_tokens
    assert second.context_tokens == second.usage.tokens


async def test_reasoning_goes_back_and_nothing_is_stored_twice(server, model):
    server.thinking = True
    server.script = [calls(say("Looking."), READING), say("Found."), READING, say("Done.")]
    history = ["Hello"]
    for _ in range(4):
        reply = await model.reply(ask(*history))
        history += answered(reply) + ([] if reply.message.calls else ["More."])
    assert [len(message.thoughts) for message in server.requests[-1].messages if message.role == "assistant"] == [1] * 3
    stored = history[1].native.model_dump_json()
    assert "Thought 1." in stored and "Looking." not in stored and "notes/" not in stored


async def test_cost_is_known_for_hosted_models_only(server, model):
    server.script = [say("x" * 4000)]
    usage = (await model.reply(ask())).usage
    assert model.priced == (server.protocol != "openai-chat")
    # Both listed models charge 10 dollars for a million output tokens.
    assert usage.cost == (pytest.approx(0.01, rel=0.05) if model.priced else None)


@pytest.mark.parametrize("fault", [reset, truncated, mid_stream_error, stall])
async def test_a_broken_stream_is_retried_and_its_draft_withdrawn(server, fault, clock):
    server.script = [fault(calls(say("First try"), call("read_file", path="wrong"))), say("Second try")]
    drafts = []
    async with (
        model_at(server.env, model_timeout=TIMEOUT) as model,
        clock.skipping(when=lambda: fault is stall and "First try" in drafts),
    ):
        reply = await model.reply(ask(), drafts.append)
    assert (reply.message.text, reply.message.calls) == ("Second try", ())
    assert drafts[drafts.index("First try") + 1] == ""


async def test_passing_failures_are_retried(server, model):
    server.script = [fail(429), fail(500), fail(529), events(), say("At last")]
    assert (await model.reply(ask())).message.text == "At last"


async def test_events_of_the_wrong_shape_are_a_plain_error(server, model):
    server.script = lambda _: events({"type": "content_block_delta", "choices": 3}, {"type": "response.completed"})
    with pytest.raises(ModelError, match="shape"):
        await model.reply(ask())


async def test_an_outage_is_one_sentence_after_the_set_retries(server):
    server.script = lambda _: fail(503, "Down\nfor repairs.")
    async with model_at(server.env, model_retries=2) as model:
        with pytest.raises(ModelError, match=r"HTTP 503 \(Down for repairs\), after 3 tries"):
            await model.reply(ask())
    assert len(server.requests) == 3


async def test_a_server_that_is_gone_is_named():
    with ScriptedModel() as server:
        env = server.env
    async with model_at(env, model_retries=0) as model:
        with pytest.raises(ModelError, match=f"{server.url} could not be reached"):
            await model.reply(ask())


async def test_retry_after_is_obeyed_up_to_a_cap(server, model, monkeypatch):
    waits = []

    async def note(seconds):
        waits.append(seconds)

    monkeypatch.setattr(provider_model, "asyncio", SimpleNamespace(sleep=note, CancelledError=asyncio.CancelledError))
    server.script = [*(fail(503, headers={"retry-after": wait}) for wait in ("7", "86400", "soon")), say("Ok")]
    await model.reply(ask())
    assert waits == [7, 60, pytest.approx(0.045, abs=0.005)]


async def test_a_bad_request_is_not_retried_and_never_shows_the_key(server, model):
    server.script = [fail(400, f"No good, {KEY}."), say("Never sent")]
    with pytest.raises(ModelError, match="No good") as caught:
        await model.reply(ask())
    assert KEY not in str(caught.value) and len(server.requests) == 1


async def test_a_wrong_key_names_its_variable(server, model):
    server.key = "another"
    with pytest.raises(ModelError, match=r"did not accept the key \(HTTP 401\): check \w+_API_KEY\.$") as caught:
        await model.reply(ask())
    assert KEY not in str(caught.value) and len(server.refused) == 1


async def test_a_cut_off_call_is_asked_for_again_with_more_room(server, model):
    server.script = [cut_off(calls(READING, READING)), READING]
    reply = await model.reply(ask())
    assert [json.loads(one.arguments) for one in reply.message.calls] == [{"path": "notes/é.txt"}]
    assert server.requests[1].limit > server.requests[0].limit
    assert reply.usage.tokens > reply.context_tokens * 1.9


async def test_a_call_that_is_always_cut_off_is_never_returned(server, model):
    server.script = lambda _: cut_off(READING)
    with pytest.raises(ModelError, match="cut off"):
        await model.reply(ask())


async def test_cut_off_text_is_returned_but_cut_off_thinking_is_retried(server, model):
    server.thinking = True
    server.script = [cut_off(say("")), cut_off(say("half|half"))]
    assert (await model.reply(ask())).message.text == "half"


async def test_a_refusal_is_an_error(server, model):
    server.script = [refuse()]
    with pytest.raises(ModelError, match="declined"):
        await model.reply(ask())


async def test_overflow_is_raised_at_once(server, model):
    server.context_tokens = 20_000
    with pytest.raises(ContextOverflowError):
        await model.reply(ask("word " * 20_000))
    assert len(server.refused) == 1


@pytest.mark.parametrize("words", [10, 4000, 5500])
async def test_the_output_limit_fits_a_small_window(server, words):
    server.context_tokens, server.script = 8000, [cut_off(READING), READING]
    async with model_at(server.env, context_tokens=8000) as model:
        assert (await model.reply(ask("word " * words))).message.calls
    assert not server.refused and server.requests[0].limit <= 2000


async def test_a_cancelled_reply_leaves_the_model_usable(server, model):
    server.script = [hang(), say("Back")]
    waiting = asyncio.create_task(model.reply(ask()))
    while not (server.requests or waiting.done()):
        await asyncio.sleep(0.01)
    waiting.cancel()
    with pytest.raises(asyncio.CancelledError):
        await waiting
    assert (await model.reply(ask())).message.text == "Back"
