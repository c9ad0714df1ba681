"""Writing a plan to the disk.

Every new file is first written under a draft's name, so a full disk stops it before anything has changed. What follows
is only renames and removals. No link is followed, and no `.git` is ever in a plan.
"""

import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress

from handrail.base.errors import ConflictError
from handrail.base.repository import holds_git
from handrail.workspace.checkpoints import Checkpoints, root_of
from handrail.workspace.descriptors import children, reach
from handrail.workspace.entries import Change, Entry, shown, within
from handrail.workspace.ignoring import DRAFT
from handrail.workspace.merging import plan, present
from handrail.workspace.objects import CheckpointError
from handrail.workspace.steps import is_passing


def restore(checkpoints: Checkpoints, changes: Sequence[Change], token: str) -> None:
    """After an error or a kill, `roll_back` with the same arguments puts the files as they were."""
    drafts = {it.path: f"{_drafts(it.path, token)}/{number}" for number, it in enumerate(changes)}
    path = ""
    try:
        for path, _, new in changes:
            if new and not new.is_folder:
                _write(checkpoints, drafts[path], new)
        now = present(checkpoints, drafts)
        if moved := [shown(it.path) for it in changes if now.get(it.path) != it.old]:
            raise ConflictError(f"{moved[0]} changed at that very moment, so nothing was changed. Try again.")
        for path, old, _ in changes:
            if old and old.is_folder:
                _set_mode(checkpoints, path, old.mode | stat.S_IRWXU)
        for path, old, new in reversed(changes):
            if old and (new is None or new.is_folder != old.is_folder):
                _remove(checkpoints, path, old)
        for path, old, new in changes:
            if new and not (old and old.is_folder and new.is_folder):
                _put(checkpoints, path, new, drafts[path])
        for path, _, new in reversed(changes):
            if new and new.is_folder:
                _set_mode(checkpoints, path, new.mode)
    except OSError as error:
        raise CheckpointError(f"Can't restore {shown(path)}: {error.strerror}. The files stay as they were.") from error
    finally:
        _remove_drafts(checkpoints, changes, token)


def roll_back(checkpoints: Checkpoints, changes: Sequence[Change], token: str) -> list[str]:
    """Take back however much of a `restore` was done. Returns the paths that someone has since changed in its way."""
    _remove_drafts(checkpoints, changes, token)
    now = present(checkpoints, [it.path for it in changes])
    # Where a file and a folder were to trade places, it may have stopped with neither there.
    swaps = {it.path for it in changes if it.old and it.new and it.old.is_folder != it.new.is_folder} - now.keys()
    back = plan(checkpoints, [it.inverse._replace(old=None) if it.path in swaps else it.inverse for it in changes])
    restore(checkpoints, back.changes, token)
    return back.conflicts


def remove_draft(checkpoints: Checkpoints, path: str) -> None:
    """Delete the file if it is a draft, such as a killed edit leaves behind."""
    if path.rpartition("/")[2].startswith(DRAFT):
        with suppress(OSError), reach(checkpoints.locate(path), exact=True) as (folder, name):
            os.unlink(name, dir_fd=folder)


def _drafts(path: str, token: str) -> str:
    return within(root_of(path), DRAFT + token)


def _remove_drafts(checkpoints: Checkpoints, changes: Sequence[Change], token: str) -> None:
    for path in {_drafts(it.path, token) for it in changes}:
        with suppress(OSError), reach(checkpoints.locate(path), exact=True) as (folder, name):
            shutil.rmtree(name, dir_fd=folder)


def _write(checkpoints: Checkpoints, path: str, entry: Entry) -> None:
    data = checkpoints.read(entry)
    with reach(checkpoints.locate(path), exact=True, make_folders=True) as (folder, name):
        if entry.is_link:
            os.symlink(data, name, dir_fd=folder)
            return
        with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder), "wb") as file:
            file.write(data)
            os.fchmod(file.fileno(), stat.S_IMODE(entry.mode))


def _put(checkpoints: Checkpoints, path: str, entry: Entry, draft: str) -> None:
    with reach(checkpoints.locate(path), exact=True, make_folders=True) as (folder, name):
        if entry.is_folder:
            # With its own mode: after a kill, a roll back leaves the folder if the user has put a file in it.
            os.mkdir(name, stat.S_IMODE(entry.mode) | stat.S_IRWXU, dir_fd=folder)
            return
        with reach(checkpoints.locate(draft), exact=True) as (drafts, source):
            os.replace(source, name, src_dir_fd=drafts, dst_dir_fd=folder)


def _remove(checkpoints: Checkpoints, path: str, entry: Entry) -> None:
    place = checkpoints.locate(path)
    for child in children(str(place), exact=True) if entry.is_folder else ():
        if is_passing(child.name) and not holds_git(place / child.name):
            with reach(child.path, exact=True) as (folder, name):
                shutil.rmtree(name, dir_fd=folder) if child.folder else os.unlink(name, dir_fd=folder)
    with reach(place, exact=True) as (folder, name):
        (os.rmdir if entry.is_folder else os.unlink)(name, dir_fd=folder)


def _set_mode(checkpoints: Checkpoints, path: str, mode: int) -> None:
    with reach(checkpoints.locate(path), exact=True) as (outer, name):
        folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=outer)
    try:
        if os.fstat(folder).st_mode != mode:
            os.fchmod(folder, stat.S_IMODE(mode))
    finally:
        os.close(folder)
