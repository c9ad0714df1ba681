"""A stage that is entered again finds the files as its last visit left them. Its gate must reckon with that."""

import pytest

from handrail.runtime.commands import Amend, GiveFeedback
from tests.support.engine import agent, engine, script
from tests.support.rig import passes, rejects, report, stage, stages_of
from tests.support.scripted import call

ASK = call("ask_user", question="Shall I?")


def write(path, content="x"):
    return call("write_file", path=path, content=content)


def change(stage, field, value):
    return Amend(edits=[{"op": "set_field", "stage": stage, "field": field, "value": value}])


def record_of(seen):
    return seen.text.partition("## Files changed")[2]


@pytest.fixture
def files(rig):
    """Empty, so that the agent may replace them without a read."""
    for name in "abc":
        (rig.workspace / name).touch()


@pytest.mark.parametrize("globs", [["a", "b", "c"], ["b"], ["c"]])
async def test_untouched_files_pass_whatever_an_amendment_protects(rig, files, globs):
    rig.workflow(stage("work", protect=["a", "b"]))
    rig.script(ASK, report())
    await rig.start()
    assert (await rig.send(change("work", "protect", globs))).status == "done"
    assert "refused_by_protect" not in await rig.errors()


async def test_an_amendment_forgives_no_change_to_a_file_that_stays_protected(rig, files):
    rig.workflow(stage("work", protect=["a", "*.new"]))
    rig.script(write("a"), write("x.new"), ASK, call("run_command", command="rm b"), report())
    await rig.start()
    assert (await rig.send(change("work", "protect", ["a", "b", "*.new"]))).status == "stopped"
    assert "a (changed)\nb (deleted)\nx.new (added)\n" in (await rig.results())[-1]["text"]


async def test_feedback_may_change_what_a_later_stage_protects_and_that_is_then_protected(rig):
    rig.workflow(stage("test", "fix"), stage("fix", protect=["t.py"]))
    rig.script(write("t.py", "weak"), report(), report())
    await rig.start()
    rig.script(write("t.py", "strong"), report(), write("t.py", "weak"), report(), write("t.py", "strong"), report())
    assert (await rig.send(GiveFeedback(stage="test", text="A better test."))).status == "done"
    assert (await rig.errors())[-4:] == [None, "refused_by_protect", None, None]


async def test_feedback_forgives_no_change_that_the_gate_has_refused(rig, files):
    (rig.workspace / ".gitignore").write_text("/a")  # So feedback can't take the change back.
    rig.workflow(stage("plan", "fix"), stage("fix", protect=["a"]))
    rig.script(report(), write("a"), report(), ASK, report(), report())
    await rig.start()
    assert (await rig.send(GiveFeedback(stage="plan", text="Again."))).status == "stopped"
    assert (await rig.errors())[-1] == "refused_by_protect"


async def test_a_protection_that_is_lifted_and_put_back_begins_anew(rig, files):
    rig.workflow(stage("work", protect=["a"]))
    rig.script(ASK, write("a"), ASK, report())
    await rig.start()
    await rig.send(change("work", "protect", None))
    assert (await rig.send(change("work", "protect", ["a"]))).status == "done"


async def test_going_back_does_not_let_the_agent_change_what_a_stage_protects(rig, files):
    rig.workflow(
        stage("test", "fix"), stage("fix", "last", {"to": "test", "gate": False}, protect=["a"]), stage("last")
    )
    rig.script(report(), report(to="test"), write("a"), report(), report(to="test"))
    await rig.start()
    assert (await rig.errors())[-1] == "refused_by_protect"


@pytest.mark.parametrize("way", ["amendment", "back route", "feedback", "feedback on an earlier stage"])
async def test_the_reviewer_sees_what_an_earlier_visit_left_and_what_it_said_of_that(rig, way):
    back = {"to": "plan", "gate": False}
    rig.workflow(stage("plan", "work"), stage("work", "last", back, review=True), stage("last"))
    again, then = {
        "amendment": ([ASK], change("work", "max_rounds", 9)),
        "back route": ([report(to="plan"), report()], None),
        "feedback": ([report(to="last"), ASK], GiveFeedback(stage="work", text="Again.")),
        "feedback on an earlier stage": ([ASK, report()], GiveFeedback(stage="plan", text="Again.")),
    }[way]
    first = [write("plan.txt"), report(), write("bad.txt"), report(to="last")]
    rig.script(*first, *again, report(to="last"), ASK, reviewer=[rejects("It is bad."), passes(), passes()])
    snapshot = await rig.start()
    snapshot = await rig.send(then) if then else snapshot
    seen = rig.seen_by("reviewer")[-1]
    assert stages_of(snapshot)[-1] == "work" and len(rig.seen_by("reviewer")) == 2 + (way == "feedback")
    is_left = "feedback" not in way
    assert ("bad.txt (added)" in record_of(seen)) == is_left != ("has since been taken back" in record_of(seen))
    assert '"path": "bad.txt"' in record_of(seen)
    assert "It is bad." in seen.text.partition("## Your earlier feedback")[2].partition("## Files")[0]
    assert "plan.txt (" not in record_of(seen)
    assert '"path": "plan.txt"' not in record_of(seen)


async def test_work_that_has_passed_its_gate_is_not_shown_again(rig):
    rig.workflow(stage("work", "work", "last", review=True), stage("last"))
    steps = write("one.txt"), report(to="work"), write("two.txt"), report(to="last"), ASK
    rig.script(*steps, reviewer=[passes(), passes()])
    await rig.start()
    record = record_of(rig.seen_by("reviewer")[1])
    assert "two.txt" in record and "one.txt" not in record


async def test_a_review_stage_sees_what_an_agent_did_before_an_amendment_began_it_anew(rig):
    rig.workflow(agent("work", "audit"), engine("review", "audit", review_prompt="Is it good?"))
    script(rig, work=[write("bad.txt"), ASK, report()], reviewer=[passes()])
    await rig.start()
    assert (await rig.send(change("work", "goal", "Another goal."))).status == "done"
    record = record_of(rig.seen_by("reviewer")[0])
    assert "bad.txt (added)" in record and '"path": "bad.txt"' in record
