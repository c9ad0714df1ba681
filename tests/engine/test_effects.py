"""Failures and retries of commands, `confirm`, and idempotency keys."""

import asyncio

import pytest

from handrail.base.errors import UsageError
from handrail.workflow.fields import FieldError
from tests.support.engine import at_work, command, engine, eventually, notes, noting, steps_of
from tests.support.rig import standing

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


async def test_resuming_runs_a_command_that_plainly_failed_again(rig):
    rig.workflow(noting("work", then="test -e mended", idempotency_key="'k'"))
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
