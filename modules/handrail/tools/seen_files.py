"""What one agent has seen of each file, so that it replaces no text that it never saw."""

from collections import defaultdict
from collections.abc import Collection
from typing import Literal

from handrail.base.values import Value

Knowledge = Literal["unread", "changed", "partial", "whole"]


class FileSeen(Value):
    """Logged with the result of a call that read or wrote a file."""

    path: str
    fingerprint: str
    """A hash of the whole file, as the call left it."""
    lines: tuple[int, int] | None = None
    """The first and the last line that a read showed in full. None for a write or an edit."""
    at_end: bool = False
    """Whether the last of `lines` is the last of the file."""
    edited_from: str | None = None
    """The file's fingerprint before an edit."""


class SeenFiles:
    """Part of a thread's state, folded from its log."""

    def __init__(self) -> None:
        self._entries: defaultdict[str, list[tuple[str, int, FileSeen]]] = defaultdict(list)

    def add(self, call_key: str, reply_seq: int, seen: FileSeen) -> None:
        self._entries[seen.path].append((call_key, reply_seq, seen))

    def keep_only(self, call_keys: Collection[str]) -> None:
        """Forget the other calls. After a compaction the model has only a summary, and can't write a file from it."""
        for entries in self._entries.values():
            entries[:] = [(key, seq, seen) for key, seq, seen in entries if key in call_keys]

    def knowledge(self, path: str, fingerprint: str, reply_seq: int) -> Knowledge:
        """How well the model knew this version of the file when it wrote the reply at `reply_seq`."""
        whole: set[str] = set()
        pages: defaultdict[str, list[FileSeen]] = defaultdict(list)
        for _, written_at, seen in self._entries.get(path, ()):
            if seen.lines is None:
                if seen.edited_from is None or seen.edited_from in whole:
                    whole.add(seen.fingerprint)
            # The result of a read in the same reply came too late to shape the write.
            elif written_at < reply_seq:
                pages[seen.fingerprint].append(seen)
                if _cover_the_file(pages[seen.fingerprint]):
                    whole.add(seen.fingerprint)
        if fingerprint in whole:
            return "whole"
        return "partial" if fingerprint in pages else "changed" if whole or pages else "unread"


def _cover_the_file(pages: list[FileSeen]) -> bool:
    reached = 0
    for (first, last), at_end in sorted((page.lines, page.at_end) for page in pages if page.lines):
        if first > reached + 1:
            return False
        if at_end:
            return True
        reached = max(reached, last)
    return False
