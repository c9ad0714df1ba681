"""What one call changed: the difference between two checkpoints, narrowed to the paths that the call itself wrote."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.entries import Change, Entry, files_only, folders_above
from handrail.workspace.ignoring import CACHES, DRAFT, SOURCE
from handrail.workspace.lending import NODE_CACHES
from handrail.workspace.touches import Touches

_MOST_HIDDEN = 1000
_UV_LOCK = "/.venv/.lock"
"""Every `uv run` opens it for writing, and leaves it empty."""


class Step(NamedTuple):
    changes: list[Change]
    uncovered: list[str]
    """What it wrote that no checkpoint holds: ignored paths, and files that are too large."""
    moved: Sequence[str] = ()
    """Files that may be ignored ones under a new name. No checkpoint has the old name, so to delete them is a loss."""
    hidden: Sequence[Change] = ()
    """Files that git has begun to ignore."""

    def less(self, claimed: Mapping[str, Entry | None]) -> "Step":
        """The step from the entries that calls beside it were recorded as leaving, so that no change counts twice."""
        changes = (it._replace(old=claimed.get(it.path, it.old)) for it in self.changes)
        return self._replace(changes=[it for it in changes if it.old != it.new])


def touched_paths(checkpoints: Checkpoints, touches: Touches) -> set[str] | None:
    return None if touches.paths is None else set(filter(None, map(checkpoints.name, touches.paths)))


def covering(paths: Collection[str], path: str) -> str | None:
    """The one of `paths` that is this path, or a folder around it with a closing slash."""
    path = path.rstrip("/")
    return next((it for it in (path, *(f"{it}/" for it in (path, *folders_above(path)))) if it in paths), None)


def step_between(
    checkpoints: Checkpoints, before: Checkpoint, after: Checkpoint, touched: set[str] | None, began_ns: int
) -> Step:
    """With `touched` unknown, the call is taken to have made every change."""
    found = checkpoints.compare_all(before.id, after.id)
    was_ignored, is_ignored = set(before.ignored), set(after.ignored)
    # A change to .gitignore brings files into view that are not new, and hides others that are not gone.
    hidden = {it.path: it for it in found if not it.new and covering(is_ignored, it.path)}
    found = [it for it in found if touched is None or covering(touched, it.path)]
    found = [it for it in found if it.old or not covering(was_ignored, it.path)]
    if written := [it.path for it in found if it.path in hidden]:
        now = dict(checkpoints.files(checkpoints.take_only(written, ignoring=False).id))
        found = [it._replace(new=now.get(it.path)) if it.path in hidden else it for it in found]
    changes = [it for it in found if it.old != it.new and it.is_stored]
    uncovered = _uncovered(before, after, touched, {it.path for it in found})
    lost = was_ignored - is_ignored if touched is None else {it for it in touched if covering(was_ignored, it)}
    has_lost = any(not (is_passing(it) or os.path.lexists(checkpoints.locate(it))) for it in lost)
    return Step(
        changes,
        sorted(uncovered | {it.path for it in found if not it.is_stored}),
        moved=_older_than(checkpoints, changes, began_ns) if has_lost else (),
        hidden=files_only(list(hidden.values()))[:_MOST_HIDDEN],
    )


def _older_than(checkpoints: Checkpoints, changes: list[Change], began_ns: int) -> list[str]:
    """The files that the changes put in place, whose content is from before that time and from no stored file."""
    known, found = {it.old.id for it in changes if it.old}, []
    for path, _, new in files_only(changes):
        with suppress(OSError):
            if new and new.id not in known and os.lstat(checkpoints.locate(path)).st_mtime_ns < began_ns:
                found.append(path)
    return found


def _uncovered(before: Checkpoint, after: Checkpoint, touched: set[str] | None, covered: set[str]) -> set[str]:
    ignored, came_or_went = {*before.ignored, *after.ignored}, set(before.ignored) ^ set(after.ignored)
    if touched is None:
        return {it for it in came_or_went.intersection(after.ignored) - covered if not is_passing(it)}
    found, code = {it for it in came_or_went if covering(touched, it)}, set[str]()
    for path in (it for it in touched if not f"/{it}".endswith(_UV_LOCK)):
        repository, within_git, _ = f"{path}/".partition("/.git/")
        is_left_out = after.too_large and not path.startswith(("/", ".git/"))
        if not is_passing(path):
            holder = covering(ignored, path) and (_node_cache(path) or covering(ignored, path))
            found.add(repository + within_git if within_git else holder or path * bool(is_left_out))
        elif SOURCE.search(path) and not CACHES.isdisjoint(path.split("/")):
            code.add(path)
    return {it for it in found - covered if it and not is_passing(it)} | (code - covered)


def _node_cache(path: str) -> str | None:
    """The cache in node_modules that holds it. Tests write there, which must not look like a changed package."""
    above, modules, within = path.partition("node_modules/")
    return f"{above}{modules}{cache}/" if (cache := within.partition("/")[0]) in NODE_CACHES else None


def is_passing(path: str) -> bool:
    """Whether it is a cache or a draft, which nobody would miss."""
    return any(name in CACHES or name.startswith(DRAFT) for name in path.split("/"))


def changed_since(checkpoints: Checkpoints, changes: Iterable[Change], touches: Touches) -> set[str]:
    """For a call that was cut short: the paths that someone else may have changed between its end and now."""

    def is_later(path: str) -> bool:
        for name in (path, *folders_above(path), ""):
            with suppress(OSError):
                return touches.ended_ns is None or os.lstat(checkpoints.locate(name)).st_ctime_ns > touches.ended_ns
        return True

    # To take back a deletion or a folder loses nothing, so it is enough that the call set out to make them.
    doubtful = (it for it in changes if touches.paths is None or (it.new and not it.new.is_folder))
    return {it.path for it in doubtful if it.of_files and is_later(it.path)}
