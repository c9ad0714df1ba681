import time

import pytest

from handrail.base.errors import UsageError
from handrail.chat import loop
from tests.support.rig import passes, report, stage, stages_of, standing
from tests.support.scripted import call, say

LOOK = call("list_files")


async def test_a_report_in_the_last_round_counts_and_resume_gives_a_fresh_allowance(rig):
    rig.workflow(stage("a", "b"), stage("b", max_rounds=2), max_stage_rounds=3)
    rig.script(LOOK, LOOK, report(), LOOK, LOOK, LOOK, report())
    snapshot = await rig.start()
    assert (standing(snapshot), snapshot.stage.rounds) == (("stopped", "max_rounds", "b"), 2)
    assert len(rig.model.requests) == 5
    assert stages_of(await rig.send("/workflow resume")) == ["a", "b"]


async def test_any_call_resets_the_count_of_reminders(rig):
    rig.workflow(stage("a"))
    rig.script(say("Hm."), say("Hm."), LOOK, say("Hm."), say("Hm."), report())
    assert (await rig.start()).status == "done"


async def test_a_stage_limits_tools_when_they_are_called_not_by_hiding_them(rig):
    rig.workflow(stage("a", tools=["*_files"]))
    rig.script(LOOK, call("run_command", command="touch x"), call("read_workflow"), report())
    await rig.start()
    assert await rig.errors() == [None, "tool_not_allowed", None, None]
    assert "run_command" in rig.model.requests[0].tools


async def test_the_step_budget_ends_a_cycle(rig):
    rig.workflow(stage("a", "a", "b"), stage("b"), budget={"steps": 3})
    rig.model.script = lambda seen: report(to="a")
    assert (await rig.start()).reason == "budget"
    assert len(rig.model.requests) == 3
    assert len((await rig.send("/workflow resume")).history) == 6


@pytest.mark.parametrize("rig", ["anthropic"], indirect=True)
@pytest.mark.parametrize("budget", [{"tokens": 6000}, {"cost": 0.006}])
async def test_budgets_count_the_reviewer_too(rig, budget):
    rig.workflow(stage("a", review=True), budget=budget)
    rig.script(report(), reviewer=[*[LOOK] * 11, passes()])
    snapshot = await rig.start()
    assert standing(snapshot) == ("stopped", "budget", "a")
    assert 0 < len(rig.seen_by("reviewer")) < 12
    used = [event.data for event in await rig.events("usage")]
    assert snapshot.usage.input_tokens == sum(each["input_tokens"] for each in used)
    assert snapshot.usage.cost == pytest.approx(sum(each["cost"] for each in used))


async def test_the_time_budget_counts_work_but_not_waits(rig, monkeypatch):
    real, ahead = time.time, [0]
    monkeypatch.setattr(time, "time", lambda: real() + ahead[0])

    def slowly(seen):
        ahead[0] += 2000
        return LOOK

    rig.workflow(stage("a", "b"), stage("b"), budget={"seconds": 1000})
    rig.script(call("ask_user", question="Now?"), report(), slowly, report())
    await rig.start()
    ahead[0] += 5000
    assert standing(await rig.send("Now.")) == ("stopped", "budget", "b")


async def test_a_cost_cap_needs_a_known_price(rig):
    rig.workflow(stage("a"), budget={"cost": 1})
    with pytest.raises(UsageError, match="no known price"):
        await rig.start()


async def test_a_turn_ends_whatever_the_workflow_allows(rig, monkeypatch):
    monkeypatch.setattr(loop, "MAX_REPLIES", 5)
    rig.workflow(stage("a", max_rounds=100))
    rig.model.script = lambda seen: LOOK
    assert standing(await rig.start()) == ("stopped", "max_rounds", "a")
    assert len(rig.model.requests) == 5
