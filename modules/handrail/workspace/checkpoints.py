"""Taking checkpoints of a workspace, and comparing them.

A checkpoint is a tree of listings, each named by the hash of its content. So two checkpoints share what they have in
common, and comparing them costs only what differs. Its top listing has the workspace, and perhaps one run's folder.
"""

import json
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple

from handrail.base.files import locked
from handrail.base.folders import portable
from handrail.workspace.entries import Change, Entry, files_only, folders_above, read_listing, within, write_listing
from handrail.workspace.ignoring import default_rules, rules_above
from handrail.workspace.objects import Objects, id_of, open_objects
from handrail.workspace.scanning import Progress, Scanner, TooLarge, read_scan

CHECKPOINTS_FOLDER, LOCKS_FOLDER = "checkpoints", "locks"
_NOTES_FOLDER = "open"
_WORKSPACE = "."
_FOLDER_OR_UNSTORED = re.compile(r"\0(?=4|\d+ !)(\d+) (\S+) (\d+) ([^\0]+)")


class Checkpoint(NamedTuple):
    id: str
    ignored: tuple[str, ...] = ()
    """The outermost paths that were left out as ignored. A folder's ends in a slash."""
    too_large: str | None = None
    """Why the workspace was left out, if it was. The run's folder is in all the same."""


class Checkpoints:
    def __init__(self, home: Path, workspace: Path, *, holder: str, confined: bool = False) -> None:
        """What is stored stays until its `holder` releases it."""
        self.home, self.workspace = Path(os.path.realpath(home)), Path(os.path.realpath(workspace))
        self.holder = holder
        self.file = (
            self.home / CHECKPOINTS_FOLDER / f"{id_of(os.fsencode(portable(self.workspace, self.home)))[:16]}.db"
        )
        self.notes_folder = self.file.parent / _NOTES_FOLDER / holder
        """For the notes of the holder's calls that are under way."""
        self.confined = confined
        is_home = Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(self.workspace)
        self._too_large = "it is a home folder, or holds one" if is_home and not confined else None

    def take(
        self, run_dir: Path | None = None, progress: Progress = lambda *_: None, *, workspace: bool = True
    ) -> Checkpoint:
        with self._writing() as objects:
            scanner, roots = Scanner(objects, confined=self.confined, skipped=str(self.home), progress=progress), {}
            if workspace and not self._too_large:
                try:
                    roots[_WORKSPACE] = scanner.scan(
                        self.workspace, rules_above(self.workspace, confined=self.confined)
                    )
                except TooLarge as reason:
                    self._too_large = str(reason)
                    scanner.ignored.clear()
            too_large = self._too_large
            if run_dir:
                try:
                    folder = self.locate(f"/{run_dir.name}")
                    roots[f"/{run_dir.name}"] = scanner.scan(folder, default_rules(f"{folder}/"))
                except TooLarge as reason:
                    too_large = too_large or f"$RUN_DIR is left out, since {reason}"
            return self._finish(objects, roots, scanner)._replace(too_large=too_large)

    def take_only(self, paths: Collection[str], *, ignoring: bool = True) -> Checkpoint:
        """A checkpoint of just these paths and the folders above them. It works in a workspace of any size."""
        with self._writing() as objects:
            only = [str(self.locate(path)) for path in paths]
            scanner, roots = Scanner(objects, confined=self.confined, skipped=str(self.home), only=only), {}
            for name in {root_of(path) for path in paths}:
                folder = self.locate(name)
                rules = default_rules(f"{folder}/") if name else rules_above(folder, confined=self.confined)
                roots[name or _WORKSPACE] = scanner.scan(folder, rules if ignoring else None)
            return self._finish(objects, roots, scanner)

    def locate(self, path: str) -> Path:
        return self.home / "runs" / path[1:] if path.startswith("/") else self.workspace / path

    def name(self, absolute: str) -> str | None:
        """The inverse of `locate`, for a real path. None for one that is elsewhere."""
        for folder, start in ((f"{self.home}/runs/", "/"), (os.path.join(self.workspace, ""), "")):
            if absolute.startswith(folder):
                return start + absolute.removeprefix(folder)
        return None

    def compare(self, before: str, after: str) -> list[Change]:
        """The files and links that differ, in order of path."""
        return files_only(self.compare_all(before, after))

    def compare_all(self, before: str, after: str) -> list[Change]:
        """Like `compare`, with folders too. A workspace that only one of the two holds is left out."""
        if before == after:
            return []
        with open_objects(self.file) as objects:
            old, new = (read_listing(objects.get(it)) for it in (before, after))
            found = list[Change]()
            for name in old.keys() | new.keys():
                if name != _WORKSPACE or (name in old and name in new):
                    found += _differences(objects, name.removeprefix(_WORKSPACE), old.get(name), new.get(name))
        return sorted(found, key=lambda it: it.path)

    def files(self, checkpoint: str) -> Iterator[tuple[str, Entry]]:
        """Every file, link and folder of the checkpoint, each folder before what it holds."""
        with open_objects(self.file) as objects:
            roots = read_listing(objects.get(checkpoint)).items()
            found = [
                it for name, top in roots for it in _differences(objects, name.removeprefix(_WORKSPACE), None, top)
            ]
        return ((it.path, it.new) for it in found if it.new)

    def unstored(self, checkpoint: str) -> list[tuple[str, Entry]]:
        """The workspace's files whose content the checkpoint lacks. This is much quicker than `files`."""
        with self.reading() as objects:
            top = read_listing(objects.get(checkpoint)).get(_WORKSPACE)
            folders, found = [("", top.id)] if top else [], list[tuple[str, Entry]]()
            for folder, listing in folders:
                for mode, id, size, name in _FOLDER_OR_UNSTORED.findall(f"\0{os.fsdecode(objects.get(listing))}"):
                    if (entry := Entry(int(mode, 8), id, int(size))).is_stored:
                        folders.append((within(folder, name), id))
                    elif entry.is_file:
                        found.append((within(folder, name), entry))
        return found

    def has_workspace(self, checkpoint: str) -> bool:
        """Whether the checkpoint holds the workspace, which it does not if that was too large."""
        with self.reading() as objects:
            return _WORKSPACE in read_listing(objects.get(checkpoint))

    def read(self, entry: Entry) -> bytes:
        with self.reading() as objects:
            return objects.get(entry.id)

    def reading(self) -> AbstractContextManager[Objects]:
        """Open the store for many reads at once. Writers wait until the block ends."""
        return open_objects(self.file)

    def keep(self, data: bytes, mode: int) -> Entry:
        """Store content that is in no file yet."""
        with self._writing() as objects:
            entry = Entry(mode, objects.put(data), len(data))
            self._keep_changes(objects, [Change("", None, entry)])
        return entry

    def keep_files(self, files: Mapping[str, Entry]) -> str:
        """Make a checkpoint of a workspace that has these files, whose content is stored already."""
        folders: dict[str, dict[str, Entry]] = {"": {}}
        for path, entry in files.items():
            folders |= {it: {} for it in folders_above(path) if it not in folders}
            folder, _, name = path.rpartition("/")
            folders[folder][name] = entry
        with self._writing() as objects:
            for path in sorted(folders, reverse=True):
                entry = Entry(stat.S_IFDIR | 0o755, objects.put(write_listing(folders[path])))
                folder, _, name = path.rpartition("/")
                folders[folder][name] = entry
            objects.hold(self.holder, "checkpoint", name := objects.put(write_listing({_WORKSPACE: entry})))
        return name

    def keep_changes(self, changes: Sequence[Change]) -> str:
        with self._writing() as objects:
            return self._keep_changes(objects, changes)

    def changes(self, name: str) -> list[Change]:
        with self.reading() as objects:
            return _read_changes(objects.get(name))

    def many_changes(self, names: Iterable[str]) -> list[list[Change]]:
        with self.reading() as objects:
            return [_read_changes(objects.get(name)) for name in names]

    def release(self) -> None:
        """Delete all that only this holder had."""
        release(self.file, [self.holder])

    def lock(self) -> AbstractContextManager[None]:
        """While it is held, nobody writes the file."""
        return _lock(self.file)

    @contextmanager
    def _writing(self) -> Iterator[Objects]:
        with self.lock(), open_objects(self.file, write=True) as objects:
            yield objects

    def _finish(self, objects: Objects, roots: dict[str, Entry | None], scanner: Scanner) -> Checkpoint:
        # A run's folder is made on first use, which is no change.
        kept = {name: it for name, it in roots.items() if it and (name == _WORKSPACE or it.id != id_of(b""))}
        objects.hold(self.holder, "checkpoint", name := objects.put(write_listing(kept)))
        return Checkpoint(name, tuple(filter(None, map(self.name, scanner.ignored))))

    def _keep_changes(self, objects: Objects, changes: Sequence[Change]) -> str:
        objects.hold(self.holder, "changes", name := objects.put(json.dumps(changes).encode()))
        return name


def release(file: Path, holders: Collection[str]) -> None:
    """Delete all that only these holders had in one workspace's file, and the file if nobody else has anything."""
    for notes in (file.parent / _NOTES_FOLDER).glob("*"):
        if notes.name in holders:
            shutil.rmtree(notes, ignore_errors=True)
    if not file.exists():
        return
    with _lock(file):
        with open_objects(file, write=True) as objects:
            if held := objects.release(holders):
                objects.keep_only(used := _used(objects, held))
                for folder in [folder for folder, data in objects.scans() if read_scan(data).id not in used]:
                    objects.forget_scan(folder)
        if not held:
            file.unlink()


def _lock(file: Path) -> AbstractContextManager[None]:
    return locked(file.parent.parent / LOCKS_FOLDER / file.stem)


def root_of(path: str) -> str:
    """The run's folder that the path lies in. Empty for the workspace."""
    return "/".join(path.split("/")[:2]) if path.startswith("/") else ""


def _differences(objects: Objects, folder: str, old: Entry | None, new: Entry | None) -> Iterator[Change]:
    if not all(it.is_stored for it in (old, new) if it and it.is_folder):
        return
    before, after = (read_listing(objects.get(it.id)) if it and it.is_folder else {} for it in (old, new))
    for name in sorted({name for name, _ in before.items() ^ after.items()}):
        path, was, now = within(folder, name), before.get(name), after.get(name)
        if (change := Change(path, was and was.alone, now and now.alone)).old != change.new:
            yield change
        if (was and was.is_folder) or (now and now.is_folder):
            yield from _differences(objects, path, was, now)


def _read_changes(data: bytes) -> list[Change]:
    return [Change(path, old and Entry(*old), new and Entry(*new)) for path, old, new in json.loads(data)]


def _used(objects: Objects, held: Iterable[tuple[str, str]]) -> set[str]:
    used, listings, opened = set[str](), list[str](), set[str]()
    for kind, name in held:
        if kind == "checkpoint":
            listings.append(name)
        else:
            used |= {name, *(it.id for _, *sides in _read_changes(objects.get(name)) for it in sides if it)}
    while listings:
        if (name := listings.pop()) not in opened:
            opened.add(name)
            entries = read_listing(objects.get(name)).values()
            used.update(it.id for it in entries if not it.is_folder)
            listings += (it.id for it in entries if it.is_folder and it.is_stored)
    return used | opened
