"""Checkpoints go into backups, and go when their conversation does."""

import asyncio
import os
import random
import re
import sqlite3
import tarfile
import threading
import time
from contextlib import closing

from handrail.base.folders import user_workspace
from handrail.runtime.commands import Undo, parse
from handrail.runtime.handrail import remove
from handrail.stages.open_calls import OpenCall
from handrail.suite.environment import Environments
from handrail.tools.sandbox.home import VIEWS_FOLDER, folder_for
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.objects import open_objects
from handrail.workspace.view import Layout, view_of
from handrail_server.upkeep import archive
from tests.support.projects import write
from tests.support.scripted import call, say
from tests.support.upkeep import END, hold_served

PLANTED = random.Random(1).randbytes(300)
"""It can't be compressed, so it is stored as it is."""


def on_disk(home, data=PLANTED):
    return [path for path in home.rglob("*") if path.is_file() and data in path.read_bytes()]


def stored(checkpoints, checkpoint):
    return {path: checkpoints.read(entry) for path, entry in checkpoints.files(checkpoint) if entry.is_file}


def two_conversations(rig):
    """`first` saw a file that was gone when `second` looked. Gives the checkpoints of `second`, and its one id."""
    rig.workflow(END)
    for name in ("first", "second"):
        asyncio.run(hold_served(rig, name, "job"))
    first, second = (Checkpoints(rig.home, rig.workspace, holder=name) for name in ("first", "second"))
    write(rig.workspace, {"shared.txt": "shared\n", "private/notes": ""})
    (planted := rig.workspace / "private/planted-name").write_bytes(PLANTED)
    layout = Layout(folder_for(rig.home, rig.workspace) / VIEWS_FOLDER, str(rig.workspace), str(rig.workspace))
    layout.lay_out(view_of(first, (taken := first.take()).id, taken))
    planted.unlink()
    for checkpoints, name in ((first, "planted-name"), (second, "shared.txt")):
        OpenCall(only=(name,)).write(checkpoints)
    assert len(on_disk(rig.home)) == 2
    return second, second.take().id


def test_deleting_a_conversation_leaves_nothing_that_only_it_had(rig, either_store):
    async def delete(name):
        async with rig.open() as handrail:
            await remove(handrail, name)

    second, checkpoint = two_conversations(rig)
    asyncio.run(delete("first"))
    assert on_disk(rig.home) == on_disk(rig.home, b"planted-name") == []
    assert stored(second, checkpoint)["shared.txt"] == b"shared\n" and second.take().id == checkpoint
    asyncio.run(delete("second"))
    assert os.listdir(rig.home / "checkpoints") == ["open"] and not os.listdir(rig.home / "checkpoints/open")


def test_copies_of_an_environment_lie_with_the_caches_and_go_with_the_last_conversation(rig):
    async def delete(name):
        async with rig.open() as handrail:
            await remove(handrail, name)

    second, _ = two_conversations(rig)
    write(rig.workspace, {".gitignore": "*.key\n"})
    (rig.workspace / "dummy.key").write_bytes(key := random.Random(2).randbytes(300))
    Environments(second).note(second.take())
    asyncio.run(delete("first"))
    assert [path.relative_to(rig.home).parts[0] for path in on_disk(rig.home, key)] == ["sandbox"]
    asyncio.run(delete("second"))
    assert on_disk(rig.home, key) == []


def test_pruning_takes_the_checkpoints_of_what_is_gone(rig, cli, either_store, monkeypatch, tmp_path, caplog):
    second, checkpoint = two_conversations(rig)
    write(tmp_path / "elsewhere", {"a": ""})
    Checkpoints(rig.home, tmp_path / "elsewhere", holder="deletion-cut-short").take()
    write(rig.home / "checkpoints", {"killed.db": "", "damaged.db": "No database."})
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 31 * 86400)
    asyncio.run(rig.send(None, "second"))
    assert cli("prune", "--older-than", 30, "--dry-run")[0] == 0 and second.file in on_disk(rig.home)
    assert cli("prune", "--older-than", 30)[1].startswith("Deleted 1 conversation ")
    assert on_disk(rig.home) == [] and stored(second, checkpoint)["shared.txt"] == b"shared\n"
    assert set(os.listdir(rig.home / "checkpoints")) == {second.file.name, "damaged.db", "open"}
    assert "damaged.db" in caplog.text


def test_a_backup_waits_for_a_checkpoint_that_is_half_written(rig, cli, monkeypatch, tmp_path):
    checkpoints, checkpoint = two_conversations(rig)
    half_written, copying, late = threading.Event(), threading.Event(), []

    def write_more_than_sqlite_caches():
        with open_objects(checkpoints.file, write=True) as objects:
            late.extend(objects.put(random.Random(number).randbytes(500_000)) for number in range(10))
            half_written.set()
            copying.wait(60)

    copy = archive.copy_objects
    monkeypatch.setattr(archive, "copy_objects", lambda *paths: copying.set() or copy(*paths))
    (writer := threading.Thread(target=write_more_than_sqlite_caches)).start()
    assert half_written.wait(60) and os.path.exists(f"{checkpoints.file}-journal")
    assert cli("backup", tmp_path / "all.tgz")[0] == 0
    writer.join()
    with tarfile.open(tmp_path / "all.tgz") as packed:
        assert not [name for name in packed.getnames() if re.search("journal|locks|open", name)]
    monkeypatch.setenv("HANDRAIL_HOME", str(tmp_path / "new"))
    assert cli("restore", tmp_path / "all.tgz")[0] == 0
    restored = Checkpoints(tmp_path / "new", rig.workspace, holder="second")
    assert restored.file.stat().st_mode & 0o077 == 0
    with closing(sqlite3.connect(restored.file)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    with restored.reading() as objects:
        assert [len(objects.get(name)) for name in late] == [500_000] * 10
    assert stored(restored, checkpoint) == stored(checkpoints, checkpoint)


def test_undo_works_after_a_restore_into_another_folder_and_database(rig, cli, postgres, monkeypatch, tmp_path):
    async def send(command):
        async with rig.open() as handrail, handrail.hold("c1") as held:
            await held.handle(command)
            await held.work()

    async def begin():
        async with rig.open() as handrail:
            await handrail.store.users.add("clerk")
            await handrail.create(user_workspace(rig.home, "clerk"), "c1", owner="clerk")
        await send(parse("Edit."))

    write(user_workspace(rig.home, "clerk"), {"a.txt": "old\n"})
    rig.script(call("edit_file", path="a.txt", old="old", new="new"), say("Done."))
    asyncio.run(begin())
    assert cli("user", "remove", "clerk")[0] == cli("user", "add", "clerk")[0] == 0
    for name, url, text in (("shared", postgres.new_database(), "old\n"), ("local", "", "new\n")):
        assert cli("backup", tmp_path / f"{name}.tgz")[0] == 0
        monkeypatch.setenv("HANDRAIL_HOME", str(tmp_path / name))
        monkeypatch.setenv("HANDRAIL_DATABASE_URL", url)
        assert cli("restore", tmp_path / f"{name}.tgz")[0] == 0
        asyncio.run(send(Undo(redo=not url)))
        assert (user_workspace(tmp_path / name, "clerk") / "a.txt").read_text() == text
    assert (user_workspace(rig.home, "clerk") / "a.txt").read_text() == "new\n"
