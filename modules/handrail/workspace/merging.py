"""Working out what a series of changes comes to, and what the files become when it is made on top of other people's."""

import stat
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.descriptors import children
from handrail.workspace.entries import Change, Entry, folders_above
from handrail.workspace.steps import is_passing

_PARENT = Entry(stat.S_IFDIR | 0o755, "")


class Plan(NamedTuple):
    changes: list[Change]
    """What to do to the files as they are now. The paths in `conflicts` are left alone."""
    conflicts: list[str]


class Overlap(Exception):
    pass


def net_changes(checkpoints: Checkpoints, changes: Iterable[Change]) -> tuple[list[Change], list[str]]:
    """One change for each path, without what others did in between; and the paths where that can't be left out.

    It starts from the file as it first was. If the changes went on to alter what others had added, that would hide
    it, so then it ends at the file as they last left it.
    """
    found, mixed = [], []
    for path, series in _by_path(changes).items():
        change = Change(path, series[0].old, series[-1].new)
        try:
            change = change._replace(new=_after(checkpoints, change.old, series, whole=True))
        except Overlap:
            try:
                change = change._replace(old=_after(checkpoints, change.new, [it.inverse for it in reversed(series)]))
            except Overlap:
                mixed.append(path)
        if change.old != change.new:
            found.append(change)
    return found, mixed


def plan(checkpoints: Checkpoints, changes: Iterable[Change], unsure: Collection[str] = ()) -> Plan:
    """How to make the changes, in their order. A path that is `unsure` is a conflict if they would change it."""
    by_path = _by_path(changes)
    now = present(checkpoints, by_path)
    wanted, conflicts = dict[str, Entry | None](), set[str]()
    for path, series in by_path.items():
        try:
            if (entry := _after(checkpoints, now.get(path), series)) == now.get(path):
                continue
            if path in unsure:
                raise Overlap
            wanted[path] = entry
        except Overlap:
            if any(it.of_files for it in series):
                conflicts.add(path)
    _keep_full_folders(checkpoints, now, wanted, conflicts)
    _make_parents(now, wanted, conflicts)
    made = [Change(path, now.get(path), entry) for path, entry in sorted(wanted.items())]
    return Plan([it for it in made if it.old != it.new], sorted(conflicts))


def present(checkpoints: Checkpoints, paths: Collection[str]) -> dict[str, Entry]:
    """What is at the paths and above them now, ignored or not. It is stored, so nothing that replaces it is a loss."""
    return dict(checkpoints.files(checkpoints.take_only(paths, ignoring=False).id)) if paths else {}


def _by_path(changes: Iterable[Change]) -> dict[str, list[Change]]:
    """Changes with nobody else's in between are joined, and those that cancel out are gone."""
    found: dict[str, list[Change]] = {}
    for change in changes:
        series = found.setdefault(change.path, [])
        if series and series[-1].new == change.old:
            change = series.pop()._replace(new=change.new)
        if change.old != change.new:
            series.append(change)
    return {path: series for path, series in found.items() if series}


def _after(
    checkpoints: Checkpoints, entry: Entry | None, series: Iterable[Change], *, whole: bool = False
) -> Entry | None:
    """With `whole`, it is an overlap too if a part of a change turns out to be there already."""
    for _, old, new in series:
        was, entry = entry, new if entry in (old, new) else _merged(checkpoints, old, entry, new)
        if whole and was != old and _extent(checkpoints, was, entry) != _extent(checkpoints, old, new):
            raise Overlap
    return entry


def _extent(checkpoints: Checkpoints, old: Entry | None, new: Entry | None) -> tuple[int, int, int]:
    """How many lines a change adds and removes, and which bits of the mode it flips."""
    from handrail.workspace.libgit2 import hunks

    before, after = (checkpoints.read(it) if it and not it.is_folder else b"" for it in (old, new))
    return *hunks(before, after)[1:], old.mode ^ new.mode if old and new else 0


def _merged(checkpoints: Checkpoints, base: Entry | None, mine: Entry | None, theirs: Entry | None) -> Entry | None:
    if mine and mine.is_folder and base and base.is_folder and not (theirs and theirs.is_folder):
        return theirs
    if not (base and mine and theirs and all(it.is_file and it.is_stored for it in (base, mine, theirs))):
        raise Overlap
    if len({base.mode, mine.mode, theirs.mode}) == 3:
        raise Overlap
    mode = theirs.mode if mine.mode == base.mode else mine.mode
    if mine.id in (base.id, theirs.id) or theirs.id == base.id:
        return (theirs if mine.id == base.id else mine)._replace(mode=mode)
    from handrail.workspace.libgit2 import merge

    if (data := merge(checkpoints.read(base), checkpoints.read(mine), checkpoints.read(theirs))) is None:
        raise Overlap
    return checkpoints.keep(data, mode)


def _keep_full_folders(
    checkpoints: Checkpoints, now: Mapping[str, Entry], wanted: dict[str, Entry | None], conflicts: set[str]
) -> None:
    """A folder stays while it holds anything but caches. That is a conflict only if a file was to take its place."""
    filled = {folder for path, entry in wanted.items() if entry for folder in folders_above(path)}
    for path in sorted(wanted, reverse=True):
        if (old := now.get(path)) and old.is_folder and not ((new := wanted[path]) and new.is_folder):
            inside = (f"{path}/{it.name}" for it in children(str(checkpoints.locate(path)), exact=True))
            if path in filled or not all(
                is_passing(it.rpartition("/")[2]) or wanted.get(it, 1) is None for it in inside
            ):
                conflicts.update([path] if wanted.pop(path) else [])


def _make_parents(now: Mapping[str, Entry], wanted: dict[str, Entry | None], conflicts: set[str]) -> None:
    for path in [path for path, entry in wanted.items() if entry]:
        above = {it: wanted.get(it, now.get(it)) for it in folders_above(path) if it.rfind("/") != 0}
        if any(it and not (it.is_folder and it.is_stored) for it in above.values()):
            entry = wanted.pop(path)
            conflicts.update([path] if entry and not entry.is_folder else [])
        else:
            wanted |= {name: _PARENT for name, it in above.items() if it is None}
