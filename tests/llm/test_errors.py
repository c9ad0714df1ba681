"""Providers' errors, in their own words, and what each leads to."""

import asyncio
import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from handrail.base.errors import ContextOverflowError, ModelError
from handrail.llm import provider_model
from tests.support.scripted import ScriptedModel, call, cut_off, events, fail, say
from tests.support.scripted_client import answered, ask, model_at

PROXY_VARIABLES = [case(f"{name}_proxy") for name in ("http", "https", "all", "no") for case in (str.lower, str.upper)]


def failed(code, message):
    return events({"type": "response.failed", "response": {"error": {"code": code, "message": message}}})


@pytest.mark.parametrize(
    "step",
    [
        fail(400, "Input is too long for requested model."),
        fail(400, "Please reduce the length of the messages or completion."),
        fail(400, "prompt token count of 140000 exceeds the limit of 128000"),
        fail(400, "invalid params, context window exceeds limit"),
        fail(400, "Your request exceeded model token limit: 262144"),
        fail(429, "Request too large for gpt-6.2-sol on tokens per min (TPM): Limit 30000, Requested 41000."),
        events({"choices": [{"finish_reason": "model_context_window_exceeded"}]}),
    ],
)
async def test_each_way_to_say_that_a_request_is_too_large(step):
    with ScriptedModel([step, say("Never sent")]) as server:
        async with model_at(server.env) as model:
            with pytest.raises(ContextOverflowError):
                await model.reply(ask())


@pytest.mark.parametrize(
    ("protocol", "step", "words"),
    [
        ("anthropic", fail(429, "enforced_spend_limit_reached"), "HTTP 429"),
        ("anthropic", fail(500, "For good.", {"x-should-retry": "false"}), "For good"),
        ("anthropic", events({"type": "error", "error": {"type": "billing_error", "message": "Pay."}}), "Pay"),
        ("openai", fail(429, "project_spend_limit_exceeded"), "HTTP 429"),
        ("openai", failed("data_residency_mismatch", "Wrong region."), "Wrong region"),
        ("openai-chat", events({"error": {"code": 400, "message": "Failed", "metadata": {"raw": "Why."}}}), "Why"),
        ("openai-chat", events({"choices": [{"delta": {"content": "Ha"}, "finish_reason": "sensitive"}]}), "declined"),
    ],
)
async def test_a_lasting_error_is_not_retried(protocol, step, words):
    with ScriptedModel([step, say("Never sent")], protocol) as server:
        async with model_at(server.env) as model:
            with pytest.raises(ModelError, match=words):
                await model.reply(ask())
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "step",
    [
        fail(400, "Just now.", {"x-should-retry": "true"}),
        events({"error": {"code": 502, "message": "Provider returned error"}}),
        events({"choices": [{"delta": {"content": "Ha"}, "finish_reason": "network_error"}]}),
    ],
)
async def test_a_passing_error_is_retried(step):
    with ScriptedModel([step, say("Whole")]) as server:
        async with model_at(server.env) as model:
            assert (await model.reply(ask())).message.text == "Whole"


async def test_a_rate_limit_within_a_stream_is_waited_out(monkeypatch):
    waits = []

    async def note(seconds):
        waits.append(seconds)

    monkeypatch.setattr(provider_model, "asyncio", SimpleNamespace(sleep=note, CancelledError=asyncio.CancelledError))
    limited = [failed("rate_limit_exceeded", f"Please try again in {wait}.") for wait in ("21.5s", "800ms")]
    with ScriptedModel([*limited, say("Ok")], "openai") as server:
        async with model_at(server.env) as model:
            await model.reply(ask())
    assert waits == [21.5, 0.8]


@pytest.mark.parametrize(
    ("protocol", "complaint"),
    [
        ("anthropic", "max_tokens: {} > 4096, which is the maximum allowed number of output tokens for this model"),
        ("openai", "Invalid 'max_output_tokens': integer above maximum value. Expected a value <= 4096, but got {}."),
        ("openai-chat", "max_tokens is too large: {}. This model supports at most 4096 completion tokens."),
        ("openai-chat", "Invalid max_tokens value, the valid range of max_tokens is [1, 4096]"),
    ],
)
async def test_a_models_longest_reply_is_learnt(protocol, complaint):
    steps = [say("One"), cut_off(call("read_file", path="a"))]
    with ScriptedModel(protocol=protocol) as server:
        server.script = lambda seen: fail(400, complaint.format(seen.limit)) if seen.limit > 4096 else steps.pop(0)
        async with model_at(server.env, model_retries=1) as model:
            assert (await model.reply(ask())).message.text == "One"
            with pytest.raises(ModelError, match="cut off at 4,096"):
                await model.reply(ask())
    assert [seen.limit for seen in server.requests[1:]] == [4096, 4096]


@pytest.mark.parametrize(
    ("field", "complaint"),
    [
        ("include", "Encrypted content is not supported with this model."),
        ("prompt_cache_key", "Unknown parameter: 'prompt_cache_key'."),
    ],
)
async def test_a_field_that_a_response_can_do_without_is_dropped(field, complaint):
    with ScriptedModel(lambda seen: fail(400, complaint) if field in seen.body else say("Ok"), "openai") as server:
        async with model_at(server.env, model_retries=0) as model:
            assert [(await model.reply(ask())).message.text for _ in range(2)] == ["Ok", "Ok"]
    assert len(server.requests) == 3 and {"include", "prompt_cache_key"} - server.requests[-1].body.keys() == {field}


async def test_calls_that_are_refused_together_all_recover_and_keep_their_cache():
    together = threading.Barrier(3, timeout=60)

    def gateway(seen):
        if "cache_control" not in seen.body:
            return say("Ok")
        together.wait()
        return fail(400, "cache_control: Extra inputs are not permitted")

    with ScriptedModel(gateway, "anthropic") as server:
        async with model_at(server.env, model_retries=0) as model:
            replies = await asyncio.gather(*(model.reply(ask()) for _ in range(3)))
    assert [reply.message.text for reply in replies] == ["Ok"] * 3
    last = server.requests[-1]
    assert "cache_control" in last.body["system"][0] and "cache_control" in last.history[-1]["content"][-1]


async def test_a_server_that_takes_no_cache_mark_is_sent_none_and_a_complaint_that_stays_is_an_error():
    with ScriptedModel(lambda _: fail(400, "cache_control is not supported"), "anthropic") as server:
        async with model_at(server.env) as model:
            with pytest.raises(ModelError, match="not supported"):
                await model.reply(ask())
    assert [str(seen.body).count("cache_control") for seen in server.requests] == [2, 2, 0]


@pytest.mark.parametrize(
    ("protocol", "refusal"),
    [
        ("anthropic", fail(400, "messages.1.content.0: Invalid `signature` in `thinking` block")),
        ("openai", fail(400, "The encrypted content for item rs_1 could not be verified.")),
        ("openai", failed("invalid_encrypted_content", "The encrypted content could not be decrypted.")),
    ],
)
async def test_reasoning_that_is_refused_is_left_out_and_new_reasoning_is_kept(protocol, refusal):
    script = [say("One"), refusal, call("read_file", path="a"), say("Three")]
    with ScriptedModel(script, protocol, thinking=True) as server:
        async with model_at(server.env, model_retries=0) as model:
            history = ["Hello", *answered(await model.reply(ask())), "More."]
            history += answered(await model.reply(ask(*history)))
            assert (await model.reply(ask(*history))).message.text == "Three"
    *_, before, last = server.requests
    assert [len(message.thoughts) for message in last.messages if message.role == "assistant"] == [0, 1]
    assert last.extends(before)


@pytest.mark.parametrize(
    "refusal",
    [
        fail(400, "Unexpected role 'user' after role 'tool'"),
        fail(500, "Conversation roles must alternate user/assistant/user/assistant/..."),
    ],
)
async def test_a_server_that_insists_on_turns_gets_them(refusal):
    with ScriptedModel([call("read_file", path="a"), refusal, say("Ok")]) as server:
        async with model_at(server.env, model_retries=0) as model:
            await model.reply(ask("Hello", "A brief.", *answered(await model.reply(ask())), "And hurry."))
    roles = [message.role for message in server.requests[-1].messages]
    assert roles == ["user", "assistant", "user", "assistant", "tool", "assistant", "user"]


async def test_only_the_temperature_that_is_refused_is_left_out():
    def picky(seen):
        return fail(400, "temperature: range: 0..1") if seen.body.get("temperature", 0) > 1 else say("Ok")

    with ScriptedModel(picky) as server:
        async with model_at(server.env) as model:
            for temperature in (1.5, 1.5, 0.5):
                await model.reply(replace(ask(), temperature=temperature))
    assert [seen.body.get("temperature") for seen in server.requests] == [1.5, None, None, 0.5]


@pytest.fixture
def no_proxy(monkeypatch):
    for name in PROXY_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("protocol", ["anthropic", "openai"])
async def test_a_server_on_this_machine_is_not_sought_through_a_proxy(protocol, no_proxy):
    with ScriptedModel([say("Direct")], protocol) as server, ScriptedModel([say("Proxied")], protocol) as proxy:
        async with model_at(server.env | {"HTTP_PROXY": proxy.url}) as model:
            assert (await model.reply(ask())).message.text == "Direct"


@pytest.mark.parametrize("protocol", ["anthropic", "openai"])
async def test_a_proxy_that_cannot_be_used_is_one_sentence(protocol, no_proxy):
    with ScriptedModel(protocol=protocol) as server:
        env = {name: value.replace("http://", "https://") for name, value in server.env.items()}
        async with model_at(env | {"HTTPS_PROXY": server.url.replace("http://", "odd://me:hidden@")}) as model:
            with pytest.raises(ModelError, match="check HTTPS_PROXY") as caught:
                await model.reply(ask())
    assert "hidden" not in str(caught.value)
