"""What a message does after a run has stopped or failed."""

import pytest

import handrail
from handrail.run.decide import decide
from handrail.run.inputs import Release
from handrail.run.refusal import Refusal
from handrail.runtime.commands import Interrupt
from tests.support.rig import rejects, report, stage, standing
from tests.support.scripted import call, fail, say

LOOK = call("list_files")
ASK = call("ask_user", question="Now?")
WRITE = call("write_file", path="x", content="x")


@pytest.mark.parametrize(
    ("limit", "error"), [({"read_only": True}, "read_only"), ({"tools": ["list_files"]}, "tool_not_allowed")]
)
async def test_a_message_resumes_a_paused_run_within_its_limits(rig, limit, error):
    rig.workflow(stage("a", max_rounds=3, **limit))
    rig.script(ASK, WRITE, LOOK, report())
    await rig.start()
    assert (await rig.send(Interrupt())).next_message == "resumes"
    snapshot = await rig.send("continue")
    assert (await rig.errors())[1:] == [error, None]
    assert not (rig.workspace / "x").exists()
    assert (standing(snapshot), snapshot.stage.rounds) == (("stopped", "max_rounds", "a"), 3)


@pytest.mark.parametrize("steps", [[fail(400)], [say("Hm.")] * 3], ids=["error", "idle"])
async def test_a_message_resumes_a_run_that_its_model_let_down_and_the_gate_still_holds(rig, steps):
    rig.workflow(stage("a", protect=["x"]))
    rig.script(*steps, WRITE, report(), ASK)
    assert (await rig.start()).next_message == "resumes"
    assert (await rig.send("continue")).status == "waiting"
    assert await rig.errors() == [None, "refused_by_protect"]


@pytest.mark.parametrize(
    ("reason", "of_stage", "of_workflow", "step"),
    [
        ("max_rounds", {"max_rounds": 1}, {}, LOOK),
        ("budget", {}, {"budget": {"tokens": 1}}, LOOK),
        ("rejected", {"review": True, "max_rejections": 1}, {}, report()),
    ],
)
async def test_a_message_gets_round_no_limit_until_the_run_is_set_aside(rig, reason, of_stage, of_workflow, step):
    rig.workflow(stage("a", **of_stage), **of_workflow)
    rig.keep_in_library()
    again = call("activate_workflow", name="job")
    rig.script(step, WRITE, again, say("I can't."), WRITE, reviewer=[rejects("No.")])
    await rig.start()
    snapshot = await rig.send("continue")
    assert (standing(snapshot), snapshot.next_message) == (("stopped", reason, "a"), "no_tools")
    assert (await rig.errors())[1:] == ["run_stopped", "run_stopped"]
    assert not (rig.workspace / "x").exists()

    snapshot = await rig.send("/workflow stop")
    assert (snapshot.reason, snapshot.next_message) == (reason, None)
    await rig.send("Write it.")
    assert "ordinary chat" in rig.seen_by("agent")[-1].text and (rig.workspace / "x").exists()


async def test_a_message_asks_a_paused_question_again_but_repeats_no_failed_command(rig):
    ask = {"id": "ask", "kind": "human", "prompt": "Go?", "next": ["do"]}
    rig.workflow(ask, {"id": "do", "kind": "command", "run": "echo ran >> log; exit 1"})
    rig.grant_all = True
    rig.script()
    first = await rig.start()
    await rig.send(Interrupt())
    second = await rig.send("continue")
    assert second.status == "waiting" and second.requests[0].id != first.requests[0].id
    failed = await rig.answer(second, approve=True)
    assert (failed.status, failed.next_message) == ("failed", None)
    assert (await rig.send("Why?")).status == "failed"
    assert (rig.workspace / "log").read_text() == "ran\n"
    assert rig.cli("replay", "c1").returncode == 0


async def test_a_message_does_not_get_round_a_persons_refusal(rig):
    rig.workflow({"id": "ask", "kind": "human", "prompt": "Go?"})
    rig.script(WRITE)
    await rig.answer(await rig.start(), approve=False)
    assert (await rig.send("continue")).reason == "rejected"
    assert await rig.errors() == ["run_stopped"]


async def test_a_host_keeps_to_the_same_rules(rig):
    rig.workflow(stage("a", read_only=True, max_rounds=1))
    async with handrail.Workflows(rig.workspace, conversation_id="c1") as host:
        await host.activate("job")
        await rig.send(Interrupt())
        await host.user_message("continue")
        await host.before_model()
        assert (await host.snapshot()).status == "running"
        assert "read-only" in await host.vet("edit")
        await host.before_model()
        assert (await host.snapshot()).reason == "max_rounds"
        await host.user_message("continue")
        await host.before_model()
        assert "no tools" in await host.vet("edit")
        await host.user_message("/workflow stop")
        await host.before_model()
        assert await host.vet("edit") is None


async def test_a_live_run_cannot_be_set_aside(rig):
    rig.workflow({"id": "ask", "kind": "human"})
    await rig.start()
    async with rig.open() as handrail:
        run = (await handrail.read("c1")).runs.live
    with pytest.raises(Refusal, match="is waiting, so it can't be set aside"):
        decide(run, Release())
