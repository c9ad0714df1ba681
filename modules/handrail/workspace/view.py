"""Views: files laid out for a command to run in, whose writes are thrown away.

A `View` says which files, and a `Layout` is the folder that holds them. The folder is kept, so the next view costs only
its differences from the last one, and from whatever a command left there.
"""

import contextlib
import marshal
import os
import stat
import weakref
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from handrail.base.files import replace_file, try_lock
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.descriptors import open_file, status_of
from handrail.workspace.entries import Entry, folders_above
from handrail.workspace.lending import lend, lendable
from handrail.workspace.mirror import (
    FOLDER,
    Given,
    Mirror,
    Stamp,
    copy_entry,
    is_generated,
    make,
    remove,
    stamp_of,
    take_slot,
)
from handrail.workspace.objects import CheckpointError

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

    def without(self, places: Collection[str]) -> "View":
        """The view with nothing at these paths or under them, and nothing lent that holds one."""
        around = {it for place in places for it in (place, *folders_above(place))}
        lent = [it for it in self.lent if it not in around and not any(above in places for above in folders_above(it))]
        return replace(self.changed(dict.fromkeys(places)), lent=lent) if places else self


def view_of(checkpoints: Checkpoints, checkpoint: str, now: Checkpoint) -> View:
    """A checkpoint, with what the workspace had to lend when `now` was taken.

    A file that was not stored, for its size, is lent too, so it is as the workspace has it now.
    """
    if not checkpoints.has_workspace(checkpoint):
        raise CheckpointError(
            f"There is no checkpoint of {checkpoints.workspace} to run a command in: it was too large."
        )
    files = {path: entry for path, entry in checkpoints.files(checkpoint) if not path.startswith("/")}
    large = [path for path, entry in files.items() if not entry.is_stored]
    lent, _ = lendable(
        checkpoints.workspace, (path for path in now.ignored if not path.startswith("/")), checkpoints.home
    )
    return View({path: entry for path, entry in files.items() if entry.is_stored}, checkpoints, [*lent, *large])


class Layout:
    """A folder for views of one workspace. Nobody else gets it for as long as this object exists."""

    def __init__(self, folder: Path, workspace: str, top: str) -> None:
        """`top` is the checkout that holds the workspace, or else the workspace."""
        slot, lock = take_slot(str(folder))
        weakref.finalize(self, os.close, lock)
        self._mirror, self._workspace, self._top = Mirror(slot), workspace, top
        self._loans = Path(slot, "loans")
        self.root, self.path = self._mirror.root, self._mirror.root + workspace
        self.output_folder = os.path.join(slot, "outputs")
        self.outputs: dict[str, str] = {}
        """The view's output variables, with their values."""

    def lay_out_to_mount(self, view: View) -> list[str]:
        """For mounting at the workspace's own path. Returns the lent folders, which are left empty to be mounted on."""
        lent = self._lent(view)
        folders = [path for path, stamp in lent.items() if stat.S_ISDIR(stamp.mode)]
        self._loans.unlink(missing_ok=True)
        self._update(view, self._in_workspace({**view.files, **lent}), set())
        return folders

    def lay_out(self, view: View) -> None:
        """For use at `path`. What is lent is copied, and made to name the view in place of the workspace."""
        lent, (since, before) = list(self._lent(view)), self._take_loans()
        folders = {folder: FOLDER for path in lent for folder in folders_above(path)}
        files = self._in_workspace({**folders, **view.files})
        if os.path.lexists(repository := f"{self._workspace}/.git"):
            files[repository] = Given.link(repository)
        self._update(view, {**self._surroundings(), **files}, {f"{self._workspace}/{it}" for it in before & {*lent}})
        if lent:
            since = lend(Path(self._workspace), Path(self.path), lent, since)
            replace_file(self._loans, marshal.dumps((since, set(lent))))

    def changed_files(self) -> list[str]:
        """The files that a command wrote or removed, less what tools leave behind."""
        names = (os.path.relpath(path, self._workspace) for path in self._mirror.changed_copies())
        return [name for name in names if not any(map(is_generated, name.split("/")))]

    def read_outputs(self) -> dict[str, bytes]:
        """Each output that a command has written, if it is an ordinary file of at most `MAX_OUTPUT_BYTES`."""
        found = {}
        for name, path in self.outputs.items():
            with contextlib.suppress(OSError), open_file(path, exact=True) as file:
                if len(data := file.read(MAX_OUTPUT_BYTES + 1)) <= MAX_OUTPUT_BYTES:
                    found[name] = data
        return found

    def _update(self, view: View, files: Mapping[str, Item], left_alone: Collection[str]) -> None:
        self._mirror.update(files, _writer(view.checkpoints), left_alone)
        remove(self.output_folder)
        os.mkdir(self.output_folder)
        self.outputs = {name: os.path.join(self.output_folder, name) for name in view.outputs}

    def _in_workspace(self, files: Mapping[str, Item]) -> dict[str, Item]:
        return {self._workspace: FOLDER} | {f"{self._workspace}/{path}": files[path] for path in sorted(files)}

    def _lent(self, view: View) -> dict[str, Stamp]:
        taken = {*view.files, *map(os.path.dirname, view.files)} if view.lent else set()
        taken |= {folder for path in taken - view.files.keys() for folder in folders_above(path)}
        lent = {}
        for path in view.lent:
            if path not in taken and all(stat.S_ISDIR(view.files.get(it, FOLDER).mode) for it in folders_above(path)):
                with contextlib.suppress(OSError):
                    if stamp := stamp_of(status_of(f"{self._workspace}/{path}", exact=True)):
                        lent[path] = stamp
        return lent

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
