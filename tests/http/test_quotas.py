"""Each user's conversations at work, and their daily cost."""

import asyncio
import time

import pytest

from handrail.runtime import quota as allowance
from tests.support.engine import agent, engine, script
from tests.support.rig import passes, report, stage
from tests.support.scripted import call, hang, say, stall
from tests.support.team import add_users, address, give_workflow, human, started, team_of

priced = pytest.mark.parametrize("rig", ["openai"], indirect=True)


@pytest.fixture
def next_day(monkeypatch):
    """Any one call spends a day's allowance. Gives a function that turns the calendar."""
    days = [20_000]
    monkeypatch.setenv("HANDRAIL_USER_DAILY_COST", "0.000001")
    monkeypatch.setattr(allowance, "today", lambda: days[-1])
    return lambda: days.append(days[-1] + 1)


async def test_simultaneous_requests_to_two_servers_keep_to_the_cap(shared, rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_USER_RUNS", "2")
    rig.model.script = lambda seen: hang()
    give_workflow(rig, agent("a"))
    tokens = await add_users(rig)
    async with team_of(rig, tokens) as here, team_of(rig, tokens) as there:
        asked = []
        for user in (here.clerk, there.clerk):
            asked += [user.post("/api/runs", workflow="job"), user.post("/api/plans", task="Plan it.")]
            asked += [user.say(await user.new(), "Go."), user.steer("activate", await user.new(), name="job")]
        refused = [it for it in await asyncio.gather(*asked) if it.status >= 300]
        assert [it.refusal for it in refused] == [(429, "too_many")] * 6
        assert (await there.lead.say(await there.lead.new(), "Go.")).status == 202


@priced
async def test_a_run_stops_at_each_call_over_the_limit_and_resumes(either_store, rig, next_day, monkeypatch):
    monkeypatch.setenv("HANDRAIL_MODEL_CALLS", "1")
    give_workflow(rig, agent("a", "b"), agent("b", "c", on_error="skip"), stage("c", review=True))
    script(rig, a=[report()], b=[report()], agent=[report(), report(), say("Done.")], reviewer=[passes()])
    tokens = await add_users(rig)
    async with team_of(rig, tokens) as team:
        run = await started(team.clerk)
        name = run["conversation_id"]
        for calls, at in enumerate("bcc", 1):
            assert (run["status"], run["reason"], run["stage"]["id"]) == ("stopped", "budget", at)
            assert "daily limit of 0.000001 USD" in run["detail"] and len(rig.model.requests) == calls
            assert (await team.clerk.steer("resume", name)).refusal == (429, "quota")
            if calls < 3:
                next_day()
                await team.clerk.steer("resume", name)
                run = await team.clerk.settled(name)
    monkeypatch.setenv("HANDRAIL_USER_DAILY_COST", "5")
    async with team_of(rig, tokens) as team:
        await team.clerk.steer("resume", name)
        assert (await team.clerk.settled(name))["status"] == "done"


@priced
async def test_neither_stopping_nor_deleting_gives_anything_back(rig, next_day):
    rig.model.script = [stall(say("Most of an answer"))]
    give_workflow(rig, human("ask", "a", allow_self=True), agent("a"))
    async with team_of(rig) as team:
        user = team.clerk
        waiting, name = await started(user), await user.new()
        await user.say(name, "Go.")
        await user.until(name, lambda poll: poll["drafts"])
        assert (await user.ask("DELETE", f"/api/conversations/{name}")).status < 300
        refusals = [
            await user.say(await user.new(), "Again."),
            await user.post("/api/runs", workflow="job"),
            await user.post("/api/plans", task="Plan it."),
        ]
        assert [it.refusal for it in refusals] == [(429, "quota")] * 3 and "00:00 UTC" in refusals[0].message
        assert (time.time() + int(refusals[0].headers["Retry-After"]) + 1) % 86_400 < 60
        assert (await user.post(address(waiting), approve=True)).status < 300
        assert (await user.settled(waiting["conversation_id"]))["reason"] == "budget"
        assert len(rig.model.requests) == 1
        assert (await team.lead.say(await team.lead.new(), "Go.")).status == 202


@priced
async def test_the_planner_is_charged_and_stopped(rig, next_day):
    rig.model.script = lambda seen: call("propose_plans", candidates=[], recommended=1)
    async with team_of(rig) as team:
        name = await team.clerk.new()
        plan = await team.clerk.post("/api/plans", task="Plan it.", conversation_id=name)
        await team.clerk.until(name)
        assert "daily limit" in (await team.clerk.get(f"/api/plans/{plan['plan_id']}"))["detail"]
    assert len(rig.model.requests) == 1


async def test_a_model_of_unknown_price_is_called_only_for_the_operator(rig, next_day):
    rig.model.script = [say("Hello.")]
    give_workflow(rig, engine("parallel", "both", branches=["a", "b"]), agent("a"), agent("b"))
    async with team_of(rig) as team:
        assert "openai-chat:scripted has no known price" in (await started(team.clerk))["detail"]
    assert not rig.model.requests
    await rig.send("Hi.")
    assert len(rig.model.requests) == 1
