"""Reading and replacing files safely, and taking turns with other processes. It needs only the standard library."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def draft_name() -> str:
    return f".draft-handrail-{os.urandom(6).hex()}"


@contextmanager
def _replacing(path: Path, dir_fd: int | None, name: str | None = None) -> Iterator[Path]:
    """A free name beside `path`. What the block puts there replaces `path`, unless the block raises."""
    draft = path.with_name(name or draft_name())
    try:
        yield draft
        os.replace(draft, path, src_dir_fd=dir_fd, dst_dir_fd=dir_fd)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=dir_fd)


@contextmanager
def open_atomic(
    path: Path, dir_fd: int | None = None, mode: int = 0o600, *, name: str | None = None
) -> Iterator[BinaryIO]:
    """Open a new file that takes the name `path` once it is whole. A link of that name is replaced, never followed.

    Until then it is called `name`, or else a new `draft_name()`.
    """
    with (
        _replacing(path, dir_fd, name) as draft,
        open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=dir_fd), "wb") as file,
    ):
        yield file


def replace_with_link(path: Path, target: Path, dir_fd: int | None) -> None:
    with _replacing(path, dir_fd) as draft:
        os.symlink(target, draft, dir_fd=dir_fd)


def replace_file(path: Path, content: str | bytes, *, mode: int = 0o600, durable: bool = False) -> None:
    """Write a file atomically. With `durable` it is flushed to disk first, so a power cut leaves no empty file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_atomic(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)
        os.fchmod(file.fileno(), mode)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def read_small(path: Path, max_bytes: int) -> bytes | None:
    """The file's content, or None if it is missing, unreadable, too large or no ordinary file."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size <= max_bytes:
            return path.read_bytes()
    return None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def try_lock(descriptor: int) -> bool:
    """Take an exclusive lock on an open file or folder, unless another holds one."""
    with suppress(BlockingIOError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False
