"""The refund of 1,299 is paid once, whatever happens. Each test counts the rows of the real ledger."""

import shutil
import signal
from itertools import count

import pytest

from handrail.authoring.library import Library
from tests.scenarios.test_crashes import wait_for
from tests.support.dying import STRIDE, forked
from tests.support.refunds import paid, routes

ONCE = [("A-1001", 1299)]
CARELESS = """
import json, os, sqlite3, sys, time

def held(place):
    if os.path.exists(f"hold-{place}"):
        open("held", "w").close()
    for _ in range(3000):
        if not os.path.exists(f"hold-{place}"):
            return
        time.sleep(0.02)
    sys.exit(1)

order = json.load(sys.stdin)
held("before")
with sqlite3.connect("ledger.db", timeout=30) as db:
    db.execute("CREATE TABLE IF NOT EXISTS refunds (order_no, amount)")
    row = db.execute("INSERT INTO refunds VALUES (?, ?)", (order["order_no"], order["amount"])).lastrowid
held("after")
print(json.dumps({"refund_id": row}))
"""


@pytest.fixture(autouse=True)
def router(rig):
    rig.model.script = lambda seen: routes("refund")


@pytest.fixture
def careless(rig, tmp_path):
    """The built-in workflow with a script that pays whenever it is run, so only Handrail is in the way."""
    folder = shutil.copytree(Library(rig.home, rig.workspace).get("refund-ticket").path, tmp_path / "careless")
    (folder / "scripts/refund.py").write_text(CARELESS)
    edit(folder, "    idempotent: true\n    next: paid", "    next: paid")
    return folder


def edit(folder, old, new):
    text = (folder / "WORKFLOW.md").read_text()
    assert text.count(old) == 1
    (folder / "WORKFLOW.md").write_text(text.replace(old, new))


async def submit(rig, source, conversation):
    waiting = await rig.start("", "refund-ticket", conversation, path=source and str(source))
    assert (waiting.status, waiting.requests[0].values["amount"]) == ("waiting", 1299)
    return waiting


def test_it_waits_and_pays_once_despite_a_second_approval_and_a_second_ticket(rig):
    [request] = rig.json("run", "refund-ticket", "--conversation", "c1", "--yes", status=3)["requests"]
    assert request["values"]["amount"] == 1299 and paid(rig.workspace) == []
    for _ in range(2):
        first = rig.json("answer", "c1", "--approve", "--request", request["id"])
        assert first["result"]["outcome"] == "refunded" and paid(rig.workspace) == ONCE
    second = rig.json("run", "refund-ticket", "--approve", "approve")["result"]
    assert second == first["result"] | {"outcome": "already refunded", "why": second["why"]}
    assert paid(rig.workspace) == ONCE


@pytest.mark.parametrize(("keyed", "rows"), [(True, 1), (False, 2)], ids=["with its key", "without, it pays twice"])
async def test_only_the_key_keeps_a_careless_script_from_paying_a_second_ticket(rig, careless, keyed, rows):
    if not keyed:
        edit(careless, "    idempotency_key: steps.order.output.key\n", "")
    for conversation in ("c1", "c2"):
        waiting = await submit(rig, careless, conversation)
        for _ in range(2):
            assert (await rig.answer(waiting, True)).status == "done"
    assert paid(rig.workspace) == ONCE * rows


async def test_two_tickets_that_two_processes_approve_at_once(rig, careless):
    for conversation in ("c1", "c2"):
        await submit(rig, careless, conversation)
    (rig.workspace / "hold-before").touch()
    processes = [rig.spawn("answer", "c1", "--approve")]
    try:
        wait_for((rig.workspace / "held").exists)
        assert "may have had its effect" in " ".join(rig.cli("answer", "c2", "--approve").stderr.split())
        processes.append(rig.spawn("answer", "c2", "--approve"))
        assert any("✓ approve" in line for line in iter(processes[1].stderr.readline, ""))
        (rig.workspace / "hold-before").unlink()
        said = [process.communicate(timeout=60)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0] and paid(rig.workspace) == ONCE
    assert sum("already refunded" in text for text in said) == 1


@pytest.mark.parametrize("place", ["before", "after"])
async def test_killed_while_the_command_runs(rig, careless, place):
    await submit(rig, careless, "c1")
    (rig.workspace / f"hold-{place}").touch()
    with rig.spawn("answer", "c1", "--approve") as process:
        try:
            wait_for((rig.workspace / "held").exists)
        finally:
            process.kill()
    # The hold stays on the script that was cut short. A second ticket gets one that goes straight through.
    (careless / "scripts/refund.py").write_text(CARELESS.replace("hold-", "never-"))
    before = paid(rig.workspace)
    assert before == (ONCE if place == "after" else [])
    again, resumed = await rig.answer(await submit(rig, careless, "c2"), True), await rig.send(None)
    assert [it.requests[0].options for it in (again, resumed)] == [("done", "retry", "fail")] * 2
    assert paid(rig.workspace) == before
    if place == "after":
        again = await rig.answer(await rig.answer(again, text="done"), fields={"refund_id": "1"})
    else:
        again = await rig.answer(again, text="retry")
    # By now the outcome is known, so even a wrong answer pays nothing.
    resumed = await rig.answer(resumed, text="retry")
    assert (again.status, resumed.status, paid(rig.workspace)) == ("done", "done", ONCE)


async def see_through(rig, source, doubts):
    """As a person would who looks in the ledger before they answer."""
    snapshot = await rig.send(None)
    if not snapshot.run_id:
        snapshot = await submit(rig, source, "c1")
    if snapshot.requests and snapshot.requests[0].kind == "approval":
        assert paid(rig.workspace) == []
        snapshot = await rig.answer(snapshot, True)
    elif snapshot.requests:
        doubts.add(word := "done" if paid(rig.workspace) else "retry")
        snapshot = await rig.answer(snapshot, text=word)
        if word == "done":
            snapshot = await rig.answer(snapshot, fields={"refund_id": 1})
    return snapshot


@pytest.mark.parametrize(("script", "killed"), [("careless", "run"), ("careless", "answer"), ("built in", "answer")])
async def test_killed_before_or_after_a_write_it_pays_once(rig, careless, tmp_path, monkeypatch, script, killed):
    source, folder, saved, doubts = (
        careless if script == "careless" else None,
        tmp_path / "live",
        tmp_path / "saved",
        set(),
    )
    monkeypatch.setenv("HANDRAIL_HOME", str(folder / "home"))
    rig.workspace = folder / "work"
    rig.workspace.mkdir(parents=True)
    command = ("run", str(source), "--conversation", "c1") if killed == "run" else ("answer", "c1", "--approve")
    if killed == "answer":
        await submit(rig, source, "c1")
    shutil.copytree(folder, saved)
    for point in count(0, STRIDE if killed == "run" else 1):
        folder.rename(tmp_path / f"before-{point}")
        shutil.copytree(saved, folder)
        if (ending := forked(folder, *command, point=point)) != -signal.SIGKILL:
            break
        assert ((await see_through(rig, source, doubts)).status, paid(rig.workspace)) == ("done", ONCE), point
        if (script, killed) == ("careless", "answer"):
            again = await rig.answer(await submit(rig, source, "c2"), True)
            assert (again.status, paid(rig.workspace)) == ("done", ONCE), point
    assert ending == (3 if killed == "run" else 0) and point >= 12
    assert doubts == ({"done", "retry"} if (script, killed) == ("careless", "answer") else set())
