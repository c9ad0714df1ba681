"""Any history is accepted, and each request extends the one before."""

import asyncio
import json
from itertools import pairwise

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from handrail.llm.anthropic_messages import AnthropicMessages
from handrail.llm.messages import AssistantMessage, Native, ToolCall, ToolResult, UserMessage
from handrail.llm.model import ModelRequest
from tests.support.scripted import PROTOCOLS, ScriptedModel, call, calls, raw_call, say
from tests.support.scripted_client import READ, answered, ask, model_at

texts = st.sampled_from(["", " \n", "words", "中文 🙂", "lone \ud83d", 'a "quote" \\ \x00'])
ids = st.sampled_from(["", "a", "b", "call00001", "functions.read:0", "x" * 90, "\udc00"])
arguments = st.sampled_from(
    ["", "{}", '{"a": 1}', '{"a": "hel', "[1]", '{"a": NaN}', '{"a": 1e999}', '{"a": "\\ud800"}', "\ud800", "[" * 5000]
)
names = st.sampled_from(["read_file", "", "multi_tool_use.parallel", "读", "n" * 80])
foreign = Native(model="other:model", items=({"type": "thinking", "thinking": "x", "signature": "y"},))
replies = st.builds(
    AssistantMessage,
    text=texts,
    calls=st.lists(st.builds(ToolCall, id=ids, name=names, arguments=arguments), max_size=3).map(tuple),
    native=st.sampled_from([None, foreign]),
)
inputs = st.lists(
    st.builds(UserMessage, text=texts) | st.builds(ToolResult, call_id=ids, text=texts, error=st.none() | st.just("e")),
    max_size=4,
)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_any_history_is_accepted_and_only_grows(protocol):
    async def play(opening, rounds):
        history = list(opening)
        for reply, said in [(None, []), *rounds]:
            history += [reply, *said] if reply else []
            await model.reply(ModelRequest("\ud800", [READ], history))

    @given(inputs, st.lists(st.tuples(replies, inputs), max_size=4))
    @settings(max_examples=40, suppress_health_check=[HealthCheck.too_slow])
    def check(opening, rounds):
        server.requests.clear()
        runner.run(play(opening, rounds))
        assert all(later.extends(earlier) for earlier, later in pairwise(server.requests))

    with ScriptedModel(lambda _: say("Ok"), protocol=protocol) as server, asyncio.Runner() as runner:
        opened = model_at(server.env)
        model = runner.run(opened.__aenter__())
        try:
            check()
        finally:
            runner.run(opened.__aexit__(None, None, None))
        assert not server.refused


@given(st.lists(st.lists(replies | st.just(UserMessage(text="u")) | st.just(ToolResult(call_id="a", text="r")))))
@settings(max_examples=30)
def test_remembered_encodings_equal_fresh_ones(histories):
    remembering = AnthropicMessages("anthropic:m")
    for history in histories:
        for end in [*range(len(history) + 1), len(history) // 2]:
            request = ask(*history[:end])
            assert remembering.history(request) == AnthropicMessages("anthropic:m").history(request)


def test_calls_with_one_id_keep_their_own_results():
    twins = AssistantMessage(calls=tuple(ToolCall(id="0", name=name, arguments="{}") for name in "abc"))
    results = [ToolResult(call_id="0", text="first"), UserMessage(text="Hm."), ToolResult(call_id="0", text="second")]
    _, reply, answers, said = map(json.loads, AnthropicMessages("anthropic:m").history(ask("Go", twins, *results)))
    assert [block["id"] for block in reply["content"]] == [block["tool_use_id"] for block in answers["content"]]
    assert [block["content"] for block in answers["content"]][:2] == ["first", "second"]
    assert answers["content"][2]["is_error"] and said["content"][0]["text"] == "Hm."


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("step", [say(""), say(" "), raw_call("a.b", '{"path": "x'), calls(say("\n"), call("f"))])
async def test_odd_replies_with_reasoning_can_be_sent_back(protocol, step):
    with ScriptedModel([step, call("f"), say("Ok")], protocol=protocol, thinking=True) as server:
        async with model_at(server.env) as model:
            history = ["Hello", *answered(await model.reply(ask())), "Go on."]
            history += answered(await model.reply(ask(*history)))
            assert (await model.reply(ask(*history))).message.text == "Ok"


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_a_reply_can_always_be_stored(protocol):
    with ScriptedModel([calls(say("1234\ud83d\ude00 \ud83d"), raw_call("f", '{"a": "\udc00"}'))], protocol) as server:
        async with model_at(server.env) as model:
            message = (await model.reply(ask())).message
    assert message.text == "1234😀 \ufffd"
    assert AssistantMessage.model_validate_json(message.model_dump_json()) == message
