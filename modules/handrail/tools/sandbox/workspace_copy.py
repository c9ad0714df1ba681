"""A copy of a read-only workspace for a command to write in, for where no overlay can be mounted.

The copy is kept, and only its differences from the workspace are mended before the next command. Environments and
git's folders are linked, not copied, and so stay read-only.
"""

import contextlib
import os
import stat
import weakref
from collections.abc import Collection
from pathlib import Path

from handrail.tools.mirror import FOLDER, LINKED, CopyLimitError, Mirror, Stamp, is_generated, scan, take_slot
from handrail.tools.sandbox.policy import folders_above, is_within

MAX_FILES = 50_000
MAX_BYTES = 1_000_000_000


class WorkspaceCopy:
    """No other command gets the same copy for as long as this object exists."""

    def __init__(self, folder: Path, workspace: str, top: str, hidden: Collection[str]) -> None:
        """`top` is the checkout that holds the workspace. Raises `CopyLimitError`."""
        entries = _surroundings(workspace, top) | _contents(workspace, hidden)
        slot, lock = take_slot(str(folder))
        weakref.finalize(self, os.close, lock)
        self._mirror, self._workspace = Mirror(slot), workspace
        self.root, self.path = self._mirror.root, self._mirror.root + workspace
        self._mirror.update(entries)

    def changed_files(self) -> list[str]:
        """The files that the command wrote or removed, less what tools leave behind."""
        names = (os.path.relpath(path, self._workspace) for path in self._mirror.changed_copies())
        return [name for name in names if not any(map(is_generated, name.split("/")))]


def _surroundings(workspace: str, top: str) -> dict[str, Stamp]:
    """A package of a larger repository reaches up for settings and dependencies."""
    entries: dict[str, Stamp] = {}
    for folder in reversed([it for it in folders_above(workspace) if is_within(it, top)]):
        entries[folder] = FOLDER
        entries |= {os.path.join(folder, name): LINKED for name in os.listdir(folder)}
    return entries


def _contents(workspace: str, hidden: Collection[str]) -> dict[str, Stamp]:
    lent: dict[str, Stamp] = {}

    def skip(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if path in hidden or name == "__pycache__":
            return True
        is_package = folder.endswith("/node_modules")
        if is_package and name.startswith((".cache", ".vite", ".tmp")):
            return True
        with contextlib.suppress(OSError):
            is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
            # An environment's own folder is no link, or git would not ignore it.
            if is_package or name == ".git" or (is_folder and folder != workspace and _is_environment(folder)):
                lent[path] = LINKED
                return True
            return is_folder and os.path.lexists(f"{path}/CACHEDIR.TAG") and not _is_environment(path)
        return True

    entries = scan([workspace], skip, max_entries=MAX_FILES)
    if sum(stamp.size for stamp in entries.values()) > MAX_BYTES:
        raise CopyLimitError
    return entries | lent


def _is_environment(folder: str) -> bool:
    return os.path.lexists(f"{folder}/pyvenv.cfg")
