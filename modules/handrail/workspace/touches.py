"""The touch log: the paths that one call set out to write, so that its changes can be told from other people's.

It is a file, because it has to outlast a kill. The keeper writes it too, so this imports nothing of Handrail.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

WAITING = b"waiting"
"""The call has not begun. It adds to the log before it writes anything."""
COMPLETE = b"complete"
"""From here on, every path is logged before it is written."""
INCOMPLETE = b"incomplete"
"""The call may have written paths that are not in the log."""
ENDED = b"ended"
"""The call can write nothing more."""


class Touches(NamedTuple):
    paths: frozenset[str] | None
    """Real, absolute paths, or None if they are not known. One that ends in a slash covers all that is under it."""
    ended_ns: int | None
    """When the call ended, by the file system's clock. None if it is still going, or was killed."""


def note(log: str | Path | None, *entries: bytes) -> None:
    """Each entry is an absolute path, or one of the words above."""
    if log and entries:
        with open(log, "ab") as file:
            file.write(b"".join(entry + b"\0" for entry in entries))


@contextlib.contextmanager
def noting(log: str | Path | None, *first: bytes) -> Iterator[None]:
    """Begin the log with `first`, and end it after the block. A full disk does not fail work that is already done."""
    note(log, *first)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            note(log, ENDED)


def read_touches(log: Path) -> Touches:
    try:
        entries, written = log.read_bytes().split(b"\0")[:-1], log.stat().st_mtime_ns
    except FileNotFoundError:
        return Touches(None, None)
    known = entries in ([WAITING], [WAITING, ENDED]) or (COMPLETE in entries and INCOMPLETE not in entries)
    paths = frozenset(os.fsdecode(it) for it in entries if it.startswith(b"/")) if known else None
    return Touches(paths, written if entries[-1:] == [ENDED] else _renamed_at(entries))


def leaving(draft: os.stat_result) -> bytes:
    """The entry to put after a path when the call's last act is to rename this draft to it."""
    return b"leaving %d %d %d %o" % (draft.st_ino, draft.st_mtime_ns, draft.st_size, draft.st_mode)


def _renamed_at(entries: list[bytes]) -> int | None:
    """For a call that was killed just after that rename: when it was, unless the file has been changed since."""
    with contextlib.suppress(OSError):
        if entries and entries[-1].startswith(b"leaving ") and leaving(now := os.lstat(entries[-2])) == entries[-1]:
            return now.st_ctime_ns
    return None
