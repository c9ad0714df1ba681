import pytest

from handrail.chat.text_calls import CAUSE, NOTICE, has_text_call
from tests.support.engine import agent
from tests.support.rig import report, stage
from tests.support.scripted import call, say

TOOLS = ["read_file", "write_file", "list_files", "__set_router_state__"]
JSON = '{"name": "read_file", "arguments": {"path": "a"}}'
XML = '<function_calls>\n<invoke name="write_file">\n<parameter name="path">a</parameter>\n</invoke>\n</function_calls>'
FORMS = [
    XML,
    '<minimax:tool_call>\n  <invoke name="bash">',
    f"<tool_call>\n{JSON}\n</tool_call>",
    "<tool_call>shell\n<arg_key>command</arg_key>",
    "<function=read_file>\n<parameter=path>\na\n</parameter>\n</function>",
    '[TOOL_CALLS]read_file[ARGS]{"path": "a"}',
    "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>read_file",
    '<|python_tag|>{"name": "search", "parameters": {}}',
    '<|channel|>commentary to=functions.read_file <|message|>{"path": "a"}',
    "<read_file>\n<path>a</path>\n</read_file>",
    JSON,
    '{\n  "name": "__set_router_state__",\n  "parameters": {"label": "a"}\n}',
    '[read_file(path="a")]',
    'Action: read_file\nAction Input: {"path": "a"}',
]
TOLD = "a tool call written as text"


@pytest.mark.parametrize("form", FORMS)
def test_a_call_in_the_text_is_noticed_unless_it_is_quoted(form):
    assert has_text_call(form, TOOLS) and has_text_call(f"I will use `ls`:\n```\nls\n```\n{form}", TOOLS)
    indented, quoted = (start + form.replace("\n", f"\n{start}") for start in ("    ", "> "))
    for shown in (f"```xml\n{form}\n```", f"~~~\n{form}", f"As in `{form}`.", indented, quoted):
        assert not has_text_call(f"It looks like this.\n\n{shown}", TOOLS)
    assert not has_text_call(form, [])


@pytest.mark.parametrize("lead", ["I will read it.\n", "Reading example.py now:\n\n", "我来读取文件。\n", ""])
@pytest.mark.parametrize("form", [f"<tool_call>\n{JSON}\n</tool_call>", XML, JSON])
def test_a_fenced_call_that_ends_the_reply_is_noticed(lead, form):
    assert has_text_call(f"{lead}```xml\n{form}\n```\n", TOOLS)


def test_calls_in_pythons_form_that_end_the_reply_are_noticed():
    assert has_text_call('I will look.\n\nread_file(path="a")\n\nlist_files()\n', TOOLS)


@pytest.mark.parametrize(
    "text",
    [
        "Qwen wraps its calls in <tool_call> tags, and Mistral begins with [TOOL_CALLS].",
        'I called read_file(path="a") and found nothing.',
        '{"name": "greet", "arguments": {"who": "you"}}',
        "<div><function>f</function></div>",
        "The tools are:\n\nread_file(path=...)\n\nlist_files()",
        'The tools are:\nread_file(path="...")\nlist_files()',
        "The tools are:\nread_file(path)\nlist_files()",
        'I have two tools.\n\nread_file(path="a")\n\nlist_files()\n\nAsk for either.',
        'I used:\n\n- read_file(path="a")\n- list_files()',
        f"The log has:\n```json\n{JSON}\n```\nThat is the cause.",
        'Qwen sends:\n```xml\n<tool_call>{"name": "weather", "arguments": {}}</tool_call>\n```',
        f"I added this line:\n```python\nCALL = {JSON}\n```",
    ],
)
def test_words_about_calls_are_left_alone(text):
    assert not has_text_call(text, TOOLS)


async def test_a_chat_tells_the_model_and_the_user_and_runs_nothing(rig):
    rig.script(say(XML), call("list_files"), say(XML), say(XML), say(f"It was an example:\n```\n{XML}\n```"))
    await rig.send("Go.")
    assert [TOLD in seen.last for seen in rig.model.requests] == [False, True, False, True, True]
    assert [event.data["text"] for event in await rig.events("notice")] == [NOTICE] * 2
    assert (await rig.events("turn_ended"))[0].data["reason"] == "finished" and not (rig.workspace / "a").exists()


async def test_a_chat_that_keeps_at_it_ends_with_the_cause(rig):
    rig.model.script = lambda seen: say(XML)
    await rig.send("Go.")
    assert (await rig.events("turn_ended"))[0].data["detail"] == CAUSE and len(rig.model.requests) == 3


@pytest.mark.parametrize("work", [stage("a"), agent("a")])
async def test_a_run_fails_with_the_cause_and_can_be_resumed(rig, work):
    rig.workflow(work)
    rig.model.script = lambda seen: say(XML)
    failed = await rig.start()
    assert failed.status == "failed" and CAUSE in failed.detail and len(rig.model.requests) == 3
    rig.script(report())
    assert (await rig.send("/workflow resume")).status == "done"


async def test_a_reviewers_calls_in_text_are_named_as_the_cause(rig):
    rig.workflow(stage("a", review=True))
    rig.script(report(), reviewer=[say(XML)] * 3)
    assert CAUSE in (await rig.start()).detail
