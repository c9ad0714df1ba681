"""Replay must be able to fail: under a changed rule, and on a doctored log."""

import asyncio
import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from handrail.base.errors import NotFoundError
from handrail.base.requests import Answered
from handrail.insight.replay import rules as replay_rules
from handrail.insight.replay.replaying import replay
from handrail.run import advance, gate, limits, moves, state
from handrail.run import events as e
from handrail.runtime.commands import Restart
from handrail.tools.shell import Shell, ShellResult
from handrail_server.cli.main import app
from tests.support.engine import command, engine
from tests.support.rig import passes, rejects, report, stage
from tests.support.scripted import say

NO_CHECK_IS_DUE = "Stage write can't take a check's result: it is at the gate, and has passed every step."


@pytest.fixture(scope="module")
def kept():
    return []


@pytest.fixture
def events(request, kept):
    if not kept:
        kept += request.getfixturevalue("recorded")
    return kept


@pytest.fixture
async def recorded(rig, monkeypatch):
    """A run with a reminder, a failed check, a rejection, a sign-off, a retry, a timer and a person."""
    exits = iter([1, 0, 0, 1, 0])

    async def run(*_, **__):
        return ShellResult(next(exits), '{"n": 7}')

    monkeypatch.setattr(Shell, "run", run)
    rig.grant_all = True
    rig.workflow(
        stage("write", "count", checks=["test"], review=True, approve=True),
        command("count", "count", "choose", output={"n": "integer"}, retries=1, idempotent=True),
        engine("switch", "choose", cases=[{"if": "steps.count.output.n > 5", "to": "rest"}], default="ask"),
        engine("wait", "rest", "ask", seconds=0.01),
        engine("human", "ask"),
    )
    rig.script(say("Done."), report(), report(), report(), reviewer=[rejects("No."), passes()])
    assert (await rig.answer(await rig.answer(await rig.start(), True), True)).status == "done"
    async with rig.open() as handrail:
        return await handrail.store.events("c1")


def doctored(events, kind, stage, change):
    """With the last such fact changed, or with None left out."""
    target = [it for it in events if isinstance(it.fact, kind) and getattr(it.fact, "stage", None) == stage][-1]
    if change is None:
        return [it for it in events if it is not target]
    changed = type(target.fact).model_validate(target.fact.model_dump() | change)
    return [replace(it, fact=changed) if it is target else it for it in events]


def gist(difference):
    sides = (side and side["type"] for side in (difference.recorded, difference.today))
    return difference.stage, *sides, difference.refusal


def test_an_honest_log_agrees_in_every_run_event(events):
    replayed = replay_rules.replay(events)
    assert replayed.same and replayed.checked == sum(isinstance(it.fact, e.RunFact) for it in events)


@pytest.mark.parametrize(
    ("module", "name", "value", "expected"),
    [
        (limits, "MAX_REMINDERS", 0, ("write", "reminded", "run_ended", None)),
        (gate, "is_gated", lambda *_: False, ("write", "check_ran", None, NO_CHECK_IS_DUE)),
        (advance, "holds", lambda *_, **__: False, ("choose", "stage_finished", "stage_finished", None)),
        (moves, "_FIRST_RETRY_SECONDS", 5, ("count", "stage_errored", "stage_errored", None)),
        (state.Run, "max_rounds", lambda *_: 2, ("write", "model_used", "run_ended", None)),
    ],
)
def test_a_changed_rule_is_named_where_it_first_tells(events, monkeypatch, module, name, value, expected):
    monkeypatch.setattr(module, name, value)
    assert gist(replay_rules.replay(events).difference) == expected


SEVEN_IS_TWO = {"report": {"summary": "Ran count", "route": "choose", "output": {"n": 2}}}


@pytest.mark.parametrize(
    ("kind", "at", "change", "expected"),
    [
        (
            e.CheckRan,
            "write",
            {"exit_code": 1},
            ("write", None, "report_refused", None),
        ),
        (e.CheckRan, "write", {"command": "true"}, ("write", "check_ran", "check_ran", None)),
        (
            e.Reviewed,
            "write",
            {"passed": False},
            ("write", None, "report_refused", None),
        ),
        (e.SignedOff, "write", None, ("write", "stage_finished", None, "The report has not passed its sign-off.")),
        (e.StageFinished, "count", SEVEN_IS_TWO, ("choose", "stage_finished", "stage_finished", None)),
        (e.StageOpened, "rest", {"stage": "ask"}, ("ask", "stage_opened", "stage_opened", None)),
        (Answered, None, {"answer": {"approve": False}}, ("ask", "stage_finished", "report_refused", None)),
        (e.RunEnded, None, None, ("ask", None, "run_ended", None)),
    ],
)
def test_a_doctored_log_is_found_out(events, kind, at, change, expected):
    assert gist(replay_rules.replay(doctored(events, kind, at, change)).difference) == expected


def test_a_log_that_breaks_off_after_any_commit_agrees_so_far(events):
    ends = [n for n in range(1, len(events)) if events[n].at != events[n - 1].at]
    assert all(replay_rules.replay(events[:n]).same for n in ends)


async def test_a_reply_that_a_smaller_budget_would_not_have_asked_for_is_a_difference(rig):
    rig.workflow(stage("only"), budget={"tokens": 10**6})
    rig.script(say("Done."), report())
    await rig.start()
    async with rig.open() as handrail:
        events = await handrail.store.events("c1")
    workflow = next(it.fact.workflow for it in events if isinstance(it.fact, e.RunStarted))
    smaller = workflow.model_copy(update={"budget": workflow.budget.model_copy(update={"tokens": 1})})
    difference = replay_rules.replay(doctored(events, e.RunStarted, None, {"workflow": smaller})).difference
    assert replay_rules.replay(events).same
    assert (*gist(difference), difference.today["reason"]) == ("only", "model_used", "run_ended", None, "budget")


async def test_a_containers_timeout_is_not_taken_for_a_failure_within_it(rig, clock):
    both = engine("parallel", "both", branches=["a", "b"], timeout=600, on_error="goto:late")
    rig.workflow(both, engine("human", "a"), engine("human", "b"), engine("set", "late", vars={"n": "1"}))
    await rig.start()
    clock.skip(600)
    assert (await rig.send(None)).status == "done"
    async with rig.open() as handrail:
        assert (await replay(handrail, "c1")).difference is None


async def test_a_runs_id_means_that_run_alone(rig, either_store, monkeypatch):
    rig.workflow(stage("only"))
    rig.script(say("Done."), report(), say("Bye."), report())
    first, second = (await rig.start()).run_id, (await rig.send(Restart())).run_id
    monkeypatch.setattr(limits, "MAX_REMINDERS", 0)
    async with rig.open() as handrail:
        assert [(await replay(handrail, id)).same for id in ("c1", first, second)] == [False, False, True]
        await handrail.create(rig.workspace, "empty")
        for id, words in (("nope\ud800", "no run or conversation"), ("empty", "nothing to replay")):
            with pytest.raises(NotFoundError, match=words):
                await replay(handrail, id)


async def test_the_command_exits_0_if_same_and_1_if_different(rig, monkeypatch):
    rig.workflow(stage("only"))
    rig.script(say("Done."), report())
    run = (await rig.start()).run_id
    same = await asyncio.to_thread(CliRunner().invoke, app, ["replay", run, "--json"])
    assert (same.exit_code, json.loads(same.stdout)["difference"]) == (0, None)
    monkeypatch.setattr(limits, "MAX_REMINDERS", 0)
    other = await asyncio.to_thread(CliRunner().invoke, app, ["replay", "c1"])
    assert other.exit_code == 1 and f"in run {run}, stage only.\n  recorded: reminded" in other.stdout
