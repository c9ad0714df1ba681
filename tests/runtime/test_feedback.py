"""Feedback on a finished stage, and messages to one working agent."""

import asyncio
import threading

import pytest

from handrail.base.errors import ConflictError, UsageError
from handrail.runtime.commands import GiveFeedback, Tell, parse
from handrail.runtime.revisions import preview_feedback
from tests.support.engine import agent, at_work, engine, eventually, notes, noting, respond, script, seen_at
from tests.support.research import SENTENCE, Research
from tests.support.rig import passes, report, stage, stages_of
from tests.support.scripted import hang, say
from tests.support.served import served

pytestmark = pytest.mark.usefixtures("lasting_notes")


def safe(name, *routes, **fields):
    return noting(name, *routes, idempotent=True, **fields)


async def revise(rig, name, text="Again, please.", **more):
    """Gives the snapshot, and the commands that ran anew."""
    before = len(notes(rig))
    snapshot = await rig.send(GiveFeedback(stage=name, text=text, **more))
    return snapshot, sorted(notes(rig)[before:])


async def preview(rig, name):
    async with rig.open() as handrail:
        found = preview_feedback((await handrail.read("c1")).runs, GiveFeedback(stage=name, text="x"))
    return {it.stage for it in found.redo}, {it.stage for it in found.reuse}


def fork(rig, **fields):
    both = engine("parallel", "both", "last", branches=["a", "b"], **fields)
    rig.workflow(safe("first", "both"), both, safe("a", "a2"), safe("a2"), safe("b"), safe("last"))


@pytest.mark.parametrize(
    ("name", "redone"),
    [
        ("a", ["a", "a2", "last"]),
        ("a2", ["a2", "last"]),
        ("last", ["last"]),
        ("both", ["a", "a2", "b", "last"]),
        ("first", ["a", "a2", "b", "first", "last"]),
    ],
)
async def test_what_came_after_is_redone_and_the_rest_is_reused(rig, name, redone):
    fork(rig)
    first = await rig.start()
    redo, reuse = await preview(rig, name)
    snapshot, ran = await revise(rig, name)
    assert (snapshot.status, snapshot.revision, ran) == ("done", 2, redone) and snapshot.run_id != first.run_id
    assert redo - {"both"} == set(redone) and reuse == {it.stage for it in snapshot.history if it.reused}
    assert sorted(stages_of(snapshot)) == sorted(stages_of(first))


async def test_a_branch_that_read_from_the_stage_is_redone_too(rig):
    rig.workflow(
        engine("parallel", "all", branches=["a", "wait", "c"]),
        safe("a"),
        engine("wait", "wait", "b", until="steps.a.status == 'done'"),
        safe("b"),
        safe("c"),
    )
    await rig.start()
    snapshot, ran = await revise(rig, "a")
    assert (snapshot.status, ran) == ("done", ["a", "b"])


async def test_one_item_of_a_loop_is_redone_and_keeps_its_place(rig):
    rig.workflow(
        engine("loop", "each", "sum", body="one", for_each="['x', 'y', 'z']", max_concurrency=1),
        safe("one", then='echo "{\\"n\\": $(wc -l < notes)}"'),
        engine("end", "sum", with_={"all": "steps.each.output"}),
    )
    first = await rig.start()
    with pytest.raises(UsageError, match="several items"):
        await revise(rig, "one")
    snapshot, ran = await revise(rig, first.history[1].visit)
    assert len(ran) == 1 and str(snapshot.result) == str(first.result).replace("2", "4")


async def test_a_stage_of_a_called_workflow_can_be_redone(rig):
    rig.workflow(safe("x", "y"), safe("y"), name="inner")
    rig.workflow(engine("workflow", "call", "last", workflow="inner"), safe("last"))
    await rig.start()
    snapshot, ran = await revise(rig, "y")
    assert (snapshot.status, ran) == ("done", ["last", "y"])


async def test_an_effect_is_repeated_only_when_a_person_confirms_it(rig):
    rig.workflow(safe("draft", "pay"), noting("pay"))
    await rig.start()
    with pytest.raises(UsageError, match=r"pay.*not `idempotent`"):
        await revise(rig, "draft")
    assert notes(rig) == ["draft", "pay"]
    assert (await revise(rig, "draft", repeat_effects=True))[1] == ["draft", "pay"]


async def test_a_sign_off_is_asked_for_again(rig):
    rig.workflow(safe("draft", "sign"), engine("human", "sign"))
    await respond(rig, await rig.start(), "sign", approve=True)
    snapshot, _ = await revise(rig, "draft")
    assert snapshot.status == "waiting" and (await respond(rig, snapshot, "sign", approve=True)).status == "done"


async def test_the_same_feedback_twice_makes_one_revision(rig):
    fork(rig)
    first = await rig.start()
    once, _ = await revise(rig, "a", on=first.run_id)
    twice, ran = await revise(rig, "a", " Again, please.\r\n", on=first.run_id)
    assert (twice.run_id, ran) == (once.run_id, [])
    with pytest.raises(ConflictError, match="gone on to run"):
        await revise(rig, "b", on=first.run_id)
    assert (await revise(rig, "b"))[0].revision == 3


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [("lst", "x", "last"), ("a", " ", "empty"), ("a", "x" * 4001, "4,000"), (None, "x", "No report")],
)
async def test_bad_feedback_changes_nothing(rig, name, text, message):
    fork(rig)
    first = await rig.start()
    with pytest.raises(UsageError, match=message):
        await revise(rig, name, text)
    assert (await rig.send(None)).run_id == first.run_id and len(notes(rig)) == 5


async def test_the_agent_and_its_reviewer_are_told_the_feedback(rig):
    rig.workflow(stage("draft", review=True))
    rig.script(report("A long draft."), reviewer=[passes()])
    await rig.start()
    rig.script(report("A short one."), reviewer=[passes()])
    snapshot, _ = await revise(rig, "draft", "Make it shorter.", passage="long")
    assert snapshot.status == "done" and [it.summary for it in snapshot.history] == ["A short one."]
    briefs = [it.text for it in rig.seen_by("agent")[-1].messages if "Make it shorter." in it.text]
    assert "A long draft." in briefs[0] and "“long”: Make it shorter." in rig.seen_by("reviewer")[-1].text


async def test_a_reused_researcher_is_not_asked_again_and_its_evidence_stays_verified(rig):
    research = Research(rig)
    await rig.start(SENTENCE, "research-report")
    asked = len(research.seen_by("figures"))
    snapshot, _ = await revise(rig, "voices", "Look at 华东 alone.")
    assert snapshot.status == "done" and len(research.seen_by("figures")) == asked
    assert "华东 alone" in research.seen_by("voices")[-1].text
    assert "华东 alone" not in research.seen_by("context")[-1].text
    async with served(rig) as api:
        reports = await api.get(f"/api/runs/{snapshot.run_id}/reports")
    assert "'verified': True" in str(reports.body) and "'verified': False" not in str(reports.body)
    snapshot, _ = await revise(rig, None, "Say it plainly.", passage="Revenue fell")
    assert snapshot.revision == 3 and "Say it plainly." in research.seen_by("writer")[-1].text
    research.hooks["writer"] = lambda seen, step: say(f"{step.text}- Aim for 37% growth.\n")
    assert (await revise(rig, None, "Add our target of 37% growth."))[0].reason == "rejected"


async def test_feedback_over_http(rig):
    fork(rig)
    path = f"/api/runs/{(await rig.start()).run_id}/feedback"
    async with served(rig) as api:
        tried = await api.post(path, stage="b", text="Again.", dry_run=True)
        assert tried["run_id"] is None and [it["stage"] for it in tried["redo"]] == ["both", "b", "last"]
        made = await asyncio.gather(*(api.post(path, stage="b", text="Again.") for _ in range(2)))
        assert made[0]["run_id"] and made[0]["run_id"] == made[1]["run_id"]
        await api.settled("c1")
        assert (await api.post(path, stage="a", text="Other.")).status == 409
    assert notes(rig)[5:] == ["b", "last"]


def test_feedback_from_the_command_line(rig):
    fork(rig)
    rig.json("run", "job", "--conversation", "c1")
    tried = rig.cli("feedback", "c1", "b", "Again.", "--dry-run")
    assert "Redo: both, b, last\nReuse: first, a, a2" in tried.stderr and len(notes(rig)) == 5
    assert rig.json("feedback", "c1", "b", "Again.")["revision"] == 2 and notes(rig)[5:] == ["b", "last"]


async def test_a_message_reaches_the_one_agent_before_its_report_counts(rig):
    rig.workflow(engine("parallel", "both", branches=["a", "b"]), agent("a"), agent("b"))
    go = threading.Event()

    def held_back(seen):
        go.wait(30)
        return report("Early.")

    script(rig, a=[held_back, report("Without last year.")], b=[held_back])
    async with at_work(rig) as (handrail, state, work):
        await eventually(lambda: seen_at(rig, "a") and seen_at(rig, "b"))
        await handrail.post("c1", parse("/to a Leave out last year."))
        await handrail.post("c1", Tell(to="nobody", text="Hello."))
        while await handrail.store.inbox("c1"):
            await asyncio.sleep(0.01)
        go.set()
        await work
    summaries = {it.stage: it.summary for it in state.snapshot(busy=False).history}
    assert (summaries["a"], summaries["b"]) == ("Without last year.", "Early.")
    assert [seen for seen in rig.model.requests if "Leave out last year." in seen.text] == seen_at(rig, "a")[1:]
    assert "Name one of: a (v2), b (v3)" in (await rig.events("notice"))[0].data["text"]
    script(rig, a=[report("Shorter.")])
    await revise(rig, "a", "Be brief.")
    assert all(said in seen_at(rig, "a")[-1].text for said in ("Leave out last year.", "Be brief."))


async def test_feedback_that_nothing_would_read_is_refused_with_where_it_belongs(rig):
    Research(rig)
    await rig.start(SENTENCE, "research-report")
    for name, advice in (("check", "change: `write`."), ("evidence", "`voices`")):
        with pytest.raises(ConflictError, match=f"reads no feedback.*{advice}"):
            await revise(rig, name)


async def test_a_message_to_nobody_is_refused_without_a_notice(rig):
    rig.workflow(agent("a"))
    rig.model.script = lambda seen: hang()
    async with served(rig) as api:
        name = (await api.post("/api/runs", workflow="job"))["conversation_id"]
        await eventually(lambda: rig.model.requests)
        assert "a (v1)" in (await api.say(name, "/to nobody Hello.")).message
        assert not [it for it in await api.handrail.events(name) if it.type == "notice"]


async def test_a_branch_that_lost_a_race_is_still_cancelled_after_feedback_on_a_later_stage(rig):
    rig.workflow(
        engine("parallel", "race", "last", branches=["quick", "slow"], join="any"),
        safe("quick"),
        engine("wait", "slow", seconds=3600),
        safe("last", "end"),
        engine("end", "end", with_={"status": "steps.slow.status", "visits": "steps.slow.visits"}),
    )
    assert (await rig.start()).result == (await revise(rig, "last"))[0].result == {"status": "cancelled", "visits": 1}
