"""Writing where commands write too: their home, and the copies that stand in where no overlay can be mounted.

Commands can leave anything there, so none of their links is followed.
"""

import contextlib
import os
import stat
import threading
import time
import weakref
from collections.abc import Collection
from pathlib import Path

from handrail.base.files import open_atomic, replace_with_link
from handrail.tools.sandbox.policy import folders_above, is_within
from handrail.workspace.descriptors import reach
from handrail.workspace.mirror import (
    FOLDER,
    CopyLimitError,
    Given,
    Mirror,
    Stamp,
    copy_entry,
    is_generated,
    remove,
    scan,
    take_slot,
)

MAX_CACHE_BYTES = 2_000_000_000
MAX_CACHE_FILES = 300_000

MAX_FILES = 50_000
MAX_BYTES = 1_000_000_000


def put(top: Path, name: str, content: str | Path) -> None:
    """Write a file with the text `content`, or a link to the path `content`."""
    path = top / name
    if path == top or not path.is_relative_to(top) or ".." in path.parts:
        raise ValueError(f"{name!r} is not a name within the commands' home.")
    make_folder(top, path.parent)
    with reach(path, exact=True) as (folder, last):
        if path.is_dir() and not path.is_symlink():
            remove(str(path))
        if isinstance(content, Path):
            replace_with_link(last, content, folder)
        else:
            with open_atomic(last, folder) as file:
                file.write(os.fsencode(content))


def make_folder(top: Path, path: Path) -> None:
    """Makes each step from `top` down to `path` a real folder that its owner can write."""
    for step in [it for it in (*reversed(path.parents), path) if it.is_relative_to(top)]:
        with reach(step, exact=True) as (folder, name):
            with contextlib.suppress(FileNotFoundError):
                mode = os.lstat(name, dir_fd=folder).st_mode
                if not stat.S_ISDIR(mode):
                    os.unlink(name, dir_fd=folder)
                elif mode & stat.S_IRWXU != stat.S_IRWXU:
                    os.chmod(name, 0o700, dir_fd=folder)
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, dir_fd=folder)


def make_mount_points(top: Path, places: dict[str, bool]) -> None:
    """`places` are paths within `top`, each starting with a slash, and whether it is to be a folder."""
    checked = {"": True}
    for place, is_folder in places.items():
        if not _is_mountable(str(top), place, is_folder, checked):
            if is_folder:
                make_folder(top, top / place[1:])
            else:
                put(top, place[1:], "")


def _is_mountable(top: str, place: str, is_folder: bool, known: dict[str, bool]) -> bool:
    if place not in known:
        known[place] = False
        with contextlib.suppress(OSError):
            if _is_mountable(top, place.rpartition("/")[0], True, known):
                mode = os.lstat(top + place).st_mode
                known[place] = (
                    stat.S_ISDIR(mode) and mode & stat.S_IRWXU == stat.S_IRWXU if is_folder else stat.S_ISREG(mode)
                )
    return known[place]


class CacheCopies:
    """Copies of the user's caches, for where no overlay can be mounted. Each gains what the user has added since."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._due: dict[str, float] = {}
        self.too_large: set[str] = set()

    def refresh(self, top: Path, source: str, target: str) -> None:
        with self._lock, contextlib.suppress(CopyLimitError):
            began = time.monotonic()
            if (began < self._due.get(target, 0) and os.path.isdir(target)) or source in self.too_large:
                return
            self.too_large.add(source)
            entries = scan([source], max_entries=MAX_CACHE_FILES)
            if sum(stamp.size for stamp in entries.values()) > MAX_CACHE_BYTES:
                return
            self.too_large.remove(source)
            make_folder(top, Path(target))
            missing = [path for path in entries if not os.path.lexists(target + path.removeprefix(source))]
            # Looking takes at most a twentieth of the time.
            self._due[target] = began + 20 * (time.monotonic() - began)
            for path in missing:
                with contextlib.suppress(OSError):
                    copy_entry(path, target + path.removeprefix(source), entries[path])


class WorkspaceCopy:
    """A copy of a read-only workspace for a command to write in. No other gets it for as long as this object exists.

    The copy is kept, and only its differences from the workspace are mended before the next command. Environments and
    git's folders are linked, not copied, and so stay read-only.
    """

    def __init__(self, folder: Path, workspace: str, top: str, hidden: Collection[str]) -> None:
        """`top` is the checkout that holds the workspace. Raises `CopyLimitError`."""
        entries = _surroundings(workspace, top) | _contents(workspace, hidden)
        slot, lock = take_slot(str(folder))
        weakref.finalize(self, os.close, lock)
        self._mirror, self._workspace = Mirror(slot), workspace
        self.root, self.path = self._mirror.root, self._mirror.root + workspace
        self._mirror.update(entries, copy_entry)

    def changed_files(self) -> list[str]:
        """The files that the command wrote or removed, less what tools leave behind."""
        names = (os.path.relpath(path, self._workspace) for path in self._mirror.changed_copies())
        return [name for name in names if not any(map(is_generated, name.split("/")))]


def _surroundings(workspace: str, top: str) -> dict[str, Stamp | Given]:
    """A package of a larger repository reaches up for settings and dependencies."""
    entries: dict[str, Stamp | Given] = {}
    for folder in reversed([it for it in folders_above(workspace) if is_within(it, top)]):
        entries[folder] = FOLDER
        entries |= {path: Given.link(path) for path in (os.path.join(folder, name) for name in os.listdir(folder))}
    return entries


def _contents(workspace: str, hidden: Collection[str]) -> dict[str, Stamp | Given]:
    lent: dict[str, Stamp | Given] = {}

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
                lent[path] = Given.link(path)
                return True
            return is_folder and os.path.lexists(f"{path}/CACHEDIR.TAG") and not _is_environment(path)
        return True

    entries = scan([workspace], skip, max_entries=MAX_FILES)
    if sum(stamp.size for stamp in entries.values()) > MAX_BYTES:
        raise CopyLimitError
    return {**entries, **lent}


def _is_environment(folder: str) -> bool:
    return os.path.lexists(f"{folder}/pyvenv.cfg")
