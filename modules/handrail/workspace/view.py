"""Views: files laid out for a command to run in, whose writes are thrown away.

A `View` says which files, and a `Layout` is the folder that holds them. The folder is kept, so the next view costs only
its differences from the last one, and from whatever a command left there.
"""

import contextlib
import marshal
import os
import stat
import time
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from handrail.base.files import replace_file, try_lock
from handrail.workspace.builds import Builds, Compiled, bytecode_in, is_bytecode, source_of
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.descriptors import open_file, status_of
from handrail.workspace.entries import Entry, folders_above
from handrail.workspace.layers import caches_in, keep_layer, write_layer
from handrail.workspace.lending import as_lent, holds_packages, lend, lendable, withholding
from handrail.workspace.mirror import (
    FOLDER,
    Dated,
    Given,
    Mirror,
    Stamp,
    copy_entry,
    is_generated,
    make,
    put,
    remove,
    remove_exactly,
    stamp_of,
    take_slot,
)
from handrail.workspace.objects import CheckpointError, id_of
from handrail.workspace.walking import Listing, files_at

MAX_OUTPUT_BYTES = 50_000_000

Item = Entry | Given | Stamp
"""A stored file, a planted one, or a copy of the one that the workspace has now."""


@dataclass(frozen=True)
class View:
    files: Mapping[str, Item]
    """By their paths relative to the workspace."""
    checkpoints: Checkpoints | None = None
    """Holds the content of each `Entry`."""
    lent: Sequence[str] = ()
    """Paths that are taken from the workspace as it is when a command starts. One that overlaps `files` is left out."""
    outputs: Sequence[str] = ()
    """Environment variables, each of which gets the path of a file for the command to write, such as a report."""
    restored: Mapping[str, Dated | None] = field(default_factory=dict)
    """What to show in place of lent files, or beside them. None hides a path, with all that is under it."""
    is_trusted: Callable[[], bool] | None = None
    """Is asked when a command has ended, whether later views may start from what it compiled."""

    def changed(self, files: Mapping[str, Item | bytes | None]) -> "View":
        """The view with these files put in. None takes a path out, with all that is under it."""
        if wrong := [path for path in files if {"", ".", ".."} & set(path.split("/"))]:
            raise ValueError(f"{wrong[0]!r} is not a path in a view.")
        new = {path: Given(stat.S_IFREG | 0o644, it) if isinstance(it, bytes) else it for path, it in files.items()}
        added = {path: it for path, it in new.items() if it is not None}
        emptied = {path for path, it in new.items() if it is None or not stat.S_ISDIR(it.mode)}
        folders = {folder for path in added for folder in folders_above(path)}
        kept = {
            path: it
            for path, it in self.files.items()
            if emptied.isdisjoint((path, *folders_above(path))) and (path not in folders or stat.S_ISDIR(it.mode))
        }
        return replace(self, files=kept | added)

    def has(self, path: str) -> bool:
        """Whether anything is at this path, which is one that would be lent whole, such as `.venv`."""
        if path in self.files or any(it and _is_among(name, {path}) for name, it in self.restored.items()):
            return True
        return path in self.lent and path not in self.restored

    def without(self, places: Collection[str]) -> "View":
        """The view with nothing at these paths or under them, and nothing lent that holds one."""
        around = {it for place in places for it in (place, *folders_above(place))}
        lent = [it for it in self.lent if it not in around and not any(above in places for above in folders_above(it))]
        restored = {path: it for path, it in self.restored.items() if not _is_among(path, places)}
        return replace(self.changed(dict.fromkeys(places)), lent=lent, restored=restored) if places else self


class Loan(NamedTuple):
    """A lent folder that is to be mounted as an overlay."""

    path: str
    layer: str
    """The folder for the overlay's changes. Its `upper` already has what the view restores."""
    covers: tuple[str, ...]
    """Read-only layers between that and the lent folder, the highest first."""


def view_of(checkpoints: Checkpoints, checkpoint: str, now: Checkpoint) -> View:
    """A checkpoint, with what the workspace had to lend when `now` was taken.

    A file that was not stored, for its size, is lent too, so it is as the workspace has it now.
    """
    if not checkpoints.has_workspace(checkpoint):
        raise CheckpointError(
            f"There is no checkpoint of {checkpoints.workspace} to run a command in: it was too large."
        )
    files = {path: entry for path, entry in checkpoints.files(checkpoint) if not path.startswith("/")}
    stored = {path: entry for path, entry in files.items() if entry.is_stored}
    return View(stored, checkpoints, [*lent_of(checkpoints, now), *(path for path in files if path not in stored)])


def lent_of(checkpoints: Checkpoints, now: Checkpoint) -> list[str]:
    """The ignored paths that a view is lent."""
    return lendable(checkpoints.workspace, (it for it in now.ignored if not it.startswith("/")), checkpoints.home)[0]


class Layout:
    """A folder for views of one workspace. Nobody else gets it until `release` is called, or this object ends."""

    def __init__(self, folder: Path, workspace: str, top: str) -> None:
        """`top` is the checkout that holds the workspace, or else the workspace."""
        slot, lock = take_slot(str(folder))
        self.release = weakref.finalize(self, os.close, lock)
        self._mirror, self._workspace, self._top = Mirror(slot), workspace, top
        self.folder, self._loans = Path(slot), Path(slot, "loans")
        self.builds = Builds(folder, self.folder)
        self._compiled, self._view, self._mounted = Compiled("", {}, {}), View({}), list[Loan]()
        self.root, self.path = self._mirror.root, self._mirror.root + workspace
        self.output_folder = os.path.join(slot, "outputs")
        self.outputs: dict[str, str] = {}
        """The view's output variables, with their values."""

    def lay_out_to_mount(self, view: View) -> list[Loan]:
        """For mounting at the workspace's own path. Folders of packages are left empty, to be mounted on.

        Other lent folders are small, and are copied: a build often removes `dist` first, which fails on a mount point.
        """
        lent = self._lent(view)
        every = [path for path, stamp in lent.items() if stat.S_ISDIR(stamp.mode)]
        folders = [path for path in every if holds_packages(Path(self._workspace), path)]
        copied = {name: it for path in every if path not in folders for name, it in self._stamps_in(path).items()}
        self._loans.unlink(missing_ok=True)
        files = self._update(view, self._workspace, self._in_workspace({**view.files, **copied, **lent}), set(), lent)
        remove(f"{self.folder}/changes")
        self._mounted = [self._loan(path, view, files) for path in folders]
        self._put({path: it for path, it in files.items() if not _is_among(path, {*folders})}, moved=False)
        return self._mounted

    def lay_out(self, view: View) -> None:
        """For use at `path`. What is lent is copied, and made to name the view in place of the workspace."""
        lent, (since, before) = self._lent(view), self._take_loans()
        folders = {folder: FOLDER for path in lent for folder in folders_above(path)}
        files = self._in_workspace({**folders, **view.files})
        if os.path.lexists(repository := f"{self._workspace}/.git"):
            files[repository] = Given.link(repository)
        left_alone = {f"{self._workspace}/{it}" for it in before & lent.keys()}
        more = self._update(view, self.path, {**self._surroundings(), **files}, left_alone, lent)
        if lent:
            since = lend(Path(self._workspace), Path(self.path), list(lent), since, bytecode=False)
            replace_file(self._loans, marshal.dumps((since, set(lent))))
        self._mounted = []
        self._put(more, moved=True)

    def keep_builds(self) -> None:
        """Let later views start from what the command compiled, if the view is trusted. Call it when that has ended."""
        if not self._view.is_trusted:
            return
        places = {self.path: ""} | {f"{it.layer}/upper": f"{it.path}/" for it in self._mounted}
        found = ((path, self._version(source_of(path)), data) for path, data in bytecode_in(places))
        bytecode = self._compiled.bytecode | {path: (version, data) for path, version, data in found if version}
        if self._view.is_trusted():
            with contextlib.suppress(OSError):
                self.builds.keep(self._compiled._replace(bytecode=bytecode))

    def changed_files(self) -> list[str]:
        """The files that a command wrote or removed, less what tools leave behind."""
        names = (os.path.relpath(path, self._workspace) for path in self._mirror.changed_copies())
        return [name for name in names if not any(map(is_generated, name.split("/")))]

    def written(self, view: View) -> list[str]:
        """The view's own files that a command wrote or removed."""
        files = {f"{self._workspace}/{path}": path for path, it in view.files.items() if not stat.S_ISDIR(it.mode)}
        return [files[it] for it in self._mirror.written(files)]

    def read_outputs(self) -> dict[str, bytes]:
        """Each output that a command has written, if it is an ordinary file. Past `MAX_OUTPUT_BYTES` it is cut off."""
        found = {}
        for name, path in self.outputs.items():
            with contextlib.suppress(OSError), open_file(path, exact=True) as file:
                found[name] = file.read(MAX_OUTPUT_BYTES + 1)
        return found

    def _update(
        self, view: View, seen_at: str, files: Mapping[str, Item], left_alone: Collection[str], lent: Collection[str]
    ) -> dict[str, Dated | None]:
        """Lay out the view's own files. Returns what is to be put over them and the lent ones."""
        self._view, last, now = view, self.builds.start(seen_at), time.time_ns()
        versions = {path: _version(it) for path, it in view.files.items() if stat.S_ISREG(it.mode)}
        same = {path: modified for path, (version, modified) in last.times.items() if versions.get(path) == version}
        wanted = {f"{self._workspace}/{path}": same.get(path, now) for path in versions}
        has_builds = last.times or os.listdir(self.builds.folder)
        times = self._mirror.update(files, _writer(view.checkpoints), left_alone, wanted if has_builds else None)
        bytecode = {
            path: it
            for path, it in last.bytecode.items()
            if ((source := source_of(path)) in same or _is_among(source, lent)) and self._version(source) == it[0]
        }
        dated = {path: (it, times.get(f"{self._workspace}/{path}", now)) for path, it in versions.items()}
        self._compiled = Compiled(seen_at, dated, bytecode)
        remove(self.output_folder)
        os.mkdir(self.output_folder)
        self.outputs = {name: os.path.join(self.output_folder, name) for name in view.outputs}
        more = {path: Dated(Given(stat.S_IFREG | 0o644, data), now) for path, (_, data) in bytecode.items()}
        # To hide a path is to lend less. The view's own files stay as they are.
        restored = {path: it for path, it in view.restored.items() if it or _is_among(path, lent)}
        return {path: it for path, it in (more | restored).items() if _has_room(view, path)}

    def _version(self, path: str) -> str | None:
        """Of one of the view's files or of a lent one. A restored one has none."""
        if item := self._view.files.get(path):
            return _version(item)
        with contextlib.suppress(OSError):
            if not _is_among(path, self._view.restored):
                return str(stamp_of(os.lstat(f"{self._workspace}/{path}")))
        return None

    def _loan(self, lent: str, view: View, files: Mapping[str, Dated | None]) -> Loan:
        start, name = len(lent) + 1, id_of(os.fsencode(lent))
        inside = {path[start:]: it for path, it in files.items() if path.startswith(f"{lent}/")}
        restored = {path: it for path, it in inside.items() if f"{lent}/{path}" in view.restored}
        write_layer(f"{self.folder}/changes/{name}/upper", restored)
        bytecode = {path: it for path, it in inside.items() if path not in restored}
        versions = {path: self._compiled.bytecode[f"{lent}/{path}"][0] for path in bytecode}
        caches = dict.fromkeys(caches_in(self._workspace, lent))
        layers = (("bytecode", bytecode, versions), ("caches", caches, caches))
        covers = (keep_layer(f"{self.folder}/{kind}/{name}", held, version) for kind, held, version in layers if held)
        return Loan(lent, f"{self.folder}/changes/{name}", tuple(covers))

    def _put(self, files: Mapping[str, Dated | None], *, moved: bool) -> None:
        for path, it in sorted(files.items(), key=lambda it: it[0]):
            if it is None:
                remove_exactly(f"{self.path}/{path}")
            else:
                file = as_lent(Path(self._workspace), Path(self.path), path, it.file) if moved else it.file
                put(f"{self.path}/{path}", it._replace(file=file))

    def _in_workspace(self, files: Mapping[str, Item]) -> dict[str, Item]:
        """Less any bytecode that git does not ignore, which could run in place of its source."""
        paths = (path for path in sorted(files) if not (is_bytecode(path) and source_of(path) in files))
        return {self._workspace: FOLDER} | {f"{self._workspace}/{path}": files[path] for path in paths}

    def _lent(self, view: View) -> dict[str, Stamp]:
        taken = {*view.files, *map(os.path.dirname, view.files)} if view.lent else set()
        taken |= {folder for path in taken - view.files.keys() for folder in folders_above(path)}
        lent = {}
        for path in view.lent:
            if path not in taken and _has_room(view, path) and not _is_among(path, view.restored):
                with contextlib.suppress(OSError):
                    if stamp := stamp_of(status_of(f"{self._workspace}/{path}", exact=True)):
                        lent[path] = stamp
        return lent

    def _stamps_in(self, lent: str) -> dict[str, Stamp]:
        found = dict[str, Stamp]()

        def on_folder(folder: Listing) -> None:
            found[folder.path[:-1]] = Stamp(folder.status.st_mode)

        for path, status in files_at(Path(self._workspace, lent), lent, withholding(lent), on_folder):
            if status and not path.endswith("/") and (stamp := stamp_of(status)):
                found[path] = stamp
        return found

    def _take_loans(self) -> tuple[int, set[str]]:
        """When which paths were last copied. The record is removed, since it is wrong until they are copied again."""
        try:
            since, paths = marshal.loads(self._loans.read_bytes())
        except (OSError, EOFError, ValueError):
            return 0, set()
        self._loans.unlink()
        return since, paths

    def _surroundings(self) -> dict[str, Given]:
        """A package of a larger repository reaches up for settings and dependencies."""
        entries: dict[str, Given] = {}
        for folder in reversed([str(it) for it in Path(self._workspace).parents if it.is_relative_to(self._top)]):
            entries[folder] = FOLDER
            entries |= {path: Given.link(path) for path in (os.path.join(folder, it) for it in os.listdir(folder))}
        return entries


def _is_among(path: str, places: Collection[str]) -> bool:
    """Whether the path is one of the places, or lies in one."""
    return any(it in places for it in (path, *folders_above(path)))


def _has_room(view: View, path: str) -> bool:
    """Whether none of the view's own files is at the path or on the way to it."""
    return path not in view.files and all(stat.S_ISDIR(view.files.get(it, FOLDER).mode) for it in folders_above(path))


def _version(item: Item) -> str:
    return item.id if isinstance(item, Entry) else id_of(item.data) if isinstance(item, Given) else str(item)


def clear_layouts(folder: Path) -> None:
    """Empty the layouts in the folder. One that is in use holds nothing but the view that it is being used for."""
    for slot in folder.glob("*"):
        with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as stack:
            stack.callback(os.close, lock := os.open(slot, os.O_RDONLY))
            for name in os.listdir(slot) if try_lock(lock) else ():
                remove(os.path.join(slot, name))


def _writer(checkpoints: Checkpoints | None) -> Callable[[str, str, Item], None]:
    def write(original: str, target: str, item: Item) -> None:
        if not isinstance(item, Entry):
            return copy_entry(original, target, item)
        assert checkpoints, "A view with stored files needs their checkpoints."
        return make(target, FOLDER if item.is_folder else Given(item.mode, checkpoints.read(item)))

    return write
