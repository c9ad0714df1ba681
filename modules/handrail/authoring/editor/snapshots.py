"""Copies of a workflow's folder that are no versions: work that was replaced, and what a draft is merged against.

`HASH.json` lists one copy's files. `files/` has each content once, under its SHA-256, however many copies share it.
"""

import hashlib
import re
import time
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from handrail.base.files import replace_file
from handrail.base.values import Value
from handrail.workflow.folder import File, Files, hash_of

KEPT_COPIES, KEPT_DAYS = 100, 30
"""A copy is deleted once it is neither among that many newest ones nor younger than that many days."""

SnapshotReason = Literal["conflict", "restore", "discard", "delete", "remove", "publish"]


class Replaced(Value):
    hash: str
    at: float = Field(description="When it was replaced, in Unix time")
    reason: SnapshotReason = Field(description="What replaced it. `remove` is the removal of a file")
    paths: list[str] = Field(description="The files that were replaced")


class _Record(Value):
    files: dict[str, tuple[str, bool]]
    replaced: Replaced | None = None


class Snapshots:
    """The copies in one folder. Whoever changes them holds the library's lock."""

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
        if (record := self._record(digest)) is None:
            return None
        try:
            files = {path: File(self._blob(name).read_bytes(), runs) for path, (name, runs) in record.files.items()}
        except OSError:
            return None
        return files if hash_of(files) == digest else None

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
        if not re.fullmatch(r"[0-9a-f]{64}", digest):
            return None
        try:
            return _Record.model_validate_json((self._folder / f"{digest}.json").read_bytes())
        except (OSError, ValidationError):
            return None
