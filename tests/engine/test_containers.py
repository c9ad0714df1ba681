"""`parallel`, `loop`, `workflow` and `wait`."""

import asyncio
import time

import pytest

from handrail.base.errors import UsageError
from handrail.insight.replay.rules import replay
from handrail.kinds import working
from handrail.runtime.commands import Deactivate, parse
from tests.support.clock import TIMEOUT
from tests.support.engine import (
    agent,
    at_work,
    command,
    engine,
    eventually,
    notes,
    noting,
    script,
    steps_of,
    until_file,
)
from tests.support.rig import report, stage, stages_of, standing
from tests.support.scripted import hang

pytestmark = pytest.mark.usefixtures("lasting_notes")

# Its heartbeat shows whether it is still alive.
BEATING = "while :; do echo x >> beats; sleep 0.02; done"


async def has_ended(rig):
    before = (rig.workspace / "beats").read_text()
    await asyncio.sleep(0.3)
    return (rig.workspace / "beats").read_text() == before


async def test_branches_run_at_once_and_their_stages_are_visible_after_the_join(rig):
    rig.workflow(
        engine("parallel", "both", "sum", branches=["a", "b"]),
        command("a", f"touch a; {until_file('b')}; echo '{{\"n\": 1}}'", timeout=30),
        command("b", f"touch b; {until_file('a')}; echo '{{\"n\": 2}}'", timeout=30),
        engine("end", "sum", with_={"n": "steps.a.output.n + steps.b.output.n", "all": "steps.both.output.branches"}),
    )
    assert (await rig.start()).result == {"n": 3, "all": {"a": {"n": 1}, "b": {"n": 2}}}


@pytest.mark.parametrize(("join", "quick"), [("any", ["a"]), (2, ["a", "b"])])
async def test_a_met_join_cancels_the_rest_and_ends_their_commands(rig, join, quick):
    rig.workflow(
        engine("parallel", "race", "after", branches=["slow", *quick], join=join),
        command("slow", BEATING, "never"),
        noting("never"),
        *(command(name, until_file("beats")) for name in quick),
        noting("after"),
    )
    assert (await rig.start()).status == "done" and notes(rig) == ["after"]
    assert [it["stage"] for it in await steps_of(rig, "cancelled")] == ["slow"] and await has_ended(rig)


async def test_a_failed_branch_does_not_fail_a_join_that_can_still_be_met(rig):
    rig.workflow(
        engine("parallel", "race", branches=["bad", "good"], join="any"),
        command("bad", "touch failed; exit 1"),
        command("good", f"{until_file('failed')}; sleep 0.3"),
    )
    assert (await rig.start()).status == "done"


async def test_max_concurrency_holds_and_results_keep_the_order_of_the_items(rig):
    work = 'echo in >> notes; read line; case "$line" in *1*) sleep 0.5;; esac; echo out >> notes; echo "$line"'
    rig.workflow(
        engine("loop", "each", body="work", for_each="[1, 2, 3, 4, 5]", max_concurrency=2),
        command("work", work, with_={"n": "item"}),
    )
    assert (await rig.start()).result == {"results": [{"n": n} for n in range(1, 6)]}
    inside = [notes(rig)[:end].count("in") - notes(rig)[:end].count("out") for end in range(11)]
    assert max(inside) == 2


async def test_items_do_not_see_each_others_stages(rig):
    rig.workflow(
        engine("loop", "each", body="first", for_each="[1, 2, 3]", max_concurrency=3),
        command("first", "cat", "second", with_={"n": "item"}),
        command("second", "cat", with_={"n": "steps.first.output.n"}),
    )
    assert (await rig.start()).result == {"results": [{"n": 1}, {"n": 2}, {"n": 3}]}


async def test_no_items_give_no_results(rig):
    rig.workflow(engine("loop", "each", body="work", for_each="[]"), noting("work"))
    assert (await rig.start()).result == {"results": []} and notes(rig) == []


async def test_a_loop_that_never_holds_fails_at_max_loops(rig):
    rig.workflow(engine("loop", "turns", body="work", until="system.loop_count > 3", max_loops=3), noting("work"))
    assert standing(await rig.start()) == ("failed", "error", "turns") and notes(rig) == ["work"] * 3


async def test_the_budget_of_steps_ends_a_cycle_of_engine_stages(rig):
    rig.workflow(
        engine("switch", "spin", cases=[{"if": "true", "to": "spin"}], default="out"),
        engine("end", "out"),
        budget={"steps": 50},
    )
    snapshot = await rig.start()
    assert standing(snapshot) == ("stopped", "budget", "spin") and len(snapshot.history) == 50


async def test_the_main_track_starts_workers_goes_on_and_waits_for_them(rig):
    rig.workflow(
        engine("parallel", "start", "own", branches=["research"], join="none"),
        agent("research", agent="scout", checks=[until_file("own-work")]),
        stage("own", "gather", checks=["touch own-work"]),
        engine("wait", "gather", "use", until="agents.scout.status == 'done'"),
        stage("use"),
        agents={"scout": {"instructions": "Look."}},
    )
    script(rig, research=[report("Found gold.")], agent=[report(), report()])
    snapshot = await rig.start()
    assert (snapshot.status, stages_of(snapshot)[-2:]) == ("done", ["gather", "use"])
    assert "Found gold." in rig.model.requests[-2].last and not rig.model.refused


@pytest.mark.parametrize(("then", "status"), [("true", "done"), ("exit 1", "failed")])
async def test_a_run_ends_only_with_the_workers_that_it_left_running(rig, then, status):
    rig.workflow(
        engine("parallel", "start", "last", branches=["worker"], join="none"),
        noting("worker", then=f"{until_file('ended')}; sleep 0.3; {then}"),
        command("last", "touch ended"),
    )
    assert (await rig.start()).status == status


async def test_a_wait_that_nothing_could_end_fails(rig):
    rig.workflow(
        engine("parallel", "start", "gather", branches=["worker"], join="none"),
        command("worker", "exit 1"),
        engine("wait", "gather", until="steps.worker.status == 'done'"),
    )
    snapshot = await rig.start()
    assert snapshot.status == "failed" and "Nothing is left" in snapshot.detail


async def test_a_long_wait_is_let_go_with_its_time_and_a_short_one_is_sat_out(rig):
    rig.workflow(engine("wait", "short", "long", seconds=0.05), engine("wait", "long", seconds=3600))
    async with rig.open() as handrail:
        await handrail.create(rig.workspace, "c1")
        async with handrail.hold("c1") as held:
            await held.handle(parse("/workflow job"))
            await held.work(patience=60)
        snapshot = await handrail.snapshot("c1")
    assert standing(snapshot) == ("waiting", None, "long") and snapshot.wake_at > time.time() + 3000


async def test_stop_cancels_every_branch_and_command(rig):
    rig.workflow(engine("parallel", "both", branches=["a", "b"]), command("a", BEATING), agent("b"))
    script(rig, b=[hang()])
    async with at_work(rig) as (handrail, state, work):
        await eventually(lambda: rig.model.requests and (rig.workspace / "beats").exists())
        await handrail.post("c1", Deactivate())
        await work
        assert state.snapshot(busy=False).reason == "cancelled" and await has_ended(rig)


async def test_a_survey_is_dropped_if_its_visit_ends_while_it_waits_to_be_logged(rig, monkeypatch):
    survey, stops = working.survey, []

    async def overtaken(context, run, visit):
        surveyed = await survey(context, run, visit)
        stops.append(asyncio.create_task(context.stop("paused", "Enough.")))
        await asyncio.sleep(0)
        return surveyed

    monkeypatch.setattr(working, "survey", overtaken)
    rig.workflow(agent("work"))
    assert (await rig.start()).reason == "paused"
    async with rig.open() as handrail:
        assert replay(await handrail.store.events("c1")).difference is None


async def test_a_containers_timeout_ends_what_is_inside_it(rig, clock):
    rig.workflow(
        engine("parallel", "both", branches=["a"], timeout=TIMEOUT, on_error="goto:late"),
        command("a", BEATING),
        engine("end", "late", with_={"error": "system.last_error"}),
    )
    async with clock.skipping(when=(rig.workspace / "beats").exists):
        assert "timeout" in (await rig.start()).result["error"] and await has_ended(rig)


async def test_a_workflow_runs_another_with_inputs_and_variables_of_its_own(rig):
    rig.workflow(
        engine("set", "twice", "out", vars={"n": "input.n * 2"}),
        engine("end", "out", with_={"n": "vars.n"}),
        name="double",
        inputs={"n": "integer"},
    )
    rig.workflow(
        engine("set", "mine", "call", vars={"n": "4"}),
        engine("workflow", "call", "out", workflow="double", with_={"n": "vars.n"}),
        engine("end", "out", with_={"mine": "vars.n", "theirs": "steps.call.output.n"}),
    )
    assert (await rig.start()).result == {"mine": 4, "theirs": 8}


async def test_a_called_workflow_is_pinned_and_may_have_chat_stages(rig):
    rig.workflow(stage("talk"), name="inner")
    rig.workflow(engine("human", "ask", "call"), engine("workflow", "call", workflow="inner"))
    waiting = await rig.start()
    rig.workflow(stage("changed"), name="inner")
    rig.script(report())
    assert stages_of(await rig.answer(waiting, True)) == ["ask", "talk", "call"]


async def test_workflows_nest_at_most_eight_deep(rig):
    rig.workflow(noting("a", "again"), engine("workflow", "again", workflow="job"))
    snapshot = await rig.start()
    assert snapshot.status == "failed" and "8 deep" in snapshot.detail and len(notes(rig)) == 9


async def test_a_missing_workflow_is_refused_before_anything_runs(rig):
    rig.workflow(noting("a", "call"), engine("workflow", "call", workflow="nowhere"))
    with pytest.raises(UsageError, match=r"Stage call of job .* no workflow called `nowhere`"):
        await rig.start()


@pytest.mark.parametrize(
    ("given", "width", "fault"),
    [({}, 1, "must give `n`"), ({"n": "1", "m": "2"}, 1, "gives `m`"), ({"n": "item"}, 2, "only one chat")],
)
async def test_a_call_that_does_not_fit_is_refused_before_anything_runs(rig, given, width, fault):
    rig.workflow(stage("talk"), name="inner", inputs={"n": "integer"})
    rig.workflow(
        engine("loop", "each", body="call", for_each="[1, 2]", max_concurrency=width),
        engine("workflow", "call", workflow="inner", with_=given),
    )
    with pytest.raises(UsageError, match=fault):
        await rig.start()


async def test_a_called_workflow_that_ends_in_failure_fails_its_stage_and_gives_no_result(rig):
    rig.workflow(engine("end", "no", status="failed", with_={"why": "'inner'"}), name="inner")
    rig.workflow(engine("workflow", "call", workflow="inner"))
    snapshot = await rig.start()
    assert (snapshot.status, snapshot.result) == ("failed", None)


@pytest.mark.parametrize("on_error", ["skip", "goto:pay"])
@pytest.mark.parametrize("around", ["workflow", "parallel", "loop"])
async def test_a_timeout_around_a_called_workflow_cannot_stand_for_its_approval(rig, around, on_error):
    rig.workflow(engine("human", "ask"), name="inmost")
    rig.workflow(engine("workflow", "down", workflow="inmost"), name="inner")
    own = {
        "workflow": {"workflow": "inner"},
        "parallel": {"branches": ["call"]},
        "loop": {"body": "call", "for_each": "[1]"},
    }
    first = engine(around, "first", "pay", timeout=0.01, on_error=on_error, **own[around])
    rig.workflow(first, engine("workflow", "call", workflow="inner"), noting("pay"))
    with pytest.raises(UsageError, match="`ask` of `inmost` gave no answer"):
        await rig.start()


async def test_a_containers_retry_after_its_timeout_starts_what_hung_again(rig, clock):
    hangs_once = noting("a", then="test -e tried || { touch tried; sleep 60; }", idempotent=True)
    rig.workflow(engine("parallel", "all", branches=["a"], timeout=TIMEOUT, retries=2), hangs_once)
    async with clock.skipping(when=(rig.workspace / "tried").exists):
        assert (await rig.start()).status == "done" and notes(rig) == ["a", "a"]


async def test_a_called_workflows_retries_ask_before_they_repeat_an_effect(rig):
    rig.workflow(noting("pay", then="exit 1"), name="inner")
    rig.workflow(engine("workflow", "call", workflow="inner", retries=2))
    assert (await rig.start()).status == "waiting" and notes(rig) == ["pay"]


async def test_a_failed_end_in_a_branch_fails_the_called_workflow(rig):
    race = engine("parallel", "race", "good", branches=["bad", "slow"], join="any")
    inner = race, engine("end", "bad", status="failed"), command("slow", "sleep 0.3"), engine("end", "good")
    rig.workflow(*inner, name="inner")
    rig.workflow(engine("workflow", "call", workflow="inner"))
    snapshot = await rig.start()
    assert snapshot.status == "failed" and "ends in failure at bad" in snapshot.detail and not snapshot.history


async def test_a_branch_that_failed_is_not_read_as_cancelled(rig):
    rig.workflow(
        engine("parallel", "all", branches=["a"], on_error="goto:end"),
        command("a", "exit 1"),
        engine("end", "end", with_={"a": "steps.a.status"}),
    )
    assert (await rig.start()).result == {"a": "failed"}
