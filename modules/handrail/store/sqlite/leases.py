"""Leases as file locks, which end with their process, however that ends."""

import fcntl
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from handrail.base.errors import StoreError
from handrail.store.coordination import Drafts, Lease, Leases, held_by, this_process


class FileLeases(Leases):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    async def take(self, name: str) -> Lease:
        path = self._folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise StoreError(f"Can't open {path} ({error.strerror}).") from error
        try:
            _take(file, name)
        except BaseException:
            os.close(file)
            raise
        return _FileLease(file)

    async def drafts_of(self, name: str) -> Drafts | None:
        return Drafts(0, {}) if _is_locked(self._folder / name, fcntl.LOCK_SH) else None

    @asynccontextmanager
    async def serving(self, *, multi_user: bool) -> AsyncIterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._server_file(multi_user).open("a") as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield

    async def has_server(self, *, multi_user: bool) -> bool:
        return _is_locked(self._server_file(multi_user), fcntl.LOCK_EX)

    def _server_file(self, multi_user: bool) -> Path:
        return self._folder / (".multi-user-server" if multi_user else ".server")


class _FileLease(Lease):
    def __init__(self, file: int) -> None:
        self._file = file

    async def release(self) -> None:
        os.close(self._file)


def _take(file: int, name: str) -> None:
    while not _lock(file, fcntl.LOCK_EX):
        # Writers lock exclusively. If a shared lock can be had, what was in the way was only somebody looking.
        if not _lock(file, fcntl.LOCK_SH):
            raise held_by(os.pread(file, 300, 0).decode(errors="replace").strip(), name)
        fcntl.flock(file, fcntl.LOCK_UN)
        time.sleep(0.001)
    os.pwrite(file, this_process().encode().ljust(300), 0)


def _is_locked(path: Path, against: int) -> bool:
    try:
        with path.open() as file:
            return not _lock(file.fileno(), against)
    except FileNotFoundError:
        return False


def _lock(file: int, mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
