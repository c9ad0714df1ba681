"""Opening and replacing text files safely."""

import contextlib
import os
import stat
from io import BufferedReader
from pathlib import Path

from handrail.tools.tool import ToolError


def open_text(path: Path, given: str) -> BufferedReader:
    _require_regular(path.stat(), given)
    file = path.open("rb")
    if b"\0" in file.peek():
        file.close()
        raise ToolError("binary", f"{given} is binary, or text in UTF-16. Inspect or convert it with run_command.")
    return file


def replace_file(path: Path, data: bytes, given: str) -> None:
    """A reader, or a crash, finds the old contents or the new, never a part."""
    old = path.stat() if os.path.lexists(path) else None
    if old:
        _require_regular(old, given)
        if not (old.st_mode & 0o222 and os.access(path, os.W_OK)):
            raise ToolError("read_only", f"{given} is marked read-only. Leave it, or ask the user.")
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".handrail-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:
            if old:
                with contextlib.suppress(OSError):  # Only root may give a file away.
                    os.fchown(file.fileno(), old.st_uid, old.st_gid)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _require_regular(status: os.stat_result, given: str) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise ToolError("not_a_file", f"{given} is a folder. Name a file; list_files shows what is in it.")
    if not stat.S_ISREG(status.st_mode):
        raise ToolError("not_a_file", f"{given} is a pipe, a socket or a device. Name an ordinary file.")
