"""Laying files out in a folder, and keeping them up to date by comparing what `stat` says of them.

Commands may be changing either side, so no link is ever followed. The keeper imports this too.
"""

import contextlib
import itertools
import marshal
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from handrail.base.files import open_atomic, try_lock
from handrail.workspace.descriptors import mode_of, open_file, reach

_GENERATED = frozenset({"__pycache__", "node_modules", "target", "build", "dist", "coverage", "htmlcov"})


class Stamp(NamedTuple):
    mode: int
    size: int = 0
    modified: int = 0
    changed: int = 0


class Given(NamedTuple):
    """A folder, a link with its target, or a file with its content."""

    mode: int
    data: bytes = b""

    @classmethod
    def link(cls, target: str) -> "Given":
        return cls(stat.S_IFLNK, os.fsencode(target))


class Dated(NamedTuple):
    file: Given
    modified: int
    """In nanoseconds, as `st_mtime_ns`."""


FOLDER = Given(stat.S_IFDIR | 0o755)

Wanted = TypeVar("Wanted", bound=tuple[object, ...])


class CopyLimitError(Exception):
    pass


def stamp_of(status: os.stat_result) -> Stamp | None:
    """None for what is no file, link or folder."""
    if stat.S_ISREG(mode := status.st_mode) or stat.S_ISLNK(mode):
        return Stamp(mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return Stamp(mode) if stat.S_ISDIR(mode) else None


def scan(
    roots: Iterable[str], skip: Callable[[str], bool] = lambda _: False, *, max_entries: int | None = None
) -> dict[str, Stamp]:
    """The files, links and folders at and under `roots`, each folder before what it holds."""
    found, pending = dict[str, Stamp](), list(roots)
    while pending:
        path = pending.pop()
        with contextlib.suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            if stamp := stamp_of(os.lstat(path)):
                found[path] = stamp
                if stat.S_ISDIR(stamp.mode):
                    pending += itertools.filterfalse(skip, (f"{path}/{name}" for name in os.listdir(path)))
        if max_entries and len(found) > max_entries:
            raise CopyLimitError
    return found


def make(target: str, given: Given) -> None:
    """Makes `target`, and the folders above it. A file takes its name only once it is whole."""
    with reach(target, exact=True, make_folders=True) as (folder, name):
        if stat.S_ISDIR(given.mode):
            with contextlib.suppress(FileExistsError):
                os.mkdir(name, dir_fd=folder)
        elif stat.S_ISLNK(given.mode):
            os.symlink(given.data, name, dir_fd=folder)
        else:
            with open_atomic(name, folder) as file:
                file.write(given.data)
                os.fchmod(file.fileno(), given.mode & 0o777)


def put(target: str, dated: Dated) -> None:
    """Like `make`, in place of whatever is there."""
    remove_exactly(target)
    make(target, dated.file)
    _set_time(target, dated.modified)


def _set_time(target: str, modified: int) -> None:
    with reach(target, exact=True) as (folder, name):
        os.utime(name, ns=(modified, modified), dir_fd=folder, follow_symlinks=False)


def copy_entry(source: str, target: str, stamp: Stamp | Given) -> None:
    """Like `make`. A `Stamp` asks for a copy of `source`."""
    if isinstance(stamp, Given):
        make(target, stamp)
    elif stat.S_ISDIR(stamp.mode):
        make(target, FOLDER)
    elif stat.S_ISLNK(stamp.mode):
        with reach(source, exact=True) as (folder, name):
            make(target, Given.link(os.readlink(name, dir_fd=folder)))
    else:
        with (
            open_file(source, exact=True) as original,
            reach(target, exact=True, make_folders=True) as (folder, name),
            open_atomic(name, folder) as file,
        ):
            shutil.copyfileobj(original, file)
            file.flush()
            os.fchmod(file.fileno(), stamp.mode & 0o777)
            os.utime(file.fileno(), ns=(stamp.modified, stamp.modified))


class Mirror:
    """The copy of the absolute path `p` is `root + p`. Whoever calls `update` must have the mirror to themselves."""

    def __init__(self, folder: str) -> None:
        self.root = os.path.join(folder, "files")
        self._manifest = Path(folder, "manifest")

    def update(
        self,
        wanted: Mapping[str, Wanted],
        write: Callable[[str, str, Wanted | Given], None],
        left_alone: Collection[str] = (),
        times: Mapping[str, int] | None = None,
    ) -> dict[str, int]:
        """Afterwards the mirror holds just these, whatever was done to it since. Each folder precedes its entries.

        `write` is given each path whose copy is missing or out of date, the place for that copy, and what is wanted.
        What is at the paths `left_alone` stays if its folder does. `times` are for the copies' last modification.
        Returns that time for every copy.
        """
        known, kept = self._read(), dict[str, _Record]()
        every: dict[str, Wanted | Given] = {**dict.fromkeys(_folders_above(wanted), FOLDER), **wanted}
        folders = {"/", *known}
        with contextlib.suppress(FileNotFoundError):
            os.chmod(self.root, 0o700)
        # What a command made is removed unread, however much it holds.
        found = self._scan(lambda path: path in left_alone or (path.rpartition("/")[0] or "/") not in folders)
        for path, stamp in found.items():
            if (parent := os.path.dirname(path)) != "/" and parent not in kept:
                continue  # It went with its folder, and its path may now lead through a link.
            if path in every and known.get(path) == (every[path], stamp):
                kept[path] = known[path]
            else:
                remove(self.root + path)
        for path in (path for path in every if path not in kept):
            with contextlib.suppress(FileNotFoundError, PermissionError):
                write(path, copy := self.root + path, every[path])
                kept[path] = (tuple(every[path]), tuple(scan([copy])[copy]))
        for path, modified in (times or {}).items():
            if path in kept and Stamp(*kept[path][1]).modified != modified:
                _set_time(copy := self.root + path, modified)
                kept[path] = (kept[path][0], tuple(scan([copy])[copy]))
        if kept != known:
            with open_atomic(self._manifest) as file:
                marshal.dump(kept, file)
        return {path: Stamp(*copy).modified for path, (_, copy) in kept.items()}

    def originals(self) -> dict[str, Stamp]:
        """The originals that were copied, as they were at the last update."""
        return {path: Stamp(*it) for path, (it, _) in self._read().items() if len(it) == len(Stamp._fields)}

    def changed_copies(self) -> list[str]:
        """The files of the mirror that were written or removed since the last update."""
        then, now = {path: copy for path, (_, copy) in self._read().items()}, self._scan()
        paths = (path for path in then | now if then.get(path) != now.get(path))
        return sorted(path for path in paths if not stat.S_ISDIR((now.get(path) or then[path])[0]))

    def written(self, paths: Iterable[str]) -> Iterator[str]:
        """Those of the files whose copies were written or removed since the last update, even if they were put back."""
        known = self._read()
        for path in paths:
            if path in known and scan([copy := self.root + path], lambda _: True).get(copy) != known[path][1]:
                yield path

    def _scan(self, skip: Callable[[str], bool] = lambda _: False) -> dict[str, Stamp]:
        found = scan([self.root], lambda path: skip(path.removeprefix(self.root)))
        return {path.removeprefix(self.root): stamp for path, stamp in found.items() if path != self.root}

    def _read(self) -> dict[str, "_Record"]:
        try:
            return dict(marshal.loads(self._manifest.read_bytes()))
        except (OSError, EOFError, ValueError):
            return {}


_Record = tuple[tuple[Any, ...], tuple[Any, ...]]
"""What was wanted at a path, and the stamp of what was made for it."""


def _folders_above(paths: Mapping[str, object]) -> list[str]:
    above = set[str]()
    for path in paths:
        while (path := os.path.dirname(path)) != "/" and path not in paths and path not in above:
            above.add(path)
    return sorted(above)


def take_slot(folder: str) -> tuple[str, int]:
    """The first numbered subfolder that nobody is using, and a descriptor that keeps it until it is closed."""
    number = 0
    while True:
        os.makedirs(slot := os.path.join(folder, str(number)), exist_ok=True)
        lock = os.open(slot, os.O_RDONLY)
        if try_lock(lock):
            return slot, lock
        os.close(lock)
        number += 1


def remove(path: str) -> None:
    """Delete whatever is at the path, even folders that a command made read-only."""
    with contextlib.suppress(OSError):
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            return os.unlink(path)
        os.chmod(path, 0o700)
        with contextlib.suppress(OSError):
            return os.rmdir(path)
        for parent, folders, _ in os.walk(path):
            for folder in (os.path.join(parent, name) for name in folders):
                if not os.path.islink(folder):
                    with contextlib.suppress(OSError):
                        os.chmod(folder, 0o700)
        shutil.rmtree(path, ignore_errors=True)
    return None


def remove_exactly(path: str) -> None:
    """Like `remove`, unless a link is on the way. No command may be at work there."""
    if mode_of(path, exact=True):
        remove(path)


def is_generated(name: str) -> bool:
    """Whether a file or folder of this name is usually a tool's cache or output, which nobody would miss."""
    return name.startswith(".") or name in _GENERATED or name.endswith(".egg-info")
