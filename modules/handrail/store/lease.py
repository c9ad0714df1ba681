"""The right to write to one conversation. It is a file lock, so it ends with its process, however that ends."""

import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from handrail.base.errors import BusyError, StoreError


class Lease:
    def __init__(self, folder: Path, conversation_id: str) -> None:
        self.owner = f"process {os.getpid()} on {socket.gethostname()}"
        path = folder / conversation_id
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise StoreError(f"Can't open {path} ({error.strerror}).") from error
        try:
            self._take(conversation_id)
        except BaseException:
            self.release()
            raise

    def release(self) -> None:
        os.close(self._file)

    def _take(self, conversation_id: str) -> None:
        while not _lock(self._file, fcntl.LOCK_EX):
            # Writers lock exclusively. If a shared lock can be had, what was in the way was only `is_held` looking.
            if not _lock(self._file, fcntl.LOCK_SH):
                holder = os.pread(self._file, 300, 0).decode(errors="replace").strip() or "another process"
                raise BusyError(f"Conversation {conversation_id} is held by {holder}. Wait for it, or stop it.")
            fcntl.flock(self._file, fcntl.LOCK_UN)
            time.sleep(0.001)
        os.pwrite(self._file, self.owner.encode().ljust(300), 0)


def is_held(folder: Path, conversation_id: str) -> bool:
    try:
        with (folder / conversation_id).open() as file:
            return not _lock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


@contextmanager
def announce_server(folder: Path, multi_user: bool) -> Iterator[None]:
    """Let terminals know, for as long as this lasts, that a server will take what they leave in an inbox."""
    folder.mkdir(parents=True, exist_ok=True)
    with _server_file(folder, multi_user).open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def has_server(folder: Path, multi_user: bool) -> bool:
    try:
        with _server_file(folder, multi_user).open() as file:
            return not _lock(file.fileno(), fcntl.LOCK_EX)
    except FileNotFoundError:
        return False


def _server_file(folder: Path, multi_user: bool) -> Path:
    return folder / (".multi-user-server" if multi_user else ".server")


def _lock(file: int, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
