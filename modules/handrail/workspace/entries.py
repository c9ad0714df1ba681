"""What a checkpoint knows of one path, and how a folder's entries are stored.

A path is relative to the workspace, or `/RUN_ID/name` for a file in a run's folder, which no workspace can have.
"""

import hashlib
import os
import stat
from collections.abc import Iterator, Mapping
from typing import NamedTuple

MAX_FILE_BYTES = 20_000_000
UNSTORED = "!"
"""Begins the id of what is too large to store or can't be read. The rest of that id changes when the file does."""


class Entry(NamedTuple):
    mode: int
    """As `stat` gives it: the type and all permissions."""
    id: str
    """Of a file's content, a link's target or a folder's listing. In a `Change`, a folder has none."""
    size: int = 0

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_stored(self) -> bool:
        return not self.id.startswith(UNSTORED)

    @property
    def alone(self) -> "Entry":
        """A folder without regard to what it holds."""
        return Entry(self.mode, "") if self.is_folder and self.is_stored else self


class Change(NamedTuple):
    path: str
    old: Entry | None
    new: Entry | None

    @property
    def in_run_dir(self) -> bool:
        return self.path.startswith("/")

    @property
    def is_stored(self) -> bool:
        return all(it.is_stored for it in (self.old, self.new) if it)

    @property
    def inverse(self) -> "Change":
        return Change(self.path, self.new, self.old)

    @property
    def of_files(self) -> "Change | None":
        """The change as git would see it, to which a folder is nothing. None if that leaves no change."""
        old, new = (None if it and it.is_folder and it.is_stored else it for it in (self.old, self.new))
        return Change(self.path, old, new) if old != new else None


def unstored_id(status: os.stat_result) -> str:
    version = repr((status.st_ctime_ns, status.st_mtime_ns, status.st_size))
    return UNSTORED + hashlib.sha256(version.encode()).hexdigest()[:40]


def files_only(changes: list[Change]) -> list[Change]:
    return [found for change in changes if (found := change.of_files)]


def shown(path: str) -> str:
    """The path as one line of printable text."""
    if path.startswith("/"):
        path = "/".join(("$RUN_DIR", *path.split("/")[2:]))
    text = os.fsencode(path).decode(errors="backslashreplace")
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def within(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def folders_above(path: str) -> Iterator[str]:
    """The folders around a path, the nearest first, without the workspace itself."""
    while path := path.rpartition("/")[0]:
        yield path


def write_listing(entries: Mapping[str, Entry]) -> bytes:
    return os.fsencode("".join(f"{it.mode:o} {it.id} {it.size} {name}\0" for name, it in sorted(entries.items())))


def read_listing(data: bytes) -> dict[str, Entry]:
    rows = (line.split(" ", 3) for line in os.fsdecode(data).split("\0")[:-1])
    return {name: Entry(int(mode, 8), id, int(size)) for mode, id, size, name in rows}
