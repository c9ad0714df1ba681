"""A zip file from a stranger. Every entry is checked before any is unpacked, and unpacking goes only into memory."""

import io
import re
import stat
import struct
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable

from handrail.base.errors import TooLargeError, UsageError
from handrail.base.text import encodable
from handrail.workflow.files import IGNORED, MAX_ENTRIES, MAX_FOLDER_DEPTH
from handrail.workflow.hints import code

MAX_ARCHIVE_BYTES = 30 * 1024 * 1024

_LITTER = IGNORED | {"__MACOSX", "Thumbs.db", "desktop.ini"}
_ENCRYPTED, _UTF8 = 0x1, 0x800
_ENTRY_MARK, _END_MARK = b"PK\x01\x02", b"PK\x05\x06"
_COUNTED_ELSEWHERE = 0xFFFF
_DAMAGE = (zipfile.BadZipFile, zlib.error, struct.error, EOFError, ValueError, OverflowError, NotImplementedError)
_LEAVES = re.compile(r"^/|(^|/)(\.\.(/|$)|[A-Za-z]:)")
# A wrapping folder or two, and the bundle's own.
_MAX_DEPTH = MAX_FOLDER_DEPTH + 4


class BadBundleError(UsageError):
    code = "bad_bundle"


def is_litter(path: str) -> bool:
    """What an operating system or a tool leaves in a folder."""
    return any(part in _LITTER or part.startswith("._") for part in path.split("/"))


class Archive:
    """`entries` has the files, without litter."""

    def __init__(self, data: bytes) -> None:
        if len(data) > MAX_ARCHIVE_BYTES:
            raise TooLargeError("The bundle is larger than 30 MB, which is more than a workflow can hold.")
        # Even listing a million entries takes seconds. The margin is for litter, and for zip files inside.
        if data.count(_ENTRY_MARK) > 20 * MAX_ENTRIES:
            raise too_many()
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except _DAMAGE:
            raise BadBundleError("This is not a zip file, or it is damaged. Get the bundle again.") from None
        named = [(_checked_path(entry), entry) for entry in self._zip.infolist()]
        files = [(path, entry) for path, entry in named if not (entry.filename.endswith("/") or is_litter(path))]
        if len(files) > 2 * MAX_ENTRIES:
            raise too_many()
        check_distinct(path for path, _ in files)
        self._check_directory(data)
        self.entries = dict(files)

    def _check_directory(self, data: bytes) -> None:
        """No checksum covers the list of entries, and damage to it could drop a file unnoticed."""
        try:
            [count] = struct.unpack_from("<H", data, data.rindex(_END_MARK) + 10)
            for entry in self._zip.infolist():
                self._zip.open(entry).close()
        except _DAMAGE:
            count = -1
        if count not in (len(self._zip.infolist()), _COUNTED_ELSEWHERE):
            raise BadBundleError("The bundle is damaged. Get it again.")

    def read(self, path: str, limit: int, too_large: str) -> bytes:
        """Stops at `limit` real bytes, whatever size the archive claims."""
        try:
            with self._zip.open(self.entries[path]) as file:
                content = file.read(limit + 1)
        except _DAMAGE:
            raise BadBundleError(f"{code(path)} in the bundle is damaged. Get the bundle again.") from None
        if len(content) > limit:
            raise TooLargeError(too_large)
        return content


def too_many() -> TooLargeError:
    return TooLargeError(f"The bundle holds more than {MAX_ENTRIES:,} files and folders, which is a workflow's limit.")


def check_distinct(paths: Iterable[str]) -> None:
    """Also where a disk ignores case and accents' encoding, as macOS does."""
    files, folders = set[str](), set[str]()
    for path in paths:
        key = unicodedata.normalize("NFC", path).casefold()
        above = {key[: found.start()] for found in re.finditer("/", key)}
        if key in files or key in folders or not files.isdisjoint(above):
            raise BadBundleError(f"The bundle has two entries for {code(path)}, if case is ignored. Keep one.")
        files.add(key)
        folders |= above
        if len(folders) > 2 * MAX_ENTRIES:
            raise too_many()


def spelt(path: str) -> str:
    return code(path if path.isprintable() else ascii(path)[1:-1])


def path_fault(path: str) -> str | None:
    if "\\" in path:
        return "has a backslash, with which it could leave the folder. Paths in a bundle use `/`"
    if _LEAVES.search(path):
        return "leaves the folder"
    if any(unicodedata.category(char) in ("Cc", "Cs") for char in path):
        return "has a character that no file name should have"
    parts = path.split("/")
    if len(parts) > _MAX_DEPTH or len(path.encode()) > 900 or any(len(part.encode()) > 255 for part in parts):
        return "is too long, or nested too deep"
    return None


def _checked_path(entry: zipfile.ZipInfo) -> str:
    path = entry.orig_filename
    if not entry.flag_bits & _UTF8:
        # macOS writes UTF-8 and does not say so.
        path = path.encode("cp437").decode(errors="surrogateescape")
    kind = stat.S_IFMT(entry.external_attr >> 16)
    fault = path_fault(path) if encodable(path) == path else "is not in UTF-8. Zip it with UTF-8 names, or rename it"
    if kind not in (0, stat.S_IFREG, stat.S_IFDIR):
        fault = "is a link or a device. A bundle holds only ordinary files"
    elif entry.flag_bits & _ENCRYPTED:
        fault = "is encrypted. Zip it without a password"
    elif entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # Python can't stop the other methods at a limit.
        fault = "is packed with an unusual method. Zip it with Deflate"
    if fault:
        raise BadBundleError(f"The bundle is refused: {spelt(path)} {fault}.")
    return "/".join(part for part in path.split("/") if part not in ("", "."))
