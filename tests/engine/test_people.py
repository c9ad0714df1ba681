"""`human` stages, as one person meets them."""

import pytest

from handrail.base.errors import ConflictError, UsageError
from handrail.workflow.fields import FieldError
from tests.support.engine import engine, notes, noting
from tests.support.rig import stages_of, standing

FORM = {"seats": {"type": "integer", "min": 1}, "room": {"type": "string", "enum": ["red", "blue"], "default": "red"}}


async def test_an_approval_shows_its_values_whole_and_the_log_keeps_who_and_why(rig):
    rig.workflow(
        engine("human", "ask", "pay", prompt="Pay?", with_={"memo": "input.memo"}),
        noting("pay"),
        inputs={"memo": "string"},
    )
    waiting = await rig.start(inputs={"memo": "x" * 50_000})
    assert (waiting.status, waiting.requests[0].values, notes(rig)) == ("waiting", {"memo": "x" * 50_000}, [])
    done = await rig.answer(waiting, True, "Within policy.", user="lead")
    assert (done.status, done.history[0].summary) == ("done", "Approved by lead: Within policy.")
    (answer,) = await rig.events("answer")
    assert (answer.data["by"], answer.data["text"]) == ("lead", "Within policy.")


async def test_a_request_is_answered_once(rig):
    rig.workflow(engine("human", "ask", "pay"), noting("pay"))
    waiting = await rig.start()
    for _ in range(2):
        await rig.answer(waiting, True)
    with pytest.raises(ConflictError):
        await rig.answer(waiting, False)
    assert notes(rig) == ["pay"]


async def test_a_message_approves_nothing(rig):
    rig.workflow(engine("human", "ask", "pay"), noting("pay"))
    rig.script()
    await rig.start()
    assert standing(await rig.send("yes, approved")) == ("waiting", None, "ask") and notes(rig) == []


async def test_a_form_is_checked_by_field_and_becomes_the_output(rig):
    rig.workflow(engine("human", "book", form=FORM))
    waiting = await rig.start()
    with pytest.raises(FieldError) as refusal:
        await rig.answer(waiting, fields={"seats": "0", "room": "green", "floor": "2"})
    assert all(f"`{name}`" in str(refusal.value) for name in ("seats", "room", "floor"))
    with pytest.raises(FieldError, match="`seats` is missing"):
        await rig.answer(waiting, True)
    assert (await rig.answer(waiting, fields={"seats": " 3"})).result == {"seats": 3, "room": "red"}


async def test_a_refusal_stops_the_run_and_resuming_asks_again(rig):
    rig.workflow(engine("human", "ask", "pay"), noting("pay"))
    refused = await rig.answer(first := await rig.start(), False, "Too much.")
    assert standing(refused) == ("stopped", "rejected", "ask") and "Too much." in refused.detail
    again = await rig.send("/workflow resume")
    assert again.requests[0].id != first.requests[0].id and notes(rig) == []


async def test_a_refusal_goes_to_reject_to(rig):
    rig.workflow(noting("draft", "ask", idempotent=True), engine("human", "ask", reject_to="draft"))
    again = await rig.answer(await rig.start(), False, "Redo it.")
    assert stages_of(await rig.answer(again, True)) == ["draft", "ask", "draft", "ask"]


@pytest.mark.parametrize("on_error", ["fail", "goto:expired"])
async def test_a_timeout_never_approves_and_a_late_approval_is_refused(rig, on_error, clock):
    rig.workflow(engine("human", "ask", "pay", timeout=600, on_error=on_error), noting("pay"), engine("end", "expired"))
    waiting = await rig.start()
    clock.skip(600)
    with pytest.raises(ConflictError, match="no longer"):
        await rig.answer(waiting, True)
    after = await rig.send(None)
    assert (after.status, notes(rig)) == ("failed" if on_error == "fail" else "done", [])


async def test_approving_in_advance_is_logged_and_is_not_for_forms(rig):
    rig.workflow(engine("human", "ask"))
    assert "in advance" in (await rig.start(approved=("ask",))).history[0].summary
    rig.workflow(engine("human", "ask", form=FORM))
    with pytest.raises(UsageError, match="form"):
        await rig.start(conversation="c2", approved=("ask",))


async def test_yes_answers_no_approval_and_a_quorum_needs_a_server_with_users(rig):
    rig.grant_all = True
    rig.workflow(engine("human", "ask"))
    assert (await rig.start()).status == "waiting"
    rig.workflow(engine("human", "ask", quorum=2))
    with pytest.raises(UsageError, match="multi-user"):
        await rig.start(conversation="c2")


async def test_passing_by_hand_is_an_override_and_withdraws_the_request(rig):
    rig.workflow(engine("human", "ask", "pay"), noting("pay"))
    await rig.start()
    passed = await rig.send("/workflow pass")
    assert (passed.status, passed.history[0].verdict, passed.requests) == ("done", "override", ())
    assert rig.model.requests == []
