"""What a `review` stage is shown, where its objections go, and what happens when no verdict can be had."""

import pytest

from handrail.insight.replay.rules import replay
from handrail.runtime.commands import GiveFeedback
from tests.support.engine import agent, command, engine, notes, noting, script, seen_at, until_file
from tests.support.rig import passes, rejects, report
from tests.support.scripted import call, fail, hang

AUDIT = engine("review", "audit", review_prompt="Is it good?")


@pytest.mark.parametrize(
    "stages",
    [
        [agent("work", "pay", review=True, on_error="skip")],
        [agent("work", "pay", review=True, on_error="goto:pay")],
        [agent("work", "pay", review=True, on_error="skip", retries=1)],
        [engine("loop", "each", "pay", for_each="[1]", body="work", on_error="skip"), agent("work", review=True)],
        [engine("parallel", "all", "pay", branches=["work"], on_error="goto:pay"), agent("work", review=True)],
        [engine("workflow", "call", "pay", workflow="inner", on_error="skip")],
    ],
)
async def test_on_error_is_no_way_past_a_reviewer_that_is_down(rig, stages):
    rig.workflow(agent("work"), name="inner", end_conditions="All is well.")
    rig.workflow(*stages, noting("pay"))
    script(rig, work=[report()], reviewer=[fail(400)])
    assert (await rig.start()).status == "failed" and notes(rig) == []
    async with rig.open() as handrail:
        assert replay(await handrail.store.events("c1")).difference is None


async def test_on_error_may_lead_from_a_reviewer_that_is_down_to_a_stage_that_deals_with_it(rig):
    rig.workflow(agent("work", "pay", review=True, on_error="goto:alert"), noting("pay"), noting("alert"))
    script(rig, work=[report()], reviewer=[fail(400)])
    assert (await rig.start()).status == "done" and notes(rig) == ["alert"]


async def test_a_review_sees_what_a_cancelled_branch_had_done(rig):
    race = engine("parallel", "race", "audit", branches=["slow", "quick"], join="any")
    rig.workflow(race, agent("slow"), command("quick", until_file("asked")), AUDIT)
    damages = call("write_file", path="damage.txt", content="x")
    script(rig, slow=[damages, lambda _: (rig.workspace / "asked").touch() or hang()], reviewer=[passes()])
    assert (await rig.start()).status == "done"
    text = seen_at(rig, "reviewer")[0].text
    assert "cancelled, with no report: slow" in text and '"path": "damage.txt"' in text


@pytest.mark.parametrize("about", ["work", "audit"])
async def test_a_review_is_told_of_a_persons_feedback(rig, about):
    rig.workflow(agent("work", "audit"), AUDIT)
    script(rig, work=[report(), report()], reviewer=[passes(), passes()])
    await rig.start()
    assert (await rig.send(GiveFeedback(stage=about, text="Drop the names."))).status == "done"
    assert "Drop the names." in seen_at(rig, "reviewer")[1].text


async def test_the_final_review_sees_the_result(rig):
    rig.workflow(engine("end", "end", with_={"answer": "6 * 7000"}), end_conditions="The result is right.")
    script(rig, reviewer=[passes()])
    assert (await rig.start()).status == "done" and "42000" in seen_at(rig, "reviewer")[0].text


async def test_a_called_workflows_stage_is_not_taken_for_the_review_of_the_same_id(rig):
    rig.workflow(command("audit", "echo inner work"), name="inner")
    rig.workflow(engine("workflow", "call", "audit", workflow="inner"), AUDIT)
    script(rig, reviewer=[passes()])
    await rig.start()
    text = seen_at(rig, "reviewer")[0].text
    assert "audit (command, done)" in text and "Your earlier feedback" not in text


async def test_a_rejection_reaches_the_agents_of_the_workflow_that_it_goes_back_to(rig):
    rig.workflow(agent("work"), name="inner")
    rig.workflow(engine("workflow", "call", "audit", workflow="inner"), AUDIT | {"reject_to": "call"})
    script(rig, work=[report(), report()], reviewer=[rejects("Too long."), passes()])
    assert (await rig.start()).status == "done"
    assert ["Too long." in seen.text for seen in seen_at(rig, "work")] == [False, True]
