import itertools

import pytest

from handrail.chat import cycles
from handrail.insight.replay.replaying import replay
from handrail.tools.bash.idioms import waits
from tests.support.engine import agent
from tests.support.rig import passes, report, stage, standing
from tests.support.scripted import call, calls, raw_call, say

LOOK, MISSING = call("list_files"), call("read_file", path="missing")
WARNING = "with the same arguments and the same results"


def for_ever(rig, *replies):
    steps = itertools.cycle(replies)
    rig.model.script = lambda seen: next(steps)


def warned_at(rig):
    return [number for number, seen in enumerate(rig.model.requests) if WARNING in seen.last]


@pytest.mark.parametrize(
    ("replies", "size"),
    [
        ([LOOK], 1),
        ([calls(LOOK, MISSING)], 1),
        ([raw_call("read_file", '{"path":"a","limit":1}'), raw_call("read_file", '{"limit": 1, "path": "a"}')], 1),
        ([call("run_command", command="echo 1 failed in 0.$RANDOM's'")], 1),
        ([LOOK, MISSING, call("fly")], 3),
    ],
)
async def test_a_chat_that_goes_in_circles_is_told_and_then_stopped(rig, replies, size):
    for_ever(rig, *replies)
    await rig.send("Go.")
    assert (warned_at(rig), len(rig.model.requests)) == ([3 * size], 6 * size) and not rig.model.refused
    (ended,) = await rig.events("turn_ended")
    assert ended.data["reason"] == "limit" and "The agent kept calling" in ended.data["detail"]


async def test_the_users_next_message_starts_the_count_afresh(rig):
    for_ever(rig, LOOK)
    await rig.send("Go.")
    rig.script(LOOK, LOOK, say("Found it."))
    await rig.send("Try again.")
    assert [event.data["reason"] for event in await rig.events("turn_ended")] == ["limit", "finished"]


async def test_new_results_and_runs_after_an_edit_are_no_cycle(rig):
    growing = [call("run_command", command="echo >> log; wc -l < log")] * 7
    edits = [step for n in range(7) for step in (call("write_file", path=f"{n}", content=""), MISSING)]
    rig.script(*growing, *edits)
    await rig.send("Go.")
    assert (warned_at(rig), len(rig.model.requests)) == ([], 22)


async def test_polling_with_a_pause_may_go_on_for_longer(rig, monkeypatch):
    monkeypatch.setattr(cycles, "MAX_TIMES_WHILE_WAITING", 10)
    for_ever(rig, call("run_command", command="sleep 0.01"), MISSING)
    await rig.send("Go.")
    assert (warned_at(rig), len(rig.model.requests)) == ([14], 20)


@pytest.mark.parametrize("step", [call("run_command", command="cat t/wait.test.js"), call("list_watchers")])
async def test_a_name_with_wait_or_watch_in_it_is_not_polling(rig, step):
    for_ever(rig, step)
    await rig.send("Go.")
    assert len(rig.model.requests) == cycles.MAX_TIMES


@pytest.mark.parametrize(
    "command",
    ["/bin/sleep 5", "a && sleep 1; b", "until a; do sleep 1; done", "gh run watch 7", "kubectl -n a wait pod/b"],
)
def test_a_program_or_subcommand_that_pauses_is_waiting(command):
    assert waits(command)


@pytest.mark.parametrize(
    "command",
    ["npx jest --watch=false", "grep wait a", "go test -run wait", "a 'b; sleep 1'", "a # then wait", "sleep '"],
)
def test_the_same_word_elsewhere_is_not_waiting(command):
    assert not waits(command)


@pytest.mark.parametrize("work", [stage("a"), agent("a")])
async def test_a_stage_that_goes_in_circles_stops_and_can_be_resumed(rig, work):
    rig.workflow(work)
    for_ever(rig, LOOK)
    stopped = await rig.start()
    assert standing(stopped) == ("stopped", "max_rounds", "a") and "kept calling list_files" in stopped.detail
    assert (warned_at(rig), len(rig.model.requests)) == ([3], 6)
    rig.script(LOOK, report())
    assert (await rig.send("/workflow resume")).status == "done"
    async with rig.open() as handrail:
        assert (await replay(handrail, "c1")).same


async def test_a_reviewer_that_goes_in_circles_passes_nothing(rig):
    rig.workflow(stage("a", review=True))
    rig.script(report(), report(), reviewer=[*[LOOK] * 6, passes()])
    failed = await rig.start()
    assert failed.status == "failed" and "kept calling list_files" in failed.detail
    assert (await rig.send("/workflow resume")).status == "done"
