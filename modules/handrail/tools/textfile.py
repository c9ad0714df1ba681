"""Opening and replacing text files safely."""

import contextlib
import fcntl
import itertools
import os
import stat
import threading
import time
from collections.abc import Callable, Iterator
from io import BufferedReader
from pathlib import Path

from handrail.base.files import draft_name, open_atomic, try_lock
from handrail.base.text import PLACEHOLDER, encodable
from handrail.tools.masked_file import MAX_DOCUMENT_BYTES, FileSeen, MaskedFile
from handrail.tools.paths import printable
from handrail.tools.tool import Access, CallContext, ToolError, ToolOutput
from handrail.workspace.descriptors import open_file, reach, status_of
from handrail.workspace.touches import leaving, note

_LOCKS = [threading.Lock() for _ in range(64)]
_LOCK_SECONDS = 3.0


def open_text(path: Path, given: str, *, exact: bool) -> BufferedReader:
    _require_regular(status_of(path, exact=exact), given)
    file = open_file(path, exact=exact)
    if b"\0" in file.peek():
        file.close()
        raise ToolError("binary", f"{given} is binary, or text in UTF-16. Inspect or convert it with run_command.")
    return file


@contextlib.contextmanager
def replacing(path: Path, given: str, access: Access, *, create: bool = False) -> Iterator[Callable[[bytes], None]]:
    """Lock a file, and give a function that replaces its content in one step.

    Read the file within this block, so that parallel branches and other conversations lose none of their changes.
    """
    exact, log = access.confined, access.touch_log
    if create and log:
        note(log, *map(os.fsencode, itertools.takewhile(lambda it: not os.path.lexists(it), path.parents)))
    with (
        _LOCKS[hash(str(path).casefold()) % len(_LOCKS)],
        reach(path, exact=exact, make_folders=create) as (folder, name),
        _folder_lock(folder, name),
    ):
        old = _replaceable(folder, name, given, exact)

        def write(data: bytes) -> None:
            note(log, os.fsencode(path.with_name(draft := draft_name())))
            with open_atomic(name, folder, 0o666, name=draft) as file:
                if old:
                    with contextlib.suppress(OSError):  # Only root may give a file away.
                        os.fchown(file.fileno(), old.st_uid, old.st_gid)
                    os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                # An editor takes no lock, and may have saved the file while the draft went to disk.
                if _version(_replaceable(folder, name, given, exact)) != _version(old):
                    message = f"Not written: another program changed {given} just now. Read it again."
                    raise ToolError("not_read", message, retry=True)
                # Only now, so that a call which is refused is not blamed for what that editor saved.
                note(log, os.fsencode(path), leaving(os.fstat(file.fileno())))

        yield write


@contextlib.contextmanager
def _folder_lock(folder: int | None, name: Path) -> Iterator[None]:
    """Keeps other processes out. It is the folder that is locked, because each write gives the file a new inode.

    Some file systems have no such locks, and any program may hold one for good. The write then goes ahead without it,
    and still fails if the file has changed.
    """
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            held = os.open(name.parent, os.O_RDONLY | os.O_DIRECTORY, dir_fd=folder)
            stack.callback(os.close, held)
            deadline = time.monotonic() + _LOCK_SECONDS
            while not try_lock(held) and time.monotonic() < deadline:
                time.sleep(0.002)
            stack.callback(fcntl.flock, held, fcntl.LOCK_UN)
        yield


def _replaceable(folder: int | None, path: Path, given: str, exact: bool) -> os.stat_result | None:
    try:
        old = os.stat(path, dir_fd=folder, follow_symlinks=not exact)
    except FileNotFoundError:
        return None
    _require_regular(old, given)
    if not (old.st_mode & 0o222 and os.access(path, os.W_OK, dir_fd=folder, follow_symlinks=not exact)):
        raise ToolError("read_only", f"{given} is marked read-only. Leave it, or ask the user.")
    return old


def _version(status: os.stat_result | None) -> tuple[int, int, int] | None:
    return (status.st_ino, status.st_size, status.st_mtime_ns) if status else None


def _require_regular(status: os.stat_result, given: str) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise ToolError("not_a_file", f"{given} is a folder. Name a file; list_files shows what is in it.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError("not_a_file", f"{given} is a pipe, a socket or a device. Name an ordinary file.")


def load_document(path: Path, given: str, access: Access) -> MaskedFile:
    with open_text(path, given, exact=access.confined) as file:
        data = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(data) > MAX_DOCUMENT_BYTES:
        raise ToolError("too_large", f"{given} is over {MAX_DOCUMENT_BYTES:,} bytes. Change it with run_command.")
    return MaskedFile(data, access.masked_by_line)


def require_valid_text(text: str) -> None:
    if encodable(text) != text:
        raise ToolError("bad_arguments", "The text holds half of a surrogate pair. Send it again.")


def placeholder_notice(old: MaskedFile, added: str, result: str, given: str, context: CallContext) -> str:
    """A sentence about a placeholder in `added` that stays mere text, since no secret is copied from file to file.

    `result` is the file's whole new text. Raises `ToolError` where the placeholder would take the place of real data.
    """
    stray = [found for found in PLACEHOLDER.finditer(added) if found[0] not in old.text]
    if stray and (missing := old.secrets_missing_from(result)):
        cause = f"{stray[0][0]} is no secret of {given}, and would take the place of {missing[0]}"
        raise ToolError("secret", f"Not written: {cause}. Read the file again, and keep its own placeholders.")
    known = context.access.masked_by_line
    name = next((found[0] for found in stray if found[1] in known), None)
    if name and context.caller is None:
        advice = "Copy the secret in a `command` stage."
        raise ToolError("secret", f"Not written: {given} would get the text {name}, and not the secret. {advice}")
    return f" {name} was written as text: only run_command can copy a secret to another file." if name else ""


def saved(text: str, path: Path, data: bytes, access: Access, *, edited: MaskedFile | None = None) -> ToolOutput:
    """The outcome of a call that left `data` in the file."""
    fingerprint = MaskedFile(data, access.masked_by_line).fingerprint
    before = edited.fingerprint if edited else None
    return ToolOutput(text, seen=FileSeen(path=printable(str(path)), fingerprint=fingerprint, edited_from=before))
