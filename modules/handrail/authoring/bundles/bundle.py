"""The `.flow.zip` format: `manifest.json`, the folder under `workflow/`, and library agents as `agents/NAME[@3].md`.

The manifest holds only what zipping again can lose: which files are executable, and how their names are spelt.
"""

import io
import json
import re
import stat
import struct
import unicodedata
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from handrail.authoring.agent_library import AGENT_NAME
from handrail.base.errors import TooLargeError, UsageError
from handrail.base.text import encodable
from handrail.base.values import Value, explain
from handrail.workflow.files import FILE_NAME, IGNORED, MAX_ENTRIES, MAX_FOLDER_BYTES, MAX_FOLDER_DEPTH, MAX_TEXT_BYTES
from handrail.workflow.folder import File, Files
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

SUFFIX = ".flow.zip"
FORMAT = 1

_MANIFEST, _WORKFLOW, _AGENTS = "manifest.json", "workflow/", "agents/"
_AGENT_FILE = re.compile(rf"{_AGENTS}({AGENT_NAME.pattern}(?:@[1-9][0-9]{{0,8}})?)\.md")
_MAX_AGENTS_BYTES = 4 * MAX_TEXT_BYTES
_MAX_MANIFEST_BYTES = 4 * MAX_TEXT_BYTES


class BadBundleError(UsageError):
    code = "bad_bundle"


def is_litter(path: str) -> bool:
    """What an operating system or a tool leaves in a folder."""
    return any(part in _LITTER or part.startswith("._") for part in path.split("/"))


class Archive:
    """A zip file from a stranger. Every entry is checked before any is unpacked, and only into memory."""

    def __init__(self, data: bytes) -> None:
        if len(data) > MAX_ARCHIVE_BYTES:
            raise TooLargeError("The bundle is larger than 30 MB, which is more than a workflow can hold.")
        # Even listing a million entries takes seconds. The margin is for litter, and for zip files inside.
        if data.count(_ENTRY_MARK) > 20 * MAX_ENTRIES:
            raise _too_many()
        try:
            self._zip = zipfile.ZipFile(io.BytesIO(data))
        except _DAMAGE:
            raise BadBundleError("This is not a zip file, or it is damaged. Get the bundle again.") from None
        named = [(_checked_path(entry), entry) for entry in self._zip.infolist()]
        files = [(path, entry) for path, entry in named if not (entry.filename.endswith("/") or is_litter(path))]
        if len(files) > 2 * MAX_ENTRIES:
            raise _too_many()
        _check_distinct(path for path, _ in files)
        self._check_directory(data)
        self.entries = dict(files)
        """The files, without litter."""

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

    def read(self, names: dict[str, str], room: int, too_large: str) -> dict[str, bytes]:
        """Each of these entries under its new name. Stops at `room` real bytes, whatever sizes the archive claims."""
        contents = {}
        for path, name in names.items():
            try:
                with self._zip.open(self.entries[path]) as file:
                    contents[name] = file.read(room + 1)
            except _DAMAGE:
                raise BadBundleError(f"{code(path)} in the bundle is damaged. Get the bundle again.") from None
            room -= len(contents[name])
            if room < 0:
                raise TooLargeError(too_large)
        return contents


def _too_many() -> TooLargeError:
    return TooLargeError(f"The bundle holds more than {MAX_ENTRIES:,} files and folders, which is a workflow's limit.")


def _check_distinct(paths: Iterable[str]) -> None:
    """Also where a disk ignores case and accents' encoding, as macOS does."""
    files, folders = set[str](), set[str]()
    for path in paths:
        key = _composed(path).casefold()
        above = {key[: found.start()] for found in re.finditer("/", key)}
        if key in files or key in folders or not files.isdisjoint(above):
            raise BadBundleError(f"The bundle has two entries for {code(path)}, if case is ignored. Keep one.")
        files.add(key)
        folders |= above
        if len(folders) > 2 * MAX_ENTRIES:
            raise _too_many()


def _spelt(path: str) -> str:
    return code(path if path.isprintable() else ascii(path)[1:-1])


def _path_fault(path: str) -> str | None:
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
    fault = _path_fault(path) if encodable(path) == path else "is not in UTF-8. Zip it with UTF-8 names, or rename it"
    if kind not in (0, stat.S_IFREG, stat.S_IFDIR):
        fault = "is a link or a device. A bundle holds only ordinary files"
    elif entry.flag_bits & _ENCRYPTED:
        fault = "is encrypted. Zip it without a password"
    elif entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # Python can't stop the other methods at a limit.
        fault = "is packed with an unusual method. Zip it with Deflate"
    if fault:
        raise BadBundleError(f"The bundle is refused: {_spelt(path)} {fault}.")
    return "/".join(part for part in path.split("/") if part not in ("", "."))


class Manifest(Value):
    format: int
    files: list[str] = []
    """The paths of the files in the archive."""
    executable: list[str] = []


@dataclass(frozen=True)
class Bundle:
    files: Files
    agents: dict[str, bytes]
    """Each agent's file, by the name that the stages use: `name` or `name@3`."""
    strays: tuple[str, ...] = ()
    """Entries that are no part of the format."""
    left_out: tuple[str, ...] = ()
    """What an export kept back of the folder: files that may hold secrets, and `.git`."""


def pack(bundle: Bundle) -> bytes:
    """The same bundle gives the same bytes. One that could not be imported is refused here."""
    entries = {_WORKFLOW + path: file for path, file in sorted(bundle.files.items())}
    entries |= {f"{_AGENTS}{name}.md": File(text) for name, text in sorted(bundle.agents.items())}
    for path in entries:
        if fault := _path_fault(path):
            raise UsageError(f"{_spelt(path.removeprefix(_WORKFLOW))} {fault}. Rename it.")
    executable = [path for path, file in entries.items() if file.is_executable]
    manifest = Manifest(format=FORMAT, files=list(entries), executable=executable)
    entries = {_MANIFEST: File(manifest.model_dump_json(indent=2).encode() + b"\n"), **entries}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, file in entries.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | (0o755 if file.is_executable else 0o644)) << 16
            archive.writestr(entry, file.content, zipfile.ZIP_DEFLATED)
    unpack(buffer.getvalue())
    return buffer.getvalue()


def unpack(data: bytes) -> Bundle:
    archive = Archive(data)
    root = _root(archive.entries)
    listed = archive.read({root + _MANIFEST: _MANIFEST}, _MAX_MANIFEST_BYTES, "The bundle's manifest is too large.")
    manifest = _manifest(listed[_MANIFEST])
    executable = set(manifest.executable)
    # Each name by its composed form, since macOS stores an accented letter as two characters.
    spelling = {_composed(it): it for it in manifest.files[: 2 * MAX_ENTRIES] if not it.isascii() and _is_plain(it)}
    paths = {entry: entry.removeprefix(root) for entry in archive.entries if entry.startswith(root)}
    paths = {entry: spelling.get(_composed(path), path) for entry, path in paths.items()}
    _check_distinct(paths.values())
    own = {entry: path.removeprefix(_WORKFLOW) for entry, path in paths.items() if path.startswith(_WORKFLOW)}
    if len({*own.values(), *(str(above) for path in own.values() for above in Path(path).parents[:-1])}) > MAX_ENTRIES:
        raise _too_many()
    if FILE_NAME not in own.values():
        raise BadBundleError(f"The bundle has no {code(_WORKFLOW + FILE_NAME)}. Export it again.")
    named = {entry: found[1] for entry, path in paths.items() if (found := _AGENT_FILE.fullmatch(path))}
    files = archive.read(own, MAX_FOLDER_BYTES, "The bundle unpacks to more than 20 MB, which is a workflow's limit.")
    return Bundle(
        {path: File(content, _WORKFLOW + path in executable) for path, content in sorted(files.items())},
        archive.read(named, _MAX_AGENTS_BYTES, "The bundle's agents unpack to more than 4 MB."),
        tuple(sorted(archive.entries.keys() - own.keys() - named.keys() - {root + _MANIFEST})),
    )


def _root(paths: Iterable[str]) -> str:
    """Zipping the unpacked folder wraps everything in it."""
    roots = [path.removesuffix(_MANIFEST) for path in paths if path.rpartition("/")[2] == _MANIFEST]
    if not roots:
        raise BadBundleError(f"This zip file is not a bundle: it has no {_MANIFEST}. Make one with `handrail export`.")
    root = min(roots, key=len)
    if not all(other.startswith(root) for other in roots):
        raise BadBundleError("This zip file holds several bundles. Zip and import each by itself.")
    return root


def _manifest(content: bytes) -> Manifest:
    try:
        data = json.loads(content)
    except (ValueError, RecursionError):
        raise BadBundleError(f"The bundle's {_MANIFEST} is not JSON. Export it again.") from None
    version = data.get("format") if isinstance(data, dict) else None
    if type(version) is not int or version < 1:
        raise BadBundleError(f"The {_MANIFEST} has no `format` number, so this is not a bundle of Handrail's.")
    if version > FORMAT:
        raise BadBundleError(
            f"The bundle is in format {code(version)}, and this version reads {FORMAT}. Upgrade Handrail."
        )
    try:
        return Manifest.model_validate({key: data[key] for key in Manifest.model_fields if key in data})
    except ValidationError as error:
        raise BadBundleError(f"The bundle's {_MANIFEST} is wrong: {explain(error)[:300]}.") from None


def _is_plain(path: str) -> bool:
    return not (_path_fault(path) or is_litter(path) or {"", "."} & set(path.split("/")))


def _composed(path: str) -> str:
    return unicodedata.normalize("NFC", path)
