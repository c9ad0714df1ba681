"""Checkpoints among several workers, and among users who must have nothing of each other's."""

import asyncio
import os
import shutil
import sys

import pytest

from handrail.base.errors import ConflictError
from handrail.runtime.changes import changes_of
from handrail.runtime.commands import Undo
from handrail.tools.sandbox.choice import choose, confinement_fault
from handrail.workspace import restoring
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.objects import CheckpointError
from tests.support.needs import need
from tests.support.projects import contents, write
from tests.support.scripted import call, say
from tests.support.served import served, texts, worker_process


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells which files a command wrote")
async def test_two_workers_share_a_workspaces_checkpoints(rig, shared):
    """Each worker takes one conversation, and neither command ends before both have begun."""

    def reply(seen):
        if len(seen.body["messages"]) > 2:
            return say("Done.")
        own = "a" if "Write a." in str(seen.body) else "b"
        return call("run_command", command=f"echo {own} > {own}; until [ -e a -a -e b ]; do sleep 0.02; done")

    async def changed(name):
        return [it.path for it in (await changes_of(await api.handrail.read(name), None)).files]

    need(choose("auto"), "a sandbox")
    rig.model.script = reply
    with worker_process(rig, HANDRAIL_WORKER_RUNS="1"), worker_process(rig, HANDRAIL_WORKER_RUNS="1"):
        async with served(rig, works=False) as api:
            names = {own: await api.new() for own in "ab"}
            for own, name in names.items():
                await api.say(name, f"Write {own}.")
            for own, name in names.items():
                await api.until(name, lambda it: texts(it, "reply")[-1:] == ["Done."] and not it["busy"])
                assert await changed(name) == [own]
            await api.handrail.post(names["a"], Undo())
            await api.until(names["a"], lambda it: "files_undone" in [event["type"] for event in it["events"]])
            assert [(rig.workspace / it).exists() for it in "ab"] == [False, True]
            assert (await api.ask("DELETE", f"/api/conversations/{names['a']}")).status < 300
            while (await api.get(f"/api/conversations/{names['a']}")).status != 404:
                await asyncio.sleep(0.02)
            assert await changed(names["b"]) == ["b"]


@pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])
async def test_no_agent_can_read_or_write_the_checkpoints(rig, monkeypatch, sandbox, tmp_path):
    """Not even in a workspace that holds the data folder."""
    need(not confinement_fault("auto"), "bubblewrap")
    monkeypatch.setenv("HANDRAIL_SANDBOX", sandbox)
    monkeypatch.setenv("HANDRAIL_HOME", str(home := rig.workspace / "data"))
    write(rig.workspace, {"sub/a": "a\n"})
    checkpoints = Checkpoints(home, rig.workspace, holder="other")
    first, file = checkpoints.take().id, checkpoints.file
    (rig.workspace / "sub/link").symlink_to(file)
    rig.script(
        *(call("read_file", path=str(it)) for it in (file, "sub/link")),
        call("write_file", path=str(file.with_name("planted")), content=""),
        call("run_command", command=f"echo started; head -c 6 {file} sub/link; ls {file.parent}/"),
        call("run_command", command=f"echo started; : > {file}; : > sub/link; touch {file.parent}/planted; rm {file}"),
    )
    await rig.send("Look.")
    results = [str(it) for it in await rig.results()]
    assert (await rig.errors())[:3] == ["hidden"] * 3 and all("started" in it for it in results[3:5])
    assert "SQLite" not in results[3] and not file.with_name("planted").exists()
    assert [path for path, _ in checkpoints.files(first)] == ["sub", "sub/a"]


@pytest.mark.parametrize("when", ["before", "while it writes"])
async def test_a_users_undo_writes_nothing_through_a_link(rig, monkeypatch, when):
    need(not confinement_fault("auto"), "bubblewrap")
    own, other = (rig.home / f"users/{name}/workspace" for name in ("one", "two"))
    write(own, {"sub/changed": "old\n", "sub/deleted": "old\n"})
    write(other, {"changed": "new\n", "added": "new\n", "private": "Of another user."})
    before, present = contents(other), restoring.present

    def swap():
        if not (own / "sub").is_symlink():
            shutil.move(own / "sub", own / "moved")
            (own / "sub").symlink_to(other)

    command = f"echo new | tee sub/changed sub/added; rm sub/deleted; ln -s {other} up; ls {rig.home}/checkpoints"
    rig.script(call("run_command", command=command), say("Done."))
    async with rig.open() as handrail:
        await handrail.store.users.add("one")
        await handrail.create(own, "c1", owner="one")
    await rig.send("Change.")
    assert "No such file" in str(await rig.results())
    if when == "before":
        swap()
    else:
        monkeypatch.setattr(restoring, "present", lambda *given: (present(*given), swap())[0])
    with pytest.raises(ConflictError if when == "before" else CheckpointError):
        await rig.send(Undo())
    assert contents(other) == before and os.readlink(own / "up") == str(other)
    checkpoints = Checkpoints(rig.home, own, holder="c1", confined=True)
    assert not [path for path, _ in checkpoints.files(checkpoints.take().id) if "private" in path]
