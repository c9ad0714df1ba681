"""Reaching a file so that no link can be slipped in between the check of its path and its use.

With `exact`, the path must be a real one. It is followed one name at a time, each from the descriptor of the folder
before it, and a link anywhere is an error. Without `exact`, the system follows the path as usual. The matcher loads
this file too, so it imports nothing of Handrail.
"""

import contextlib
import errno
import itertools
import os
import stat
from collections.abc import Iterator
from io import BufferedReader
from pathlib import Path
from typing import NamedTuple

_PASSAGE = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_LONGEST_PATH = 4096
"""The kernel's own limit, which going name by name would lift."""


class Child(NamedTuple):
    """An entry of a folder. A link is neither a folder nor regular."""

    name: str
    path: str
    folder: bool
    regular: bool


@contextlib.contextmanager
def reach(path: str | Path, *, exact: bool, make_folders: bool = False) -> Iterator[tuple[int | None, Path]]:
    """A `dir_fd`, and the path to use with it. The caller must see to it that this last name is not followed."""
    path = Path(path)
    if not exact:
        if make_folders:
            path.parent.mkdir(parents=True, exist_ok=True)
        yield None, path
        return
    if len(os.fsencode(path)) >= _LONGEST_PATH:
        raise OSError(errno.ENAMETOOLONG, os.strerror(errno.ENAMETOOLONG))
    held = os.open("/", _PASSAGE)
    try:
        for name in path.parts[1:-1]:
            outer, held = held, _enter(held, name, make_folders)
            os.close(outer)
        yield held, Path(path.name)
    finally:
        os.close(held)


def _enter(folder: int, name: str, make: bool) -> int:
    try:
        return os.open(name, _PASSAGE, dir_fd=folder)
    except FileNotFoundError:
        if not make:
            raise
    with contextlib.suppress(FileExistsError):
        os.mkdir(name, dir_fd=folder)
    return os.open(name, _PASSAGE, dir_fd=folder)


def status_of(path: str | Path, *, exact: bool) -> os.stat_result:
    with reach(path, exact=exact) as (folder, name):
        return os.stat(name, dir_fd=folder, follow_symlinks=not exact)


def mode_of(path: str | Path, *, exact: bool) -> int:
    """The file's mode, or 0 if nothing can be found there."""
    try:
        return status_of(path, exact=exact).st_mode
    except OSError:
        return 0


def open_file(path: str | Path, *, exact: bool) -> BufferedReader:
    if not exact:
        return open(path, "rb")
    with reach(path, exact=True) as (folder, name):
        # A pipe that was put in the file's place must not make this wait.
        opened = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(opened).st_mode):
        os.close(opened)
        raise OSError(errno.EINVAL, "Not an ordinary file")
    return open(opened, "rb")


@contextlib.contextmanager
def scan_folder(path: str | Path, *, exact: bool) -> Iterator[Iterator[os.DirEntry[str]]]:
    """Like `os.scandir`, but with `exact` an entry's `path` is only its name."""
    with contextlib.ExitStack() as stack:
        source: int | str = str(path)
        if exact:
            folder, name = stack.enter_context(reach(path, exact=True))
            source = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=folder)
            stack.callback(os.close, source)
        yield stack.enter_context(os.scandir(source))


def children(path: str, *, exact: bool, limit: int | None = None) -> list[Child]:
    """A folder's entries, in order of name."""
    with scan_folder(path, exact=exact) as entries:
        first = itertools.islice(entries, limit)
        kinds = ((it.name, it.is_dir(follow_symlinks=False), it.is_file(follow_symlinks=False)) for it in first)
        return sorted(Child(name, os.path.join(path, name), folder, regular) for name, folder, regular in kinds)
