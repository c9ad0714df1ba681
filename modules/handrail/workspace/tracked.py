"""What a repository tracks, from git's index. libgit2 can't read one that is split, sparse or uses SHA-256."""

import os
import struct
from bisect import bisect_left
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from handrail.base.files import read_small

_MAX_BYTES = 500_000_000
_STATUS_BYTES = 40
_HAS_MORE_FLAGS = 0x40
_MODE_AT, _SUBMODULE = 24, (0o160000).to_bytes(4)


class Tracked:
    """There are no paths in an index that can't be read. A split one may still have those that were lately removed."""

    def __init__(self, index: Path, hash_bytes: int) -> None:
        self.entries: dict[bytes, bytes] = {}
        """For each path, the file's status when git last read it, and then the id of its content."""
        with suppress(ValueError, IndexError, struct.error):
            entries, shared = _read(index, hash_bytes)
            if any(shared):
                entries = _read(index.with_name(f"sharedindex.{shared.hex()}"), hash_bytes)[0] | entries
            self.entries = entries

    @cached_property
    def _paths(self) -> list[bytes]:
        return sorted(self.entries)

    def __contains__(self, path: object) -> bool:
        """A folder's path ends in a slash. It is tracked if it holds a tracked file, or is a submodule."""
        assert isinstance(path, str)
        whole = os.fsencode(path)
        name = whole.removesuffix(b"/")
        return self._first_from(name) == name or (name != whole and self._first_from(whole).startswith(whole))

    def _first_from(self, path: bytes) -> bytes:
        at = bisect_left(self._paths, path)
        return self._paths[at] if at < len(self._paths) else b""


def submodules_among(entries: dict[bytes, bytes]) -> dict[bytes, str]:
    """The commit of each."""
    return {
        path: it[_STATUS_BYTES:].hex() for path, it in entries.items() if path and it.startswith(_SUBMODULE, _MODE_AT)
    }


def _read(index: Path, hash_bytes: int) -> tuple[dict[bytes, bytes], bytes]:
    """The entries, and the hash of the shared index that has the rest. See `man gitformat-index`."""
    data = read_small(index, _MAX_BYTES) or b""
    signature, version, count = struct.unpack_from(">4sII", data)
    if signature != b"DIRC":
        raise ValueError
    entries, path, at = dict[bytes, bytes](), b"", 12
    for _ in range(count):
        flags = at + _STATUS_BYTES + hash_bytes
        entry, start = data[at:flags], flags + (4 if data[flags] & _HAS_MORE_FLAGS else 2)
        if version < 4:
            end = data.index(0, start)
            path, at = data[start:end], end + 8 - (end - at) % 8
        else:  # A number says how much to drop from the end of the path before.
            dropped = data[start] & 127
            if data[start] > 127:
                start += 1
                dropped = (dropped + 1 << 7) + data[start]
            end = data.index(0, start + 1)
            path, at = (path[: len(path) - dropped] + data[start + 1 : end])[:4096], end + 1
        entries[path] = entry
    while at < len(data) - hash_bytes:
        extension, size = struct.unpack_from(">4sI", data, at)
        if extension == b"link":
            return entries, data[at + 8 : at + 8 + hash_bytes]
        at += 8 + size
    return entries, b""
