"""An amendment waits for the stage at work. It must govern what that stage leads to, and no more."""

import pytest

from handrail.insight.replay.rules import replay
from handrail.runtime.commands import Amend
from tests.runtime.test_amending import amend, ask, change, held, note, ran, until, variable
from tests.support.engine import at_work, engine, eventually, steps_of

FIRST = engine("set", "first", "a", vars={"amount": 10, "who": "[1, 2, 3]"})


async def amended_meanwhile(rig, *edits):
    """Each edit is an amendment of its own. Gives the stage that the run then waits at, and the commands that ran."""
    async with at_work(rig) as (handrail, state, work):
        await until((rig.workspace / "begun").exists)
        read_inbox, sizes = handrail.store.inbox, []

        async def counting(conversation):
            sizes.append(len(mail := await read_inbox(conversation)))
            return mail

        handrail.store.inbox = counting
        for edit in edits:
            await handrail.post("c1", Amend(edits=[edit]))
        await eventually(lambda: len(edits) in sizes)
        (rig.workspace / "go").touch()
        await work
        snapshot = state.snapshot(busy=False)
        assert snapshot.revision == 1 + len(edits) and replay(await handrail.store.events("c1")).difference is None
    return snapshot.stage and snapshot.stage.id, ran(rig)


@pytest.mark.parametrize(
    ("edit", "waits_at", "done"),
    [
        (change("if", "vars.amount > 5", "allow"), "allow", ["a"]),
        (change("if", None, "allow"), "allow", ["a"]),
        (variable("amount", 9000), "allow", ["a"]),
        (variable("amount", 0), None, ["a"]),
        ({"op": "add_stage", "stage": note("more"), "after": "allow"}, None, ["a", "more", "pay"]),
        (change("description", "Other."), None, ["a", "pay"]),
    ],
)
async def test_the_ifs_on_the_way_are_read_anew(rig, edit, waits_at, done):
    allow = engine("human", "allow", "pay", if_="vars.amount > 500")
    rig.workflow(FIRST, held("a", "allow"), allow, note("pay", **{"if": "vars.amount > 0"}))
    assert await amended_meanwhile(rig, edit) == (waits_at, done)


@pytest.mark.parametrize("edit", [variable("amount", 9000), change("prompt", "Sure?", "allow")])
async def test_an_if_that_is_read_anew_does_not_count_the_visit_that_is_taken_back(rig, edit):
    once = "vars.amount > 5 and steps.allow.visits == 0 and steps.allow.status == 'pending'"
    rig.workflow(FIRST, held("a", "allow"), engine("human", "allow", "pay", if_=once), note("pay"))
    assert await amended_meanwhile(rig, edit) == ("allow", ["a"])


async def test_a_second_amendment_keeps_the_gate_that_the_first_added(rig):
    rig.workflow(FIRST, held("a", "pay"), note("pay"))
    edits = {"op": "add_stage", "stage": ask("allow"), "after": "a"}, {"op": "remove_stage", "stage": "a"}
    assert await amended_meanwhile(rig, *edits) == ("allow", ["a"])


async def test_a_new_error_route_is_taken(rig):
    fails = held("a") | {"on_error": "goto:old"}
    rig.workflow(FIRST, fails | {"run": f"{fails['run']}; exit 1"}, note("old"), note("new"))
    assert await amended_meanwhile(rig, change("on_error", "goto:new", "a")) == (None, ["a", "new"])


async def test_a_loop_that_has_not_begun_gets_the_amended_list(rig):
    rig.workflow(FIRST, held("a", "each"), engine("loop", "each", body="pay", for_each="vars.who"), note("pay"))
    assert await amended_meanwhile(rig, variable("who", [1])) == (None, ["a", "pay"])


async def test_a_wait_whose_if_still_holds_keeps_its_timer(rig):
    rig.workflow(FIRST, held("a", "cool"), engine("wait", "cool", seconds=0.5, if_="vars.amount > 5"))
    await amended_meanwhile(rig, variable("amount", 11))
    assert [it["stage"] for it in await steps_of(rig, "entered")] == ["first", "a", "cool"]


async def test_a_stage_that_has_asked_has_begun_also_after_a_stop(rig):
    rig.workflow(FIRST, note("a", "allow", **{"if": "vars.amount > 500"}), ask("allow"))
    await rig.start()
    await rig.send("/workflow stop")
    assert (await amend(rig, variable("amount", 9000))).stage.id == "allow" and not (rig.workspace / "ran").exists()
