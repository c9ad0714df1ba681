"""Listing the files of a folder for `verify`, at about the cost of one `lstat` each. It runs no program.

A file counts if git tracks it or would not ignore it. Its id is taken from git's index only if its change time, which
no program can set back, its inode and its size are those that the index has. No flag of the index and no setting has a
say. The files that changed last are read all the same, and so is every file where a filter could have fed the index.
"""

import heapq
import os
import re
import stat
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from handrail.base.repository import is_checkout, project_folders
from handrail.receipts.listing import LINK, RECEIPTS, is_under, mode_of, with_lf
from handrail.workspace.blobs import blob_id, blob_id_of
from handrail.workspace.descriptors import reach
from handrail.workspace.entries import MAX_FILE_BYTES
from handrail.workspace.git_folders import GitFolders

if TYPE_CHECKING:
    from handrail.workspace.ignoring import Rules

_ENTRY = struct.Struct(">II12xI12xI20s")
"""Of an entry of the index: the change time in seconds and nanoseconds, the inode, the size and the id."""
_LOW = 0xFFFFFFFF
_LATEST_FILES, _LATEST_BYTES = 100, 2_000_000
_UNREADABLE = b"unreadable"
_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW

LazyRules = Callable[[], "Rules"]
"""A clean checkout has no untracked file, so it is spared the reading of its ignore files."""


class _Index(NamedTuple):
    entries: dict[bytes, bytes]
    """By their paths from the workspace."""
    folders: set[bytes]
    trusted_before: int
    """A file that changed at this time or later is read."""


_NO_INDEX = _Index({}, set(), 0)


class Checkout:
    def __init__(self, workspace: Path, *, reads_all: bool = False, skipped: Path | None = None) -> None:
        """`skipped` is the data folder, which may lie in the workspace."""
        self.workspace = workspace = Path(os.path.realpath(workspace))
        self.top = project_folders(workspace)[0]
        self.files: dict[bytes, bytes] = {}
        self.untracked: set[bytes] = set()
        self.submodules: dict[bytes, str] = {}
        """The commit that the index has for each."""
        self._root, self._reads_all = os.fsencode(os.path.join(workspace, "")), reads_all
        self._skipped = os.fsencode(skipped or "").removeprefix(self._root)
        self._indexed: list[dict[bytes, bytes]] = []
        self._trusted: list[tuple[int, int, bytes]] = []
        """The change time and the size of each file whose id came from the index."""
        above = b"" if self.top == workspace else os.fsencode(f"{workspace.relative_to(self.top)}/")
        index = self._index(self.top, above, b"") if is_checkout(self.top) else _NO_INDEX
        self._visit(b"", index, cache(partial(_rules_at_top, workspace)))
        room = _LATEST_BYTES
        for _, size, path in heapq.nlargest(_LATEST_FILES, self._trusted):
            if size <= room:
                room -= size
                self._add_read(path)

    def read(self, path: bytes, as_written: bytes) -> list[bytes]:
        """The entries that the file's bytes could stand for, git's own first. Empty if there is no such file.

        `as_written` is the id that the file had in the run's workspace, if git converts its line ends. The path
        may come from a stranger's receipt, so it can't lead out of the workspace or through a link.
        """
        if is_under(path, RECEIPTS) or not {b"", b".", b"..", b".git"}.isdisjoint(path.split(b"/")):
            return []
        with suppress(OSError), reach(os.fsdecode(self._root + path), exact=True):
            return self._read(path, as_written.decode(errors="replace"))
        return []

    def _visit(self, folder: bytes, index: _Index, rules: LazyRules) -> None:
        entries, files, trusted, inner = index.entries, self.files, self._trusted, list[bytes]()
        try:
            handle = os.open(self._root + folder, _OPEN_FOLDER)
        except PermissionError:
            files[folder] = _UNREADABLE
            return
        try:
            for name in os.listdir(self._root + folder):
                try:
                    status = os.lstat(name, dir_fd=handle)
                except FileNotFoundError:
                    continue
                path, mode = folder + name, status.st_mode
                if stat.S_ISDIR(mode):
                    inner += [path] * (name != b".git")
                elif entry := entries.get(path):
                    seconds, nanoseconds, inode, size, blob = _ENTRY.unpack_from(entry)
                    if (
                        seconds * 1_000_000_000 + nanoseconds == (changed := status.st_ctime_ns) < index.trusted_before
                        and inode == status.st_ino & _LOW
                        and size == status.st_size
                    ):
                        files[path] = b"%s %s" % (mode_of(mode), blob.hex().encode())
                        trusted.append((changed, size, path))
                    else:
                        self._add_read(path)
                elif not (name == b".git" or rules().match(os.fsdecode(self._root + path))):
                    self.untracked.add(path)
                    self._add_read(path)
        finally:
            os.close(handle)
        for path in inner:
            if path not in (RECEIPTS, self._skipped):
                self._enter(path, index, rules)

    def _enter(self, path: bytes, index: _Index, rules: LazyRules) -> None:
        whole = os.fsdecode(self._root + path + b"/")
        is_tracked = path in index.folders or path in index.entries
        if not is_tracked and rules().match(whole):
            return
        if path not in index.folders and is_checkout(Path(whole)):
            index, inside = self._index(Path(whole), b"", path + b"/"), partial(_rules_of_repository, whole)
        else:
            inside = partial(_rules_inside, rules, whole)
        self._visit(path + b"/", index, cache(inside))

    def _index(self, top: Path, above: bytes, below: bytes) -> _Index:
        """`above` leads from the repository's top to the workspace, and `below` from the workspace to the top."""
        folders = GitFolders.at(top)
        tracked = folders.tracked()

        def moved(path: bytes) -> bytes:
            return below + path.removeprefix(above)

        entries = tracked.entries
        if above or below:
            entries = {moved(path): it for path, it in entries.items() if path.startswith(above)}
        named = {os.fsencode(path): commit for path, commit in tracked.submodules().items()}
        self.submodules |= {moved(path): commit for path, commit in named.items() if path.startswith(above)}
        self._indexed.append(entries)
        parents, pending = set[bytes](), {path.rpartition(b"/")[0] for path in entries}
        while pending := pending - parents:
            parents |= pending
            pending = {path.rpartition(b"/")[0] for path in pending}
        has_filters = re.search(rb"(?i)\[(filter|include)|attributesfile|objectformat", folders.settings())
        if self._reads_all or has_filters or (folders.common / "info/attributes").exists() or not entries:
            return _Index(entries, parents, 0)
        return _Index(entries, parents, (folders.own / "index").stat().st_ctime_ns)

    def _add_read(self, path: bytes) -> None:
        try:
            if found := self._read(path):
                self.files[path] = found[0]
        except FileNotFoundError:
            self.files.pop(path, None)
        except OSError:
            self.files[path] = _UNREADABLE

    def _read(self, path: bytes, as_written: str = "") -> list[bytes]:
        status = os.lstat(whole := self._root + path)
        if stat.S_ISLNK(status.st_mode):
            return [b"%s %s" % (LINK, blob_id(os.readlink(whole)).encode())]
        if not stat.S_ISREG(status.st_mode):
            return []
        with open(os.open(whole, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
            if status.st_size > MAX_FILE_BYTES:
                ids = [blob_id_of(file, status.st_size)]
            else:
                ids = [blob_id(data := file.read())]
                if converted := with_lf(data):
                    stored = blob_id(converted)
                    ids = [stored] * (ids == [as_written] or self._has_stored(path, len(data), stored)) + ids
        return [b"%s %s" % (mode_of(status.st_mode), it.encode()) for it in ids]

    def _has_stored(self, path: bytes, size: int, blob: str) -> bool:
        """Whether git has stored that content for a file of this size."""
        return any(
            _ENTRY.unpack_from(it[path])[3:] == (size, bytes.fromhex(blob)) for it in self._indexed if path in it
        )


def _rules_at_top(workspace: Path) -> "Rules":
    from handrail.workspace.ignoring import rules_above

    return rules_above(workspace, confined=False).inside(os.path.join(workspace, ""), exact=True)


def _rules_inside(outer: LazyRules, folder: str) -> "Rules":
    return outer().for_tracked_only(folder) if outer().match(folder) else outer().inside(folder, exact=True)


def _rules_of_repository(top: str) -> "Rules":
    from handrail.workspace.ignoring import repository_rules

    return repository_rules(Path(top)).inside(top, exact=True)
