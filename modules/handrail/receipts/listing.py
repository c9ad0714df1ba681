"""A list of files as git would commit them, its digest, and the packed form in which a receipt holds their names."""

import base64
import hashlib
import stat
import zlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

from handrail.receipts.envelope import NoReceipt

RECEIPTS = b".handrail/receipts"
"""No list has what is in this folder, so that a receipt can be committed with its change."""
FILE, EXECUTABLE, LINK, SUBMODULE = b"100644", b"100755", b"120000", b"160000"

_MODES = {b"f": FILE, b"x": EXECUTABLE, b"l": LINK}
_LETTERS = {mode: letter for letter, mode in _MODES.items()}
_HINT_DIGITS = 6
_MAX_UNPACKED = 100_000_000
_MOST_FILES = 1_000_000

Listing = dict[bytes, bytes]
"""For each path, git's mode and the id of its content, as in `100644 e69de29…`."""


class Hint(NamedTuple):
    """Enough of a file's entry to name it if it differs. Only the digest proves that none does."""

    start: bytes
    """Its entry begins with this."""
    as_written: bytes = b""
    """The id of its bytes in the run's workspace, if git stores it with other line ends."""


def mode_of(mode: int) -> bytes:
    return LINK if stat.S_ISLNK(mode) else EXECUTABLE if mode & stat.S_IXUSR else FILE


def with_lf(data: bytes) -> bytes | None:
    """What git stores for a text whose line ends it converts. None if that is the same, or this is no text."""
    return data.replace(b"\r\n", b"\n") if b"\r\n" in data and b"\0" not in data else None


def is_under(path: bytes, folder: bytes) -> bool:
    return path == folder or path.startswith(folder + b"/")


def digest_of(listing: Listing) -> str:
    """The SHA-256 of what `git ls-tree -rz --format='%(objectmode) %(objectname)%x09%(path)'` prints for them."""
    paths = sorted(listing)
    lines = map(b"\t".join, zip(map(listing.__getitem__, paths), paths, strict=True))
    return hashlib.sha256(b"\0".join([*lines, b""])).hexdigest()


def split(listing: Listing, submodules: Collection[bytes]) -> dict[bytes, Listing]:
    """The files by the innermost submodule that holds them, and those of none under the empty name."""
    parts, innermost_first = {it: Listing() for it in (b"", *submodules)}, sorted(submodules, reverse=True)
    starts = tuple(it + b"/" for it in innermost_first)
    if not starts:
        return {b"": listing}
    for path, entry in listing.items():
        holder = next(it[:-1] for it in starts if path.startswith(it)) if path.startswith(starts) else b""
        parts[holder][path.removeprefix(holder + b"/")] = entry
    return parts


def pack(listing: Listing, as_written: Mapping[bytes, bytes]) -> str:
    """All paths and then all hints, since each kind compresses better by itself."""
    paths = sorted(listing)
    hints = (_LETTERS[listing[it][:6]] + listing[it][7 : 7 + _HINT_DIGITS] + as_written.get(it, b"") for it in paths)
    return base64.b64encode(zlib.compress(b"\0".join([*paths, *hints]), 9)).decode()


def unpack(text: str) -> dict[bytes, Hint]:
    try:
        stream = zlib.decompressobj()
        data = stream.decompress(base64.b64decode(text, validate=True), _MAX_UNPACKED)
        if not stream.eof or data.count(0) > 2 * _MOST_FILES:
            raise ValueError
        fields, end = data.split(b"\0") if data else [], 1 + _HINT_DIGITS
        rows = zip(fields[: len(fields) // 2], fields[len(fields) // 2 :], strict=True)
        return {path: Hint(b"%s %s" % (_MODES[it[:1]], it[1:end]), it[end:]) for path, it in rows}
    except (ValueError, KeyError, zlib.error):
        raise NoReceipt("its list of files is damaged") from None
