"""A stage's time begins when it is reached, however long ago the run's last event was."""

import pytest

from handrail.insight.replay.rules import replay
from handrail.run.events import StageFinished, StageOpened
from handrail.runtime.commands import Activate, Pass
from tests.support.engine import at_work, command, engine, eventually
from tests.support.rig import stages_of

LONG = engine("wait", "long", "next", seconds=1)
SOON, LATER = 300, 400
QUICK = engine("wait", "quick", seconds=SOON)


async def logged(rig):
    async with rig.open() as handrail:
        events = await handrail.store.events("c1")
    assert replay(events).difference is None
    return events


async def sit_out(rig, patience=10):
    """As `handrail run` does: one writer, which logs nothing while it waits."""
    async with rig.open() as handrail:
        await handrail.create(rig.workspace, "c1")
        async with handrail.hold("c1") as held:
            await held.handle(Activate(name="job"))
            await held.work(patience)
            return held.state.snapshot(busy=False)


@pytest.mark.parametrize(
    "stages",
    [
        [engine("wait", "next", seconds=0.3)],
        [engine("set", "next", "short", vars={"n": "1"}), engine("wait", "short", seconds=0.3)],
        [engine("loop", "next", body="short", for_each="[1, 2]"), engine("wait", "short", seconds=0.3)],
    ],
    ids=["at once", "after a set", "in a loop"],
)
async def test_a_wait_after_a_longer_one_takes_its_own_time(rig, stages):
    rig.workflow(LONG, *stages)
    assert (await sit_out(rig)).status == "done"
    events = await logged(rig)
    began = {it.fact.visit: it.at for it in events if isinstance(it.fact, StageOpened) and it.fact.kind == "wait"}
    ended = {it.fact.visit: it.at for it in events if isinstance(it.fact, StageFinished)}
    assert len(began) > 1 and all(ended[visit] >= at + 0.3 for visit, at in began.items())


async def test_a_timeout_does_not_count_the_wait_before_its_stage(rig):
    rig.workflow(LONG, engine("wait", "next", seconds=3600, timeout=0.9))
    assert "`timeout`" in (await sit_out(rig)).detail
    *_, opened = (it for it in await logged(rig) if isinstance(it.fact, StageOpened))
    assert (await logged(rig))[-1].at >= opened.at + 0.9


async def test_a_budget_of_seconds_does_not_count_a_wait_that_has_just_ended(rig, clock):
    rig.workflow(
        engine("wait", "long", "next", seconds=25), engine("set", "next", vars={"n": "1"}), budget={"seconds": 20}
    )
    async with rig.open() as handrail:
        await handrail.create(rig.workspace, "c1")
        async with handrail.hold("c1") as held:
            await held.handle(Activate(name="job"))
            async with clock.skipping(when=lambda: held.state.snapshot(busy=True).wake_at, seconds=25):
                await held.work(60)
            snapshot = held.state.snapshot(busy=False)
    assert (snapshot.status, stages_of(snapshot)) == ("done", ["long", "next"])


@pytest.mark.parametrize("ending", ["true", "exit 1"])
async def test_the_elapsed_time_includes_the_command_that_has_just_ended(rig, ending):
    rig.workflow(
        command("slow", f"sleep 0.5; {ending}", "end", on_error="goto:end"),
        engine("end", "end", with_={"ms": "system.elapsed_ms"}),
    )
    assert (await rig.start()).result["ms"] >= 500
    await logged(rig)


async def test_the_elapsed_time_includes_waits_so_it_can_end_a_polling_loop(rig):
    poll = engine("loop", "poll", body="nap", until="system.elapsed_ms > 500", max_loops=3)
    rig.workflow(poll, engine("wait", "nap", seconds=0.3))
    assert (await sit_out(rig)).status == "done"
    await logged(rig)


@pytest.mark.parametrize(
    ("stages", "finished"),
    [
        ([engine("parallel", "all", branches=["slow"], timeout=SOON)], []),
        ([engine("parallel", "all", branches=["slow"], timeout=LATER + 100)], ["slow", "all"]),
        ([engine("parallel", "all", branches=["quick", "slow"], join="any"), QUICK], ["quick", "all"]),
        ([engine("parallel", "all", branches=["slow", "quick"], join="any"), QUICK], ["quick", "all"]),
        ([engine("wait", "all", "slow", seconds=LATER, timeout=SOON)], []),
    ],
)
async def test_timers_that_fell_due_with_no_process_end_in_their_own_order(rig, stages, finished, clock):
    rig.workflow(*stages, engine("wait", "slow", seconds=LATER))
    await sit_out(rig, patience=0)
    clock.skip(LATER + 200)
    assert stages_of(await rig.send(None)) == finished
    await logged(rig)


async def test_the_elapsed_time_includes_a_stage_that_is_passed_by_hand(rig):
    rig.workflow(
        command("slow", "sleep 0.5; touch late; sleep 60", "end"),
        engine("end", "end", with_={"ms": "system.elapsed_ms"}),
    )
    async with at_work(rig) as (handrail, state, work):
        await eventually((rig.workspace / "late").exists)
        await handrail.post("c1", Pass())
        await work
        assert state.snapshot(busy=False).result["ms"] >= 500
    await logged(rig)
