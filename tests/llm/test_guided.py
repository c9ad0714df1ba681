import json

import jsonschema
import pytest
from pydantic import BaseModel, Field

from handrail.base.errors import ModelError
from handrail.llm.guided import goes_in_circles, reply_schema
from handrail.llm.messages import ToolSpec, after_compaction
from handrail.llm.model import Guide
from tests.support.scripted import ScriptedModel, cut_off, say
from tests.support.scripted_client import READ, answered, ask, model_at


class Finding(BaseModel):
    pattern: str = Field(max_length=5, pattern="a")


class Report(BaseModel):
    findings: list[Finding]


REPORT = ToolSpec(name="report", description="Report.", parameters=Report.model_json_schema())
READING = say(json.dumps({"name": "read_file", "arguments": {"path": "a"}}))


def guided(*messages, offered=(READ,), may_speak=False):
    return ask(*messages, tools=(READ, REPORT), guide=Guide(offered, may_speak))


@pytest.fixture
def server():
    with ScriptedModel() as server:
        yield server


@pytest.fixture
async def model(server):
    async with model_at(server.env, guided=True) as model:
        yield model


async def test_tools_are_described_once_and_prompts_only_grow(server, model):
    server.script = [READING, READING, READING, say('{"say": "All done here."}')]
    history, drafts = ["Hello"], []
    for offered, may_speak in [([READ], False), ([READ], False), ([READ, REPORT], False), ([READ], True)]:
        reply = await model.reply(guided(*history, offered=offered, may_speak=may_speak), drafts.append)
        history += answered(reply, "text <|im_end|>")
    first, second, third, last = server.requests
    assert second.extends(first) and third.extends(second) and last.extends(third)
    assert "report" not in second.text and "report(findings): Report." in third.last
    assert last.text.count("read_file(path): Read a file.\n") == 1 and "<|im_end|>" not in last.text
    assert not last.tools and [message.role for message in last.messages] == ["user", "assistant"] * 3 + ["user"]
    assert (history[1].calls[0].name, json.loads(history[1].calls[0].arguments)) == ("read_file", {"path": "a"})
    assert history[3].native is None
    assert reply.message.text == drafts[-1] == "All done here." and "{" not in "".join(drafts)


async def test_after_a_compaction_the_model_is_told_again_how_to_call(server, model):
    server.script = [READING] * 3
    old = ["Hello", *answered(await model.reply(guided()))]
    kept = answered(await model.reply(guided(*old, offered=[READ, REPORT])))
    await model.reply(guided("A summary.", *map(after_compaction, kept), offered=[READ, REPORT]))
    assert "Reply with one call" in server.requests[-1].last


async def test_a_narrower_schema_is_not_taken_for_dropped_messages(server, model):
    server.script = [READING] * 2
    many = [REPORT.model_copy(update={"name": f"report{number}"}) for number in range(10)]
    first = await model.reply(guided("Hello " * 300, offered=[READ, *many]))
    assert (await model.reply(guided("Hello " * 300, *answered(first)))).message.calls


async def test_a_request_with_no_tools_is_plain_chat(server, model):
    server.script = [say("A summary.")]
    assert (await model.reply(ask(tools=()))).message.text == "A summary."
    assert "response_format" not in server.requests[0].body and server.requests[0].last == "Hello"


@pytest.mark.parametrize("text", ["Prose.", '{"say": "Hi"}', '{"name": "report", "arguments": {}}', "[]"])
async def test_a_server_that_ignores_the_schema_is_reported(server, model, text):
    server.script = [say(text)]
    with pytest.raises(ModelError, match="did not keep to the JSON schema"):
        await model.reply(guided())


async def test_a_cut_off_call_is_retried_and_cut_off_words_are_kept(server, model):
    server.script = [cut_off(READING), cut_off(say('{"say": "one two three four five"}'))]
    assert (await model.reply(guided(may_speak=True))).message.text == "one two "
    assert [seen.limit for seen in server.requests] == [512, 2048]


async def test_a_runaway_is_stopped_and_retried_with_a_penalty(server, model):
    server.script = [say('{"name": "read_file", "arguments": {"path": "' + "and so on " * 90), READING]
    assert (await model.reply(guided())).message.calls
    assert ["frequency_penalty" in seen.body for seen in server.requests] == [False, True]


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("", False),
        ("-" * 120, False),
        (
            "".join(f"| row {number} | the same long description on every one of the rows |\n" for number in range(30)),
            False,
        ),
        ("Start. " + "\n" * 300, True),
        ("Start. " + "The meeting has moved to Thursday at three, as Ana is away that week. " * 4, True),
    ],
)
def test_circles(text, loops):
    assert goes_in_circles(text) == loops


@pytest.mark.parametrize(
    ("reply", "fits"),
    [
        ({"name": "report", "arguments": {"findings": [{"pattern": "not cut short"}]}}, True),
        ({"name": "report", "arguments": {"findings": [{}]}}, False),
        ({"name": "report", "arguments": {"path": "a"}}, False),
        ({"name": "read_file", "arguments": {"path": "a"}}, True),
        ({"name": "read_file", "arguments": {"path": "a", "more": 1}}, False),
        ({"say": "Hi"}, False),
    ],
)
def test_the_schema_allows_exactly_the_guides_calls(reply, fits):
    schema = reply_schema(Guide([READ, REPORT], may_speak=False))
    assert jsonschema.Draft202012Validator(schema).is_valid(reply) == fits
