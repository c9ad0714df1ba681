import asyncio
import json
import sqlite3
from contextlib import closing

import pytest

from handrail.base.errors import ConflictError, UsageError
from handrail.run.events import RunStarted
from handrail.runtime.commands import Amend, GiveFeedback, Restart, Resume
from handrail.store.codec import encode
from tests.support.rig import report, stage, stages_of, standing, workflow_text
from tests.support.scripted import call, say
from tests.support.served import served


def note(name, *routes, **fields):
    """Leaves its name in a file each time it runs."""
    return {"id": name, "kind": "command", "run": f"echo {name} >> ran", "next": list(routes), **fields}


def ask(name, *routes, **fields):
    return {"id": name, "kind": "human", "next": list(routes), **fields}


def held(name, *routes):
    """Stays at work until the file `go` is there."""
    return note(name, *routes) | {"run": f"touch begun; until [ -e go ]; do sleep 0.05; done; echo {name} >> ran"}


def ran(rig):
    return (rig.workspace / "ran").read_text().split()


def change(field, value, stage=None):
    return {"op": "set_field", "stage": stage, "field": field, "value": value}


def variable(name, value):
    return {"op": "set_variable", "name": name, "value": value}


def amend(rig, *edits, **more):
    return rig.send(Amend(edits=edits, **more))


async def starts(rig):
    return [event.data for event in await rig.events("workflow_progress") if event.data["step"] == "started"]


async def until(holds):
    async with asyncio.timeout(60):
        while not await asyncio.to_thread(holds):
            await asyncio.sleep(0.05)


async def test_a_revision_goes_on_from_where_the_run_stood(rig):
    folder = rig.workflow(note("a", "ask"), ask("ask", "b"), note("b"))
    (folder / "say.sh").write_text("echo script >> ran")
    first = await rig.start()
    text = workflow_text([note("a", "ask", timeout=9), ask("ask", "c"), note("c", run="sh $WORKFLOW_DIR/say.sh")])
    waiting = await rig.send(Amend(source=text, user="lead"))
    assert (waiting.revision, waiting.status) == (2, "waiting") and waiting.run_id != first.run_id
    done = await rig.answer(waiting, True)
    assert ran(rig) == ["a", "script"] and [visit.reused for visit in done.history] == [True, False, False]
    old, new = await starts(rig)
    assert (new["parent"], new["parent_hash"], new["amended_by"]) == (first.run_id, old["hash"], "lead")
    assert new["hash"] != old["hash"]
    with pytest.raises(ConflictError, match="is done"):
        await amend(rig, change("description", "Late."))


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ({}, "Give either"),
        ({"edits": [change("name", "other")]}, "can't rename"),
        ({"edits": [change("prompt", "Sure?", "ask")], "hash": "0" * 64}, "another definition by now"),
        ({"edits": [change("entry", "a")]}, "changes nothing"),
        ({"edits": [{"op": "remove_stage", "stage": "ask"}]}, "The run is at stage ask"),
        ({"edits": [change("prompt", "Sure?", "ask"), change("next", "nowhere", "b")]}, "valid workflow.\nStage `b`"),
        ({"edits": [change("inputs.limit", "integer")]}, "`limit` is missing"),
        ({"edits": [change("inputs.n", "string")]}, "`n` must be text"),
        ({"edits": [change("inputs.n.secret", True)]}, "`secret` can't change"),
        ({"edits": [change("secrets", ["NOT_SET_ANYWHERE"], "b")]}, "needs these variables"),
        ({"edits": [variable("totl", 2)]}, "Did you mean `total`"),
        ({"edits": [variable("total", "2")]}, "is a number"),
        ({"source": "---\nname: job\nstages: []\n---\n"}, "^WORKFLOW.md:1: error"),
        ({"source": "\ud800"}, "not UTF-8"),
    ],
)
async def test_a_refusal_changes_nothing(rig, command, words):
    first = {"id": "a", "kind": "set", "vars": {"total": 1}, "next": "ask"}
    rig.workflow(first, ask("ask", "b"), note("b"), inputs={"n": "integer"})
    waiting = await rig.start(inputs={"n": 3})
    with pytest.raises(UsageError, match=words):
        await rig.send(Amend(**command))
    done = await rig.answer(waiting, True)
    assert (done.status, done.revision, ran(rig)) == ("done", 1, ["b"])


async def test_a_warning_that_the_amendment_brings_is_shown(rig):
    rig.workflow(ask("ask"), note("spare"))
    await rig.start()
    await amend(rig, {"op": "add_stage", "stage": note("lost")})
    (warning,) = [event.data["text"] for event in await rig.events("notice")]
    assert "`lost`: no path from the entry leads here" in warning


async def test_a_variable_is_set_once_and_shown_anew(rig):
    add = {"id": "add", "kind": "set", "vars": {"n": "vars.n + 1"}, "next": "two"}
    first = {"id": "a", "kind": "set", "vars": {"n": 1}, "next": "one"}
    rig.workflow(first, ask("one", "add", **{"with": {"n": "vars.n"}}), add, ask("two"))
    await rig.start()
    waiting = await amend(rig, variable("n", 10))
    assert waiting.requests[0].values == {"n": 10}
    await rig.answer(waiting, True)
    assert (await amend(rig, change("prompt", "Sure?", "two"))).vars == {"n": 11}
    hashes = [it["hash"] for it in await starts(rig)]
    assert hashes[0] == hashes[1] != hashes[2]


async def test_inputs_and_secrets_follow_the_new_definition_and_stay_out_of_the_log(rig, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "a-token-of-the-shop")
    hidden = {"type": "string", "secret": True}
    show = note("b", run='echo "$INPUT_KEPT ${INPUT_GONE:-none} $INPUT_NEW $SHOP_TOKEN" | tee ran')
    rig.workflow(ask("ask", "b"), show, inputs={"kept": hidden, "gone": hidden})
    await rig.start(inputs={"kept": "the-kept-secret", "gone": "the-dropped-secret"})
    edits = [change("inputs.gone", None), change("inputs.new", {"default": "x"}), change("secrets", "SHOP_TOKEN", "b")]
    asked = await amend(rig, *edits, change("prompt", "Use a-token-of-the-shop?", "ask"))
    assert asked.requests[0].kind == "permission"
    await rig.answer(await rig.answer(asked, True), True)
    assert ran(rig) == ["the-kept-secret", "none", "x", "a-token-of-the-shop"]
    logged = str(await rig.events())
    assert not any(secret in logged for secret in ("the-kept-secret", "the-dropped-secret", "a-token-of-the-shop"))
    assert standing(await rig.send(Restart())) == ("waiting", None, "ask")


async def test_a_permission_is_asked_anew_for_a_new_hash(rig):
    rig.workflow(ask("ask", "b"), note("b", network=True))
    await rig.answer(await rig.start(), True)
    asked = await amend(rig, change("run", "echo other >> ran", "b"))
    assert asked.requests[0].kind == "permission" and "echo other" in asked.requests[0].detail
    assert standing(await rig.answer(asked, False))[:2] == ("stopped", "cancelled")
    assert not (rig.workspace / "ran").exists()


async def test_a_sign_off_in_advance_does_not_cover_a_changed_stage(rig):
    rig.workflow(ask("a", "same"), ask("same", "changed"), ask("changed", "gone"), ask("gone"))
    await rig.start(approved=("same", "changed", "gone"))
    waiting = await amend(rig, change("prompt", "Now for 9,000?", "changed"), {"op": "remove_stage", "stage": "gone"})
    assert standing(await rig.answer(waiting, True)) == ("waiting", None, "changed")


async def test_a_running_branch_is_replaced_and_its_finished_sibling_spared(rig):
    fork = {"id": "fork", "kind": "parallel", "branches": ["a", "b"], "next": "z"}
    rig.workflow(fork, note("a"), ask("b", "b2"), note("b2"), note("z"))
    await rig.start()
    swap = {"op": "replace_branch", "stage": "fork", "stages": [note("c")]}
    for edit, words in [
        (swap | {"branch": "a"}, "has finished"),
        (change("branches", ["b"], "fork"), "not removed or moved"),
        (change("join", "none", "fork"), "redo what has finished"),
    ]:
        with pytest.raises(ConflictError, match=words):
            await amend(rig, edit)
    done = await amend(rig, swap | {"branch": "b"}, {"op": "add_stage", "stage": note("y"), "after": "fork"})
    assert (done.status, ran(rig)) == ("done", ["a", "c", "y", "z"])


async def test_a_loop_keeps_its_passes_and_a_failed_stage_is_mended(rig):
    loop = {"id": "each", "kind": "loop", "for_each": "[1, 2, 3]", "body": "a"}
    rig.workflow(loop, note("a", run="! grep -q 2 && echo a >> ran", **{"with": {"n": "item"}}))
    assert (await rig.start()).status == "failed"
    asked = await amend(rig, change("run", "echo b >> ran", "a"), change("timeout", 600, "each"))
    done = await rig.answer(asked, text="retry")
    assert (done.status, ran(rig)) == ("done", ["a", "b", "b"])


async def test_edits_keep_inner_workflows_and_agents_and_a_whole_file_takes_them_anew(rig):
    rig.model.script = lambda seen: report()
    (rig.home / "agents").mkdir()
    (rig.home / "agents/writer.md").write_text("First.")
    rig.workflow(ask("ask", "old"), note("old"), name="inner")
    stages = {"id": "call", "kind": "workflow", "workflow": "inner", "next": "w"}
    folder = rig.workflow(stages, {"id": "w", "kind": "agent", "agent": "writer"})
    await rig.start()
    rig.workflow(ask("ask", "new"), note("new"), name="inner")
    (rig.home / "agents/writer.md").write_text("Second.")
    await amend(rig, change("description", "Reworded."))
    await rig.answer(await rig.send(Amend(path=str(folder))), True)
    assert [it["agent_versions"]["writer"] for it in await starts(rig)] == [1, 1, 2] and ran(rig) == ["new"]


@pytest.mark.parametrize("detached", [False, True])
async def test_a_workflow_that_is_running_cant_be_removed(rig, detached):
    start = {"id": "start", "kind": "parallel", "branches": ["ask"], "join": "none" if detached else "all"}
    rig.workflow(start, ask("ask"), name="inner")
    rig.workflow({"id": "call", "kind": "workflow", "workflow": "inner", "next": "last"}, ask("last"))
    await rig.start()
    with pytest.raises(ConflictError, match="can't be removed"):
        await amend(rig, {"op": "remove_stage", "stage": "call"})


async def test_a_chat_stage_gets_the_new_brief_and_no_tool_amends(rig):
    rig.workflow(stage("a", "b"), stage("b", checks=["false"]))
    edits = [change("checks", None, "b")]
    rig.script(report(), call("amend_workflow", edits=edits), say("/workflow amend"), say("No."), say("No."))
    stopped = await rig.start()
    assert (stopped.status, stopped.revision) == ("stopped", 1) and (await rig.errors())[-1] == "unknown_tool"
    assert "amend" not in json.dumps(rig.model.requests[0].body["tools"]).lower()
    rig.script(report())
    done = await amend(rig, *edits, change("goal", "Count the sheep.", "b"))
    assert (done.status, stages_of(done)) == ("done", ["a", "b"]) and "Count the sheep." in rig.model.requests[-1].text


@pytest.mark.parametrize("damaged", ["folder", "link"])
async def test_a_revision_that_does_not_match_its_hashes_goes_no_further(rig, damaged):
    rig.workflow(ask("ask", "b"), {"id": "b", "kind": "end"})
    await rig.start()
    waiting = await amend(rig, change("prompt", "Sure?", "ask"))
    old, new = [it["hash"] for it in await starts(rig)]
    if damaged == "folder":
        (rig.home / "pins" / new / "extra.sh").write_text("true")
        with pytest.raises(ConflictError, match="has been changed"):
            await amend(rig, change("prompt", "Really?", "ask"))
    else:
        with closing(sqlite3.connect(rig.home / "handrail.db")) as db, db:
            seq, at, data = db.execute("SELECT seq, at, data FROM events WHERE data LIKE '%parent_hash%'").fetchone()
            _, row = encode(seq, at, RunStarted.model_validate_json(data.replace(old, "0" * 64)), {})
            db.execute("UPDATE events SET data = ?, checksum = ? WHERE seq = ?", (row.data, row.checksum, seq))
    failed = await rig.answer(waiting, True)
    assert (failed.status, failed.history) == ("failed", ()) and "Revision 2 of job can't go on" in failed.detail
    with pytest.raises(ConflictError, match="can't go on"):
        await rig.send(Resume())


def test_the_command_takes_edits_a_file_or_a_folder(rig, tmp_path):
    folder = rig.workflow(ask("1.10", "b"), note("b", run="sh $WORKFLOW_DIR/say.sh"))
    (folder / "say.sh").write_text("echo first >> ran")
    rig.json("run", "job", "--conversation", "c1", status=3)
    files = {
        "edits.yaml": "\ufeff- op: set_field\r\n  stage: 1.10\r\n  field: prompt\r\n  value: no\r\n",
        "edits.json": json.dumps({"edits": [change("prompt", "Two?", "1.10")]}, indent="\t"),
        "copy.md": (folder / "WORKFLOW.md").read_text().replace("kind: human", "kind: human\n  prompt: Three?"),
    }
    for (name, text), prompt in zip(files.items(), ["no", "Two?", "Three?"], strict=True):
        (tmp_path / name).write_text(text)
        assert rig.json("amend", "c1", str(tmp_path / name), status=3)["requests"][0]["prompt"] == prompt
    (tmp_path / "bad.json").write_text("[\n{,]")
    assert "bad.json:2" in rig.cli("amend", "c1", str(tmp_path / "bad.json")).stderr
    (folder / "say.sh").write_text("echo second >> ran")
    assert rig.json("amend", "c1", ".handrail/workflows/job/WORKFLOW.md", status=3)["revision"] == 5
    assert rig.json("answer", "c1", "--approve")["status"] == "done" and ran(rig) == ["second"]


async def test_the_command_reaches_another_process_and_reroutes_the_stage_at_work(rig, tmp_path):
    rig.workflow(held("a", "pay"), note("pay", "z"), note("z"))
    (tmp_path / "bad.yaml").write_text("- {op: remove_stage, stage: nothing}")
    (tmp_path / "good.yaml").write_text("- {op: add_stage, after: a, stage: {id: allow, kind: human}}")
    processes = [rig.spawn("run", "job", "--conversation", "c1")]
    try:
        await until((rig.workspace / "begun").exists)
        for name in ("bad.yaml", "good.yaml"):
            processes.append(rig.spawn("amend", "c1", str(tmp_path / name), "--json"))
            assert "queued" in await asyncio.to_thread(processes[-1].stderr.readline)
        (rig.workspace / "go").touch()
        _, (_, refusal), (snapshot, _) = [await asyncio.to_thread(it.communicate, timeout=60) for it in processes]
    finally:
        for process in processes:
            process.kill()
    assert [it.returncode for it in processes] == [3, 2, 3] and "There is no stage `nothing`" in refusal
    assert (json.loads(snapshot)["stage"]["id"], ran(rig)) == ("allow", ["a"])


async def test_the_route_and_the_command_amend_a_servers_run(rig, tmp_path):
    folder = rig.workflow(held("a", "b"), note("b", "ask"), ask("ask"))
    async with served(rig) as api:
        await api.steer("activate", name := await api.new(), name="job")
        await until((rig.workspace / "begun").exists)
        assert (await api.steer("amend", name, edits=[{"op": "remove_stage", "stage": "b"}])).status == 202
        (rig.workspace / "go").touch()
        poll = await api.until(name)
        old, new = [it["data"]["hash"] for it in poll["events"] if it["data"].get("step") == "started"]
        assert (poll["session_data"]["workflow"]["stage"]["id"], ran(rig)) == ("ask", ["a"])
        edits = [change("prompt", "Sure?", "ask")]
        assert (await api.steer("amend", name, edits=edits, hash=old)).refusal == (409, "conflict")
        for body in ({"path": str(folder)}, {"edits": [{"op": "rewire"}]}, {"edits": edits, "source": ""}, {}):
            assert (await api.ask("POST", "/api/workflow/amend", {"conversation_id": name, **body})).status == 400
        assert (await api.steer("amend", name, edits=edits, hash=new))["revision"] == 3
        (tmp_path / "edits.json").write_text(json.dumps([change("prompt", "Really?", "ask")]))
        waiting = await asyncio.to_thread(rig.json, "amend", name, str(tmp_path / "edits.json"), status=3)
        assert waiting["requests"][0]["prompt"] == "Really?"


async def test_a_starter_cant_amend_away_the_approval_of_others(rig):
    (folder := rig.home / "users/lead/workflows").mkdir(parents=True)
    (folder / "job.md").write_text(workflow_text([ask("ask")]))
    async with served(rig, multi_user=True) as api:
        lead = api.with_token(await api.handrail.store.users.add("lead"))
        await lead.steer("activate", name := await lead.new(), name="job")
        await lead.settled(name)
        assert (await lead.steer("amend", name, edits=[change("allow_self", True, "ask")])).status == 403


async def test_an_amendment_of_max_loops_counts_the_passes_so_far_and_a_resume_does_not(rig):
    rig.workflow({"id": "again", "kind": "loop", "body": "a", "until": "false", "max_loops": 2}, note("a"))
    await rig.start()
    assert (await amend(rig, change("max_loops", 3, "again"))).status == "failed" and len(ran(rig)) == 3
    assert (await rig.send(Resume())).status == "failed" and len(ran(rig)) == 6


@pytest.mark.parametrize("redone", ["add", "work"])
async def test_feedback_keeps_an_amended_variable_and_what_was_made_of_it(rig, redone):
    first = {"id": "first", "kind": "set", "vars": {"n": 0}, "next": "ask"}
    add = {"id": "count", "kind": "set", "vars": {"n": "vars.n + 1"}, "next": "work"}
    rig.workflow(first, ask("ask", "add"), note("add", "count"), add, note("work"))
    await rig.start()
    assert (await rig.answer(await amend(rig, variable("n", 10)), True)).vars == {"n": 11}
    assert (await rig.send(GiveFeedback(stage=redone, text="Again.", repeat_effects=True))).vars == {"n": 11}
