"""Files that come with a message. They go under `.handrail` in the workspace, where the agent can only read them."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from io import BufferedReader
from itertools import count
from pathlib import Path, PurePosixPath

from handrail.base.errors import NotFoundError, StoreError, TooLargeError, UsageError
from handrail.chat.events import Attachment
from handrail.runtime.commands import Command, Typed
from handrail.runtime.state import Summary
from handrail.stages.artifacts import artifacts_in, is_shown
from handrail.workspace.descriptors import open_file

MAX_ATTACHMENTS = 10
MAX_ATTACHED_BYTES = 10_000_000
_FOLDER = Path(".handrail", "attachments")
_LONGEST_NAME = 200

Files = Sequence[tuple[str, bytes]]
"""The name and the content of each."""


def check_size(files: Files) -> None:
    if len(files) > MAX_ATTACHMENTS:
        raise TooLargeError(f"A message may have {MAX_ATTACHMENTS} attachments at most.")
    if sum(len(data) for _, data in files) > MAX_ATTACHED_BYTES:
        raise TooLargeError(f"A message's attachments may come to {MAX_ATTACHED_BYTES:,} bytes at most.")


def keep(workspace: Path, conversation_id: str, files: Iterable[tuple[str, bytes]]) -> tuple[Attachment, ...]:
    """A name that is taken gets a number, so no earlier attachment is lost."""
    named = [(_checked(name), data) for name, data in files]
    folder = _folder(workspace, conversation_id)
    if folder is None:
        raise UsageError(f"{workspace / _FOLDER} is reached through a link, so nothing is stored there. Remove it.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(ignored := folder.parent / ".gitignore"):
            ignored.write_text("*\n")
        return tuple(
            Attachment(name=name, path=str(_write(folder, name, data).relative_to(workspace)), size=len(data))
            for name, data in named
        )
    except OSError as error:
        raise StoreError(f"Can't store an attachment in {folder} ({error.strerror}).") from error


@asynccontextmanager
async def attached(summary: Summary, command: Command, files: Files) -> AsyncIterator[Command]:
    """The command with the files. They are stored now, and removed again if it is refused."""
    if files and not isinstance(command, Typed):
        raise UsageError("Files can come only with a message, /workflow NAME, /plan or /replan.")
    check_size(files)
    kept = await asyncio.to_thread(keep, summary.workspace, summary.id, files) if files else ()
    try:
        yield command.model_copy(update={"attachments": kept}) if kept else command
    except UsageError:
        for attachment in kept:
            (summary.workspace / attachment.path).unlink(missing_ok=True)
        raise


def discard_all(workspace: Path, conversation_id: str) -> None:
    if folder := _folder(workspace, conversation_id):
        shutil.rmtree(folder, ignore_errors=True)


def _folder(workspace: Path, conversation_id: str) -> Path | None:
    """The conversation's folder, or None if a link is in the way: a cloned repository could point one anywhere."""
    folder = workspace / _FOLDER / conversation_id
    return folder if os.path.realpath(folder) == str(folder) else None


def _checked(name: str) -> str:
    if name.strip(" .") == "" or "/" in name or "\\" in name or len(name.encode()) > _LONGEST_NAME:
        raise UsageError(f"{name[:80]!r} can't be a file's name: use at most {_LONGEST_NAME} bytes, and no slash.")
    # macOS puts a narrow space in the names of screenshots, which no model would type back.
    return "".join(char if char.isprintable() else " " for char in name)


def _write(folder: Path, name: str, data: bytes) -> Path:
    parts = PurePosixPath(name)
    path, numbers = folder / name, count(2)
    while True:
        with suppress(FileExistsError), path.open("xb") as file:
            file.write(data)
            os.fsync(file.fileno())
            return path
        path = folder / f"{parts.stem}-{next(numbers)}{parts.suffix}"


def open_artifact(folder: Path, name: str) -> BufferedReader:
    """To download or attach it. Agents write in a run's folder, so no link is followed."""
    if all(map(is_shown, name.split("/"))):
        with suppress(OSError):
            return open_file(folder / name, exact=True)
    some = ", ".join(artifact.name for artifact, _ in zip(artifacts_in(folder), range(10), strict=False))
    raise NotFoundError(f"That run has no artifact {name[:80]!r}. It has {some or 'none'}.")


def read_artifacts(wanted: Iterable[tuple[Path, str]]) -> list[tuple[str, bytes]]:
    """Read artifacts as files to attach to a message."""
    files = []
    for folder, name in wanted:
        with open_artifact(folder, name) as file:
            files.append((PurePosixPath(name).name, file.read(MAX_ATTACHED_BYTES + 1)))
        check_size(files)
    return files
