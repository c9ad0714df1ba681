"""Making, committing in and removing a worktree, judged by the real git."""

import errno
import os
import shutil
import subprocess

import pytest

from handrail.base.errors import ConflictError, HandrailError, StoreError, UsageError
from handrail.tools.paths import protected_places
from handrail.workspace import lending
from handrail.workspace.worktree import read_worktree
from handrail.workspace.worktree_git import commit_worktree, make_worktree, plan_worktree, remove_worktree
from tests.support.repositories import commit, git, users_files, write


@pytest.fixture
def checkout(workspace):
    commit(workspace, {"a.txt": "one\n", "old.txt": "old\n", "app/b.txt": "two\n", ".gitignore": "node_modules/\n"})
    return workspace


@pytest.fixture
def make(home, checkout):
    return lambda place=checkout, name="c1": make_worktree(plan_worktree(home, place, name))


def committed(worktree):
    return git(worktree.checkout, "diff", "--name-status", "--no-renames", "-z", f"main...{worktree.branch}").split(
        "\0"
    )[:-1]


def test_it_starts_from_the_last_commit_and_leaves_the_checkout_as_it_was(checkout, make, tmp_path, monkeypatch):
    write(checkout, {"a.txt": "stashed\n"})
    git(checkout, "stash")
    write(checkout, {"a.txt": "staged\n", "new.txt": "", "app/node_modules/x/i.js": "x", ".env": "A=1"})
    git(checkout, "add", "a.txt")
    commit(tmp_path / "other", {"z": ""})
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "other/.git"))
    before = users_files(checkout), users_files(tmp_path / "other")
    worktree = make(checkout / "app")
    assert worktree.workspace == worktree.top / "app"
    assert (worktree.top / "a.txt").read_text() == "one\n"
    assert (worktree.left_behind, worktree.lent) == (["a.txt", "new.txt"], [".env", "app/node_modules"])
    (worktree.top / "old.txt").unlink()
    (worktree.top / "a.txt").chmod(0o755)
    (worktree.top / "link").symlink_to("/etc")
    write(worktree.top, {"old.txt/é\n*": "", ".gitignore": "", "app/node_modules/x/i.js": "y", "__pycache__/a.pyc": ""})
    git(worktree.top, "add", "-f", ".env")
    made = commit_worktree(worktree, "Change it\n")
    changed = ["M", ".gitignore", "M", "a.txt", "A", "link", "D", "old.txt", "A", "old.txt/é\n*"]
    assert (committed(worktree), made.left_out) == (changed, [])
    assert commit_worktree(worktree, "Again\n") == made
    assert git(checkout, "log", "--format=%s", "main..handrail/c1") == "Change it"
    assert (users_files(checkout), users_files(tmp_path / "other")) == before
    git(checkout, "fsck", "--strict")


def test_the_commit_is_by_the_user_or_else_by_handrail(checkout, make, monkeypatch):
    worktree = make()
    for name in [it for it in os.environ if it.startswith(("GIT_AUTHOR", "GIT_COMMITTER"))]:
        monkeypatch.delenv(name)
    for name, email, author in (("", "", "Handrail <handrail@localhost>"), ("Bo", "b@o.org", "Bo <b@o.org>")):
        git(checkout, "config", "user.name", name)
        git(checkout, "config", "user.email", email)
        write(worktree.top, {"a.txt": author})
        commit_worktree(worktree, "Change it\n")
        assert git(worktree.top, "log", "-1", "--format=%an <%ae>") == author


def test_no_hook_or_filter_runs_and_a_filtered_file_is_never_stored_unfiltered(checkout, make, tmp_path):
    git(checkout, "config", "filter.crypt.clean", "tr a-z A-Z")
    commit(checkout, {".gitattributes": "*.key filter=crypt\n", "a.key": "plain\n", "b.key": "plain\n"})
    write(tmp_path, {"spy": f"#!/bin/sh\ntouch {tmp_path}/ran\n"})
    (tmp_path / "spy").chmod(0o755)
    for hook in ("post-checkout", "pre-commit", "commit-msg", "post-commit", "reference-transaction"):
        shutil.copy(tmp_path / "spy", checkout / ".git/hooks" / hook)
    for setting in ("filter.crypt.clean", "filter.crypt.smudge", "core.fsmonitor", "gpg.program"):
        git(checkout, "config", setting, str(tmp_path / "spy"))
    git(checkout, "config", "commit.gpgsign", "true")
    worktree = make()
    assert (worktree.top / "a.key").read_text() == "plain\n"
    write(worktree.top, {"a.txt": "new\n", "b.key": "changed\n", "c.key": "new\n", "prod.env": "KEY=1"})
    assert commit_worktree(worktree, "Change it\n").left_out == ["b.key", "c.key", "prod.env"]
    assert remove_worktree(worktree) == "uncommitted"
    assert not (tmp_path / "ran").exists()
    git(checkout, "config", "--unset", "core.fsmonitor")
    assert committed(worktree) == ["M", "a.txt"]


def test_a_submodule_is_copied_and_a_change_in_it_keeps_the_worktree(checkout, make, tmp_path):
    commit(tmp_path / "library", {"lib.py": "X = 1\n"})
    git(checkout, "submodule", "add", str(tmp_path / "library"), "lib")
    commit(checkout, {})
    assert remove_worktree(make()) == "none"
    worktree = make()
    assert (worktree.top / "lib/lib.py").read_text() == "X = 1\n"
    assert worktree.top / "lib/.git" in protected_places(worktree.top)
    git(worktree.top, "add", "-A")
    assert git(worktree.top, "status", "--short") == ""
    write(worktree.top, {"lib/lib.py": "X = 22\n", "a.txt": "new\n"})
    commit(worktree.top / "nested", {"n": ""})
    assert commit_worktree(worktree, "Change it\n").left_out == ["lib", "nested/"]
    assert committed(worktree) == ["M", "a.txt"]
    git(checkout, "merge", worktree.branch)
    shutil.rmtree(worktree.top / "nested")
    assert remove_worktree(worktree) == "uncommitted"


@pytest.mark.parametrize("merge", [["merge"], ["merge", "--squash"]])
def test_it_is_removed_only_once_its_work_is_merged(checkout, make, merge):
    worktree = make()
    write(worktree.top, {"new.txt": "work\n"})
    assert remove_worktree(worktree) == "uncommitted"
    commit_worktree(worktree, "Add it\n")
    git(checkout, "branch", "handrail/other", worktree.branch)
    assert remove_worktree(worktree) == "unmerged"
    with pytest.raises(ConflictError, match="exists already"):
        make()
    git(checkout, *merge, worktree.branch)
    git(checkout, "commit", "--allow-empty", "-qm", "Take it")
    assert remove_worktree(worktree) == "merged"
    assert not worktree.folder.exists()
    assert git(checkout, "worktree", "list").count("\n") == 0
    assert git(checkout, "branch", "--format=%(refname:short)").split() == ["handrail/other", "main"]


def test_a_branch_that_never_had_a_deleted_file_has_not_merged_its_deletion(checkout, make):
    git(checkout, "branch", "earlier")
    commit(checkout, {"later.txt": ""})
    worktree = make()
    (worktree.top / "later.txt").unlink()
    commit_worktree(worktree, "Delete it\n")
    assert remove_worktree(worktree) == "unmerged"


def test_new_files_beside_lent_ones_and_in_a_tools_tracked_folder_are_work(checkout, make):
    commit(checkout, {".gitignore": "*.log\n", ".yarn/patches/a.patch": "", "fixtures/node_modules/a.js": ""})
    write(checkout, {"out/a.log": ""})
    worktree = make()
    work = [".yarn/patches/b.patch", "fixtures/node_modules/b.js", "out/new.py"]
    write(worktree.top, dict.fromkeys([*work, "node_modules/a.js", "env/pyvenv.cfg", "env/lib/a.py"], ""))
    commit_worktree(worktree, "Add them\n")
    assert committed(worktree)[1::2] == work


def test_a_name_that_is_not_text_is_committed(checkout, make):
    write(checkout, {os.fsdecode(b"mine\xff"): ""})
    worktree = make()
    write(worktree.top, {os.fsdecode(b"new\xff"): ""})
    commit_worktree(worktree, "Add it\n")
    assert git(checkout, "diff", "--name-only", "main", worktree.branch) == r'"new\377"'
    (worktree.top / os.fsdecode(b"new\xff")).unlink()
    commit_worktree(worktree, "Delete it\n")
    assert committed(worktree) == []


def test_only_the_locks_of_a_commit_that_was_killed_are_cleared(make):
    worktree = make()
    write(worktree.top, {"a.txt": "new\n"})
    write(worktree.repository, {"refs/heads/handrail/c1.lock": "", "worktrees/handrail-c1/index.lock": ""})
    with pytest.raises(HandrailError, match="lock"):
        commit_worktree(worktree, "Change it\n")
    (worktree.folder / ".committing").touch()
    commit_worktree(worktree, "Change it\n")
    assert committed(worktree) == ["M", "a.txt"]


def test_one_that_git_has_elsewhere_or_on_another_branch_is_left_alone(checkout, make, home, tmp_path):
    worktree = make()
    shutil.copytree(home, tmp_path / "copy")
    copy = read_worktree(tmp_path / "copy/worktrees/c1")
    git(worktree.top, "switch", "--detach")
    for it in (copy, worktree):
        assert remove_worktree(it) == "unknown"
        with pytest.raises(HandrailError, match="could not be committed to handrail/c1"):
            commit_worktree(it, "Change it\n")


def test_the_command_that_drops_it_works(checkout, make):
    worktree = make()
    write(worktree.top, {"new.txt": "work\n"})
    commit_worktree(worktree, "Add it\n")
    subprocess.run(worktree.drop_command, shell=True, check=True)
    assert git(checkout, "branch") == "* main"
    assert remove_worktree(worktree) == "none"


def test_what_can_have_no_worktree_is_told_why_and_nothing_is_left(checkout, make, home, tmp_path, monkeypatch):
    write(tmp_path, {"plain/a": "", "empty/a": ""})
    write(checkout, {"new/a": "", "node_modules/a": "x"})
    git(tmp_path / "empty", "init")
    for place, why in (
        ("plain", "needs a git repository"),
        ("empty", "has none yet"),
        ("workspace/new", "which lacks"),
    ):
        with pytest.raises(UsageError, match=why):
            make(tmp_path / place)
    git(checkout, "branch", "handrail/taken")
    with pytest.raises(ConflictError, match="The branch handrail/taken exists"):
        make(name="taken")

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(lending, "_copy_content", full)
    with pytest.raises(StoreError, match="No space left"):
        make()
    assert list(home.glob("worktrees/*/")) == list(checkout.glob(".git/worktrees/*")) == []
    assert git(checkout, "branch", "--format=%(refname:short)").split() == ["handrail/taken", "main"]


def test_a_data_folder_in_the_checkout_is_not_lent(checkout):
    commit(checkout, {".gitignore": "local/\n"})
    write(checkout, {"local/data/config.toml": "token = 'fake'"})
    worktree = make_worktree(plan_worktree(checkout / "local/data", checkout, "c1"))
    assert worktree.lent == [] and not (worktree.top / "local").exists()
