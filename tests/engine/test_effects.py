"""Failures and retries of commands, `confirm`, and idempotency keys."""

import asyncio

import pytest

from handrail.base.errors import UsageError
from handrail.workflow.fields import FieldError
from tests.support.clock import TIMEOUT
from tests.support.engine import at_work, command, engine, eventually, notes, noting, steps_of
from tests.support.rig import standing

pytestmark = pytest.mark.usefixtures("lasting_notes")

THIRD_TIME = "test $(wc -l < notes) -ge 3"


async def crash_during(rig, **more):
    async with at_work(rig, **more):
        await eventually(lambda: notes(rig))


async def test_retries_go_on_until_one_succeeds_under_one_key(rig):
    rig.workflow(command("flaky", f"echo $IDEMPOTENCY_KEY >> notes; {THIRD_TIME}", idempotent=True, retries=5))
    assert (await rig.start()).status == "done" and len(notes(rig)) == 3 and len(set(notes(rig))) == 1


@pytest.mark.parametrize(
    ("on_error", "status", "ran"), [("fail", "failed", []), ("skip", "done", ["on"]), ("goto:mend", "done", ["mend"])]
)
async def test_on_error_applies_after_the_last_try(rig, on_error, status, ran):
    bad = noting("bad", "on", then="echo broken >&2; exit 3", idempotent=True, retries=1, on_error=on_error)
    rig.workflow(bad, noting("on"), noting("mend"))
    assert ((await rig.start()).status, notes(rig)) == (status, ["bad", "bad", *ran])
    assert "exited with 3.\nbroken" in (await steps_of(rig, "errored"))[-1]["detail"]


async def test_resuming_runs_an_idempotent_command_that_failed_again(rig):
    rig.workflow(noting("work", then="test -e mended", idempotency_key="'k'", idempotent=True))
    assert (await rig.start()).status == "failed"
    (rig.workspace / "mended").touch()
    assert (await rig.send("/workflow resume")).status == "done" and notes(rig) == ["work", "work"]


async def test_confirm_shows_the_arguments_first_and_they_can_be_edited(rig):
    values = {"amount": "1299", "to": "'shop'"}
    rig.workflow(command("pay", "tee paid", with_=values, confirm=True))
    waiting = await rig.start()
    assert (waiting.requests[0].values, waiting.requests[0].detail) == ({"amount": 1299, "to": "shop"}, "tee paid")
    with pytest.raises(FieldError, match="amount"):
        await rig.answer(waiting, True, fields={"amount": "less"})
    assert not (rig.workspace / "paid").exists()
    assert (await rig.answer(waiting, True, fields={"amount": "999"})).result == {"amount": 999, "to": "shop"}


@pytest.mark.parametrize(("amount", "ran"), [(5, ["pay"]), (5000, [])])
async def test_confirm_may_be_an_expression_and_a_refusal_stops_the_run(rig, amount, ran):
    rig.workflow(noting("pay", confirm="input.amount > 1000"), inputs={"amount": "integer"})
    snapshot = await rig.start(inputs={"amount": amount})
    if not ran:
        assert standing(await rig.answer(snapshot, False)) == ("stopped", "rejected", "pay")
    assert notes(rig) == ran


async def test_a_stored_result_is_reused_in_any_run_with_that_key(rig):
    rig.workflow(noting("pay", then="echo $$-$IDEMPOTENCY_KEY", idempotency_key="input.task"))
    first, second = await asyncio.gather(rig.start("A-1", conversation="c1"), rig.start("A-1", conversation="c2"))
    assert first.result == second.result and first.result["text"].endswith("-A-1") and notes(rig) == ["pay"]
    await rig.start("A-2", conversation="c3")
    assert notes(rig) == ["pay", "pay"]


@pytest.mark.parametrize(
    ("word", "status", "runs"), [("done", "done", 1), (" Retry", "done", 2), ("fail", "failed", 1)]
)
async def test_after_a_crash_a_person_says_what_happened(rig, word, status, runs):
    rig.workflow(noting("pay", then="test -e again || sleep 60"))
    await crash_during(rig)
    (rig.workspace / "again").touch()
    waiting = await rig.send(None)
    assert (waiting.status, waiting.requests[0].options) == ("waiting", ("done", "retry", "fail"))
    with pytest.raises(UsageError, match="done, retry, fail"):
        await rig.answer(waiting, text="yes")
    assert ((await rig.answer(waiting, text=word)).status, len(notes(rig))) == (status, runs)


async def test_the_doubt_reaches_other_runs_with_the_key_and_the_person_gives_the_output(rig):
    rig.workflow(noting("pay", then="sleep 60", idempotency_key="'k'", output={"receipt": "integer"}))
    await crash_during(rig)
    form = await rig.answer(await rig.start(conversation="c2"), text="done")
    assert (await rig.answer(form, fields={"receipt": "7"})).result == {"receipt": 7}
    assert (await rig.send(None)).result == {"receipt": 7} and notes(rig) == ["pay"]


async def test_an_idempotent_command_is_run_again_after_a_crash_with_no_question(rig):
    rig.workflow(noting("sync", then="test -e again || sleep 60", idempotent=True))
    await crash_during(rig)
    (rig.workspace / "again").touch()
    assert (await rig.send(None)).status == "done" and notes(rig) == ["sync", "sync"]


async def test_a_timeout_leaves_the_outcome_unknown(rig):
    rig.workflow(command("pay", "sleep 60", timeout=0.3))
    assert (await rig.start()).status == "failed"
    assert (await rig.send("/workflow resume")).requests[0].options == ("done", "retry", "fail")


async def test_each_pass_of_a_loop_is_an_effect_of_its_own(rig):
    rig.workflow(
        engine("loop", "each", body="send", for_each="[1, 1]"), command("send", "echo $IDEMPOTENCY_KEY >> notes")
    )
    await rig.start()
    assert len(set(notes(rig))) == 2


def ways_back(hangs):
    """Each comes to `pay` again, after going on from a visit whose outcome is unknown."""
    slow = {"then": hangs, "timeout": TIMEOUT}
    again = {"until": "system.loop_count == 2", "body": "race"}
    return {
        "goto": [noting("pay", on_error="goto:rest", **slow), engine("wait", "rest", "pay", seconds=0)],
        "skip": [engine("loop", "again", **again | {"body": "pay"}), noting("pay", on_error="skip", **slow)],
        "cancelled": [
            engine("loop", "again", **again),
            engine("parallel", "race", branches=["pay", "other"], join="any"),
            noting("pay", then=hangs),
            command("other", "test ! -e raced || sleep 60; touch raced; until test -s notes; do sleep 0.02; done"),
        ],
    }


@pytest.mark.parametrize("way", ["goto", "skip", "cancelled"])
async def test_a_later_visit_asks_before_it_repeats_an_effect_that_is_in_doubt(rig, way, clock):
    stages = ways_back("test -e mended || sleep 60")[way]
    rig.workflow(*stages)
    async with at_work(rig) as (_, state, _), clock.skipping(when=lambda: way != "cancelled" and notes(rig)):
        await eventually(lambda: state.snapshot(busy=True).requests or len(notes(rig)) > 1)
        waiting = state.snapshot(busy=True)
    assert notes(rig) == ["pay"] and waiting.requests[0].options == ("done", "retry", "fail")
    (rig.workspace / "mended").touch()
    assert (await rig.answer(waiting, text="retry")).status == "done" and notes(rig) == ["pay", "pay"]
    assert len({step["key"] for step in await steps_of(rig, "effect_started") if step["stage"] == "pay"}) == 1


async def test_a_doubt_does_not_hold_up_the_same_stage_with_other_data(rig):
    pay = noting("pay", then="grep -q 2", output={"n": "integer"}, with_={"n": "item"}, on_error="skip")
    rig.workflow(engine("loop", "each", body="pay", for_each="[2, 22]"), pay)
    assert (await rig.start()).status == "done" and notes(rig) == ["pay", "pay"]


async def test_the_budget_of_visits_lets_effects_that_have_begun_finish(rig):
    work = noting("work", then="grep -q 1 && until test $(wc -l < notes) -ge 3; do sleep 0.02; done || sleep 0.5")
    each = engine("loop", "each", body="work", for_each="[1, 2, 3, 4, 5]", max_concurrency=3)
    rig.workflow(each, work | {"with": {"n": "item"}}, budget={"steps": 4})
    assert standing(await rig.start())[:2] == ("stopped", "budget") and len(notes(rig)) == 3
    assert (await rig.send("/workflow resume")).status == "done" and len(notes(rig)) == 5


@pytest.mark.parametrize("on_error", ["fail", "goto:rest"])
async def test_the_question_about_an_effect_shows_the_arguments_that_it_ran_with(rig, on_error):
    pay = noting("pay", then="sleep 60", with_={"amount": "1299"}, confirm=True, timeout=0.3, on_error=on_error)
    rig.workflow(pay, engine("wait", "rest", "pay", seconds=0))
    after = await rig.answer(await rig.start(), True, fields={"amount": 999})
    [question] = after.requests or (await rig.send("/workflow resume")).requests
    assert (question.kind, question.values) == ("question", {"amount": 999})
