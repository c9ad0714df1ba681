"""What each user has decided, and controls that name what they were shown for."""

import pytest

from handrail.runtime.commands import Respond
from handrail.store.migration import upgrade
from tests.support.engine import command
from tests.support.rig import report, stage
from tests.support.scripted import say, stall
from tests.support.served import served
from tests.support.team import FORM, add_users, address, give_workflow, human, link_of, started, team_of


async def history(user, **query):
    listed = (await user.get("/api/decisions", **query))["decisions"]
    return [(it["request"]["values"]["order"], it["answer"]["approve"], it["state"], it["settled_by"]) for it in listed]


async def test_each_user_has_their_own_decisions_with_how_each_request_ended(rig, either_store):
    give_workflow(rig, human(quorum=2, **{"with": {"order": "input.task"}}))
    give_workflow(rig, human(form=FORM, approvers=["lead"], **{"with": {"order": "input.task"}}), name="form")
    async with team_of(rig) as team:
        runs = [await started(team.clerk, task=name) for name in "ABCD"]
        for run in runs:
            await team.lead.post(address(run), approve=True)
        await team.finance.post(address(runs[0]), approve=True)
        await team.finance.post(address(runs[1]), approve=False)
        await team.clerk.steer("deactivate", runs[2]["conversation_id"])
        form = await started(team.clerk, "form", task="E")
        sent = {"answer": "approve", "field.amount": "40", "field.why": "late", "text": "Half."}
        page = await team.nobody.ask("POST", await link_of(team.lead, form), data=sent)
        assert all(f"<pre>{it}</pre>" in page.body for it in ("E", "40", "Half."))

        expected = [
            ("E", True, "approved", "lead"),
            ("D", True, "open", None),
            ("C", True, "withdrawn", None),
            ("B", True, "rejected", "finance"),
            ("A", True, "approved", "finance"),
        ]
        assert await history(team.lead) == expected
        assert await history(team.lead, offset=1, limit=2) == expected[1:3]
        assert await history(team.finance) == [("B", False, "rejected", "finance"), expected[-1]]
        assert await history(team.clerk) == await history(team.intern) == []
        first = await team.lead.get("/api/decisions", limit=1)
        [latest] = first["decisions"]
        assert (latest["answer"]["fields"], latest["answer"]["text"]) == ({"amount": 40, "why": "late"}, "Half.")
        assert (latest["workflow"], latest["started_by"], latest["conversation_id"]) == ("form", "clerk", None)
        assert first["more"]
        assert (await team.lead.get(address(runs[1])))["settled_by"] == "finance"
        assert (await team.intern.get(address(form))).status == 404

        # The logs alone give the same rows, as they must for a database of 0.1.0, which has no such table.
        whole = (await team.lead.get("/api/decisions")).body
        async with rig.open() as handrail:
            await handrail.store.db.change("DELETE FROM decisions")
            await handrail.store.db.write(lambda db: upgrade(db, handrail.store.db.dialect))
        assert (await team.lead.get("/api/decisions")).body == whole

        await team.clerk.settled(form["conversation_id"])
        await team.clerk.ask("DELETE", f"/api/conversations/{form['conversation_id']}")
        assert await history(team.lead) == expected[1:]


async def test_a_login_name_that_is_a_users_too_shows_them_nothing(rig):
    rig.workflow(human())
    tokens, waiting = await add_users(rig), await rig.start()
    await rig.send(Respond(request_id=waiting.requests[0].id, approve=True, user="lead"))
    async with team_of(rig, tokens) as team:
        assert await history(team.lead) == []


async def test_a_link_that_comes_too_late_gives_back_what_was_typed(rig):
    give_workflow(rig, human(form=FORM, approvers=["lead", "finance"]))
    async with team_of(rig) as team:
        run = await started(team.clerk)
        link = await link_of(team.lead, run)
        await team.finance.post(address(run), approve=False)
        page = await team.nobody.ask("POST", link, data={"answer": "approve", "field.amount": "7", "text": "<b>Why"})
    assert page.status == 410 and "finance rejected it" in page.body
    assert "<pre>7</pre>" in page.body and "<pre>&lt;b&gt;Why</pre>" in page.body


@pytest.mark.parametrize("verb", ["pass", "resume", "restart", "deactivate"])
async def test_a_control_is_refused_once_the_run_has_moved_on(rig, verb):
    rig.workflow(command("a", "false", "b"), command("b", "false", "c"), command("c", "false"))
    async with served(rig) as api:
        first = await started(api)
        name, shown = first["conversation_id"], {"run_id": first["run_id"], "visit": first["stage"]["visit"]}
        assert (await api.steer("pass", name, **shown)).status == 200
        moved = await api.settled(name)
        stale = await api.steer(verb, name, **shown)
        assert stale.status == 409 and "at b (v2) now, and no longer at a (v1)" in stale.message
        assert (await api.settled(name))["seq"] == moved["seq"]
        await api.steer("restart", name)
        again = await api.settled(name)
        stale = await api.steer(verb, name, **shown)
        assert stale.status == 409 and f"a new run of job ({again['run_id']})" in stale.message


@pytest.mark.parametrize("verb", ["pass", "resume", "restart"])
async def test_a_stale_typed_control_is_refused_without_cutting_the_turn_short(rig, verb):
    rig.workflow(stage("a", "b"), stage("b"))
    rig.script(report(), stall(say("Working on b")))
    async with served(rig) as api:
        name = (await api.post("/api/conversations"))["conversation_id"]
        await api.say(name, "/workflow job")
        working = await api.until(name, lambda poll: "Working on b" in str(poll["drafts"]))
        stale = await api.say(name, f"/workflow {verb}", visit="v1")
        assert stale.status == 409 and "at b (v2) now, and no longer at a (v1)" in stale.message
        assert (await api.until(name, lambda _: True))["seq"] == working["seq"]
