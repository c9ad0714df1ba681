"""Taking a folder out of a confined workspace, where commands may be changing it meanwhile."""

import contextlib
import os
import shutil
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from handrail.tools.paths import printable
from handrail.tools.tool import ToolError
from handrail.workspace.descriptors import Child, children, open_file, reach

_MAX_DEPTH = 64


def copy_out(source: Path, target: Path, *, skipped: Collection[str], max_bytes: int, max_entries: int) -> None:
    """Copy the folder at the real path `source`. No link is followed, so the copy holds only what lay inside it."""
    target.mkdir()
    room = max_bytes
    for count, child in enumerate(_descendants(source, skipped), 1):
        name = Path(child.path).relative_to(source)
        if child.folder:
            (target / name).mkdir()
        elif child.regular:
            with open_file(child.path, exact=True) as file:
                status = os.fstat(file.fileno())
                room -= (target / name).write_bytes(file.read(min(status.st_size, room + 1)))
            (target / name).chmod(0o755 if status.st_mode & stat.S_IXUSR else 0o644)
        else:
            raise ToolError("bad_path", f"{printable(str(name))} is a link or a special file. Put a copy in its place.")
        if room < 0 or count > max_entries or len(name.parts) > _MAX_DEPTH:
            limits = f"{max_bytes:,} bytes, {max_entries:,} entries or {_MAX_DEPTH} levels"
            raise ToolError("too_large", f"The folder has more than {limits}. Keep only what is needed in it.")


def remove_original(source: Path) -> None:
    """Delete a folder that has been copied, unless it holds a `.git`. One that won't go is no failure."""
    with contextlib.suppress(OSError, RecursionError):
        if not any(child.name == ".git" for child in _descendants(source, ())):
            with reach(source, exact=True) as (folder, name):
                shutil.rmtree(name, dir_fd=folder)


def _descendants(source: Path, skipped: Collection[str]) -> Iterator[Child]:
    folders = [str(source)]
    while folders:
        for child in children(folders.pop(), exact=True):
            if child.name not in skipped:
                yield child
                if child.folder:
                    folders.append(child.path)
