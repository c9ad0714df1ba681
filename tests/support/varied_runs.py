"""One run for each way in which a run can go, each in a conversation of that name."""

from handrail.runtime.commands import Amend, Deactivate, GiveFeedback, Interrupt, Pass, Resume
from tests.support.engine import agent, command, engine, script
from tests.support.rig import passes, rejects, report, stage
from tests.support.scripted import call, fail, say

ASK = engine("human", "ask") | {"name": "Ask the boss"}
FLAKY = "test -e $RUN_DIR/tried || { touch $RUN_DIR/tried; false; }"


def draft(*routes, **fields):
    return stage("draft", *routes, **fields) | {"name": "Draft it"}


async def varied_runs(rig, *names):
    rig.grant_all = True
    for name in names or WAYS:

        async def start(*stages, name=name, **fields):
            rig.workflow(*stages, name=name, **fields)
            return await rig.start(f"The task of {name}.", name, name)

        await WAYS[name](rig, start, lambda command, name=name: rig.send(command, name))


async def gated(rig, start, send):
    """A check, the reviewer and a person each send it back once. Its command takes two tries."""
    pay = command("pay", FLAKY, retries=1, idempotent=True) | {"name": "Pay it"}
    writing = report(), call("write_file", path="out", content="x"), report(), report(), report()
    rig.script(*writing, reviewer=[rejects("No."), passes(), passes(), passes()])
    waiting = await start(draft("pay", checks=["test -e out"], review=True, approve=True), pay, end_conditions="Paid.")
    await rig.answer(await rig.answer(waiting, False, "Again."), True)


async def waiting(rig, start, send):
    rig.script(report())
    return await start(draft("ask"), ASK)


async def stopped(rig, start, send):
    await waiting(rig, start, send)
    await send(Deactivate())


async def paused(rig, start, send):
    await waiting(rig, start, send)
    await send(Interrupt())


async def restarted(rig, start, send):
    await waiting(rig, start, send)
    await send("/workflow restart")


async def refused(rig, start, send):
    await rig.answer(await waiting(rig, start, send), False, "No.")


async def amended(rig, start, send):
    await waiting(rig, start, send)
    revised = await send(Amend(edits=({"op": "set_field", "stage": "draft", "field": "goal", "value": "Other."},)))
    await rig.answer(revised, True)


async def revised(rig, start, send):
    """Feedback while it waits, and again once it is done."""
    await waiting(rig, start, send)
    for text in ("Shorter.", "Shorter still."):
        rig.script(report())
        await rig.answer(await send(GiveFeedback(stage="draft", text=text)), True)


async def failed(rig, start, send):
    await start(command("pay", "false", retries=1, idempotent=True) | {"name": "Pay it"})


async def unchecked(rig, start, send):
    """A check sends it back, and then the model fails."""
    rig.script(report(), fail(400, "No."))
    await start(draft(checks=["false"]))


async def passed(rig, start, send):
    await failed(rig, start, send)
    await send(Pass())


async def resumed(rig, start, send):
    """The model fails once. Then the run is paused, the chat compacted, and the run resumed."""
    rig.script(fail(400, "No."), call("list_files"), report(), say("Paused."))
    await start(draft("ask"), ASK)
    await send(Resume())
    await send(Interrupt())
    await send("/compact")
    await rig.answer(await send(Resume()), True)
    await send("/compact")


async def spent(rig, start, send):
    rig.script(call("list_files"), report())
    await start(draft("ask"), ASK, budget={"tokens": 10})


async def branched(rig, start, send):
    """Branches, of which one loses, then a called workflow for each item."""
    rig.workflow(agent("look") | {"name": "Look it up"}, name="inner")
    script(rig, look=[report(), fail(400, "No."), report()], quick=[report()])
    await start(
        engine("parallel", "both", "each", branches=["quick", "slow"], join="any"),
        agent("quick"),
        engine("wait", "slow", seconds=600),
        engine("loop", "each", body="call", for_each="[1, 2]"),
        engine("workflow", "call", workflow="inner", retries=1),
    )


WAYS = {
    way.__name__: way
    for way in (
        gated,
        waiting,
        stopped,
        paused,
        restarted,
        refused,
        amended,
        revised,
        failed,
        unchecked,
        passed,
        resumed,
        spent,
        branched,
    )
}
