import os

from handrail.runtime.attachments import MAX_ATTACHED_BYTES
from handrail.stages.context import run_folder
from tests.support.rig import report, stage
from tests.support.scripted import call
from tests.support.served import served
from tests.support.team import give_workflow

END = {"id": "end", "kind": "end"}


async def run_with(rig, api, files):
    run = await api.post("/api/runs", workflow="job")
    await api.settled(run["conversation_id"])
    folder = run_folder(rig.home, run["run_id"])
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return run["run_id"], folder


async def test_ordinary_files_are_downloads_and_nothing_else_is_reached(rig, api):
    rig.workflow(END)
    run, folder = await run_with(rig, api, {"报告.md": "Sales fell.", "site/a.html": "<script>", ".hidden": "x"})
    (private := rig.workspace / "private.txt").write_text("Private.")
    (folder / "link.md").symlink_to(private)
    (folder / "linked").symlink_to(rig.workspace)
    os.mkfifo(folder / "pipe")
    base = f"/api/runs/{run}/artifacts"
    assert (await api.get(base))["artifacts"] == [
        {"name": name, "path": str(folder / name), "size": size} for name, size in [("报告.md", 11), ("site/a.html", 8)]
    ]
    got = await api.get(f"{base}/报告.md")
    assert (got.body, got.headers["X-Content-Type-Options"]) == ("Sales fell.", "nosniff")
    assert got.headers["Content-Disposition"] == "attachment; filename*=UTF-8''%E6%8A%A5%E5%91%8A.md"
    page = await api.get(f"{base}/site%2Fa.html")
    assert (page.body, page.headers["Content-Type"]) == ("<script>", "application/octet-stream")
    assert (await api.with_token(None).get(f"{base}/报告.md")).status == 401
    outside = [str(private), os.path.relpath(private, folder), "link.md", "linked/private.txt"]
    for name in [*outside, "pipe", "site", ".hidden", "a\0b", "x" * 300]:
        assert (await api.get(f"{base}/{name.replace('/', '%2F')}")).refusal == (404, "not_found"), name
        started = await api.post("/api/runs", workflow="job", artifacts=[{"run_id": run, "name": name}])
        assert started.refusal == (404, "not_found") and "It has 报告.md, site/a.html." in started.message, name
    (folder / "large").write_bytes(bytes(MAX_ATTACHED_BYTES + 1))
    assert (await api.post("/api/runs", workflow="job", artifacts=[{"run_id": run, "name": "large"}])).status == 413
    assert len((await api.get("/api/runs"))["runs"]) == 1
    folder.rename(folder.with_name("moved"))
    folder.symlink_to(rig.workspace)
    assert (await api.get(base))["artifacts"] == [] and (await api.get(f"{base}/private.txt")).status == 404


async def test_a_new_run_can_read_an_earlier_ones_artifact(rig, api):
    rig.workflow(END)
    rig.workflow(stage("a", review=False), name="next")
    run, _ = await run_with(rig, api, {"report.md": "Sales fell."})
    name = await api.new()
    rig.script(call("read_file", path=(path := f".handrail/attachments/{name}/report.md")), report())
    await api.post("/api/runs", workflow="next", conversation_id=name, artifacts=[{"run_id": run, "name": "report.md"}])
    assert (await api.settled(name))["status"] == "done"
    first, *_, last = rig.seen_by("agent")
    assert path in first.text and "Sales fell." in last.text


async def test_only_the_owner_reaches_an_artifact(rig):
    give_workflow(rig, END)
    async with served(rig, multi_user=True) as api:
        one, two = [api.with_token(await api.handrail.store.users.add(name)) for name in ("clerk", "intern")]
        run, _ = await run_with(rig, one, {"report.md": "Sales fell."})
        named = [{"run_id": run, "name": "report.md"}]
        for user, statuses in ((two, [404] * 4), (one, [200, 200, 201, 202])):
            answers = [
                await user.get(f"/api/runs/{run}/artifacts"),
                await user.get(f"/api/runs/{run}/artifacts/report.md"),
                await user.post("/api/runs", workflow="job", artifacts=named),
                await user.say(await user.new(), "/workflow job", artifacts=named),
            ]
            assert [answer.status for answer in answers] == statuses
    copies = rig.home.glob("users/*/workspace/.handrail/attachments/*/report.md")
    assert [(it.relative_to(rig.home).parts[1], it.read_text()) for it in copies] == [("clerk", "Sales fell.")] * 2


async def test_the_command_starts_from_an_artifact(rig):
    rig.workflow(END)
    folder = run_folder(rig.home, (await rig.start()).run_id)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "report.md").write_text("Sales fell.")
    rig.json("run", "job", "--conversation", "c2", "--from", "c1:report.md", "--from", f"{folder.name}:report.md")
    files = (await rig.events("message", "c2"))[0].data["attachments"]
    assert [(rig.workspace / file["path"]).read_text() for file in files] == ["Sales fell."] * 2
