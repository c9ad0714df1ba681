"""Effort, cache marks and reasoning, as each server wants them."""

import itertools

import pytest

from handrail.llm.messages import AssistantMessage
from tests.support.scripted import ScriptedModel, call, calls, fail, say
from tests.support.scripted_client import answered, ask, model_at
from tests.support.scripted_servers import DeepSeek, OpenRouter

READING = call("read_file", path="a")
CLAUDE = {"HANDRAIL_MODEL": "openai-chat:anthropic/claude-sonnet-5.5"}


@pytest.mark.parametrize(
    ("protocol", "effort", "field", "value", "refusal"),
    [
        ("anthropic", "max", "output_config", {"effort": "max"}, "This model does not support the effort parameter."),
        ("anthropic", "none", "output_config", {"effort": "low"}, "output_config: Extra inputs are not permitted"),
        ("openai", "low", "reasoning", {"effort": "low"}, "Unsupported parameter: 'reasoning.effort'."),
        ("openai-chat", "high", "reasoning_effort", "high", '"llama3.2" does not support thinking'),
    ],
)
async def test_effort_is_sent_if_it_is_set_and_until_it_is_refused(protocol, effort, field, value, refusal):
    with ScriptedModel([say("One"), say("Two"), fail(400, refusal), say("Three"), say("Four")], protocol) as server:
        async with model_at(server.env) as model:
            await model.reply(ask())
        async with model_at(server.env | {"HANDRAIL_EFFORT": effort}, model_retries=0) as model:
            assert [(await model.reply(ask())).message.text for _ in range(3)] == ["Two", "Three", "Four"]
    assert [seen.body.get(field) for seen in server.requests] == [None, value, value, None, None]


async def test_claude_through_openrouter_reads_each_earlier_request_from_the_cache():
    with OpenRouter([READING, calls(*[READING] * 25), READING, say("Done.")]) as server:
        async with model_at(server.env | CLAUDE) as model:
            history, usages = ["A long task. " * 2000], []
            for _ in range(4):
                reply = await model.reply(ask(*history))
                history += answered(reply)
                usages.append(reply.usage)
    assert not server.refused and not usages[0].cached_tokens
    assert all(later.cached_tokens > 0.95 * earlier.input_tokens for earlier, later in itertools.pairwise(usages))


@pytest.mark.parametrize("protocol", ["openai-chat", "openai"])
async def test_cache_marks_go_only_to_claude_and_only_where_they_are_taken(protocol):
    def strict(seen):
        return fail(400, "Unknown parameter: cache_control") if "cache_control" in str(seen.body) else say("Ok")

    with ScriptedModel(strict, protocol) as server:
        for name in ("gpt-6.2-sol", "anthropic/claude-sonnet-5.5"):
            async with model_at(server.env | {"HANDRAIL_MODEL": f"{protocol}:{name}"}, model_retries=0) as model:
                assert (await model.reply(ask())).message.text == "Ok"
    assert ["cache_control" in str(seen.body) for seen in server.requests] == [False, True, False]


async def test_deepseek_takes_over_a_conversation_from_another_model():
    with DeepSeek([READING, say("Done.")], thinking=True) as server:
        async with model_at(server.env, model_retries=0) as model:
            history = ["Hello", AssistantMessage(text="Hi."), "Read it."]
            history += answered(await model.reply(ask(*history)))
            assert (await model.reply(ask(*history))).message.text == "Done."
    assert len(server.refused) == 1 and server.requests[-1].messages[3].thoughts
