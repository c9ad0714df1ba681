"""Pinning: a run keeps to a copy of the workflow's folder, stored under the hash of what it holds."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from handrail.base.errors import StoreError
from handrail.workflow.files import FILE_NAME, MAX_FOLDER_BYTES, TOO_LARGE, Source, cannot_read
from handrail.workflow.parser import load_workflow
from handrail.workflow.problems import InvalidWorkflowError, Unreadable
from handrail.workflow.schema import Workflow


@dataclass(frozen=True)
class Pinned:
    hash: str
    folder: Path
    workflow: Workflow


def pin(path: Path, pins: Path) -> Pinned:
    """Raises InvalidWorkflowError for a fault in the workflow, and StoreError when `pins` can't be written."""
    with checked_copy(path, pins) as (copy, workflow):
        digest = folder_hash(copy)
        target = pins / digest
        if os.path.lexists(target) and not is_intact(target, digest):
            with suppress(FileNotFoundError):
                target.rename(copy.with_name("damaged"))
        try:
            copy.rename(target)
        except OSError:
            # It was pinned before, or by another process just now.
            if not is_intact(target, digest):
                raise
    return Pinned(digest, target, workflow)


def folder_hash(folder: Path) -> str:
    """The SHA-256 of the files' paths, executable bits and bytes. Raises InvalidWorkflowError if they can't be read."""
    digest = hashlib.sha256()
    for name, is_executable, content in _contents(Source(folder / FILE_NAME, folder)):
        digest.update(b"%s\0%d\0%d\0" % (os.fsencode(name), is_executable, len(content)))
        digest.update(content)
    return digest.hexdigest()


def is_intact(folder: Path, digest: str) -> bool:
    try:
        return not folder.is_symlink() and folder_hash(folder) == digest
    except InvalidWorkflowError:
        return False


@contextmanager
def checked_copy(path: Path, parent: Path) -> Iterator[tuple[Path, Workflow]]:
    """A valid copy, hidden inside `parent`, for the caller to rename into place. Whatever is left is removed.

    The workflow is parsed from the copy, so an edit to the original can't come between the check and the use.
    """
    source = Source.at(path)
    load_workflow(path).require()  # Refuse early, and in the terms of the original.
    try:
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".copying-", dir=parent, ignore_cleanup_errors=True) as scratch:
            copy = Path(scratch) / "workflow"
            for name, is_executable, content in _contents(source):
                _write(copy / name, content, 0o755 if is_executable else 0o644)
            loaded = load_workflow(copy)
            if loaded.workflow is None:
                raise InvalidWorkflowError(source.file, loaded.problems)
            yield copy, loaded.workflow
    except OSError as error:
        reason = error.strerror or error
        raise StoreError(
            f"Can't copy the workflow into {parent}: {reason}. Check its space and permissions."
        ) from error


def _contents(source: Source) -> Iterator[tuple[str, bool, bytes]]:
    room = MAX_FOLDER_BYTES
    try:
        for name, path in source.files().items():
            with path.open("rb") as file:
                content = file.read(min(os.fstat(file.fileno()).st_size, room + 1))
            room -= len(content)
            if room < 0:
                raise Unreadable(TOO_LARGE)
            yield name, bool(path.stat().st_mode & stat.S_IXUSR), content
    except OSError as error:
        raise InvalidWorkflowError(source.file, [cannot_read(error).problem]) from error
    except Unreadable as error:
        raise InvalidWorkflowError(source.file, [error.problem]) from error


def _write(path: Path, content: bytes, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        # The log will name this copy, or the original will be removed, so it must outlast a power cut.
        os.fsync(file.fileno())
    path.chmod(mode)
