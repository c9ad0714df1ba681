"""Stale requests, replaced work and drafts that 0.1.0 wrote. test_two_tabs.py has merging at large."""

import asyncio
import shutil

import pytest

from handrail.workflow.folder import folder_hash
from handrail_server.http import paths, runs
from tests.support.engine import command

AT = "/api/workflows/job"


@pytest.fixture
def folder(rig):
    folder = rig.workflow(command("only", "sh $WORKFLOW_DIR/run.sh"))
    (folder / "run.sh").write_text("echo old\n")
    return folder


async def write(api, text, path="run.sh"):
    body = {"text": text, "hash": (await api.get(AT))["hash"]}
    return await api.ask("PUT", f"{AT}/file", body, params={"path": path})


async def text_of(api, path="run.sh"):
    return (await api.ask("GET", f"{AT}/file", params={"path": path}))["text"]


async def test_a_stale_request_is_refused_with_the_files_that_changed(api, folder):
    seen = (await api.post(f"{AT}/versions"))["hash"]
    await write(api, "echo theirs\n")
    (folder / "notes.md").write_text("On disk.")
    for answer in (
        await api.post(f"{AT}/versions", hash=seen),
        await api.post(f"{AT}/versions/1/restore", hash=seen),
        await api.ask("DELETE", f"{AT}/draft", params={"hash": seen}),
        await api.ask("PUT", AT, {"source": "", "hash": seen}),
        await api.post("/api/runs", workflow="job", draft=True, hash=seen),
        await api.post("/api/workflow/dry-run", name="job", hash=seen),
    ):
        assert answer.status == 409 and answer.message.endswith(": `notes.md` and `run.sh`.")
    assert "`notes.md`" in (await api.post(f"{AT}/versions")).message
    assert await text_of(api) == "echo theirs\n"


async def test_a_change_between_the_request_and_the_pinning_starts_no_run(api, folder, monkeypatch):
    check = runs.shown_copy

    def check_then_change(*arguments):
        found = check(*arguments)
        (folder / "run.sh").write_text((folder / "run.sh").read_text() + "echo unseen\n")
        return found

    for module in (runs, paths):
        monkeypatch.setattr(module, "shown_copy", check_then_change)
    for path, body in (("runs", {"workflow": "job", "draft": True}), ("workflow/dry-run", {"name": "job"})):
        answer = await api.post(f"/api/{path}", hash=(await api.get(AT))["hash"], **body)
        assert answer.refusal == (409, "conflict")
    assert (await api.get("/api/runs"))["runs"] == (await api.get("/api/conversations"))["conversations"] == []


async def test_a_deleted_workflows_draft_comes_back_from_a_backup(rig, api, folder, tmp_path):
    source = (folder / "WORKFLOW.md").read_text()
    await write(api, "echo draft\n")
    await api.ask("DELETE", AT)
    assert (await asyncio.to_thread(rig.cli, "backup", str(tmp_path / "all.tar.gz"))).returncode == 0
    shutil.rmtree(history := rig.home / "workflows/.history")
    done = await asyncio.to_thread(
        rig.cli, "restore", str(tmp_path / "all.tar.gz"), HANDRAIL_HOME=str(tmp_path / "new")
    )
    assert done.returncode == 0, done.stderr
    shutil.copytree(tmp_path / "new/workflows/.history", history)
    folder.mkdir()
    (folder / "WORKFLOW.md").write_text(source)
    listed = await api.get(f"{AT}/versions")
    assert (len(listed["versions"]), [it["reason"] for it in listed["replaced"]]) == (1, ["delete"])
    await api.post(f"{AT}/versions/{listed['replaced'][0]['hash']}/restore", hash=(await api.get(AT))["hash"])
    assert await text_of(api) == "echo draft\n"


@pytest.mark.parametrize("has_version", [True, False])
async def test_a_draft_with_only_its_bases_hash_is_merged_or_conflicts(rig, api, folder, has_version):
    if has_version:
        await api.post(f"{AT}/versions")
    base = folder_hash(folder)
    await write(api, "Mine.", "notes.md")
    [history] = rig.home.glob("workflows/.history/@*/job")
    shutil.rmtree(history / "kept")
    assert (history / "base").read_text() == base
    (folder / "run.sh").write_text("echo disk\n")
    document = (await api.post(f"{AT}/draft/edits", edits=[]))["document"]
    assert (document["stale"], await text_of(api, "notes.md")) == (not has_version, "Mine.")
    assert await text_of(api) == ("echo disk\n" if has_version else "echo old\n")


async def test_edits_cannot_leave_the_folder_or_overlap_unasked(api, folder):
    def edit(path, text="x"):
        base, mine = ({"text": it, "executable": False} for it in ("echo older\n", text))
        return api.post(f"{AT}/draft/edits", edits=[{"path": path, "base": base, "mine": mine}])

    overlap = await edit("run.sh")
    assert overlap.refusal == (409, "overlap") and "`run.sh`" in overlap.message
    assert [(await edit(*it)).status for it in (["../x"], ["run.sh/x"], ["run.sh", "\0"])] == [400, 409, 400]
    assert not (await api.get(AT))["draft"]


@pytest.mark.parametrize("has_draft", [True, False])
async def test_a_copy_of_a_deleted_workflow_has_the_files_that_were_open(api, folder, has_draft):
    if has_draft:
        await write(api, "echo draft\n")
    await api.ask("DELETE", AT)
    await api.post(f"{AT}/draft/copy", name="job", origin="workspace", source="not YAML")
    assert await text_of(api) == ("echo draft\n" if has_draft else "echo old\n")
    assert await text_of(api, "WORKFLOW.md") == "not YAML"
