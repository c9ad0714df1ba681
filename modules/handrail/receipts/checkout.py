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
from binascii import hexlify
from bisect import bisect_left
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from handrail.base.repository import is_checkout, project_folders
from handrail.receipts.listing import LINK, RECEIPTS, is_under, mode_of, with_lf
from handrail.workspace.blobs import blob_id, blob_id_of
from handrail.workspace.descriptors import reach
from handrail.workspace.entries import MAX_FILE_BYTES
from handrail.workspace.git_folders import GitFolders
from handrail.workspace.tracked import submodules_among

if TYPE_CHECKING:
    from handrail.workspace.ignoring import Rules

_ENTRY = struct.Struct(">II12xI12xI20s")
"""Of an entry of the index: the change time in seconds and nanoseconds, the inode, the size and the id."""
_LOW, _KIND = 0xFFFFFFFF, 0o170000
_LATEST_FILES, _LATEST_BYTES = 100, 2_000_000
_UNREADABLE = b"unreadable"
_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_MODES = {mode: mode_of(mode) + b" " for mode in (0o100644, 0o100755, 0o100664, 0o100775, 0o100600, 0o100700)}
"""Looking up the usual ones is quicker."""


class _Ignored:
    """A folder's ignore rules, read when they are first asked for. A clean checkout never asks."""

    def __init__(self, folder: str, outer: "_Ignored | None" = None, *, is_repository: bool = False) -> None:
        self._folder, self._outer, self._is_repository = folder, outer, is_repository

    @cached_property
    def rules(self) -> "Rules":
        from handrail.workspace.ignoring import repository_rules, rules_above

        if self._outer is None:
            top = Path(self._folder)
            rules = repository_rules(top) if self._is_repository else rules_above(top, confined=False)
        elif (rules := self._outer.rules).match(self._folder):
            return rules.for_tracked_only(self._folder)
        return rules.inside(self._folder, exact=True)


class _Index(NamedTuple):
    entries: dict[bytes, bytes]
    """By their paths from the workspace."""
    paths: list[bytes]
    """Sorted."""
    trusted_before: int
    """A file that changed at this time or later is read."""

    def has_files_in(self, folder: bytes) -> bool:
        at = bisect_left(self.paths, folder)
        return at < len(self.paths) and self.paths[at].startswith(folder)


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
        self._trusted: dict[bytes, int] = {}
        """The change time of each file whose id came from the index."""
        above = b"" if self.top == workspace else os.fsencode(f"{workspace.relative_to(self.top)}/")
        index = self._index(self.top, above, b"") if is_checkout(self.top) else _Index({}, [], 0)
        self._visit(b"", index, _Ignored(os.fsdecode(self._root)))
        for entries in self._indexed:
            self.submodules |= submodules_among({path: entries[path] for path in entries.keys() - self.files.keys()})
        room = _LATEST_BYTES
        for path in heapq.nlargest(_LATEST_FILES, self._trusted, key=self._trusted.__getitem__):
            if (size := os.lstat(self._root + path).st_size) <= room:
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

    def _visit(self, folder: bytes, index: _Index, ignored: _Ignored) -> None:
        """This loop is most of the time that `verify` takes."""
        (entries, _, before), files, trusted, inner = index, self.files, self._trusted, list[bytes]()
        try:
            handle = os.open(self._root + folder, _OPEN_FOLDER)
        except PermissionError:
            files[folder] = _UNREADABLE
            return
        lstat, unpack = os.lstat, _ENTRY.unpack_from
        try:
            for name in os.listdir(self._root + folder):
                try:
                    status = lstat(name, dir_fd=handle)
                except FileNotFoundError:
                    continue
                path, mode = folder + name, status.st_mode
                if mode & _KIND == stat.S_IFDIR:
                    inner += [path] * (name != b".git")
                elif entry := entries.get(path):
                    seconds, nanoseconds, inode, size, blob = unpack(entry)
                    if (
                        seconds * 1_000_000_000 + nanoseconds == (changed := status.st_ctime_ns) < before
                        and inode == status.st_ino & _LOW
                        and size == status.st_size
                    ):
                        files[path] = (_MODES.get(mode) or mode_of(mode) + b" ") + hexlify(blob)
                        trusted[path] = changed
                    else:
                        self._add_read(path)
                elif name != b".git" and not ignored.rules.match(os.fsdecode(self._root + path)):
                    self.untracked.add(path)
                    self._add_read(path)
        finally:
            os.close(handle)
        for path in inner:
            if path not in (RECEIPTS, self._skipped):
                self._enter(path + b"/", index, ignored)

    def _enter(self, folder: bytes, index: _Index, outer: _Ignored) -> None:
        whole = os.fsdecode(self._root + folder)
        if index.has_files_in(folder):
            self._visit(folder, index, _Ignored(whole, outer))
        elif folder[:-1] not in index.entries and outer.rules.match(whole):
            return
        elif is_checkout(Path(whole)):
            self._visit(folder, self._index(Path(whole), b"", folder), _Ignored(whole, is_repository=True))
        else:
            self._visit(folder, index, _Ignored(whole, outer))

    def _index(self, top: Path, above: bytes, below: bytes) -> _Index:
        """`above` leads from the repository's top to the workspace, and `below` from the workspace to the top."""
        folders = GitFolders.at(top)
        entries = folders.tracked().entries
        if above or below:
            entries = {below + path.removeprefix(above): it for path, it in entries.items() if path.startswith(above)}
        self._indexed.append(entries)
        has_filters = re.search(rb"(?i)\[(filter|include)|attributesfile|objectformat", folders.settings())
        if self._reads_all or has_filters or (folders.common / "info/attributes").exists() or not entries:
            return _Index(entries, sorted(entries), 0)
        return _Index(entries, sorted(entries), (folders.own / "index").stat().st_ctime_ns)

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
