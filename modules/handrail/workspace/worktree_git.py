"""Making a conversation's worktree, committing in it and removing it.

All of it goes through libgit2, which runs no hook, filter or other program, whatever the repository's settings and
attributes say, and heeds no `GIT_DIR`. In the user's repository it writes only objects, the branch and the worktree's
own folder.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from handrail.base.errors import ConflictError, HandrailError, StoreError, UsageError
from handrail.base.files import locked, replace_file
from handrail.base.repository import is_checkout, project_folders
from handrail.base.secret_files import is_env_file
from handrail.workspace.ignoring import CACHES, ENVIRONMENTS
from handrail.workspace.lending import entries_at, is_cache, is_environment, lend, lendable
from handrail.workspace.libgit2 import FileMode, FileStatus, RepositoryOpenFlag, pygit2
from handrail.workspace.mirror import remove
from handrail.workspace.worktree import BRANCH_PREFIX, WORKTREES_FOLDER, Worktree, read_worktree

Work = Literal["none", "merged", "unmerged", "uncommitted", "unknown"]
"""What a worktree and its branch hold that the user's own branches lack. Only with the first two may they go."""

_GIT_ERRORS = (pygit2.GitError, OSError, ValueError, KeyError)
_IN_INDEX = FileStatus.INDEX_NEW | FileStatus.INDEX_MODIFIED | FileStatus.INDEX_DELETED | FileStatus.INDEX_TYPECHANGE


class Commit(NamedTuple):
    id: str | None
    """The branch's latest commit. None while that is still its base."""
    left_out: list[str]
    """Changed paths that are not in it."""


def plan_worktree(home: Path, workspace: Path, name: str) -> Worktree:
    """The worktree that the conversation of this name would get. Raises `UsageError` if it can have none."""
    checkout = project_folders(workspace)[0]
    if not is_checkout(checkout):
        raise UsageError(f"A worktree needs a git repository, and {workspace} is in none. Run `git init` and commit.")
    with _failing(UsageError, f"The repository at {checkout} can't have a worktree"):
        repository, subfolder = _open(checkout), os.path.relpath(os.path.realpath(workspace), checkout)
        if repository.head_is_unborn:
            raise UsageError(f"A worktree starts from a commit, and {checkout} has none yet. Commit first.")
        head = repository.head.peel(pygit2.Commit)
        if subfolder != "." and _entry(head.tree, subfolder)[0] != FileMode.TREE:
            raise UsageError(f"A worktree starts from the last commit, which lacks {workspace}. Commit it first.")
        own = Path(repository.path)
        shared = own / os.fsdecode((own / "commondir").read_bytes()).strip() if (own / "commondir").exists() else own
        branch = None if repository.head_is_detached else repository.head.shorthand
    return Worktree(home / WORKTREES_FOLDER / name, checkout, shared.resolve(), subfolder, str(head.id), branch)


def make_worktree(planned: Worktree, environment: Path | None = None) -> Worktree:
    """Make it, or leave nothing behind. `environment` lies outside the checkout, and is lent as `.venv`."""
    with _failing(StoreError, f"Can't make a worktree in {planned.folder}"):
        # The data folder may lie in the checkout.
        replace_file(planned.folder.parent / ".gitignore", "*\n")
        if earlier := read_worktree(planned.folder):
            remove_worktree(earlier)
        with locked(planned.folder):
            repository = _open(planned.checkout)
            if (taken := os.listdir(planned.folder) != [".lock"]) or planned.branch in repository.branches.local:
                if not taken:
                    remove(str(planned.folder))
                what = f"The worktree in {planned.folder}" if taken else f"The branch {planned.branch}"
                raise ConflictError(f"{what} exists already. Merge or drop it, or give the conversation another id.")
            try:
                planned.save()
                made = _fill(planned, repository, environment)
                made.save()
            except BaseException:
                _delete(planned)
                raise
    return made


def _fill(worktree: Worktree, repository: pygit2.Repository, environment: Path | None) -> Worktree:
    checkout, top, base = worktree.checkout, worktree.top, repository[worktree.base].peel(pygit2.Commit)
    # libgit2 looks at every other worktree, and fails on one that is half made.
    with locked(worktree.folder.parent):
        branch = repository.branches.local.create(worktree.branch, base)
        repository.add_worktree(worktree.git_folder.name, str(top), branch)
    # libgit2 writes a whole path here, which `git worktree repair` would not mend after a move.
    (worktree.git_folder / "commondir").write_text("../..\n")
    status = repository.status(untracked_files="normal", ignored=True)
    if (Path(repository.path) / "info/sparse-checkout").exists():
        status = {path: flags for path, flags in status.items() if flags != FileStatus.WT_DELETED}
    new = {path for path, flags in status.items() if flags == FileStatus.WT_NEW}
    ignored = {path for path, flags in status.items() if flags == FileStatus.IGNORED}
    # A project may have forgotten to ignore these.
    ignored |= {path for path in new if is_env_file(path) or is_cache(path) or is_environment(checkout / path)}
    missing = (path for path in ignored if not os.path.lexists(top / path))
    lent, not_lent = lendable(checkout, missing, worktree.folder.parent.parent)
    own = _open_worktree(worktree)
    copied = [it.path for it in own.index if it.mode == FileMode.COMMIT or _has_filter(own, it.path)]
    originals = {path: checkout / path for path in (*lent, *copied) if os.path.lexists(checkout / path)}
    venv = os.path.normpath(f"{worktree.subfolder}/.venv")
    if environment and not os.path.lexists(checkout / venv):
        originals[venv], lent = environment, [*lent, venv]
    lend(checkout, top, originals)
    for path in (it.path for it in own.index if it.mode == FileMode.COMMIT):
        # The sandbox protects only a `.git` that exists, and the user's git would obey one that a command made here.
        pygit2.init_repository(str(top / path)).config["status.showUntrackedFiles"] = "no"
    stamps = {path: _stamp(top / path) for path in copied}
    left_behind = sorted(it for it in status.keys() - ignored - stamps.keys() if not _is_projects_own(it))
    return replace(worktree, left_behind=left_behind, lent=lent, not_lent=not_lent, copied=stamps, ready=True)


def commit_worktree(worktree: Worktree, message: str) -> Commit:
    """Commit all that has changed in it. With no change there is no new commit, so this is safe to repeat."""
    with _failing(HandrailError, f"The work could not be committed to {worktree.branch}"), _clearing_locks(worktree):
        repository = _open_worktree(worktree)
        if not _is_on_branch(repository, worktree):
            raise ValueError("the worktree has been moved to another branch, or is in the middle of a merge")
        index, head, left_out = repository.index, repository.head.peel(pygit2.Commit), list[str]()
        for path, flags, is_work in sorted(
            _changes(repository, worktree), key=lambda it: it[1] != FileStatus.WT_DELETED
        ):
            if is_work and _can_commit(repository, worktree, path, flags):
                if not flags & FileStatus.WT_DELETED:
                    index.add(path)
                elif path in index:
                    index.remove(path)
                continue
            left_out += [path] * is_work
            if flags & FileStatus.INDEX_NEW:
                index.remove(path)
        latest = head.id
        if (tree := index.write_tree()) != head.tree_id:
            author, committer = (_signature(repository, role) for role in ("AUTHOR", "COMMITTER"))
            latest = repository.create_commit("HEAD", author, committer, message, tree, [head.id])
        index.write()
    return Commit(None if str(latest) == worktree.base else str(latest), sorted(left_out))


@contextmanager
def _clearing_locks(worktree: Worktree) -> Iterator[None]:
    """A mark stands while the block runs. One that is still there shows that git's locks were left by a kill."""
    if (mark := worktree.folder / ".committing").exists():
        for file in (worktree.git_folder / "index", worktree.repository / "refs/heads" / worktree.branch):
            Path(f"{file}.lock").unlink(missing_ok=True)
    mark.touch()
    try:
        yield
    finally:
        mark.unlink()


def _changes(repository: pygit2.Repository, worktree: Worktree) -> Iterator[tuple[str, int, bool]]:
    """Each path that differs from the last commit, with how, and whether it is somebody's work."""
    status = repository.status()
    for path, stamp in worktree.copied.items():
        is_submodule = (worktree.top / path).is_dir()
        if _stamp(worktree.top / path) == stamp:
            status.pop(path, None)
        elif is_submodule:
            status[path] = FileStatus.WT_MODIFIED
    committed = repository.head.peel(pygit2.Tree)
    for path, flags in status.items():
        new = (str(it) for it in (Path(path), *Path(path).parents[:-1]) if not _entry(committed, str(it))[0])
        yield path, flags, not any(_is_borrowed_or_made(worktree, place, path) for place in new)


def _is_borrowed_or_made(worktree: Worktree, place: str, path: str) -> bool:
    """Whether `place`, which no commit has, makes the file at or under it a copy or a tool's output."""
    name, folder = os.path.basename(place), worktree.top / place
    if name in CACHES or name in ENVIRONMENTS or name.endswith(".pyc") or os.path.lexists(folder / "pyvenv.cfg"):
        return True
    # A folder was lent whole if it held only ignored files, and the run may have put others there since.
    return place in worktree.lent and (folder.is_symlink() or os.path.lexists(worktree.checkout / path))


def _can_commit(repository: pygit2.Repository, worktree: Worktree, path: str, flags: int) -> bool:
    """A file that skipped its filter would be stored wrongly: unencrypted with git-crypt, and whole with Git LFS."""
    if flags & FileStatus.WT_DELETED or not flags & ~_IN_INDEX:
        return True
    is_repository = (worktree.top / path).is_dir() and not (worktree.top / path).is_symlink()
    return not (is_repository or _has_filter(repository, path) or (flags & FileStatus.WT_NEW and is_env_file(path)))


def _signature(repository: pygit2.Repository, role: str) -> pygit2.Signature:
    def given(part: str) -> str:
        stored = repository.config[key] if (key := f"user.{part}") in repository.config else None
        return os.environ.get(f"GIT_{role}_{part.upper()}") or stored or ""

    with suppress(*_GIT_ERRORS):
        return pygit2.Signature(given("name") or "Handrail", given("email") or "handrail@localhost")
    return pygit2.Signature("Handrail", "handrail@localhost")


def work_in(worktree: Worktree) -> Work:
    if not worktree.ready:
        return "none"
    try:
        if worktree.top.exists():
            own = _open_worktree(worktree)
            if not _is_on_branch(own, worktree) or (worktree.git_folder / "locked").exists():
                return "unknown"
            if any(is_work for _, _, is_work in _changes(own, worktree)):
                return "uncommitted"
        elif not worktree.repository.exists():
            return "none"
        repository = _open(worktree.repository)
        if worktree.branch not in repository.branches.local:
            return "none"
        tip = repository.branches.local[worktree.branch].peel(pygit2.Commit)
        return (
            "none"
            if str(tip.id) == worktree.base
            else "merged"
            if _is_merged(repository, worktree, tip)
            else "unmerged"
        )
    except _GIT_ERRORS:
        return "unknown"


def _is_merged(repository: pygit2.Repository, worktree: Worktree, tip: pygit2.Commit) -> bool:
    """Whether one of the user's branches has its commits, or, as after a squash, has each file as it left it."""
    changes = repository[worktree.base].peel(pygit2.Tree).diff_to_tree(tip.tree)
    files = {delta.new_file.path: _entry(tip.tree, delta.new_file.path) for delta in changes.deltas}
    for name in repository.branches.local:
        theirs = repository.branches.local[name].peel(pygit2.Commit)
        if not name.startswith(BRANCH_PREFIX) and (
            repository.merge_base(theirs.id, tip.id) == tip.id
            or (
                files
                and repository.descendant_of(theirs.id, worktree.base)
                and all(_entry(theirs.tree, path) == entry for path, entry in files.items())
            )
        ):
            return True
    return False


def remove_worktree(worktree: Worktree, *, keep_record: bool = False) -> Work:
    """Remove it with its branch, unless that would lose work. Returns what work it held."""
    with locked(worktree.folder):
        # It may have been in the making until the lock was had.
        worktree = read_worktree(worktree.folder) or worktree
        if (work := work_in(worktree)) in ("none", "merged"):
            _delete(worktree, keep_record=keep_record)
    return work


def _delete(worktree: Worktree, *, keep_record: bool = False) -> None:
    """It is marked first, since what a crash left of it would otherwise pass for work."""
    with suppress(OSError):
        replace(worktree, ready=False).save()
    remove(str(worktree.top))
    with locked(worktree.folder.parent), suppress(*_GIT_ERRORS):
        if _registered_top(worktree) in (None, worktree.top):
            remove(str(worktree.git_folder))
            # This fails if the user has it checked out elsewhere, and the branch then stays.
            _open(worktree.repository).branches.local.delete(worktree.branch)
    if keep_record:
        worktree.save()
    else:
        remove(str(worktree.folder))


@contextmanager
def _failing(kind: type[HandrailError], what: str) -> Iterator[None]:
    try:
        yield
    except _GIT_ERRORS as error:
        raise kind(f"{what}: {str(getattr(error, 'strerror', None) or error).rstrip('.')}.") from error


def _open(path: Path) -> pygit2.Repository:
    return pygit2.Repository(str(path), RepositoryOpenFlag.NO_SEARCH)


def _open_worktree(worktree: Worktree) -> pygit2.Repository:
    """By git's own folder for it, since a command may have rewritten the `.git` file in the worktree."""
    if _registered_top(worktree) != worktree.top:
        raise ValueError(f"git does not know {worktree.top} as a worktree. If it was moved, run `git worktree repair`")
    return _open(worktree.git_folder)


def _registered_top(worktree: Worktree) -> Path | None:
    """Where git has the worktree. That is another place if the data folder was copied or moved."""
    with suppress(FileNotFoundError):
        return (
            worktree.git_folder / os.fsdecode((worktree.git_folder / "gitdir").read_bytes()).strip()
        ).parent.resolve()
    return None


def _is_on_branch(repository: pygit2.Repository, worktree: Worktree) -> bool:
    return repository.head.name == f"refs/heads/{worktree.branch}" and not repository.state()


def _entry(tree: pygit2.Tree, path: str) -> tuple[int, str]:
    try:
        return (found := tree[path]).filemode, str(found.id)
    except KeyError:
        return 0, ""


def _has_filter(repository: pygit2.Repository, path: str) -> bool:
    """Whether the user's git passes the file through a program. It ignores a filter that no setting defines."""
    name = repository.get_attr(os.fsencode(path), "filter")
    keys = (f"filter.{name}.{key}" for key in ("clean", "smudge", "process"))
    return isinstance(name, str) and any(key in repository.config for key in keys)


def _is_projects_own(path: str) -> bool:
    """Whether it is among the workflows, which a run in a worktree takes from the checkout."""
    return ".handrail" in path.split("/")


def _stamp(path: Path) -> str:
    files = [(name, it.st_mode, it.st_size, it.st_mtime_ns) for name, it in entries_at(path)]
    return hashlib.sha256(ascii(files).encode()).hexdigest()
