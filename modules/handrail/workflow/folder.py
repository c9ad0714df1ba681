"""Pinning: a run keeps to a copy of the workflow's folder, stored under the hash of what it holds."""

import hashlib
import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from handrail.base.errors import StoreError
from handrail.base.files import replace_file
from handrail.workflow.files import FILE_NAME, MAX_FOLDER_BYTES, TOO_LARGE, Source, cannot_read
from handrail.workflow.parser import load_workflow
from handrail.workflow.problems import InvalidWorkflowError, Unreadable
from handrail.workflow.schema import Workflow


class File(NamedTuple):
    content: bytes
    is_executable: bool = False


Files = dict[str, File]
"""By their paths in the folder."""


@dataclass(frozen=True)
class Pinned:
    hash: str
    folder: Path
    workflow: Workflow


def pin(path: Path, pins: Path) -> Pinned:
    """Stores a checked copy in `pins`. Raises InvalidWorkflowError, or StoreError if `pins` can't be written."""
    with checked_copy(path, pins) as (copy, workflow):
        digest = folder_hash(copy)
        target = pins / digest
        with suppress(OSError):
            # Pruning goes by this time until a log names the folder.
            os.utime(target)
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
    return hash_of(read_files(Source(folder / FILE_NAME, folder)))


def hash_of(files: Files) -> str:
    digest = hashlib.sha256()
    for name, (content, is_executable) in sorted(files.items()):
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
            write_files(copy, read_files(source))
            yield copy, load_workflow(copy).require(source.file)
    except OSError as error:
        reason = error.strerror or error
        raise StoreError(
            f"Can't copy the workflow into {parent}: {reason}. Check its space and permissions."
        ) from error


def read_files(source: Source) -> Files:
    """The contents of a workflow's files. Raises InvalidWorkflowError if they can't be read, or are too large."""
    room, files = MAX_FOLDER_BYTES, Files()
    try:
        for name, path in source.files().items():
            with path.open("rb") as file:
                content = file.read(min(os.fstat(file.fileno()).st_size, room + 1))
            room -= len(content)
            if room < 0:
                raise Unreadable(TOO_LARGE)
            files[name] = File(content, bool(path.stat().st_mode & stat.S_IXUSR))
    except OSError as error:
        raise InvalidWorkflowError(source.file, [cannot_read(error).problem]) from error
    except Unreadable as error:
        raise InvalidWorkflowError(source.file, [error.problem]) from error
    return files


def write_files(folder: Path, files: Files, had: Files | None = None) -> None:
    """Make a folder that `had` some files hold these. Only those that differ are touched, WORKFLOW.md last."""
    had = had or {}
    for name in had.keys() - files.keys():
        (folder / name).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()
    for name in sorted(files, key=FILE_NAME.__eq__):
        if files[name] != had.get(name):
            write_file(folder / name, files[name])


def write_file(path: Path, file: File) -> None:
    """Whole or not at all. A link stays a link, and a private file stays private."""
    mode = stat.S_IMODE(path.stat().st_mode) & 0o666 if path.exists() else 0o644
    mode |= (mode & 0o444) >> 2 if file.is_executable else 0
    # The log will name this copy, or the original will be removed, so it must outlast a power cut.
    replace_file(Path(os.path.realpath(path)), file.content, mode=mode, durable=True)
