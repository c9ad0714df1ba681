"""Editing the library over HTTP: drafts, versions, files and conflicts."""

import asyncio
import json

import pytest

from tests.support.scripted import call
from tests.support.served import served

SOURCE = """\
---
name: demo  # Ours.
description: d
entry: a
colour: teal
stages:
- {id: a, kind: end, with: {n: 1}}
---
Body.
"""
AT = "/api/workflows/demo"


def giving(n):
    return SOURCE.replace("n: 1", f"n: {n}")


async def put(api, path=AT, **body):
    return await api.ask("PUT", path, body)


async def result(api, workflow="demo", **more):
    started = await api.post("/api/runs", workflow=workflow, **more)
    return (await api.settled(started["conversation_id"]))["result"]["n"]


@pytest.fixture
def file(rig):
    path = rig.home / "workflows/demo/WORKFLOW.md"
    path.parent.mkdir(parents=True)
    path.write_text(SOURCE)
    return path


async def test_the_editor_loses_no_content(api, file):
    file.write_bytes(original := b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    opened = await api.get(AT)
    for same in ({"workflow": opened["workflow"]}, {"source": opened["source"]}):
        assert (await put(api, hash=opened["hash"], **same))["hash"] == opened["hash"]
        assert file.read_bytes() == original
    opened["workflow"]["stages"][0]["position"] = {"x": 1, "y": 2}
    await put(api, hash=opened["hash"], workflow=opened["workflow"])
    assert file.read_bytes() == original.replace(b"{n: 1}}", b"{n: 1}, position: {x: 1, y: 2}}")


async def test_a_draft_may_be_invalid_and_runs_only_when_asked_for(api, file):
    broken = await put(api, source="---\nname: [\n---\n", hash=(await api.get(AT))["hash"])
    assert (broken["draft"], broken["workflow"], broken["problems"][0]["level"]) == (True, None, "error")
    assert (await api.post(f"{AT}/versions")).refusal == (400, "invalid_workflow")
    await put(api, source=giving(2), hash=broken["hash"], draft=True)
    assert (await result(api), await result(api, draft=True), file.read_text()) == (1, 2, SOURCE)
    assert (await api.get(AT, published="true"))["source"] == SOURCE
    dropped = await api.ask("DELETE", f"{AT}/draft", params={"hash": (await api.get(AT))["hash"]})
    assert (dropped["document"]["draft"], dropped["document"]["source"]) == (False, SOURCE)


async def test_versions_are_listed_compared_run_and_restored(api, file, rig):
    saved = await put(api, source=giving(2), hash=(await api.get(AT))["hash"], draft=True)
    published = await api.post(f"{AT}/versions", hash=saved["hash"], note="Two")
    assert (published["version"], published["draft"], (await api.post(f"{AT}/versions"))["version"]) == (2, False, 2)
    versions = (await api.get(f"{AT}/versions"))["versions"]
    assert [(it["number"], it["by"], it["note"]) for it in versions] == [(2, "owner", "Two"), (1, None, "")]
    [changed] = (await api.get(f"{AT}/diff", **{"from": "1", "to": "2"}))["files"]
    assert (changed["path"], changed["before"], changed["after"]) == ("WORKFLOW.md", SOURCE, giving(2))
    file.write_text(giving(3))
    assert [await result(api, name) for name in ("demo", "demo@1", "demo@2")] == [3, 1, 2]
    assert "Name `2` or `1`" in (await api.post("/api/runs", workflow="demo@3")).message
    restored = await api.post(f"{AT}/versions/1/restore", hash=(await api.get(AT))["hash"])
    assert (restored["source"], await result(api)) == (SOURCE, 3)
    assert (await api.post(f"{AT}/versions"))["version"] == 4
    assert (await result(api), await result(api, "demo@3")) == (1, 3)
    done = await asyncio.to_thread(rig.cli, "run", "demo@2", "--json")
    assert json.loads(done.stdout)["result"] == {"n": 2}
    (rig.home / "workflows/.history/demo/2/WORKFLOW.md").write_text(giving(9))
    assert "changed or damaged" in (await api.post("/api/runs", workflow="demo@2")).message


async def test_only_a_person_chooses_a_version(rig, api, file):
    await api.post(f"{AT}/versions")
    file.write_text(giving(2))
    rig.script(call("activate_workflow", name="demo@1"))
    conversation = await api.new()
    await api.say(conversation, "Go.")
    assert (await api.settled(conversation))["status"] == "none"
    assert "Only the user can choose a version" in rig.model.requests[-1].text
    await api.say(conversation, "/workflow demo@1")
    assert (await api.settled(conversation))["result"] == {"n": 1}


async def test_two_tabs_give_a_conflict(api, file):
    digest = (await api.get(AT))["hash"]
    answers = await asyncio.gather(*(put(api, source=giving(n), hash=digest, draft=True) for n in (2, 3)))
    assert sorted(it.status for it in answers) == [200, 409]
    assert (await api.get(AT))["source"] == next(it for it in answers if it.status == 200)["source"]
    assert (await put(api, source=SOURCE)).refusal == (409, "conflict")


async def test_a_change_on_disk_under_a_draft_is_not_lost(api, file):
    saved = await put(api, source=giving(2), hash=(await api.get(AT))["hash"], draft=True)
    file.write_text(giving(3))
    assert (await put(api, source=giving(4), hash=saved["hash"], draft=True)).status == 409
    assert (await put(api, source=giving(4), hash=(await api.get(AT))["hash"]))["stale"]
    assert (await api.post(f"{AT}/versions")).status == 409
    assert (await api.post(f"{AT}/versions", overwrite=True))["version"] == 2
    assert (await result(api), await result(api, "demo@1")) == (4, 3)


async def test_editing_a_built_in_makes_a_copy_and_deleting_that_brings_it_back(api, rig):
    opened = await api.get(at := "/api/workflows/hello")
    assert (await api.ask("DELETE", at)).status == 403
    saved = await put(api, at, workflow=opened["workflow"] | {"tags": ["mine"]}, hash=opened["hash"])
    assert (opened["origin"], saved["origin"], saved["version"]) == ("built-in", "user", 1)
    assert (rig.home / "workflows/hello/WORKFLOW.md").read_text() == saved["source"]
    await api.ask("DELETE", at)
    assert (await api.get(at)).body == opened.body


async def test_a_new_workflow_is_only_a_draft_and_a_copy_runs(api, file):
    new = await api.post("/api/workflows", name="空")
    assert (new["published"], new["workflow"]["stages"]) == (False, [])
    await api.post("/api/workflows", name="twin", copy_of="demo")
    listed = await api.get("/api/workflows")
    assert [it["name"] for it in listed["drafts"]] == ["空"]
    assert "空" not in [it["name"] for it in listed["workflows"]]
    assert await result(api, "twin") == 1
    assert (await api.get("/api/workflows/twin"))["source"] == SOURCE.replace("demo", "twin")
    for name, status in (("demo", 409), ("空", 409), ("../up", 400), ("stop", 400), ("", 400)):
        assert (await api.post("/api/workflows", name=name)).status == status
    renamed = await put(api, "/api/workflows/other", source=SOURCE)
    assert (await api.get("/api/workflows"))["drafts"][0]["description"] == "d"
    assert not renamed["published"] and "must stay `other`" in renamed["problems"][0]["message"]


async def test_deleting_is_refused_while_a_run_is_live(api, file):
    file.write_text(SOURCE.replace("kind: end", "kind: human"))
    conversation = (await api.post("/api/runs", workflow="demo"))["conversation_id"]
    await api.settled(conversation)
    assert conversation in (await api.ask("DELETE", AT)).message
    await api.steer("deactivate", conversation)
    assert (await api.ask("DELETE", AT)).status == 200
    assert not file.parent.exists() and (await api.get(AT)).status == 404
    assert (await put(api, source=SOURCE))["version"] == 2


async def test_the_folders_files_are_edited_in_the_draft(api, file):
    async def write(path, text="x"):
        body = {"text": text, "hash": (await api.get(AT))["hash"]}
        return await api.ask("PUT", f"{AT}/file", body, params={"path": path})

    script = "#!/bin/sh\necho '{\"n\": 7}'\n"
    [listed] = (await write("scripts/n.sh", script))["files"]
    assert (listed["path"], listed["size"], listed["executable"]) == ("scripts/n.sh", 26, True)
    assert (await api.ask("GET", f"{AT}/file?path=scripts/n.sh"))["text"] == script
    for path in ("../x", "/etc/x", "a/../../x", "a\\b", ".git/config", "a//b", "scripts", "Scripts/N.sh", "x" * 300):
        assert (await write(path)).status in (400, 409), path
    assert (await write("docs/big.md", "x" * 1_100_000)).status == 413
    assert not (file.parent / "scripts").exists()
    source = SOURCE.replace("kind: end", "kind: command, run: $WORKFLOW_DIR/scripts/n.sh")
    await put(api, source=source, hash=(await api.get(AT))["hash"])
    assert await result(api) == 7
    await api.ask("DELETE", f"{AT}/file", params={"path": "scripts/n.sh", "hash": (await api.get(AT))["hash"]})
    await api.post(f"{AT}/versions")
    assert ([it.name for it in file.parent.iterdir()], await result(api, "demo@2")) == (["WORKFLOW.md"], 7)


async def test_a_workspaces_lone_file_is_edited_where_it_is(api, rig, tmp_path):
    folder = rig.workspace / ".handrail/workflows"
    folder.mkdir(parents=True)
    (folder / "demo.md").write_text(SOURCE)
    saved = await put(api, source=giving(2), hash=(await api.get(AT))["hash"])
    assert (saved["origin"], (folder / "demo.md").read_text()) == ("workspace", giving(2))
    await api.ask("PUT", f"{AT}/file", {"text": "x", "hash": saved["hash"]}, params={"path": "docs/a.md"})
    await api.post(f"{AT}/versions")
    assert sorted(str(it.relative_to(folder)) for it in folder.rglob("*.md")) == ["demo/WORKFLOW.md", "demo/docs/a.md"]
    (tmp_path / "private").write_text("private")
    (folder / "leak.md").symlink_to(tmp_path / "private")
    assert (await api.get("/api/workflows/leak")).status == 403


VARIABLES = """\
---
name: v
description: d
entry: first-look
inputs: {limit: integer, key: {secret: true}}
stages:
- {id: first-look, goal: g, output: {size: {enum: [s, l]}, files: {type: list, items: string}}, next: fork}
- {id: fork, kind: parallel, branches: [left, each], next: last}
- {id: left, kind: set, vars: {n: 1}}
- {id: each, kind: loop, for_each: "steps['first-look'].output.files", body: one}
- {id: one, kind: command, run: cat, output: {ok: boolean}}
- {id: last, goal: g}
- {id: loose, goal: g}
---
"""


async def test_the_variables_of_a_stage_are_those_that_it_can_read(api):
    async def at(stage):
        found = (await api.post("/api/workflow/variables", source=VARIABLES, stage=stage))["variables"]
        return {it["expression"]: (it["type"], *it["choices"]) for it in found}

    first, one, last, loose = [await at(stage) for stage in ("first-look", "one", "last", "loose")]
    assert [name for name in first if not name.startswith("system")] == ["input.task", "input.limit"]
    assert loose == first
    assert (one["item"], one["steps['first-look'].output.size"]) == (("string",), ("string", "s", "l"))
    assert "vars.n" not in one and "steps.left.summary" not in one
    assert last["vars.n"] == ("number",) and "item" not in last and "steps.one.output.ok" not in last
    data = (await api.post("/api/workflow/validate", source=VARIABLES))["workflow"]
    data["stages"][5]["with"] = {f"v{number}": name for number, name in enumerate(last)}
    assert (await api.post("/api/workflow/validate", source=VARIABLES, workflow=data))["ok"]


async def test_a_library_is_its_users_alone(rig):
    async with served(rig, multi_user=True) as api:
        one, two = [api.with_token(await api.handrail.store.users.add(name)) for name in ("one", "two")]
        await put(one, source=SOURCE)
        for path in ("", "/versions", "/files", "/diff"):
            assert [(await it.get(AT + path)).status for it in (one, two)] == [200, 404]
        assert (await two.post("/api/workflows", name="copy", copy_of="demo")).status == 404
