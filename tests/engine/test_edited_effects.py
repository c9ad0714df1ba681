"""What a person changes before an effect: later stages see it, and it gets round no rule."""

import pytest

from handrail.insight.replay.replaying import replay
from handrail.workflow.fields import FieldError
from handrail.workflow.parser import load_workflow
from tests.support.engine import command, engine
from tests.support.refunds import paid, routes
from tests.support.served import served
from tests.support.team import address, give_workflow, human, started, team_of

INPUTS = {"order": {"default": "A-7"}, "amount": {"type": "number", "default": 89}, "note": {"default": "Sorry."}}
GIVEN = {name: f"input.{name}" for name in INPUTS}
TOLD = engine("end", "told", with_={"amount": "steps.pay.arguments.amount", "again": "steps.pay.done_before"})


def pay(**more):
    return command("pay", "cat >> paid", "told", **{"with_": GIVEN, "confirm": True} | more)


async def test_later_stages_read_the_arguments_that_were_really_used(rig):
    rig.workflow(pay(idempotency_key="input.order"), TOLD, inputs=INPUTS)
    first = await rig.answer(await rig.start(), True, fields={"amount": "40"})
    assert first.result == {"amount": 40, "again": False}
    assert (await rig.start(conversation="c2")).result == {"amount": 40, "again": True}
    async with rig.open() as handrail:
        for conversation in ("c1", "c2"):
            assert (await replay(handrail, conversation)).same
            assert (await replay(handrail, conversation, against="job")).same
    assert (rig.workspace / "paid").read_text().count("amount") == 1


async def test_a_tools_arguments_include_the_fixed_ones(rig):
    write = engine("tool", "write", "told", tool="write_file", args={"path": "a", "content": "x"}, confirm=True)
    rig.workflow(write, engine("end", "told", with_={"used": "steps.write.arguments"}))
    done = await rig.answer(await rig.start(), True, fields={"path": "b"})
    assert done.result == {"used": {"path": "b", "content": "x"}}


async def test_another_try_starts_from_the_edit(rig):
    rig.workflow(pay() | {"run": "exit 1"}, TOLD, inputs=INPUTS)
    await rig.answer(await rig.start(), True, fields={"amount": 40})
    assert (await rig.send("/workflow resume")).requests[0].values["amount"] == 40


async def test_an_edit_cannot_change_the_key_or_get_round_a_route(rig):
    cases = [{"if": "vars.owed > 1000 or input.note == 'Fraud.'", "to": "stop"}]
    rig.workflow(
        engine("set", "work-out", "choose", vars={"owed": "input.amount"}),
        engine("switch", "choose", cases=cases, default="name"),
        command("name", "echo A-7@shop", "pay"),
        pay(idempotency_key="steps.name.output.text", with_=GIVEN | {"memo": "'Thanks.'"}),
        TOLD,
        engine("end", "stop"),
        inputs=INPUTS,
    )
    waiting = await rig.start()
    [request] = waiting.requests
    assert list(request.fields) == ["amount", "memo"] and "order can't be edited: it is part of" in request.prompt
    for fields, why in [({"amount": 5000}, "at most 89"), ({"amount": -5}, "at least 0"), ({"order": "B"}, "not a")]:
        with pytest.raises(FieldError, match=why):
            await rig.answer(waiting, True, fields=fields)
    assert (await rig.answer(waiting, True, fields={"amount": 40})).result["amount"] == 40


async def test_an_edit_keeps_to_the_limits_of_its_input(rig):
    rig.workflow(pay(), TOLD, inputs=INPUTS | {"amount": {"type": "number", "default": 89, "max": 100}})
    with pytest.raises(FieldError, match="at most 100"):
        await rig.answer(waiting := await rig.start(), True, fields={"amount": 101})
    assert (await rig.answer(waiting, True, fields={"amount": 100})).result["amount"] == 100


async def test_the_starter_cannot_change_what_a_quorum_approved_even_in_a_called_workflow(rig):
    give_workflow(rig, pay(), TOLD, name="payment", inputs=INPUTS)
    call = engine("workflow", "call", workflow="payment", with_=GIVEN)
    give_workflow(rig, human("ask", "call", quorum=2, **{"with": {"sum": "input.amount"}}), call, inputs=INPUTS)
    async with team_of(rig) as team:
        waiting = await started(team.clerk)
        for user in (team.lead, team.finance):
            await user.post(address(waiting), approve=True)
        waiting = await team.clerk.settled(waiting["conversation_id"])
        assert "amount can't be edited: others have approved it." in waiting["requests"][0]["prompt"]
        assert (await team.clerk.post(address(waiting), approve=True, fields={"amount": 5})).status == 400
        assert (await team.clerk.post(address(waiting), approve=True, fields={"note": "Hello."})).status == 200


async def test_the_approver_of_a_refund_may_lower_it_and_the_result_says_what_was_paid(rig):
    rig.model.script = lambda seen: routes("refund")
    waiting = await rig.start("", "refund-ticket")
    assert (waiting.requests[0].kind, list(waiting.requests[0].fields)) == ("approval", ["amount"])
    for wrong in (1300, 0, -40):
        with pytest.raises(FieldError, match="amount"):
            await rig.answer(waiting, True, fields={"amount": wrong})
    done = await rig.answer(waiting, True, fields={"amount": "40"})
    assert (done.result["amount"], paid(rig.workspace)) == (40, [("A-1001", 40)])
    assert any("amount changed from 1299 to 40" in visit.summary for visit in done.history)


@pytest.mark.parametrize(
    ("stages", "error"),
    [
        ([human(editable={"amount": "number"})], "not among the `with` values"),
        ([human(editable={"order": "string"}, quorum=2, **{"with": GIVEN})], "a quorum must approve the same"),
        ([human(editable={"order": "string"}, form={"a": "string"}, **{"with": GIVEN})], "this is a form"),
        ([pay(with_={"amont": "1"}), TOLD], "Did you mean `amont`"),
        ([pay(with_={"amount": "steps.pay.arguments.amount"}), TOLD], "no path runs `pay` before"),
    ],
)
def test_what_the_validator_refuses(rig, stages, error):
    assert error in " ".join(it.message for it in load_workflow(rig.workflow(*stages, inputs=INPUTS)).problems)


async def test_the_editor_offers_the_arguments_and_a_dry_run_has_them(rig):
    ask = human("ask", "pay", editable={"amount": "number"}, **{"with": GIVEN})
    folder = rig.workflow(ask, pay(with_={"amount": "steps.ask.output.amount"}), TOLD, inputs=INPUTS)
    answers = [{"visit": "v1", "stage": "ask", "output": {"amount": "40"}}, {"visit": "v2", "stage": "pay"}]
    async with served(rig) as api:
        found = await api.post("/api/workflow/variables", source=(folder / "WORKFLOW.md").read_text(), stage="told")
        dry = await api.post("/api/workflow/dry-run", name="job", answers=answers)
    assert {"steps.pay.arguments.amount", "steps.pay.done_before"} <= {it["expression"] for it in found["variables"]}
    assert dry["path"]["visits"][-1]["output"] == {"amount": 40, "again": False}
