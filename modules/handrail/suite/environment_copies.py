"""Copies of an environment's files, each found by the path and the stamp that its original had.

They lie beside the commands' home, so backups leave them out and `prune` removes them. Losing one does no harm: a
change to its file is then put to a person. So a fault of this store is never an error.
"""

import contextlib
import hashlib
import os
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from handrail.base.files import locked
from handrail.tools.sandbox.home import COPIES_FOLDER
from handrail.workspace.descriptors import open_file, reach
from handrail.workspace.mirror import FOLDER, Stamp, stamp_of
from handrail.workspace.objects import CheckpointError, Objects, id_of, open_objects

MAX_FILE_BYTES = 50_000_000
MAX_BYTES = 1_000_000_000
"""Of one environment, whose smallest files come first. Of the rest only a hash is kept."""
MAX_HASHED_BYTES = 10_000_000_000

_BATCH_FILES, _BATCH_BYTES = 1000, 20_000_000


class Copies:
    def __init__(self, folder: Path, workspace: Path) -> None:
        """`folder` is Handrail's own for this workspace."""
        self._folder, self._workspace = folder / COPIES_FOLDER, workspace
        self._file = self._folder / "copies.db"
        self._stops = 0

    def take(self, files: Mapping[str, Stamp]) -> dict[str, str]:
        """The id of each file's content, as far as it is known. A new one is copied, if it still has that stamp."""
        ids, stops = dict[str, str](), self._stops
        with contextlib.suppress(CheckpointError, OSError):
            for batch in _batches(files):
                with self._writing() as objects:
                    for path, whole in batch:
                        if found := self._take(objects, path, files[path], whole=whole):
                            ids[path] = found
                if stops != self._stops:
                    break
        return ids

    def read(self, ids: Iterable[str]) -> dict[str, bytes]:
        """The content of those that have a copy."""
        found = {}
        with contextlib.suppress(CheckpointError), open_objects(self._file) as objects:
            for name in ids:
                with contextlib.suppress(CheckpointError):
                    found[name] = objects.get(name)
        return found

    def stop(self) -> None:
        self._stops += 1

    def make_room(self) -> None:
        """Start afresh if the store is damaged, or has filled up with earlier environments."""
        with contextlib.suppress(OSError), locked(self._folder):
            with contextlib.suppress(CheckpointError), open_objects(self._file) as objects:
                if objects.has_tables() and self._file.stat().st_size <= MAX_BYTES * 2:
                    return
            self._file.unlink()

    @contextlib.contextmanager
    def _writing(self) -> Iterator[Objects]:
        self._folder.parent.parent.mkdir(0o700, parents=True, exist_ok=True)
        with locked(self._folder), open_objects(self._file, write=True) as objects:
            os.utime(self._folder.parent)  # So that `prune` can tell that it is in use.
            yield objects

    def _take(self, objects: Objects, path: str, stamp: Stamp, *, whole: bool) -> str | None:
        if known := objects.last_scan(key := f"{path} {stamp.mode} {stamp.size} {stamp.modified} {stamp.changed}"):
            return known.decode()
        if stamp == Stamp(FOLDER.mode):
            return objects.put(b"")
        try:
            content = _content(self._workspace / path, stamp, whole=whole)
        except OSError:
            return None
        if content is not None:
            content = objects.put(content) if isinstance(content, bytes) else content
            objects.remember_scan(key, content.encode())
        return content


def _content(place: Path, stamp: Stamp, *, whole: bool) -> bytes | str | None:
    """What the file holds or the link names, or just the id of that. None unless it had the stamp after it was read."""
    if stat.S_ISLNK(stamp.mode):
        with reach(place, exact=True) as (folder, name):
            target = os.fsencode(os.readlink(name, dir_fd=folder))
            return target if stamp_of(os.lstat(name, dir_fd=folder)) == stamp else None
    with open_file(place, exact=True) as file:
        if stamp_of(os.fstat(file.fileno())) != stamp:
            return None
        content = file.read(stamp.size) if whole else hashlib.file_digest(file, "sha256").hexdigest()[: len(id_of(b""))]
        return content if stamp_of(os.fstat(file.fileno())) == stamp else None


def _batches(files: Mapping[str, Stamp]) -> Iterator[list[tuple[str, bool]]]:
    """The paths, each with whether to copy it whole, in lots that hold the store for only a moment."""
    batch, total, start = list[tuple[str, bool]](), 0, 0
    for path in sorted(files, key=lambda it: files[it].size):
        if (total := total + files[path].size) > MAX_HASHED_BYTES:
            break
        batch.append((path, total <= MAX_BYTES and files[path].size <= MAX_FILE_BYTES))
        if len(batch) >= _BATCH_FILES or total - start >= _BATCH_BYTES:
            yield batch
            batch, start = [], total
    if batch:
        yield batch
