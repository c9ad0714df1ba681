"""Opening and replacing text files safely."""

import contextlib
import os
import stat
from io import BufferedReader
from pathlib import Path

from handrail.tools.descriptors import open_file, reach, status_of
from handrail.tools.tool import ToolError


def open_text(path: Path, given: str, *, exact: bool) -> BufferedReader:
    _require_regular(status_of(path, exact=exact), given)
    file = open_file(path, exact=exact)
    if b"\0" in file.peek():
        file.close()
        raise ToolError("binary", f"{given} is binary, or text in UTF-16. Inspect or convert it with run_command.")
    return file


def replace_file(path: Path, data: bytes, given: str, *, exact: bool) -> None:
    """A reader, or a crash, finds the old contents or the new, never a part."""
    with reach(path, exact=exact, make_folders=True) as (folder, name):
        _replace(folder, name, data, _replaceable(folder, name, given, exact))


def _replaceable(folder: int | None, path: Path, given: str, exact: bool) -> os.stat_result | None:
    try:
        old = os.stat(path, dir_fd=folder, follow_symlinks=not exact)
    except FileNotFoundError:
        return None
    _require_regular(old, given)
    if not (old.st_mode & 0o222 and os.access(path, os.W_OK, dir_fd=folder, follow_symlinks=not exact)):
        raise ToolError("read_only", f"{given} is marked read-only. Leave it, or ask the user.")
    return old


def _replace(folder: int | None, path: Path, data: bytes, old: os.stat_result | None) -> None:
    draft = path.with_name(f".handrail-{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder), "wb") as file:
            if old:
                with contextlib.suppress(OSError):  # Only root may give a file away.
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)


def _require_regular(status: os.stat_result, given: str) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise ToolError("not_a_file", f"{given} is a folder. Name a file; list_files shows what is in it.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError("not_a_file", f"{given} is a pipe, a socket or a device. Name an ordinary file.")
