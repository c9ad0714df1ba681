import pytest

from handrail.base.errors import ConflictError, UsageError
from handrail.runtime.commands import Respond
from tests.support.rig import passes, report, stage, stages_of, standing
from tests.support.scripted import call


def test_approving_twice_after_a_restart_repeats_nothing(rig):
    rig.workflow(stage("a", approve=True, review=True, checks=["echo checked >> checks"]))
    rig.script(call("run_command", command="echo appended >> lines"), report("Added a line."), reviewer=[passes()])
    waiting = rig.json("run", "job", "--conversation", "c1", "--yes", status=3)
    assert [(request["kind"], request["detail"]) for request in waiting["requests"]] == [("approval", "Added a line.")]
    assert rig.json("resume", "c1", "--yes", status=3) == waiting
    done = rig.json("answer", "c1", "--approve")
    assert rig.json("answer", "c1", "--approve") == done
    assert [(rig.workspace / name).read_text() for name in ("lines", "checks")] == ["appended\n", "checked\n"]
    assert len(rig.seen_by("reviewer")) == 1


async def test_an_old_approval_is_never_reused(rig):
    rig.workflow(stage("a", approve=True), inputs={"n": "integer"})
    rig.script(report(), report())
    refused = await rig.start(inputs={"n": 1})
    reworked = await rig.answer(refused, False, "Use the other table.")
    assert reworked.status == "waiting" and "Use the other table." in rig.model.requests[-1].last
    with pytest.raises(ConflictError):
        await rig.answer(refused, True)
    assert (await rig.answer(reworked, True)).status == "done"
    rig.script(report())
    assert (await rig.start(inputs={"n": 2})).status == "waiting"


async def test_rework_after_a_refusal_is_checked_again(rig):
    rig.workflow(stage("build", approve=True, checks=["grep -q good out.txt"]))
    write = lambda text: call("write_file", path="out.txt", content=text)  # noqa: E731
    rig.script(write("good"), report(), write("broken"), report())
    snapshot = await rig.answer(await rig.start(), False, "Shorter, please.")
    assert (standing(snapshot), snapshot.requests) == (("stopped", "idle", "build"), ())
    assert await rig.errors() == [None, "refused_by_person", None, "refused_by_check"]


async def test_a_message_is_no_sign_off_and_is_not_lost(rig):
    rig.workflow(stage("a", "b", approve=True), stage("b"))
    rig.script(report(), report())
    waiting = await rig.start()
    assert (await rig.send("yes, approved")).status == "waiting"
    with pytest.raises(UsageError, match="Approve or reject"):
        await rig.send(Respond(request_id=waiting.requests[0].id, text="yes"))
    assert stages_of(await rig.answer(waiting, True)) == ["a", "b"]
    assert rig.model.requests[1].last == "yes, approved"
    assert not rig.model.refused


async def test_signing_off_in_advance_is_logged_and_does_not_survive_a_restart(rig):
    rig.workflow(stage("a", approve=True))
    with pytest.raises(UsageError, match="not a stage with a sign-off"):
        await rig.start(approved=("b",))
    rig.script(report())
    assert (await rig.start(approved=("a",), user="ci")).status == "done"
    steps = [event.data for event in await rig.events("workflow_review_progress")]
    assert [step["by"] for step in steps if step["step"] == "signed_off"] == ["ci, in advance"]
    rig.script(report())
    assert (await rig.send("/workflow restart")).status == "waiting"


async def test_a_report_that_a_person_overtakes_is_not_said_to_have_maybe_happened(rig):
    rig.workflow(stage("a", approve=True))
    rig.script(report())
    await rig.start()
    assert (await rig.send("/workflow pass")).status == "done"
    assert "moved on without this call" in (await rig.results())[0]["text"]
