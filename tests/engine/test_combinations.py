"""Features that must hold where they meet: loops and approvals, amendments and branches, budgets and calls."""

import time

import pytest

from handrail.run.decide import decide
from handrail.run.dry import DryRun
from handrail.run.fold import preview
from handrail.run.inputs import Survey
from handrail.run.moves import Moves
from handrail.run.refusal import Refusal
from handrail.run.stand_in import DryAnswer
from handrail.runtime.commands import Amend, GiveFeedback
from tests.engine.test_repeated_effects import replays
from tests.net.workflows import JOB, run_started
from tests.support.engine import agent, command, engine, notes, noting, script, seen_at
from tests.support.rig import passes, rejects, report, stage, standing
from tests.support.scripted import call, fail

ASK = call("ask_user", question="Shall I?")


def shell(line):
    return call("run_command", command=line)


def pays_once_approved(until, *routes):
    both = engine("parallel", "both", *routes, branches=["hold", "ok"])
    form = {"sure": "boolean"}
    return both, engine("human", "ok", form=form), engine("wait", "hold", "pay", until=until), noting("pay")


@pytest.mark.parametrize(
    "until", ["steps.ok.status == 'done'", "steps.ok.status != 'pending' and 'output' in steps.ok"]
)
@pytest.mark.parametrize("repeats_by", ["loop", "route"])
async def test_each_pass_waits_for_its_own_approval(rig, until, repeats_by):
    if repeats_by == "loop":
        rig.workflow(engine("loop", "each", body="both", until="system.loop_count == 2"), *pays_once_approved(until))
    else:
        again = engine("switch", "again", cases=[{"if": "steps.both.visits < 2", "to": "both"}], default="end")
        rig.workflow(*pays_once_approved(until, "again"), again, engine("end", "end"))
    second = await rig.answer(await rig.start(), True, fields={"sure": True})
    assert (second.status, notes(rig)) == ("waiting", ["pay"])
    assert (await rig.answer(second, True, fields={"sure": True})).status == "done" and len(notes(rig)) == 2


async def test_a_pass_that_feedback_reopens_does_not_see_the_approval_before_it(rig):
    loop = engine("loop", "each", body="draft", until="system.loop_count == 2")
    both, ok, hold, _ = pays_once_approved("steps.ok.status == 'done'")
    rig.workflow(loop, agent("draft", "both"), both, ok, hold, noting("pay"))
    script(rig, draft=[report()] * 3)
    await rig.answer(await rig.start(), True, fields={"sure": True})
    assert (await rig.send(GiveFeedback(stage="draft", text="Again."))).status == "waiting" and notes(rig) == ["pay"]


async def test_a_pass_can_hand_on_what_the_last_one_gave(rig):
    loop = engine("loop", "each", "end", body="note", until="system.loop_count == 2")
    note = engine("set", "note", "look", vars={"last": "steps.look.output.text | default('none')"})
    rig.workflow(loop, note, command("look", "echo seen"), engine("end", "end", with_={"last": "vars.last"}))
    assert (await rig.start()).result == {"last": "seen"}


async def test_an_amendment_runs_or_is_refused(rig):
    rig.workflow(engine("parallel", "both", branches=["quick", "slow"]), noting("quick"), engine("human", "slow"))
    await rig.start()
    with pytest.raises(Refusal, match="Stage more would never run"):
        await rig.send(Amend(edits=[{"op": "add_stage", "stage": noting("more"), "after": "quick"}]))
    waiting = await rig.send(Amend(edits=[{"op": "add_stage", "stage": noting("more"), "after": "slow"}]))
    assert (waiting.revision, (await rig.answer(waiting, True)).status, notes(rig)) == (2, "done", ["quick", "more"])


async def test_a_called_workflow_keeps_to_its_own_steps_and_a_resume_renews_them(rig):
    rig.workflow(noting("a", "b"), noting("b", "c"), noting("c"), name="inner", budget={"steps": 2})
    rig.workflow(engine("workflow", "call", workflow="inner"))
    stopped = await rig.start()
    assert (stopped.reason, notes(rig)) == ("budget", ["a", "b"]) and "called workflow inner" in stopped.detail
    assert (await rig.send("/workflow resume")).status == "done" and await replays(rig)


async def test_a_called_workflow_that_sets_no_steps_has_those_of_its_caller(rig):
    loop = engine("loop", "each", body="a", until="system.loop_count == 250", max_loops=250)
    rig.workflow(loop, engine("set", "a", vars={"n": 1}), name="inner", budget={"tokens": 5})
    rig.workflow(engine("workflow", "call", workflow="inner"), budget={"steps": 300})
    assert (await rig.start()).status == "done"


@pytest.mark.parametrize("spender", ["agent", "reviewer"])
async def test_a_called_workflow_pays_for_its_own_tokens_alone(rig, spender):
    own = agent("own", "last") if spender == "agent" else engine("review", "own", "last")
    rig.workflow(noting("first", "own"), own, noting("last"), name="inner", budget={"tokens": 1})
    rig.workflow(agent("before", "call"), engine("workflow", "call", workflow="inner"))
    script(rig, before=[report()], own=[report()], reviewer=[passes()])
    stopped = await rig.start()
    assert (stopped.reason, len(rig.model.requests), notes(rig)) == ("budget", 2, ["first"])


async def test_a_called_workflow_keeps_to_its_own_seconds(rig):
    rig.workflow(command("slow", "sleep 600"), name="inner", budget={"seconds": 0.2})
    rig.workflow(engine("workflow", "call", workflow="inner"))
    assert "inner used its budget of 0.2 seconds" in (await rig.start()).detail


async def test_passing_the_last_stage_by_hand_does_not_pass_the_final_review(rig):
    rig.workflow(stage("work"), end_conditions="The tests pass.")
    rig.script(ASK, reviewer=[rejects("They fail.")])
    await rig.start()
    assert standing(await rig.send("/workflow pass")) == ("stopped", "rejected", "final review")
    assert "The tests pass." in seen_at(rig, "reviewer")[0].text
    assert (await rig.send("/workflow pass")).status == "done" and await replays(rig)


def test_a_dry_run_has_the_final_review_before_a_skipped_last_stage():
    stages = [{"id": "work", "goal": "Work.", "next": ["more"]}, {"id": "more", "goal": "More.", "if": "false"}]
    head = {"name": JOB, "description": "A job.", "entry": "work", "stages": stages, "end_conditions": "All is well."}
    dry = DryRun(run_started({JOB: head}))
    assert dry.replay([DryAnswer(visit="v1", stage="work", action="reject")]) == 1 and dry.run.live
    assert dry.replay([DryAnswer(visit="v1", stage="work")]) == 1 and len(dry.run.history) == 1
    assert next(iter(dry.run.history)).verdict == "pass" and dry.run.status == "done"


def ignore_the_test(rig):
    """No checkpoint then holds it, so neither feedback nor a restart takes a change to it back."""
    (rig.workspace / ".gitignore").write_text("t.py")


async def test_a_test_that_feedback_took_back_may_be_written_differently(rig):
    rig.workflow(stage("test", "fix"), stage("fix", protect=["*.py"]))
    rig.script(shell("echo weak > t.py"), report(), shell("echo > t.py"), ASK)
    await rig.start()
    rig.script(shell("echo strong > t.py"), report(), report())
    assert (await rig.send(GiveFeedback(stage="test", text="A better test."))).status == "done"
    assert "refused_by_protect" not in await rig.errors()


async def test_feedback_on_an_earlier_stage_forgives_no_gutted_test(rig):
    ignore_the_test(rig)
    rig.workflow(stage("test", "fix"), stage("fix", protect=["*.py"]))
    rig.script(shell("echo strong > t.py"), report(), shell("echo > t.py"), ASK)
    await rig.start()
    rig.script(shell("echo new > more.py"), report(), report(), shell("echo strong > t.py"), report())
    assert (await rig.send(GiveFeedback(stage="test", text="Add a test."))).status == "done"
    [refused] = [it["text"] for it in await rig.results() if it["error"] == "refused_by_protect"]
    assert "t.py (changed)" in refused and "more.py" not in refused and await replays(rig)


@pytest.mark.parametrize("way", ["skipped after feedback", "given up"])
async def test_a_gutted_test_keeps_the_run_from_ending_though_its_stage_never_comes_to_the_gate(rig, way):
    fix = agent("fix", protect=["t.py"], if_="steps.look.visits and steps.look.output.broken", on_error="skip")
    rig.workflow(agent("look", "fix", output={"broken": "boolean"}), fix)
    (rig.workspace / "t.py").write_text("strong")
    if way != "given up":
        ignore_the_test(rig)
    looks = [report(output={"broken": it}) for it in (True, False)]
    script(rig, look=looks, fix=[shell("echo > t.py"), fail(400) if way == "given up" else ASK])
    stopped = await rig.start()
    if way != "given up":
        stopped = await rig.send(GiveFeedback(stage="look", text="Look again."))
    assert standing(stopped) == ("stopped", "rejected", "final review") and "t.py (changed)" in stopped.detail
    (rig.workspace / "t.py").write_text("strong")
    assert (await rig.send("/workflow resume")).status == "done" and await replays(rig)


@pytest.mark.parametrize("repeats", [{"for_each": "[1, 2]"}, {"until": "system.loop_count == 2"}])
async def test_each_item_and_pass_protects_the_tests_as_it_found_them(rig, repeats):
    add = command("add", "echo test >> t.py", "fix")
    rig.workflow(engine("loop", "each", body="add", **repeats), add, agent("fix", protect=["t.py"]))
    script(rig, fix=[report(), shell("cp t.py kept; echo > t.py"), report(), shell("cp kept t.py"), report()])
    assert (await rig.start()).status == "done"
    assert [it["error"] for it in await rig.results("fix")] == [None, None, "refused_by_protect", None, None]


async def test_a_called_workflows_budget_holds_for_a_branch_that_outlives_the_call(rig):
    fork = engine("parallel", "fork", branches=["ok"], join="none")
    rig.workflow(fork, engine("human", "ok", "a"), noting("a", "b"), noting("b"), name="inner", budget={"steps": 3})
    rig.workflow(engine("workflow", "call", workflow="inner"))
    stopped = await rig.answer(await rig.start(), True)
    assert (stopped.reason, notes(rig)) == ("budget", ["a"]) and "called workflow inner" in stopped.detail
    assert (await rig.send("/workflow resume")).status == "done" and await replays(rig)


@pytest.mark.parametrize(("order", "is_refused"), [(("call", "ok"), True), (("ok", "call"), False)])
async def test_an_amendment_that_only_adds_to_a_called_workflow_needs_a_call_to_come(rig, order, is_refused):
    keys = {"call": ("workflow", {"workflow": "inner"}), "ok": ("human", {})}
    rig.workflow(noting("a"), name="inner")
    folder = rig.workflow(*(engine(keys[it][0], it, *order[n:][:1], **keys[it][1]) for n, it in enumerate(order, 1)))
    await rig.start()
    rig.workflow(noting("a", "more"), noting("more"), name="inner")
    if is_refused:
        with pytest.raises(Refusal, match="Stage more would never run"):
            await rig.send(Amend(path=str(folder)))
    else:
        await rig.answer(await rig.send(Amend(path=str(folder))), True)
    assert notes(rig) == (["a"] if is_refused else ["a", "more"])


def test_of_two_items_that_are_cut_off_the_one_that_began_first_has_the_baseline_that_holds():
    each = {"id": "each", "kind": "loop", "for_each": "[1, 2]", "max_concurrency": 2, "body": "fix"}
    stages = [each, {"id": "fix", "kind": "agent", "goal": "Fix.", "protect": ["t.py"]}]
    head = {"name": JOB, "description": "A job.", "entry": "each", "stages": stages}
    run = DryRun(run_started({JOB: head})).run
    for seq, (visit, blob) in enumerate([("v3", "strong"), ("v2", "gutted")], 100):
        run = preview(run, decide(run, Survey(visit, protected=blob)), seq)
    run = Moves(run).cancel(run.active["v1"]).run
    assert run.unchecked["fix"].blob == "strong"


@pytest.mark.parametrize(("mended_by_hand", "status"), [(False, "stopped"), (True, "done")])
async def test_a_restart_forgives_no_gutted_test_but_takes_a_persons_edit(rig, mended_by_hand, status):
    rig.workflow(stage("fix", protect=["t.py"]))
    (test := rig.workspace / "t.py").write_text("strong")
    ignore_the_test(rig)
    rig.script(shell("echo > t.py"))
    assert (await rig.start()).reason == "idle"
    stopped = time.time()
    while mended_by_hand and test.stat().st_ctime <= stopped:
        test.write_text("stronger")
    rig.script(report())
    assert (await rig.send("/workflow restart")).status == status and await replays(rig)
    assert ("refused_by_protect" in await rig.errors()) != mended_by_hand
