"""What a trusted command compiled in a view, for later views to start from: Python's bytecode and compilers' output.

Code under test can write anything into a cache. So each command gets a copy, and only a trusted one's replaces the
original. Compilers judge a source by its time, so a file gets the time that it had in that command's view if its
content is the same, and otherwise the present time.
"""

import contextlib
import fcntl
import marshal
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from handrail.base.files import replace_file
from handrail.workspace.descriptors import open_file
from handrail.workspace.lending import BYTECODE, lend
from handrail.workspace.mirror import remove
from handrail.workspace.walking import files_at

MAX_BYTECODE_BYTES = 200_000_000


class Compiled(NamedTuple):
    """Paths are relative to the workspace. A version is any text that changes with a file's content."""

    folder: str
    """Where the command saw the workspace. Compiled code names that place."""
    times: dict[str, tuple[str, int]]
    """The version and the time of each of the view's files."""
    bytecode: dict[str, tuple[str, bytes]]
    """Each file's content, after the version of its source."""


class Builds:
    def __init__(self, views: Path, slot: Path) -> None:
        """`views` is the folder of a workspace's layouts, and `slot` is that of one of them."""
        self._kept, self._slot = views / "kept", slot
        self._copied_at = slot / "builds-copied"
        self.folder = str(slot / "builds")
        """For compilers' output."""

    def start(self, folder: str) -> Compiled:
        """Make `self.folder` as the last trusted command left its own. This one sees the workspace at `folder`."""
        with self._locked(fcntl.LOCK_SH):
            with contextlib.suppress(OSError, EOFError, ValueError, TypeError):
                compiled = Compiled(*marshal.loads((self._kept / "compiled").read_bytes()))
                self._copy()
                return compiled if compiled.folder == folder else Compiled(folder, {}, {})
            self._empty()
            return Compiled(folder, {}, {})

    def keep(self, compiled: Compiled) -> None:
        with self._locked(fcntl.LOCK_EX):
            (self._kept / "compiled").unlink(missing_ok=True)
            remove(str(self._kept / "builds"))
            os.rename(self.folder, self._kept / "builds")
            replace_file(self._kept / "compiled", marshal.dumps(tuple(compiled)))
            self._copy()  # Now, so that the next command does not wait for it.

    def _copy(self) -> None:
        if not os.listdir(self._kept / "builds"):
            return self._empty()
        since = 0
        with contextlib.suppress(OSError, ValueError):
            since = int(self._copied_at.read_text())
            self._copied_at.unlink()
        return replace_file(self._copied_at, str(lend(self._kept, self._slot, ["builds"], since)))

    def _empty(self) -> None:
        remove(self.folder)
        os.mkdir(self.folder)

    @contextlib.contextmanager
    def _locked(self, how: int) -> Iterator[None]:
        self._kept.mkdir(exist_ok=True)
        lock = os.open(self._kept, os.O_RDONLY)
        try:
            fcntl.flock(lock, how)
            yield
        finally:
            os.close(lock)


def is_bytecode(path: str) -> bool:
    return path.endswith(".pyc") and os.path.basename(os.path.dirname(path)) == BYTECODE


def source_of(bytecode: str) -> str:
    """As `a/b.py` for `a/__pycache__/b.cpython-312.pyc`."""
    folder, _, name = bytecode.rpartition(f"{BYTECODE}/")
    return f"{folder}{name.partition('.')[0]}.py"


def bytecode_in(places: dict[str, str]) -> Iterator[tuple[str, bytes]]:
    """`places` has real folders that commands wrote in, each with the path that it stands for and a slash, or ""."""
    room = MAX_BYTECODE_BYTES
    for place, prefix in places.items():
        for path, status in files_at(Path(place), "", lambda _, name: name == "node_modules"):
            if status and is_bytecode(path) and status.st_size <= room:
                room -= status.st_size
                with contextlib.suppress(OSError), open_file(place + path, exact=True) as file:
                    yield prefix + path[1:], file.read(status.st_size)
