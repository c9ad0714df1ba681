import json

import pytest

from handrail.base.errors import UsageError
from handrail.runtime.plugin import WorkflowPlugin
from tests.support.rig import report, stage, standing
from tests.support.scripted import PROTOCOLS, call, calls, cut_off, fail, raw_call, reset, say, truncated


@pytest.mark.parametrize("rig", PROTOCOLS, indirect=True)
async def test_every_bad_call_gets_an_error_that_the_model_can_act_on(rig):
    bad = [call("fly"), raw_call("read_file", '{"path": '), call("read_file", file="a"), call("read_file", path="no")]
    rig.script(calls(*bad), say("Sorry."))
    await rig.send("Go.")
    assert await rig.errors() == ["unknown_tool", "bad_arguments", "bad_arguments", "not_found"]
    texts = [result["text"] for result in await rig.results()]
    assert "read_file" in texts[0] and "path: Field required" in texts[2]
    assert len(rig.model.requests) == 2 and not rig.model.refused


@pytest.mark.parametrize("rig", PROTOCOLS, indirect=True)
async def test_no_tool_runs_from_a_reply_that_was_cut_short(rig):
    append = call("run_command", command="echo ran >> lines")
    rig.script(cut_off(append), reset(append), truncated(append), append)
    await rig.send("Go.")
    assert (rig.workspace / "lines").read_text() == "ran\n"


async def test_a_hook_that_raises_refuses_the_call(rig, monkeypatch):
    monkeypatch.setattr(WorkflowPlugin, "before_tool", lambda self, call: 1 / 0)
    rig.script(call("write_file", path="a", content="x"))
    await rig.send("Go.")
    assert await rig.errors() == ["tool_failed"] and not (rig.workspace / "a").exists()


async def test_a_provider_that_is_down_leaves_a_run_that_can_be_resumed(rig):
    rig.workflow(stage("a"))
    rig.model.script = lambda seen: fail(503)
    failed = await rig.start()
    assert (standing(failed), failed.stage.rounds) == (("failed", "error", "a"), 0)
    rig.script(report())
    assert (await rig.send("/workflow resume")).status == "done"


async def test_the_system_prompt_stays_as_sent_until_a_compaction(rig):
    rig.script()
    await rig.send("One.")
    rig.workflow(stage("a"), name="newcomer")
    (rig.home / "prompts").mkdir()
    (rig.home / "prompts/system.j2").write_text("My own prompt for {{ workspace.name }}.")
    await rig.send("Two.")
    await rig.send("/compact")
    await rig.send("Three.")
    one, two, three = rig.seen_by("agent")
    assert two.extends(one)
    assert three.system.startswith("My own prompt for workspace.") and "newcomer" in three.system


async def test_text_that_is_not_unicode_is_kept_as_far_as_it_can_be(rig):
    rig.script()
    await rig.send("caf\udce9 au lait")
    assert rig.model.requests[0].last == "caf? au lait"


async def test_a_message_that_could_never_fit_is_refused(rig):
    with pytest.raises(UsageError, match="room for"):
        await rig.send("word " * 50_000)


async def test_a_guided_model_is_not_offered_what_it_has_just_read(rig, monkeypatch):
    def offered(seen):
        choices = seen.body["response_format"]["json_schema"]["schema"]["anyOf"]
        reads = [it["properties"] for it in choices if it["properties"].get("name") == {"const": "read_file"}]
        return reads[0]["arguments"]["properties"]["path"]["enum"] if reads else []

    def guided(name, **arguments):
        return say(json.dumps({"name": name, "arguments": arguments}))

    monkeypatch.setenv("HANDRAIL_GUIDED", "true")
    for name in "ab":
        (rig.workspace / name).write_text(name)
    reads = [guided("read_file", path=name) for name in "ab"]
    rig.model.script = [*reads, guided("write_file", path="a", content="new"), say('{"say": "Done."}')]
    await rig.send("Go.")
    assert [sorted(offered(seen)) for seen in rig.model.requests] == [["a", "b"], ["b"], [], ["a", "b"]]
