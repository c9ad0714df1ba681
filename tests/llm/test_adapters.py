"""Habits of particular servers."""

import json

import pytest

from handrail.base.errors import ContextOverflowError, ModelError
from handrail.llm.messages import ToolSpec
from tests.support.scripted import ScriptedModel, call, events, fail, say
from tests.support.scripted_client import answered, ask, model_at


def chunks(*deltas, reason="stop"):
    return events(*({"choices": [{"delta": delta}]} for delta in deltas), {"choices": [{"finish_reason": reason}]})


def fragment(name=None, arguments=None, **rest):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **rest}]}


async def two_rounds(step, protocol="openai-chat"):
    """The reply to `step`, and the raw history that the next request sends."""
    with ScriptedModel([step, say("Ok")], protocol) as server:
        async with model_at(server.env) as model:
            reply = await model.reply(ask(system=""))
            await model.reply(ask("Hello", *answered(reply), system=""))
    return reply.message, server.requests[-1].history


@pytest.mark.parametrize(
    "deltas",
    [
        [fragment("a", '{"x": 1}', index=0, id="1"), fragment("b", "", index=0, id="2")],
        [fragment("a", '{"x"', id="1"), fragment(None, ": 1}"), fragment("b", id="2")],
        [fragment("a", {"x": 1}, index=0), fragment("b", {}, index=1)],
        [fragment("a", '{"x": 1}'), fragment("b", "{}")],
        [
            fragment("a", '{"x"', index=0, id="1"),
            fragment("b", index=1, id="1"),
            fragment("a", ": 1}", index=0, id="1"),
        ],
    ],
)
async def test_calls_are_told_apart_however_they_are_numbered(deltas):
    message, _ = await two_rounds(chunks(*deltas))
    assert [(call.name, call.arguments) for call in message.calls] == [("a", '{"x": 1}'), ("b", "{}")]
    assert len({call.id for call in message.calls} - {""}) == 2


async def test_an_id_that_an_earlier_reply_used_is_replaced():
    with ScriptedModel(lambda _: chunks(fragment("a", index=0, id="call_0"))) as server:
        async with model_at(server.env) as model:
            first = await model.reply(ask())
            second = await model.reply(ask("Hello", *answered(first)))
    assert first.message.calls[0].id == "call_0" != second.message.calls[0].id


async def test_reasoning_returns_under_the_name_it_came_with():
    signature = {"google": {"thought_signature": "abc"}}
    step = chunks({"reasoning": ""}, {"reasoning_details": [{"data": "x"}]}, fragment("a", extra_content=signature))
    _, history = await two_rounds(step)
    assert (history[1]["reasoning"], history[1]["reasoning_details"]) == ("", [{"data": "x"}])
    assert history[1]["tool_calls"][0]["extra_content"] == signature


async def test_fields_that_a_server_refuses_are_changed_once():
    def picky(seen):
        if "max_tokens" in seen.body:
            return fail(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        return (
            fail(422, "Extra inputs are not permitted: stream_options") if "stream_options" in seen.body else say("Ok")
        )

    with ScriptedModel(picky) as server:
        async with model_at(server.env, model_retries=0) as model:
            assert [(await model.reply(ask())).context_tokens for _ in range(2)] == [0, 0]
    assert len(server.requests) == 4


@pytest.mark.parametrize(
    ("step", "overflow"),
    [
        (fail(413), True),
        (fail(400, "the request exceeds the available context size, try increasing it"), True),
        (events({"error": {"code": "context_length_exceeded", "message": "Too long."}}), True),
        (fail(429, "insufficient_quota"), False),
    ],
)
async def test_what_a_retry_cannot_mend(step, overflow):
    with ScriptedModel([step, say("Never sent")]) as server:
        async with model_at(server.env) as model:
            with pytest.raises(ModelError) as caught:
                await model.reply(ask())
    assert isinstance(caught.value, ContextOverflowError) == overflow


async def test_the_phase_of_a_message_is_sent_back():
    item = {"type": "message", "id": "msg_1", "phase": "commentary", "content": [{"type": "output_text", "text": "Hm"}]}
    _, history = await two_rounds(events({"type": "response.completed", "response": {"output": [item]}}), "openai")
    assert history[1] == {"type": "message", "phase": "commentary", "role": "assistant", "content": "Hm"}


async def test_a_response_cut_off_before_its_call_is_closed_is_retried():
    step = events(
        {"type": "response.output_text.delta", "delta": "I will write it."},
        {"type": "response.output_item.added", "item": {"type": "function_call"}},
        {"type": "response.incomplete", "response": {"incomplete_details": {"reason": "max_output_tokens"}}},
    )
    with ScriptedModel([step, say("Again")], "openai") as server:
        async with model_at(server.env) as model:
            assert (await model.reply(ask())).message.text == "Again"
    assert server.requests[0].body["store"] is False


async def test_anthropic_blocks_return_in_their_order():
    blocks = [
        {"type": "text", "text": "One."},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "text", "text": "Two."},
        {"type": "tool_use", "id": "t1", "name": "f", "input": {}},
    ]
    step = events(
        *({"type": "content_block_start", "index": at, "content_block": block} for at, block in enumerate(blocks)),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}},
        {"type": "message_stop"},
    )
    with ScriptedModel([step, say("Ok")], "anthropic") as server:
        async with model_at(server.env) as model:
            await model.reply(ask("Hello", *answered(await model.reply(ask()))))
    assert server.requests[1].history[1]["content"] == blocks


async def test_a_thought_that_came_in_pieces_returns_whole():
    def thought(**parts):
        return {"type": "reasoning.text", "index": 0, **parts}

    sealed = {"type": "reasoning.encrypted", "index": 0, "data": "x"}
    pieces = [thought(text="Let"), thought(text=" me"), thought(signature="s"), thought(text="Next"), sealed, sealed]
    _, history = await two_rounds(chunks(*({"reasoning_details": [piece]} for piece in pieces), fragment("a")))
    whole = [thought(text="Let me", signature="s"), thought(text="Next"), sealed, sealed]
    assert history[1]["reasoning_details"] == whole


async def test_content_may_come_as_parts():
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    step = chunks({"content": [thinking, {"type": "text", "text": "An "}]}, {"content": "answer"})
    assert (await two_rounds(step))[0].text == "An answer"


async def test_reasoning_that_only_the_total_shows_counts_as_output():
    usage = {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 405}
    with ScriptedModel([events({"choices": [{"finish_reason": "stop"}], "usage": usage})]) as server:
        async with model_at(server.env) as model:
            assert (await model.reply(ask())).usage.output_tokens == 305


async def test_argument_names_that_anthropic_refuses_are_changed_on_the_wire_only():
    names = ["filter[id]", "结论", "理由", "x" * 70, "plain"]
    schema = {"type": "object", "properties": {name: {"type": "integer"} for name in names}, "required": names}
    tools = [ToolSpec(name="f", description="F.", parameters=schema)]

    def fill(seen):
        return call("f", **{key: at for at, key in enumerate(seen.body["tools"][0]["input_schema"]["required"])})

    with ScriptedModel(fill, "anthropic") as server:
        async with model_at(server.env) as model:
            reply = await model.reply(ask(tools=tools))
            await model.reply(ask("Hello", *answered(reply), tools=tools))
    assert json.loads(reply.message.calls[0].arguments) == {name: at for at, name in enumerate(names)}
    shown = server.requests[0].body["tools"][0]["input_schema"]["properties"]
    assert [field.get("title", key) for key, field in shown.items()] == names
    assert list(server.requests[1].messages[1].calls[0][1]) == list(shown)
