"""Writing where commands write too: their home, and the copies that stand in where no overlay can be mounted.

Commands can leave anything there, so none of their links is followed.
"""

import contextlib
import os
import stat
import threading
import time
from pathlib import Path

from handrail.base.files import open_atomic, replace_with_link
from handrail.workspace.descriptors import reach
from handrail.workspace.mirror import (
    CopyLimitError,
    copy_entry,
    remove,
    scan,
)

MAX_CACHE_BYTES = 2_000_000_000
MAX_CACHE_FILES = 300_000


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
