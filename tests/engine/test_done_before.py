"""An effect that already stands is said before an approval, in the result, and before feedback."""

import time

import pytest

from handrail.base.errors import AskedAgainError, UsageError
from handrail.runtime.commands import GiveFeedback, Respond
from handrail.runtime.revisions import preview_feedback
from handrail.stages.done_before import storage_key
from handrail.store.effects import Effect
from handrail_server.mcp.asking import message_of
from tests.support.engine import command, engine, notes, noting
from tests.support.refunds import paid, routes
from tests.support.rig import report, stage
from tests.support.scripted import say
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


@pytest.mark.parametrize("asker", [[human("ask", "pay")], [stage("ask", "pay", approve=True)], []])
async def test_a_request_that_was_open_during_the_payment_is_asked_again(rig, asker):
    rig.workflow(*asker, noting("pay", idempotency_key="input.task", confirm=not asker))
    rig.model.script = lambda seen: say("Done.") if "Accepted" in seen.text else report()
    first, second, _, scripted, refused = [await rig.start("A-1", conversation=f"c{n}") for n in range(1, 6)]
    await rig.answer(first, True)
    for _ in range(2):
        with pytest.raises(AskedAgainError, match=f"already done .* by run {first.run_id}"):
            await rig.answer(second, True)
    async with rig.open() as handrail:
        second = await handrail.snapshot("c2")
        async with handrail.hold("c4") as conversation:
            await conversation.handle_scripted(Respond(request_id=scripted.requests[0].id, approve=True))
            assert not conversation.state.requests.open
    [request] = second.requests
    assert (request.replaces, [it.run_id for it in request.done_before]) == (("c2.q1",), [first.run_id])
    assert not await rig.events("answer", "c2") and (await rig.answer(second, True)).status == "done"
    await rig.answer(refused, False)
    assert len(await rig.events("answer", "c5")) == 1 and len(notes(rig)) == 1
    if not asker:
        assert "already done" in " ".join(rig.cli("answer", "c3", "--approve").stderr.split())


async def test_a_quorum_starts_over_and_an_unused_link_shows_the_warning_with_the_note(either_store, rig):
    give_workflow(rig, human("ask", "pay", quorum=2), command("pay", "true", idempotency_key="input.task"))
    async with team_of(rig) as team:
        first, second = [await started(team.clerk, task="A-1") for _ in range(2)]
        used, link, old = [await link_of(user, second) for user in (team.lead, team.finance, team.intern)]
        form = {"answer": "approve", "text": "I checked.", "request": second["requests"][0]["id"]}
        await team.nobody.ask("POST", used, data=form)
        for user in (team.lead, team.finance):
            await user.post(address(first), approve=True)
        await team.clerk.settled(first["conversation_id"])
        for _ in range(2):
            page = await team.nobody.ask("POST", link, data=form)
            assert page.status == 409 and "already done" in page.body and "I checked.</textarea>" in page.body
        for user in (team.lead, team.intern):
            assert (await user.post(address(second), approve=True)).body["error"]["code"] == "asked_again"
        again = await team.clerk.settled(second["conversation_id"])
        [request] = [it["request"] for it in (await team.lead.get("/api/requests"))["requests"]]
        assert request["done_before"] and not request["approved_by"] and f'value="{request["id"]}"' in page.body
        await link_of(team.intern, again)
        assert [(await team.nobody.get(it)).status for it in (used, old)] == [410, 404]
        assert "1 of the 2" in (await team.nobody.ask("POST", link, data=form | {"request": request["id"]})).body
        await team.lead.post(address(again), approve=True)
        assert (await team.clerk.settled(second["conversation_id"]))["status"] == "done"

        path = f"/api/runs/{first['run_id']}/feedback"
        tried, real = [await team.clerk.post(path, stage="ask", text="No.", dry_run=it) for it in (True, False)]
        assert (tried.status, tried.body) == (403, real.body) and "That stands." in real.body["error"]["message"]


async def test_a_preview_is_refused_for_what_the_revision_would_lack(rig, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", "planted-for-this-test")
    rig.workflow(noting("pay", secrets=["SHOP_KEY"]))
    await rig.answer(await rig.start(), True)
    monkeypatch.delenv("SHOP_KEY")
    async with rig.open() as handrail:
        with pytest.raises(UsageError, match="SHOP_KEY"):
            await handrail.check_feedback("c1", GiveFeedback(stage="pay", text="Again."))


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
