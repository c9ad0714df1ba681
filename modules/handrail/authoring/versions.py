"""A workflow's versions: numbered copies of its folder, which never change."""

import re
import shutil
import time
from pathlib import Path

from pydantic import ValidationError

from handrail.base.errors import NotFoundError, StoreError
from handrail.base.values import Value
from handrail.workflow.files import Source
from handrail.workflow.folder import File, Files, hash_of, is_intact, read_files, write_file, write_files
from handrail.workflow.hints import code, listing

VERSION_NUMBER = re.compile(r"[1-9][0-9]{0,8}")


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
        if last and is_intact(self._history / str(last), digest):
            return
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
