"""The digest of a run's files is the same wherever those files are, and differs as soon as they do."""

import hashlib
import os
import shutil
import subprocess

import pytest

from handrail.base.errors import ConflictError
from handrail.receipts import checkout
from handrail.runtime.commands import GiveFeedback
from handrail.stages import run_files
from handrail.workspace.entries import MAX_FILE_BYTES
from tests.support.engine import command, engine
from tests.support.receipts import (
    RECEIPT,
    clone,
    commit_all,
    differences,
    failures,
    finish,
    signed,
    statement_in,
    verify,
    writes,
)
from tests.support.repositories import commit, git, write
from tests.support.rig import report, stage

ODD = os.fsdecode(b"odd\n\xff.txt")


def exported(source):
    """A copy with no repository."""
    return shutil.copytree(source, source.with_name("export"), symlinks=True, ignore=shutil.ignore_patterns(".git"))


@pytest.fixture
def only_the_index(monkeypatch):
    """As in a large repository, where a file may be too old to be read for being among the latest."""
    monkeypatch.setattr(checkout, "_LATEST_FILES", 0)


async def test_a_clone_and_a_copy_verify_and_each_change_is_named(rig, user, only_the_index):
    work = rig.workspace
    write(user, {".config/git/ignore": "*.swp\nshared.cfg\n"})
    write(
        work,
        {"run.sh": "true\n", "build/kept.txt": "tracked\n", "shared.cfg": "a\n", ODD: "odd\n", "a/b": "", "a.b": ""},
    )
    (work / "run.sh").chmod(0o700)
    (work / "link").symlink_to("src")
    commit(work, {"src/a.py": "one\n", "gone.txt": "x\n"})
    commit(work, {".gitignore": "build/\n"})
    base = git(work, "rev-parse", "HEAD")
    git(work, "gc", "-q")
    write(work, {"build/out.o": "ignored", "a.swp": "mine"})
    (work / "empty").mkdir()
    file = await finish(rig, writes("new.py", "two\n"), writes("$RUN_DIR/NOTES.md", "Notes."))
    assert differences(file, work) == {}
    (work / "a.swp").unlink()
    write(work, {RECEIPT: file.read_text()})
    commit_all(work)

    fresh = clone(work)
    copy = exported(fresh)
    assert differences(fresh / RECEIPT, fresh) == differences(copy / RECEIPT, copy) == {}
    statement = statement_in(file)
    assert statement["predicate"]["base"] == {"gitCommit": base}
    for name, digest in {
        base: statement["predicate"]["files"]["start"],
        "HEAD": statement["subject"][0]["digest"],
    }.items():
        rows = subprocess.run(["git", "ls-tree", "-rz", name], cwd=fresh, capture_output=True, check=True).stdout
        kept = (it.replace(b" blob", b"", 1) + b"\0" for it in rows.split(b"\0")[:-1] if b"/receipts/" not in it)
        assert digest == {"sha256": hashlib.sha256(b"".join(kept)).hexdigest()}

    for folder in (fresh, copy):
        write(folder, {"src/a.py": "onE\n", "build/kept.txt": "trackeD\n", "extra.py": "", ODD: "", "build/new.o": ""})
        (folder / "gone.txt").unlink()
        (folder / "run.sh").chmod(0o644)
        (folder / "link").unlink()
        (folder / "link").symlink_to("build")
        assert differences(file, folder) == {
            "build/kept.txt": "changed",
            "extra.py": "added",
            "gone.txt": "deleted",
            "link": "changed",
            "odd\\n\\xff.txt": "changed",
            "run.sh": "mode",
            "src/a.py": "changed",
        }
    git(fresh, "add", "-f", "build/new.o")
    assert differences(file, fresh)["build/new.o"] == "added"


async def test_the_end_is_where_the_run_ended_and_not_where_it_is_signed(rig):
    work = rig.workspace
    rig.workflow(stage("work"))
    rig.script(writes("a.txt", "the run's\n"), report())
    await rig.start()
    rig.script(writes("late.txt", "after done\n"))
    await rig.send("One more thing.")
    write(work, {"a.txt": "the user's\n"})
    file = await signed(rig)
    assert differences(file, work) == {"a.txt": "changed", "late.txt": "added"}
    assert statement_in(file)["predicate"]["base"] is None
    assert statement_in(file)["predicate"]["changes"]["added"] == {"first": ["a.txt"], "count": 1}


async def test_a_revision_has_the_first_start_and_its_own_end(rig, either_store):
    commit(work := rig.workspace, {"a.txt": "one\n"})
    write(work, {"mine.txt": "not committed\n"})
    first = statement_in(await finish(rig, writes("b.txt", "two\n")))["predicate"]
    rig.script(writes("c.txt", "three\n"), report())
    assert (await rig.send(GiveFeedback(stage="work", text="Call it c."))).status == "done"
    second = statement_in(file := await signed(rig))["predicate"]
    assert differences(file, work) == {} and second["changes"]["added"]["first"] == ["c.txt"]
    assert second["files"]["start"] == first["files"]["start"] and second["files"]["end"] != first["files"]["end"]
    assert second["files"]["uncommitted_at_start"]["first"] == ["mine.txt"]


async def test_a_run_of_commands_has_its_files_and_a_run_of_rules_takes_no_checkpoint(rig):
    rig.workflow(engine("end", "stop"), name="rules")
    await rig.start(name="rules", conversation="c2")
    assert not (rig.home / "checkpoints").exists()
    assert "did not record the files" in failures(verify(await signed(rig, "c2"), rig.workspace))["files"]

    rig.grant_all = True
    rig.workflow(command("one", "echo 1 > one", "two"), command("two", "echo 2 > two"))
    await rig.start()
    file = await signed(rig)
    assert differences(file, rig.workspace) == {}
    assert statement_in(file)["predicate"]["changes"]["added"]["first"] == ["one", "two"]
    assert statement_in(file)["predicate"]["sandbox"]["name"] in ("bubblewrap", "landlock", "seatbelt", "none")


@pytest.mark.parametrize("trick", ["--assume-unchanged", "--skip-worktree", "time", "filter"])
async def test_no_trick_of_the_repository_hides_a_change_or_runs_a_program(rig, tmp_path, only_the_index, trick):
    work, canary = rig.workspace, tmp_path / "canary"
    commit(work, {"a.txt": "one\n", ".gitattributes": "a.txt filter=hide\n"})
    file = await finish(rig)
    before = (work / "a.txt").stat()
    (work / "a.txt").write_text("onE\n")
    if trick == "time":
        git(work, "config", "core.trustctime", "false")
        git(work, "config", "core.checkStat", "minimal")
        os.utime(work / "a.txt", ns=(before.st_atime_ns, before.st_mtime_ns))
    elif trick == "filter":
        git(work, "config", "filter.hide.clean", f"touch {canary}; echo one")
        git(work, "add", "a.txt")
        canary.unlink()
    else:
        git(work, "update-index", trick, "a.txt")
    git(work, "config", "core.fsmonitor", f"touch {canary}")
    write(work, {".git/hooks/post-index-change": f"#!/bin/sh\ntouch {canary}\n"})
    (work / ".git/hooks/post-index-change").chmod(0o755)
    assert differences(file, work) == {"a.txt": "changed"}
    assert (await signed(rig)).read_text() == file.read_text() and not canary.exists()


async def test_a_filter_that_left_no_trace_does_not_hide_a_recent_change(rig):
    commit(work := rig.workspace, {"a.txt": "one\n", ".gitattributes": "a.txt filter=hide\n"})
    file = await finish(rig)
    (work / "a.txt").write_text("onE\n")
    git(work, "-c", "filter.hide.clean=echo one", "add", "a.txt")
    assert git(work, "diff", "--cached") == "" and differences(file, work) == {"a.txt": "changed"}


async def test_line_ends_that_git_converts_make_no_difference_and_others_do(rig):
    work = rig.workspace
    commit(work, {"lf.txt": "a\nb\n", "dos.txt": "a\r\nb\r\n"})
    git(work, "config", "core.autocrlf", "true")
    (work / "lf.txt").unlink()
    git(work, "checkout", "lf.txt")
    write(work, {"mixed.txt": "a\r\nb\n", "data.bin": "\0\r\n"})
    assert (work / "lf.txt").read_bytes() == b"a\r\nb\r\n"
    file = await finish(rig)
    assert differences(file, work) == differences(file, exported(work)) == {}
    commit_all(work)
    plain, windows = clone(work), clone(work, "windows", "--config", "core.autocrlf=true")
    assert differences(file, plain) == differences(file, windows) == {}
    write(plain, {"lf.txt": "a\r\nb\n", "dos.txt": "a\nb\n", "data.bin": "\0\n"})
    assert differences(file, plain) == dict.fromkeys(["lf.txt", "dos.txt", "data.bin"], "changed")


async def test_a_file_too_large_for_checkpoints_is_as_the_run_left_it(rig, monkeypatch):
    work = rig.workspace
    (work / "data").mkdir()
    with (work / "data/big").open("wb") as big:
        big.truncate(MAX_FILE_BYTES + 1)
    await finish(rig)
    monkeypatch.setattr(run_files, "_MOST_LARGE_BYTES", 0)
    rig.script(writes("$RUN_DIR/notes", ""), report())
    await rig.start(conversation="c2")
    assert differences(await signed(rig, "c2"), exported(work)) == {}
    with (work / "data/big").open("r+b") as big:
        big.write(b"1")
    assert differences(await signed(rig), work) == {"data/big": "changed"}
    with pytest.raises(ConflictError, match="No checkpoint holds data/big"):
        await signed(rig, "c2")


async def test_a_subfolder_is_verified_in_that_folder_alone(rig):
    commit(top := rig.workspace, {"top.txt": "above\n", "app/a.txt": "one\n", ".gitignore": "*.log\n"})
    rig.workspace = top / "app"
    file = await finish(rig, writes("b.txt", "two\n"), writes("run.log", "ignored\n"))
    commit(top, {"top.txt": "changed\n"})
    fresh = clone(top)
    assert differences(file, fresh / "app") == differences(file, top / "app") == {}
    assert "folder app, so verify it there" in failures(verify(file, fresh))["files"]
    write(fresh, {"app/a.txt": "onE\n"})
    assert differences(file, fresh / "app") == {"a.txt": "changed"}


def test_a_worktrees_branch_verifies_without_what_it_was_lent(rig):
    commit(work := rig.workspace, {"a.txt": "one\n"})
    write(work, {".env": "NAME=fake\n", "env/pyvenv.cfg": "home = /usr\n", "env/lib.py": ""})
    rig.workflow(stage("work"))
    rig.keep_in_library()
    rig.script(writes("b.txt", "two\n"), report())
    assert rig.cli("run", "job", "Add it.", "--worktree", "--conversation", "c1").returncode == 0
    git(work, "merge", "-q", "handrail/c1")
    git(work, "worktree", "remove", "--force", str(rig.home / "worktrees/c1/workspace"))
    assert rig.cli("receipt", "c1", "--output", "receipt.json").returncode == 0
    file = work / "receipt.json"
    assert differences(file, clone(work)) == differences(file, work) == {}
    git(work, "add", "env/lib.py", "receipt.json")
    assert differences(file, work) == {"env/lib.py": "added", "receipt.json": "added"}


@pytest.mark.parametrize("is_edited", [False, True])
async def test_a_submodule_counts_by_its_files_or_else_by_its_commit(rig, tmp_path, is_edited):
    commit(library := tmp_path / "library", {"lib.py": "one\n"})
    commit(work := rig.workspace, {"a.txt": "a\n"})
    git(work, "submodule", "add", "-q", str(library), "vendor/lib")
    commit_all(work)
    file = await finish(rig, *[writes("vendor/lib/new.py", "two\n")] * is_edited)
    assert differences(file, work) == differences(file, exported(work)) == {}
    bare, whole = clone(work), clone(work, "whole", "--recurse-submodules")
    assert differences(file, bare) == ({"vendor/lib": "submodule"} if is_edited else {})
    assert differences(file, whole) == ({"vendor/lib/new.py": "deleted"} if is_edited else {})
    write(whole, {"vendor/lib/lib.py": "onE\n"})
    assert differences(file, whole)["vendor/lib/lib.py"] == "changed"
    for path in ("vendor/lib", "other"):
        git(bare, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{path}")
    assert differences(file, bare) == {"other": "added", "vendor/lib": "submodule"}
