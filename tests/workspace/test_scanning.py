"""A checkpoint is right however the files got that way, though it reads only what seems to have changed."""

import contextlib
import ctypes
import errno
import os
import random
import shutil
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail.workspace import scanning
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.entries import MAX_FILE_BYTES
from handrail.workspace.objects import CheckpointError, Objects
from tests.support.projects import write


@pytest.fixture
def checkpoints(home, workspace):
    return Checkpoints(home, workspace, holder="c1")


@pytest.fixture
def later(monkeypatch):
    """Scans take it that every file is old, and so trust what they remember."""
    now = time.time_ns
    monkeypatch.setattr(time, "time_ns", lambda: now() + 10**10)


@pytest.fixture
def stopped_clock(monkeypatch):
    """Every file bears the same time, as do those that were written within one tick."""
    stamp, tick = scanning._stamp, time.time_ns() | 1
    monkeypatch.setattr(scanning, "_stamp", lambda status: (tick, tick, *stamp(status)[2:]))
    return tick


def held(checkpoints):
    entries = checkpoints.files(checkpoints.take().id)
    return {path: it.is_stored and checkpoints.read(it) for path, it in entries if not (it.is_folder and it.is_stored)}


def as_ordinary_user(work):
    """In a thread that has given up root's right to read everything."""

    def without_capabilities():
        if sys.platform == "linux":
            assert ctypes.CDLL(None).capset((ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()) == 0
        return work()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(without_capabilities).result()


def test_an_edit_in_the_same_tick_is_seen(checkpoints, workspace, stopped_clock, monkeypatch):
    monkeypatch.setattr(time, "time_ns", lambda: stopped_clock + 1000)
    write(workspace, {"a": "one"})
    assert held(checkpoints) == {"a": b"one"}
    write(workspace, {"a": "two", "b": ""})
    assert held(checkpoints) == {"a": b"two", "b": b""}


def test_folders_of_one_tick_that_change_places_are_seen(checkpoints, workspace, stopped_clock, later):
    write(workspace, {"a/x": "one", "b/x": "two"})
    checkpoints.take()
    for old, new in ("ac", "ba", "cb"):
        (workspace / old).rename(workspace / new)
    assert held(checkpoints) == {"a/x": b"two", "b/x": b"one"}


def test_an_edit_that_keeps_size_and_time_is_seen_and_nothing_else_is_read(checkpoints, workspace, monkeypatch):
    write(workspace, {"a": "one", "b": "kept", "sub/c": "kept"})
    time.sleep(0.05)
    checkpoints.take()
    status, stored, put = (workspace / "a").stat(), [], Objects.put
    write(workspace, {"a": "two"})
    os.utime(workspace / "a", ns=(status.st_atime_ns, status.st_mtime_ns))
    monkeypatch.setattr(Objects, "put", lambda objects, data: stored.append(data) or put(objects, data))
    assert held(checkpoints)["a"] == b"two" and b"kept" not in stored


def test_a_folder_that_is_swapped_during_a_scan_is_not_remembered_wrong(checkpoints, workspace, later, tmp_path):
    def swap():
        for old, new in (
            (workspace / "b", tmp_path / "c"),
            (tmp_path / "b", workspace / "b"),
            (tmp_path / "c", tmp_path / "b"),
        ):
            old.rename(new)

    write(workspace, {"a/x": "", "b/x": "real"})
    write(tmp_path, {"b/x": "fake"})
    checkpoints.take(progress=lambda stored, _: stored == 1 and swap())
    swap()
    assert held(checkpoints)["b/x"] == b"real"


@pytest.mark.parametrize("swapped", ["folder", "file", "pipe"])
def test_what_is_swapped_during_a_scan_brings_in_nothing_of_another_user(home, workspace, swapped, monkeypatch):
    write(other := home / "users/other/workspace", {"x": "private", ".gitignore": "*", ".git/HEAD": ""})
    write(workspace, {"sub/x": "own"})
    for name in ("x", ".gitignore", ".git"):
        (workspace / name).symlink_to(other / name)
    opened, pending = os.open, [swapped]

    def swap_first(name, *arguments, **more):
        if str(name) == ("sub" if swapped == "folder" else "x") and pending:
            (path := workspace / ("sub" if pending.pop() == "folder" else "sub/x")).rename(home / "moved")
            os.mkfifo(path) if swapped == "pipe" else path.symlink_to(other if swapped == "folder" else other / "x")
        return opened(name, *arguments, **more)

    monkeypatch.setattr(os, "open", swap_first)
    found = held(Checkpoints(home, workspace, holder="c1", confined=True))
    assert not pending and found.pop("sub/x", False) is False
    assert found == {name: os.fsencode(other / name) for name in ("x", ".gitignore")}


def test_what_cannot_be_read_is_known_as_such_and_is_not_deleted(checkpoints, workspace, later):
    write(workspace, {"file": "a", "closed/x": "b", "listed/x": "c"})
    whole = held(checkpoints)
    for name, mode in {"file": 0o200, "closed": 0o000, "listed": 0o600}.items():
        (workspace / name).chmod(mode)
    assert as_ordinary_user(lambda: held(checkpoints)) == dict.fromkeys(["file", "closed", "listed"], False)
    for name in ("file", "closed", "listed"):
        (workspace / name).chmod(0o700)
    assert as_ordinary_user(lambda: held(checkpoints)) == whole


@pytest.mark.parametrize("name", ["sub", "x"])
def test_a_passing_error_is_not_taken_for_a_change(checkpoints, workspace, later, monkeypatch, name):
    def out_of_descriptors(path, *arguments, opened=os.open, **more):
        if path == name:
            raise OSError(errno.EMFILE, "Too many open files")
        return opened(path, *arguments, **more)

    write(workspace, {"sub/x": "text"})
    with monkeypatch.context() as patch, pytest.raises(CheckpointError, match="Too many open files"):
        patch.setattr(os, "open", out_of_descriptors)
        checkpoints.take()
    assert held(checkpoints) == {"sub/x": b"text"}


def test_pipes_sockets_loops_and_large_files_hold_nothing_up(checkpoints, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    for name in ("pipe", ".gitignore"):
        os.mkfifo(name)
    with socket.socket(socket.AF_UNIX) as server, open("large", "wb") as large:
        server.bind("socket")
        large.truncate(MAX_FILE_BYTES + 1)
    os.symlink("loop", "loop")
    os.symlink(".", "up")
    assert held(checkpoints) == {"large": False, "loop": b"loop", "up": b"."}


@pytest.mark.parametrize(("name", "depth"), [("d", 300), ("长" * 80, 30)], ids=["many", "long"])
def test_a_tree_that_is_too_deep_is_cut_off(checkpoints, workspace, monkeypatch, name, depth):
    monkeypatch.chdir(workspace)
    for _ in range(depth):
        os.close(os.open("x", os.O_CREAT))
        os.mkdir(name)
        os.chdir(name)
    os.chdir(workspace)
    found = held(checkpoints)
    assert found["x"] == b"" and list(found.values()).count(False) == 1


def test_a_home_folder_is_told_without_a_look_at_it(home, workspace, monkeypatch):
    monkeypatch.setenv("HOME", str(workspace / "user"))
    write(workspace, {"user/private": ""})
    write(run_dir := home / "runs/r1", {"plan.md": "Plan."})
    for folder in (workspace, workspace / "user"):
        checkpoints, looked = Checkpoints(home, folder, holder="c1"), []
        taken = checkpoints.take(run_dir, lambda *counts, looked=looked: looked.append(counts))
        assert "home folder" in taken.too_large and len(looked) <= 2
        assert [path for path, _ in checkpoints.files(taken.id)] == ["/r1/plan.md"]


def test_a_workspace_that_is_too_large_stores_nothing(checkpoints, workspace, monkeypatch):
    monkeypatch.setattr(scanning, "MAX_FILES", 3)
    write(workspace, dict.fromkeys(["a/1", "a/2", "b/1", "b/2"], "content"))
    stored, put = [], Objects.put
    monkeypatch.setattr(Objects, "put", lambda objects, data: stored.append(data) or put(objects, data))
    assert "more than 3 files" in checkpoints.take().too_large and b"content" not in stored


@pytest.mark.parametrize("seed", range(3))
def test_a_later_checkpoint_equals_a_first_one(checkpoints, workspace, tmp_path, later, seed):
    dice = random.Random(seed)
    for step in range(60):
        path, other = (workspace.joinpath(*dice.choices("abc", k=dice.randint(1, 3))) for _ in range(2))
        changes = [
            lambda path, _: write(path.parent, {path.name: str(dice.random())}),
            lambda path, _: write(path, {".gitignore": dice.choice(["a", "b/", "*", "*\n!c", "!a", ""])}),
            lambda path, _: shutil.rmtree(path) if path.is_dir() else path.unlink(),
            lambda path, _: path.chmod(dice.choice([0o700, 0o755])),
            lambda path, _: path.symlink_to("nowhere"),
            os.rename,
        ]
        with contextlib.suppress(OSError):
            dice.choices(changes, [5, 2, 1, 1, 1, 3])[0](path, other)
        time.sleep(0.011 * (step % 3 == 2))
        if step % 3 == 2:
            assert checkpoints.take() == Checkpoints(tmp_path / f"fresh{step}", workspace, holder="c1").take()
