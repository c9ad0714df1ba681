"""Listing the files in a folder that commands may be changing, such as `.venv`. No link is followed."""

import contextlib
import os
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from handrail.workspace.descriptors import reach, status_of

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MAX_DEPTH = 100

Skip = Callable[[str, str], object]
"""Is given a folder's path, which ends in a slash, and the name of an entry in it."""


class Listing(NamedTuple):
    path: str
    """It ends in a slash."""
    status: os.stat_result
    entries: list[os.DirEntry[str]] | None
    """None if the folder can't be listed. They can be used only until the next listing is asked for."""


def files_at(
    place: Path, path: str, skip: Skip, on_folder: Callable[[Listing], object] = lambda _: None
) -> Iterator[tuple[str, os.stat_result | None]]:
    """The file at the real path `place`, or the files in that folder, each named as if `place` were `path`.

    A folder is given, with a slash at its end, only if it can't be listed or is empty. An empty one has no status.
    """
    with contextlib.suppress(OSError):
        if not stat.S_ISDIR((status := status_of(place, exact=True)).st_mode):
            yield path, status
            return
    for folder in folders_at(place, path, skip):
        on_folder(folder)
        if not folder.entries:
            yield folder.path, folder.status if folder.entries is None else None
        for it in folder.entries or ():
            try:
                if not it.is_dir(follow_symlinks=False):
                    yield folder.path + it.name, it.stat(follow_symlinks=False)
            except OSError:
                continue


def folders_at(place: Path, path: str, skip: Skip) -> Iterator[Listing]:
    """Each folder at and under `place`, before those in it."""
    with contextlib.suppress(OSError), reach(place, exact=True) as (above, name):
        yield from _folders(above, str(name), f"{path}/", skip, _MAX_DEPTH)


def _folders(above: int | None, name: str, path: str, skip: Skip, depth: int) -> Iterator[Listing]:
    try:
        folder = os.open(name, _FOLDER, dir_fd=above) if depth else None
    except PermissionError:
        folder = None
    if folder is None:
        yield Listing(path, os.lstat(name, dir_fd=above), None)
        return
    try:
        status = os.fstat(folder)
        with os.scandir(folder) as listed:
            entries = [it for it in listed if not skip(path, it.name)]
        yield Listing(path, status, entries)
        for it in entries:
            if it.is_dir(follow_symlinks=False):
                with contextlib.suppress(OSError):
                    yield from _folders(folder, it.name, f"{path}{it.name}/", skip, depth - 1)
    finally:
        os.close(folder)
