"""An answer can change what the user wants, so later reviewers get it from the log, not on the agent's word."""

import pytest

from tests.support.engine import agent, engine, script
from tests.support.rig import passes, report, stage
from tests.support.scripted import call

ASK = call("ask_user", question="Did you mean the tilde?")
ANSWER = "Yes, fix that one instead."


@pytest.mark.parametrize("reviewed", ["first", "second", "third"])
async def test_the_reviewer_gets_an_answer_once_whichever_stage_it_reviews(rig, reviewed):
    routes = {"first": ["second"], "second": ["third"], "third": []}
    rig.workflow(*(stage(name, *to, review=name == reviewed) for name, to in routes.items()))
    rig.script(ASK, report(), report(), report(), reviewer=[passes()])
    assert (await rig.answer(await rig.start(), text=ANSWER)).status == "done"
    (seen,) = rig.seen_by("reviewer")
    assert (seen.text.count("Did you mean the tilde?"), seen.text.count(ANSWER)) == (1, 1)


async def test_an_answer_outlasts_the_review_stage_that_covered_it(rig):
    rig.workflow(
        agent("work", "audit"),
        engine("review", "audit", "again", review_prompt="Is it good?"),
        engine("review", "again", review_prompt="Is it still good?"),
    )
    script(rig, work=[ASK, report()], reviewer=[passes(), passes()])
    assert (await rig.answer(await rig.start(), text=ANSWER)).status == "done"
    assert [seen.text.count(ANSWER) for seen in rig.seen_by("reviewer")] == [1, 1]


async def test_an_answer_stays_with_its_run(rig):
    rig.workflow(stage("first", "second"), stage("second", review=True))
    rig.script(ASK, report(), report(), reviewer=[passes()])
    await rig.answer(await rig.start(), text=ANSWER)
    rig.script(report(), report(), reviewer=[passes()])
    assert (await rig.start()).status == "done"
    assert [ANSWER in seen.text for seen in rig.seen_by("reviewer")] == [True, False]
