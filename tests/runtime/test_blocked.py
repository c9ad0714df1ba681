"""`blocked: true`, the honest way out of a stage."""

import asyncio
import json

import pytest
from jsonschema import Draft202012Validator

import handrail
from handrail.run.dry import DryRun
from handrail.run.stand_in import DryAnswer
from tests.net.workflows import run_started
from tests.support.engine import agent, engine, script, seen_at
from tests.support.rig import passes, report, stage, stages_of, standing
from tests.support.scripted import call, say

BLOCKED = report("The spec and the test disagree.", blocked=True)
SAID = "At stage a, the agent says: The spec and the test disagree."
DEMANDING = {"output": {"n": "integer"}, "checks": ["touch checked"], "review": True, "approve": True}


async def test_it_needs_no_route_or_output_passes_no_gate_and_ends_the_turn(rig):
    rig.workflow(stage("a", "b", "c", **DEMANDING), stage("b"), stage("c"))
    rig.script(BLOCKED)
    snapshot = await rig.start()
    assert (standing(snapshot), snapshot.detail) == (("stopped", "blocked", "a"), SAID)
    assert snapshot.next_message == "resumes" and not snapshot.history and not snapshot.requests
    assert len(rig.model.requests) == 1 and not (rig.workspace / "checked").exists()


async def test_the_brief_and_a_refusal_offer_it_and_a_reason_is_needed(rig):
    rig.workflow(stage("a", checks=["false"]))
    rig.script(report(), report(" ", blocked=True), report(blocked=False), BLOCKED)
    assert (await rig.start()).reason == "blocked"
    assert await rig.errors() == ["refused_by_check", "bad_report", "refused_by_check", None]
    assert "blocked: true" in rig.seen_by("agent")[0].text and "blocked: true" in (await rig.results())[0]["text"]


async def test_a_message_resumes_the_stage_and_protected_files_are_still_held(rig):
    rig.workflow(stage("a", protect=["x"]))
    rig.script(call("write_file", path="x", content="x"), BLOCKED, report(), call("ask_user", question="Now?"))
    await rig.start()
    assert (await rig.send("The test is right.")).status == "waiting"
    assert "The test is right." in rig.seen_by("agent")[2].text
    assert await rig.errors() == [None, None, "refused_by_protect"]


@pytest.mark.parametrize("kind", [stage, agent])
async def test_the_reviewer_reads_the_answer_too(rig, kind):
    rig.workflow(kind("a", review=True))
    rig.script(BLOCKED, report(), reviewer=[passes()])
    await rig.start()
    assert (await rig.send("Follow the spec.")).status == "done"
    assert rig.seen_by("reviewer")[0].last.count("> Follow the spec.") == 1


async def test_an_agent_stage_is_neither_retried_nor_routed_and_its_agent_gets_the_answer(rig):
    rig.workflow(agent("a", "b", retries=2, on_error="goto:c"), engine("end", "b"), engine("end", "c"))
    script(rig, a=[BLOCKED, report()])
    snapshot = await rig.start()
    assert (standing(snapshot), snapshot.detail, len(rig.model.requests)) == (("stopped", "blocked", "a"), SAID, 1)
    assert stages_of(await rig.send("The test is right.")) == ["a", "b"]
    assert "The test is right." in seen_at(rig, "a")[-1].text and len(rig.model.requests) == 2


@pytest.mark.parametrize("kind", [stage, agent])
def test_a_script_answers_from_the_command_line_and_the_log_replays(rig, kind):
    rig.workflow(kind("a"))
    rig.script(BLOCKED, report())
    ran = rig.cli("run", "job", "Do it.", "--conversation", "c1")
    assert ran.returncode == 1 and all(it in ran.stdout for it in ("(blocked)", SAID, "handrail answer c1 TEXT"))
    assert rig.cli("answer", "c1", "--approve").returncode == 2
    assert rig.json("answer", "c1", "The test is right.")["status"] == "done"
    assert "The test is right." in rig.model.requests[1].text
    assert rig.cli("replay", "c1").returncode == 0


async def test_a_host_is_told_to_stop_until_its_user_speaks(rig):
    rig.workflow(stage("a", output={"n": "integer"}))
    async with handrail.Workflows(rig.workspace, conversation_id="c1") as host:
        await host.activate("job", "Do it.")
        reply = await host.call("report_workflow_stage", {"summary": "No access.", "blocked": True})
        assert not reply.is_error and "Use no tools" in reply.text and "No access." in await host.vet("edit")
        assert await host.before_stop() is None
        await host.user_message("You have it now.")
        assert standing(await host.snapshot()) == ("running", None, "a")


async def test_a_host_that_hears_no_user_gets_the_answer_from_the_command_line(rig):
    rig.workflow(stage("a"))
    async with handrail.Workflows(rig.workspace, conversation_id="c1") as host:
        await host.activate("job", "Do it.")
        await host.call("report_workflow_stage", {"summary": "No access.", "blocked": True})
        assert (await asyncio.to_thread(rig.json, "answer", "c1", "You have it now.", status=1))["status"] == "running"
        assert "> You have it now." in (await host.call("read_workflow", {})).text


async def test_a_guided_model_may_be_blocked_with_no_output_but_may_not_pass_without_one(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_GUIDED", "true")
    rig.workflow(stage("a", "b", "c", output={"n": "integer"}), stage("b"), stage("c"))
    tried = [{"blocked": True}, {"next_stage_id": "b", "output": {"n": 1}}, {}, {"blocked": False}]
    replies = [{"name": "report_workflow_stage", "arguments": {"summary": "So.", **it}} for it in tried]
    rig.model.script = lambda seen: say(json.dumps(replies[0]))
    assert (await rig.start()).reason == "blocked"
    fits = Draft202012Validator(rig.model.requests[0].body["response_format"]["json_schema"]["schema"]).is_valid
    assert [fits(it) for it in replies] == [True, True, False, False]


def test_a_dry_run_can_be_blocked():
    dry = DryRun(run_started({"job": {"name": "job", "description": "A job.", "entry": "a", "stages": [stage("a")]}}))
    assert dry.replay([DryAnswer(visit="v1", stage="a", action="block", text="The spec and the test disagree.")]) == 1
    assert (dry.run.end.reason, dry.run.end.detail) == ("blocked", SAID)
