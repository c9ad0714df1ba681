"""Reading what a conversation changed, and undoing it, over HTTP."""

import asyncio
import subprocess
from contextlib import AsyncExitStack

import pytest

from handrail_server.serving.shared import QueueWorker
from tests.support.engine import command
from tests.support.rig import report, stage
from tests.support.scripted import call, say
from tests.support.served import served
from tests.support.team import address, eventually, give_workflow, human, started, team_of

LINES = "".join(f"line {number}\n" for number in range(30))


def names(answer):
    return {it["path"]: (it["status"], it["added"], it["removed"]) for it in answer["files"]}


def step(name, run, *routes):
    return command(name, run, *routes, idempotent=True)


@pytest.fixture
async def server(rig, either_store):
    """With PostgreSQL, the server only logs commands, and a worker holds the conversation while it runs."""
    (rig.workspace / "a.txt").write_text(LINES)
    async with AsyncExitStack() as stack:
        api = await stack.enter_async_context(served(rig, works=not either_store))
        if either_store:
            await stack.enter_async_context(QueueWorker(await stack.enter_async_context(rig.open())).running())
        yield api


async def test_a_live_run_is_read_and_undone_but_for_a_conflict_and_then_redone(rig, server):
    api, a, b = server, rig.workspace / "a.txt", rig.workspace / "b.txt"
    rig.workflow(
        step("edit", "sed -i 's/line 2$/two/' a.txt", "add"),
        step("add", "echo new > b.txt", "rest"),
        step("rest", "touch resting; sleep 60"),
    )
    run = await api.post("/api/runs", workflow="job")
    at, name = f"/api/runs/{run['run_id']}", run["conversation_id"]
    await eventually((rig.workspace / "resting").exists)
    changes = await api.get(f"{at}/changes")
    assert names(changes) == {"a.txt": ("changed", 1, 1), "b.txt": ("added", 1, 0), "resting": ("added", 0, 0)}
    assert (changes["stages"], changes["can_undo"], changes["can_redo"]) == (["edit", "add", "rest"], True, False)
    assert (await api.get(f"{at}/changes", {"If-None-Match": changes.headers["ETag"]})).status == 304
    assert list(names(await api.get(f"{at}/changes", stage="add"))) == ["b.txt"]
    assert [it["patch"] for it in (await api.get(f"{at}/changes", patches="false"))["files"]] == [""] * 3

    a.write_text(mine := LINES.replace("line 2\n", "mine\n"))
    preview = await api.post(f"{at}/undo", dry_run=True)
    assert (preview["conflicts"], preview["stops_run"]) == (["a.txt"], True)
    refused = await api.post(f"{at}/undo")
    assert refused.refusal == (409, "conflict") and list(refused.body["error"]["fields"]) == ["a.txt"]
    assert (await api.post(f"{at}/undo", keep=["a.txt"], token=preview["token"])).refusal == (409, "conflict")
    poll = await api.until(name, lambda _: True)
    tries = [it for it in poll["events"] if it["data"].get("step") == "effect_started"]
    assert b.exists() and poll["busy"] and len(tries) == 3, "A refusal interrupts nothing."

    token = (await api.post(f"{at}/undo", keep=["a.txt"], dry_run=True))["token"]
    assert list(names(await api.post(f"{at}/undo", keep=["a.txt"], token=token))) == ["b.txt", "resting"]
    assert (await api.settled(name))["status"] == "stopped"
    assert (a.read_text(), b.exists()) == (mine, False)
    assert (await api.get(f"{at}/changes"))["can_redo"]
    assert (await api.post(f"{at}/redo")).status == 200
    assert (a.read_text(), b.read_text()) == (mine, "new\n")


async def test_a_plain_turn_has_a_patch_and_an_event_whose_changes_can_be_read(rig, api, tmp_path):
    rig.script(call("write_file", path="报告 1.txt", content=LINES), say("Written."))
    name = await api.new()
    await api.say(name, "Write.")
    at, events = f"/api/conversations/{name}", (await api.until(name))["events"]
    [seq] = [it["seq"] for it in events if it["type"] == "files_changed"]
    wanted = {"报告 1.txt": ("added", 30, 0)}
    assert names(await api.get(f"{at}/changes")) == names(await api.get(f"{at}/events/{seq}/changes")) == wanted
    for other in (0, seq - 1, len(events) + 1, "-1", "٣", "9" * 30):
        assert (await api.get(f"{at}/events/{other}/changes")).refusal == (404, "not_found"), other
    assert (await api.get(f"{at}/changes", stage="any")).status == 400

    patch = await api.get(f"{at}/patch")
    assert patch.headers["Content-Disposition"] == f'attachment; filename="{name}.patch"'
    (elsewhere := tmp_path / "elsewhere").mkdir()
    await asyncio.to_thread(subprocess.run, ["git", "apply"], input=patch.body.encode(), cwd=elsewhere, check=True)
    assert (elsewhere / "报告 1.txt").read_text() == LINES

    for verb, exists in (("undo", False), ("redo", True)):
        assert (await api.post(f"{at}/{verb}")).status == 200
        assert (rig.workspace / "报告 1.txt").exists() == exists


async def test_a_file_that_is_cut_can_be_read_on_and_one_with_no_lines_says_why(rig, api):
    rig.workflow(step("make", "seq 20000 > long.txt; echo KEY=planted-value > .env; truncate -s 21M large.bin"))
    at = f"/api/runs/{(await started(api))['run_id']}/changes"
    listed = await api.get(at)
    files = {it["path"]: it for it in listed["files"]}
    assert files["long.txt"]["cut"] and files["long.txt"]["added"] == 20_000
    assert files[".env"]["withheld"] == "secret" and "planted-value" not in str(listed.body)
    assert "large.bin" in listed["uncovered"] or files["large.bin"]["withheld"] == "not_stored"
    [whole] = (await api.get(at, file="long.txt"))["files"]
    assert not whole["cut"] and whole["patch"].endswith("\n+20000\n")


async def test_undo_to_a_stage_and_the_previews_of_feedback_and_restart_name_their_files(rig, api):
    rig.workflow(stage("one", "two", review=False), stage("two", review=False))
    rig.script(*(it for name in "ab" for it in (call("write_file", path=name, content="x\n"), report())))
    at = f"/api/runs/{(await started(api, task='Write.'))['run_id']}"
    assert list(names(await api.get(f"{at}/restart-preview"))) == ["a", "b"]
    assert list(names((await api.post(f"{at}/feedback", text="Again.", stage="two", dry_run=True))["files"])) == ["b"]
    assert (await api.post(f"{at}/undo", to="absent")).refusal == (409, "no_such_stage")
    assert names(await api.post(f"{at}/undo", to="two")) == {"b": ("deleted", 0, 1)}
    assert [(rig.workspace / name).exists() for name in "ab"] == [True, False]
    run = await api.get(at)
    assert run["undone"] == [run["history"][1]["visit"]]
    rig.script(call("write_file", path="b", content="again\n"), report())
    await api.steer("resume", run["conversation_id"])
    resumed = await api.settled(run["conversation_id"])
    assert (resumed["status"], resumed["undone"], (rig.workspace / "b").read_text()) == ("done", [], "again\n")


async def test_an_approver_sees_the_changes_of_their_request_and_no_others(rig):
    give_workflow(
        rig,
        step("draft", 'echo one > a.txt; echo "# Plan" > "$RUN_DIR/plan.md"', "ask"),
        human("ask", "later", approvers=["lead"]),
        step("later", "echo private > b.txt", "own"),
        human("own", approvers=["finance"]),
    )
    async with team_of(rig) as team:
        run = await started(team.clerk)
        asked, own = f"{address(run)}/changes", f"/api/conversations/{run['conversation_id']}"
        shown = await team.lead.get(asked)
        assert names(shown) == {"a.txt": ("added", 1, 0)}
        assert [(it["path"], it["text"]) for it in shown["run_files"]] == [("$RUN_DIR/plan.md", "# Plan\n")]
        assert (await team.finance.get(asked)).refusal == (404, "not_found")

        await team.lead.post(address(run), approve=True)
        poll = await team.clerk.until(run["conversation_id"])
        later = f"{address(poll['session_data']['workflow'])}/changes"
        assert "b.txt" in names(await team.clerk.get(later))
        assert (await team.lead.get(asked)).body == shown.body
        assert (await team.lead.get(asked, file="b.txt"))["files"] == []
        seq = next(it["seq"] for it in poll["events"] if it["type"] == "files_changed")
        for path in (later, f"{own}/changes", f"{own}/events/{seq}/changes", f"/api/runs/{run['run_id']}/patch"):
            assert (await team.clerk.get(path)).status == 200
            assert (await team.lead.get(path)).refusal == (404, "not_found"), path
        assert (await team.lead.post(f"{own}/undo")).refusal == (404, "not_found")
