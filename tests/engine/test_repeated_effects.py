"""An effect that may have happened is repeated only if a person says so, whatever leads back to it."""

import pytest

from handrail.insight.replay.rules import replay
from handrail.run.refusal import Refusal
from handrail.runtime.commands import Amend, GiveFeedback
from tests.support.engine import agent, command, engine, notes, noting, respond, script
from tests.support.rig import passes, rejects, report, stage, standing
from tests.support.scripted import call

pytestmark = pytest.mark.usefixtures("lasting_notes")


def question(snapshot):
    [request] = snapshot.requests
    assert (request.stage, request.options) == ("pay", ("done", "retry", "fail"))
    return request.prompt


async def replays(rig, conversation="c1"):
    async with rig.open() as handrail:
        return replay(await handrail.store.events(conversation)).difference is None


@pytest.mark.parametrize(("word", "status", "paid"), [("done", "done", 1), ("retry", "done", 2), ("fail", "failed", 1)])
async def test_a_rejection_leads_back_to_a_payment(rig, word, status, paid):
    pay = noting("pay", "check", then="""echo '{"receipt": 7}'""", output={"receipt": "integer"})
    end = engine("end", "end", with_={"receipt": "steps.pay.output.receipt"})
    rig.workflow(agent("draft", "pay"), pay, engine("review", "check", "end", reject_to="draft"), end)
    script(rig, draft=[report(), report()], reviewer=[rejects("Wrong tone."), passes()])
    waiting = await rig.start()
    assert "already done" in question(waiting) and notes(rig) == ["pay"]
    ended = await rig.answer(waiting, text=word)
    assert (ended.status, len(notes(rig))) == (status, paid) and await replays(rig)
    assert ended.result == ({"receipt": 7} if status == "done" else None)
    assert "pay was already done" in rig.cli("log", "c1", "--audit").stdout


async def test_a_route_with_no_gate_leads_back_to_a_payment(rig):
    rig.workflow(noting("pay", "work"), stage("work", "last", {"to": "pay", "gate": False}), noting("last"))
    rig.script(report(to="pay"))
    assert "already done" in question(await rig.start()) and notes(rig) == ["pay"]


async def test_each_item_that_was_paid_is_asked_about_wherever_it_now_stands_in_the_list(rig):
    rig.workflow(
        agent("list", "each", output={"who": {"type": "list", "items": "string"}}),
        engine("loop", "each", "allow", for_each="steps.list.output.who", body="pay"),
        command("pay", "tr -dc A-Z >> notes; echo >> notes", with_={"to": "item"}),
        engine("human", "allow", reject_to="list"),
    )
    script(rig, list=[report(output={"who": ["A"]}), report(output={"who": ["B", "C", "A"]})])
    waiting = await rig.answer(await rig.start(), False)
    assert 'to "A"' in question(waiting)
    assert waiting.requests[0].values == {"it ran with": {"to": "A"}, "it would now run with": {"to": "B"}}
    waiting = await rig.answer(waiting, text="retry")
    assert 'to "A"' in question(waiting) and notes(rig) == ["A", "B", "C"]


async def test_a_loop_and_a_cycle_of_routes_repeat_their_effects_as_written(rig):
    again = engine("switch", "again", cases=[{"if": "steps.each.visits < 2", "to": "each"}], default="end")
    loop = engine("loop", "each", "again", body="pay", until="system.loop_count == 2")
    rig.workflow(loop, noting("pay"), again, engine("end", "end"))
    assert ((await rig.start()).status, len(notes(rig))) == ("done", 4)


@pytest.mark.parametrize("key", [None, "input.task"])
@pytest.mark.parametrize("way", ["/workflow resume", "/workflow restart", "amendment"])
async def test_a_command_that_exited_with_an_error_may_have_paid(rig, way, key):
    rig.workflow(noting("pay", then="test -e mended", idempotency_key=key))
    assert (await rig.start()).status == "failed"
    (rig.workspace / "mended").touch()
    edit = {"op": "set_field", "stage": "pay", "field": "timeout", "value": 99}
    waiting = await rig.send(Amend(edits=[edit]) if way == "amendment" else way)
    assert "and failed" in question(waiting) and notes(rig) == ["pay"]
    assert ((await rig.answer(waiting, text="retry")).status, len(notes(rig))) == ("done", 2) and await replays(rig)


async def test_a_confirmation_after_a_failure_is_the_only_question(rig):
    rig.workflow(noting("pay", then="test -e mended", confirm=True))
    await rig.answer(await rig.start(), True)
    (rig.workspace / "mended").touch()
    waiting = await rig.send("/workflow resume")
    assert "has failed before" in waiting.requests[0].prompt
    assert (await rig.answer(waiting, True)).status == "done"


async def test_no_number_of_restarts_pays_again(rig):
    rig.workflow(noting("look", "pay", idempotent=True), noting("pay", "allow"), engine("human", "allow"))
    first = await rig.start()
    for _ in range(2):
        waiting = await rig.send("/workflow restart")
        assert first.run_id in question(waiting)
    assert (await respond(rig, await rig.answer(waiting, text="done"), "allow", approve=True)).status == "done"
    assert notes(rig) == ["look", "pay", "look", "look"] and await replays(rig)


async def test_a_new_run_is_no_restart(rig):
    rig.workflow(noting("pay"))
    assert [(await rig.start()).status for _ in range(2)] == ["done", "done"] and len(notes(rig)) == 2


@pytest.mark.parametrize(("word", "ran"), [("retry", ["pay"]), ("done", [])])
async def test_a_result_stored_by_another_project_is_put_to_a_person_once(either_store, rig, tmp_path, word, ran):
    release, first = noting("pay", idempotency_key="'1.0'"), rig.workspace
    rig.workflow(release)
    await rig.start()
    rig.workspace = tmp_path / "second"
    rig.workflow(release)
    waiting = await rig.start(conversation="c2")
    assert f"in another workspace, {first}" in question(waiting)
    assert (await rig.answer(waiting, text=word)).status == "done"
    assert ((await rig.start(conversation="c3")).status, notes(rig)) == ("done", ran)
    rig.workspace = first
    assert ((await rig.start(conversation="c4")).status, notes(rig)) == ("done", ["pay"])


async def test_a_result_stored_by_another_command_is_put_to_a_person(rig):
    rig.workflow(noting("pay", idempotency_key="'1.0'"))
    await rig.start()
    rig.workflow(command("pay", "echo other >> notes", idempotency_key="'1.0'"))
    assert "with another command or tool, `echo pay" in question(await rig.start(conversation="c2"))


async def test_another_try_of_a_container_renews_the_retries_within_it(rig):
    flaky = noting("pay", then="false", idempotent=True, retries=1)
    rig.workflow(engine("parallel", "all", branches=["pay"], retries=1), flaky)
    assert standing(await rig.start())[:2] == ("failed", "error") and len(notes(rig)) == 4


async def test_a_rejection_leads_back_to_payments_that_were_cancelled(rig):
    each = engine("loop", "each", "allow", for_each="[1, 2]", max_concurrency=2, body="pay", on_error="skip")
    rig.workflow(each, noting("pay", then="exit 1"), engine("human", "allow", reject_to="each"))
    waiting = await rig.answer(await rig.start(), False)
    assert [it.options for it in waiting.requests] == [("done", "retry", "fail")] * 2 and len(notes(rig)) == 2


async def test_each_item_whose_outcome_is_unknown_is_asked_about_though_their_data_is_the_same(rig):
    each = engine("loop", "each", for_each="[1, 2]", max_concurrency=2, body="pay", on_error="goto:first")
    rig.workflow(engine("set", "first", "each", vars={"n": 1}), each, noting("pay", then="exit 137"))
    waiting = await rig.start()
    assert [it.options for it in waiting.requests] == [("done", "retry", "fail")] * 2 and len(notes(rig)) == 2


async def test_feedback_asks_before_it_repeats_a_payment_that_failed_under_its_key(rig):
    rig.workflow(agent("draft", "pay"), noting("pay", then="exit 1", idempotency_key="'order 7'"))
    script(rig, draft=[report()])
    assert (await rig.start()).status == "failed"
    with pytest.raises(Refusal, match="could run `pay` again"):
        await rig.send(GiveFeedback(stage="draft", text="Again."))


async def test_feedback_asks_before_it_repeats_a_payment_that_a_person_said_had_happened(rig):
    rig.workflow(agent("draft", "pay"), noting("pay"))
    script(rig, draft=[report(), report()])
    await rig.start()
    assert (await rig.answer(await rig.send("/workflow restart"), text="done")).status == "done"
    with pytest.raises(Refusal, match="could run `pay` again"):
        await rig.send(GiveFeedback(stage="draft", text="Again."))


async def test_a_rejection_starts_a_detached_branch_again_before_it_has_paid(rig):
    fork = engine("parallel", "fork", "allow", branches=["hold"], join="none")
    rig.workflow(fork, engine("human", "hold", "pay"), noting("pay"), engine("human", "allow", reject_to="fork"))
    waiting = await rig.start()
    for stage_id, approve in (("allow", False), ("hold", True), ("hold", True)):
        asked = [it for it in waiting.requests if it.stage == stage_id][:1]
        waiting = await rig.answer(waiting.model_copy(update={"requests": asked}), approve)
    assert ["already done" in it.prompt for it in waiting.requests if it.stage == "pay"] == [True]
    assert notes(rig) == ["pay"]


@pytest.mark.parametrize("again", ["Try again.", "/workflow job Do it."])
async def test_starting_a_failed_workflow_again_is_a_restart(rig, again):
    rig.workflow(noting("pay", then="false"))
    rig.keep_in_library()
    await rig.start()
    rig.script(call("activate_workflow", name="job"))
    assert "and failed" in question(await rig.send(again)) and notes(rig) == ["pay"]
