"""A backup's file: a gzipped tar of `manifest.json`, `database.sqlite` and the data folder under `files/`."""

import gzip
import io
import os
import shutil
import stat
import tarfile
import tempfile
import time
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import tomlkit
from pydantic import Field

from handrail.base.errors import StoreError, UsageError
from handrail.base.folders import SIGNING_KEY
from handrail.base.values import Value
from handrail.store.database_choice import MARK_FILE, SQLITE_FILE
from handrail.store.schema import VERSION
from handrail.workspace.checkpoints import CHECKPOINTS_FOLDER, LOCKS_FOLDER
from handrail.workspace.objects import CheckpointError, copy_objects

DATABASE, FILES, CONFIG = "database.sqlite", "files", "config.toml"
SCRATCH = ".upkeep-"
_MANIFEST = "manifest.json"
_FORMAT = 1
_LEFT_OUT = frozenset(
    {SQLITE_FILE, *(f"{SQLITE_FILE}-{it}" for it in ("wal", "shm", "journal", "commits")), "handrail.lock", MARK_FILE}
    | {"leases", "notes", "mcp", "sandbox", "handrail.log", "lost+found", LOCKS_FOLDER, "worktrees", SIGNING_KEY}
)
_WHOLE = ("pins", "runs", "users", "workflows")
"""Model weights in these are somebody's work, not a download."""
_CHUNK = 1 << 20
_DAMAGE = (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, FileExistsError, RecursionError)


class Manifest(Value):
    format: int
    version: int
    """The version of the database's schema."""
    made_at: float = Field(ge=0, lt=1e11)


def pack(stream: IO[bytes], home: Path, database: Path, excluded: set[Path]) -> int:
    """Write the archive, less the `excluded` paths, and return the number of files in it."""
    manifest = Manifest(format=_FORMAT, version=VERSION, made_at=time.time())
    with gzip.GzipFile("", "wb", 3, stream) as zipped, tarfile.open(fileobj=zipped, mode="w|") as tar:
        _add(tar, _MANIFEST, io.BytesIO(manifest.model_dump_json().encode()))
        with database.open("rb") as file:
            _add(tar, DATABASE, file)
        packer = _Packer(tar, excluded, database.parent)
        for name in sorted(filter(_is_kept, os.listdir(home))):
            # A link here is the operator's, to a library or a disk elsewhere.
            packer.add(Path(os.path.realpath(home / name)), f"{FILES}/{name}")
    return packer.files


class _Packer:
    """Adds files by descriptor, since an agent at work could put a link in place of a folder that was just seen."""

    def __init__(self, tar: tarfile.TarFile, excluded: set[Path], scratch: Path) -> None:
        self.files = 0
        self._tar, self._excluded, self._scratch = tar, excluded, scratch

    def add(self, path: Path, name: str, parent: int | None = None) -> None:
        if path in self._excluded or (path.suffix == ".gguf" and name.split("/")[1] not in _WHOLE):
            return None
        if os.path.dirname(name) == f"{FILES}/{CHECKPOINTS_FOLDER}":
            # From the notes of calls in flight, a restored copy would change files that have long since moved on.
            return self._add_checkpoints(path, name) if path.suffix == ".db" else None
        entry = str(path) if parent is None else path.name
        try:
            found = os.stat(entry, dir_fd=parent, follow_symlinks=False)
            if stat.S_ISLNK(found.st_mode):
                link = _member(name, tarfile.SYMTYPE, found)
                link.linkname = os.readlink(entry, dir_fd=parent)
                return self._tar.addfile(link)
            if not (stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode)):
                return None
            handle = os.open(entry, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=parent)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise StoreError(f"Can't back up {path} ({error.strerror}).") from error
        try:
            self._add_open(handle, path, name)
        finally:
            os.close(handle)

    def _add_checkpoints(self, path: Path, name: str) -> None:
        """A run may be writing the file, and a plain copy would then be of no single moment."""
        try:
            copy_objects(path, copy := self._scratch / path.name)
        except CheckpointError:
            if path.exists():
                raise
            return
        with copy.open("rb") as file:
            _add(self._tar, name, file)
        copy.unlink()
        self.files += 1

    def _add_open(self, handle: int, path: Path, name: str) -> None:
        if stat.S_ISDIR((found := os.fstat(handle)).st_mode):
            self._tar.addfile(_member(name, tarfile.DIRTYPE, found))
            for inner in sorted(os.listdir(handle)):
                self.add(path / inner, f"{name}/{inner}", handle)
            return
        # A member's size is written first, and the file may be changing.
        with (
            open(handle, "rb", closefd=False) as file,
            tempfile.SpooledTemporaryFile(_CHUNK, dir=str(self._scratch)) as copy,
        ):
            if name == f"{FILES}/{CONFIG}":
                copy.write(_without_database(file.read()))
            else:
                shutil.copyfileobj(file, copy)
            _add(self._tar, name, copy, found)
        self.files += 1


def _without_database(config: bytes) -> bytes:
    """A restored copy must not find its way to the original's database."""
    if "database_url" not in tomllib.loads(text := config.decode("utf-8-sig")):
        return config
    document = tomlkit.parse(text)
    del document["database_url"]
    return document.as_string().encode()


def _member(name: str, kind: bytes, found: os.stat_result | None) -> tarfile.TarInfo:
    member = tarfile.TarInfo(name)
    member.type = kind
    member.mode, member.mtime = (found.st_mode & 0o777, int(found.st_mtime)) if found else (0o600, int(time.time()))
    return member


def _add(tar: tarfile.TarFile, name: str, file: IO[bytes], found: os.stat_result | None = None) -> None:
    member = _member(name, tarfile.REGTYPE, found)
    member.size = file.seek(0, os.SEEK_END)
    file.seek(0)
    tar.addfile(member, file)


def _is_kept(name: str) -> bool:
    """Whether a name in the data folder goes in a backup. Case is ignored, as some disks ignore it."""
    return name.casefold() not in _LEFT_OUT and not name.startswith((SCRATCH, ".draft-"))


def unpack(path: Path, folder: Path) -> Manifest:
    """Into an empty folder, outside of which nothing is written. All of the file has been checked when this returns."""
    with path.open("rb") as file, _reported(path), gzip.GzipFile(fileobj=file) as zipped:
        with tarfile.open(fileobj=zipped, mode="r|", tarinfo=_Header) as tar:
            manifest, folders, links = _manifest(tar, path), {FILES}, list[tarfile.TarInfo]()
            (folder / FILES).mkdir()
            while member := tar.next():
                _check(member, folders)
                if member.isdir():
                    (folder / member.name).mkdir(mode=member.mode & 0o777 | 0o700)
                    folders.add(member.name)
                elif member.issym():
                    links.append(member)
                else:
                    _extract(tar, member, folder, path)
        # The checksum is at the very end.
        while zipped.read(_CHUNK):
            pass
        for link in links:
            (folder / link.name).symlink_to(link.linkname)
        if not ((folder / DATABASE).is_file() and (folder / DATABASE).stat().st_size):
            raise ValueError("it has no database")
    return manifest


class _Header(tarfile.TarInfo):
    @classmethod
    def frombuf(cls, buf: bytes | bytearray, encoding: str, errors: str) -> "_Header":
        """The library reads a long name whole, however long it claims to be."""
        header = super().frombuf(buf, encoding, errors)
        if header.size < 0 or (header.type != tarfile.REGTYPE and header.size > _CHUNK):
            raise ValueError("a header is too large")
        return header


def _manifest(tar: tarfile.TarFile, path: Path) -> Manifest:
    first = tar.next()
    if not (first and first.name == _MANIFEST and first.isreg() and (file := tar.extractfile(first))):
        raise ValueError("it has no manifest")
    try:
        manifest = Manifest.model_validate_json(file.read(_CHUNK))
    except ValueError:
        raise ValueError("its manifest can't be read") from None
    if manifest.format > _FORMAT or manifest.version > VERSION:
        raise UsageError(f"{path} is from a newer Handrail, so upgrade Handrail to restore it.")
    return manifest


def _check(member: tarfile.TarInfo, folders: set[str]) -> None:
    """Each member lies straight in a folder that the archive has made, so no `..` or link is ever passed through."""
    parent, _, name = member.name.rpartition("/")
    is_file = member.type == tarfile.REGTYPE and member.sparse is None and member.size >= 0
    if member.name == DATABASE:
        sound = is_file
    else:
        sound = parent in folders and name not in ("", ".", "..") and (parent != FILES or _is_kept(name))
        sound = sound and (is_file or member.isdir() or (member.issym() and parent != FILES))
    if not sound:
        raise ValueError(f"it holds {member.name[:80]!r}, which no backup would")


def _extract(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path, path: Path) -> None:
    if member.size > shutil.disk_usage(folder).free:
        raise StoreError(f"There is no room in {folder.parent} for {member.name[:80]!r} of {path}.")
    handle = os.open(folder / member.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with open(handle, "wb") as file:
        shutil.copyfileobj(tar.extractfile(member) or io.BytesIO(), file)
        file.flush()
        os.fchmod(handle, member.mode & 0o777 | (0o600 if member.name == DATABASE else 0o400))
        with suppress(OverflowError):
            os.utime(handle, (member.mtime, member.mtime))
        os.fsync(handle)


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = "it holds a name twice" if isinstance(error, FileExistsError) else error
        raise UsageError(f"{path} is damaged, or is no backup of Handrail's ({cause}).") from error
