"""An effect that already stands is said before an approval, in the result, and before feedback."""

import time

from handrail.plugin.commands import GiveFeedback
from handrail.plugin.feedback import preview_feedback
from handrail.stages.kinds.done_before import storage_key
from handrail.store.effects import Effect
from handrail_server.mcp.forms import message_of
from tests.support.engine import command, engine, noting
from tests.support.refunds import paid, routes
from tests.support.rig import report, stage
from tests.support.team import address, give_workflow, human, link_of, started, team_of


async def standing(rig, name):
    async with rig.open() as handrail:
        return preview_feedback((await handrail.read("c1")).runs, GiveFeedback(stage=name, text="x")).standing


async def test_a_second_ticket_is_told_of_the_first_payment_before_the_approval_and_in_the_result(either_store, rig):
    rig.model.script, began = lambda seen: routes("refund"), time.time()
    waiting = await rig.start("", "refund-ticket")
    assert waiting.requests[0].done_before == ()
    first = await rig.answer(waiting, True, fields={"amount": 40})
    waiting = await rig.start("", "refund-ticket", "c2")
    [effect] = waiting.requests[0].done_before
    assert (effect.run_id, effect.arguments["amount"], effect.unsure) == (first.run_id, 40, False) and effect.at > began
    for shown in (message_of(waiting.requests[0]), " ".join(rig.cli("status", "c2").stdout.split())):
        assert effect.words in shown and "amount 40" in shown
    result = (await rig.answer(waiting, True)).result
    assert (result["outcome"], result["amount"], paid(rig.workspace)) == ("already refunded", 40, [("A-1001", 40)])
    assert first.run_id in result["why"]


async def test_feedback_lists_what_stands_in_every_later_revision(rig):
    rig.model.script = lambda seen: routes("refund")
    first = await rig.answer(await rig.start("", "refund-ticket"), True)
    [effect] = await standing(rig, "classify")
    assert (effect.stage, effect.run_id, effect.arguments["amount"]) == ("refund", first.run_id, 1299)
    assert "does not undo that" in " ".join(rig.cli("feedback", "c1", "classify", "x", "--dry-run").stderr.split())
    waiting = await rig.send(GiveFeedback(stage="classify", text="Look again."))
    assert [*waiting.requests[0].done_before] == await standing(rig, "classify") == [effect]
    assert (await rig.answer(waiting, True)).result["outcome"] == "already refunded"
    assert await standing(rig, "classify") == [effect]


async def test_a_command_that_plainly_failed_or_is_reused_is_not_listed(rig):
    rig.workflow(noting("kept", "bad"), command("bad", "exit 1", "sent", on_error="skip"), noting("sent"))
    await rig.start()
    assert [effect.stage for effect in await standing(rig, "bad")] == ["sent"]


async def test_a_sign_off_is_told_of_what_an_earlier_version_stored_and_of_a_doubt(rig):
    keyed = {"idempotency_key": "steps.draft.output.order"}
    both = engine("parallel", "both", branches=["pay", "mail"])
    rig.workflow(
        stage("draft", "both", approve=True, output={"order": "string"}),
        both,
        noting("pay", **keyed),
        noting("mail", **keyed),
    )
    async with rig.open() as handrail:
        await handrail.store.effects.put(storage_key(None, "job", "pay", "A-1"), Effect("r1:v2:0", {"text": ""}))
        await handrail.store.effects.put(storage_key(None, "job", "mail", "A-1"), Effect("r2:v3:0:1", None))
    rig.script(report(output={"order": "A-1"}))
    assert [effect.words for effect in (await rig.start()).requests[0].done_before] == [
        "Stage pay was already done by run r1.",
        "Stage mail was started by run r2, and may have had its effect.",
    ]


async def test_a_key_that_is_yet_to_be_worked_out_gives_no_false_warning(rig):
    rig.workflow(
        engine("loop", "twice", body="ask", until="system.loop_count == 2"),
        human("ask", "count"),
        engine("set", "count", "pay", vars={"n": "system.loop_count"}),
        noting("pay", idempotency_key="vars.n"),
    )
    assert (await rig.answer(await rig.start(), True)).requests[0].done_before == ()


async def test_an_approver_sees_only_the_arguments_that_the_stage_shows_and_nothing_of_other_users(rig):
    pay = command("pay", "true", with_={"amount": "89", "card": "'4111'"}, idempotency_key="input.task")
    give_workflow(rig, human("ask", "pay", **{"with": {"amount": "89"}}), pay)
    async with team_of(rig) as team:
        theirs = Effect("r9:v2:0", {"text": ""}, 1.0, {"amount": 5})
        await team.api.handrail.store.effects.put(storage_key("intern", "job", "pay", "A-1"), theirs)
        first = await started(team.clerk, task="A-1")
        assert first["requests"][0]["done_before"] == []
        await team.lead.post(address(first), approve=True)
        await team.clerk.settled(first["conversation_id"])
        second = await started(team.clerk, task="A-1")
        [listed] = (await team.lead.get("/api/requests"))["requests"]
        assert [it["arguments"] for it in listed["request"]["done_before"]] == [{"amount": 89}]
        page = (await team.nobody.get(await link_of(team.lead, second))).body
        assert f"by run {first['run_id']}, with amount 89" in page and "card" not in page.partition("<main>")[2]
