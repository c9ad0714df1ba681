"""Stored copies of a workflow's folder, which never change.

A version is numbered. A snapshot goes by its hash: it is work that was replaced, or what a draft is merged against.
"""

import hashlib
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from handrail.base.errors import NotFoundError, StoreError
from handrail.base.files import replace_file
from handrail.base.values import Value
from handrail.workflow.files import Source
from handrail.workflow.folder import File, Files, hash_of, is_intact, read_files, write_file, write_files
from handrail.workflow.hints import code, listing

VERSION_NUMBER = re.compile(r"[1-9][0-9]{0,8}")

KEPT_COPIES, KEPT_DAYS = 100, 30
"""A copy is deleted once it is neither among that many newest ones nor younger than that many days."""

SnapshotReason = Literal["conflict", "restore", "discard", "delete", "remove", "publish"]


class WorkflowVersion(Value):
    number: int
    hash: str
    at: float
    """When it was stored, in Unix time."""
    by: str | None
    """Who published it. None for files that were found on disk, and kept when something replaced them."""
    note: str = ""


class Versions:
    """`N/` has the files. `N.json` is written last, and makes it a version."""

    def __init__(self, history: Path) -> None:
        self._history = history

    def all(self) -> list[WorkflowVersion]:
        """Every version, the newest first. One whose record is damaged is left out, and its number stays taken."""
        return [version for number in self._numbers() if (version := self._record(number))]

    def folder(self, number: str) -> Path:
        name, numbers = self._history.name, self._numbers()
        if not (VERSION_NUMBER.fullmatch(number) and int(number) in numbers):
            others = f"Name {listing(map(str, numbers), 'or')}" if numbers else "Publishing it makes the first"
            raise NotFoundError(f"{code(name)} has no version {code(number)}. {others}.")
        folder, record = self._history / number, self._record(int(number))
        if not (record and is_intact(folder, record.hash)):
            raise StoreError(f"Version {number} of {code(name)} was changed or damaged, at {folder}. Use another.")
        return folder

    def files(self, number: str) -> Files:
        return read_files(Source.at(self.folder(number)))

    def add(self, files: Files, by: str | None, note: str = "") -> None:
        """Store the files as a new version, unless the newest is the same. The caller holds the library's lock."""
        digest, last = hash_of(files), max(self._numbers(), default=0)
        if not (last and is_intact(self._history / str(last), digest)):
            self.put(last + 1, files, by, note)

    def put(self, number: int, files: Files, by: str | None = None, note: str = "") -> None:
        folder = self._history / str(number)
        shutil.rmtree(folder, ignore_errors=True)
        write_files(folder, files)
        record = WorkflowVersion(number=number, hash=hash_of(files), at=time.time(), by=by, note=note)
        write_file(folder.with_suffix(".json"), File(record.model_dump_json().encode()))

    def _numbers(self) -> list[int]:
        return numbers_in(self._history, ".json")[::-1]

    def _record(self, number: int) -> WorkflowVersion | None:
        try:
            return WorkflowVersion.model_validate_json((self._history / f"{number}.json").read_bytes())
        except (OSError, ValidationError):
            return None


def numbers_in(folder: Path, suffix: str) -> list[int]:
    """The numbers of the files such as `3.md` in a folder, the lowest first."""
    return sorted(int(path.stem) for path in folder.glob(f"*{suffix}") if VERSION_NUMBER.fullmatch(path.stem))


class Replaced(Value):
    hash: str
    at: float = Field(description="When it was replaced, in Unix time")
    reason: SnapshotReason = Field(description="What replaced it. `remove` is the removal of a file")
    paths: list[str] = Field(description="The files that were replaced")


class _Record(Value):
    files: dict[str, tuple[str, bool]]
    replaced: Replaced | None = None


class Snapshots:
    """The copies in one folder. Whoever changes them holds the library's lock.

    `HASH.json` lists one copy's files. `files/` has each content once, under its SHA-256, however many share it.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def replaced(self) -> list[Replaced]:
        """The copies of replaced work, the newest first."""
        found = (record.replaced for record in self._records().values() if record.replaced)
        return sorted(found, key=lambda it: it.at, reverse=True)

    def has(self, digest: str) -> bool:
        return self._record(digest) is not None

    def get(self, digest: str) -> Files | None:
        """The files with this hash. None if there is no such copy, or it is damaged."""
        with suppress(OSError):
            if record := self._record(digest):
                files = {path: File(self._blob(name).read_bytes(), runs) for path, (name, runs) in record.files.items()}
                return files if hash_of(files) == digest else None
        return None

    def put(self, files: Files, reason: SnapshotReason | None = None, paths: list[str] | None = None) -> None:
        """Store a copy. With a reason, it is listed as replaced work."""
        digest = hash_of(files)
        if reason is None and self.has(digest):
            return
        listed = {path: (hashlib.sha256(file.content).hexdigest(), file.is_executable) for path, file in files.items()}
        for path, (name, _) in listed.items():
            if not self._blob(name).exists():
                replace_file(self._blob(name), files[path].content, durable=True)
        replaced = reason and Replaced(hash=digest, at=time.time(), reason=reason, paths=paths or [])
        record = _Record(files=listed, replaced=replaced)
        replace_file(self._folder / f"{digest}.json", record.model_dump_json(), durable=True)

    def prune(self, base: str) -> None:
        """Delete every copy but the one with the hash `base` and the replaced work that is recent."""
        since = time.time() - KEPT_DAYS * 86_400
        kept = {base, *(it.hash for place, it in enumerate(self.replaced()) if place < KEPT_COPIES or it.at > since)}
        needed = set[str]()
        for digest, record in self._records().items():
            if digest in kept:
                needed.update(name for name, _ in record.files.values())
            else:
                (self._folder / f"{digest}.json").unlink()
        for blob in self._folder.glob("files/*"):
            if blob.name not in needed:
                blob.unlink()

    def _blob(self, name: str) -> Path:
        return self._folder / "files" / name

    def _records(self) -> dict[str, _Record]:
        return {path.stem: record for path in self._folder.glob("*.json") if (record := self._record(path.stem))}

    def _record(self, digest: str) -> _Record | None:
        with suppress(OSError, ValidationError):
            if re.fullmatch(r"[0-9a-f]{64}", digest):
                return _Record.model_validate_json((self._folder / f"{digest}.json").read_bytes())
        return None
