"""All that a view is lent and no checkpoint holds: `.venv`, `node_modules`, other ignored files, and very large ones.

A note lists those files with their sizes and times, including the time of the last change of status, which no program
can set back. Notes are stored with the checkpoints. The files' content is copied separately, under those same stamps,
into a store that the workspace's runs share and that is safe to delete. A file whose stamp has changed counts as
changed, unless the store shows that its content is the same.
"""

import json
import stat
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from handrail.suite.environment_copies import Copies
from handrail.suite.environment_text import Side, describe
from handrail.tools.sandbox.home import folder_for
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.entries import Entry, folders_above
from handrail.workspace.lending import withholding
from handrail.workspace.mirror import FOLDER, Dated, Given, Stamp
from handrail.workspace.objects import id_of
from handrail.workspace.view import View, lent_of
from handrail.workspace.walking import Listing, files_at

MAX_RESTORED_BYTES = 300_000_000

_FEW_FILES, _FEW_BYTES = 300, 3_000_000
"""An environment up to this size is copied as soon as it is noted."""
_TICK_NS = 11_000_000
_TELLING_BITS = stat.S_IFLNK | stat.S_IFDIR | stat.S_IRUSR | stat.S_IXUSR
_NOTHING = id_of(b"{}")

_Look = tuple[dict[str, tuple[int, int, int, int]], dict[str, int]]
"""Each file's stamp, and when each folder last gained or lost an entry. A new cache changes only the second."""


class Environments:
    """The environment of one workspace, at the moments when it was noted. Every method blocks."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints
        self._copies = Copies(folder_for(checkpoints.home, checkpoints.workspace), checkpoints.workspace)
        self._stored = {_NOTHING}
        self._last: _Look | None = None
        self._files = lru_cache(4)(self._read_note)
        self._large = lru_cache(4)(self._large_files)

    def note(self, now: Checkpoint) -> str:
        """An id of how the environment is now. Equal ids mean that nothing in it has changed."""
        files, folders = self._look(now)
        data = json.dumps(files, sort_keys=True, separators=(",", ":")).encode()
        if (name := id_of(data)) not in self._stored:
            self._checkpoints.keep(data, stat.S_IFREG)
            self._stored.add(name)
            if len(files) <= _FEW_FILES and sum(it[1] for it in files.values()) <= _FEW_BYTES:
                self._copies.take(self._files(name))
        self._last = files, folders
        # Files bear the time of a clock that ticks coarsely, so a second change within a tick would leave no trace.
        if abs(time.time_ns() - max([0, *folders.values(), *(it[3] for it in files.values())])) < _TICK_NS:
            time.sleep(_TICK_NS / 1e9)
        return name

    def paths(self, note: str) -> Iterable[str]:
        return self._files(note).keys()

    def is_untouched(self, now: Checkpoint) -> bool:
        """Whether the environment has been as last noted ever since. A file that came and went counts against that."""
        return self._look(now) == self._last

    def keep(self, note: str) -> None:
        """Copy the files that are still as noted. It is slow for those that no earlier run has copied."""
        if files := self._files(note):
            self._copies.make_room()
            self._copies.take(files)

    def stop(self) -> None:
        """Make a `keep` in another thread return soon. What it has copied stays."""
        self._copies.stop()

    def compare(self, before: str, after: str) -> list[str]:
        """The paths whose content differs, or may. That of an empty folder ends in a slash."""
        if before == after:
            return []
        old, new = self._files(before), self._files(after)
        touched = {path for path, _ in old.items() ^ new.items()}
        was, now = (self._side(it, touched & old.keys() & new.keys()) for it in (before, after))
        # A folder that was filled or emptied is there on both sides.
        if empty := {path for path in touched if {old.get(path), new.get(path)} == {None, Stamp(FOLDER.mode)}}:
            touched -= empty & {f"{folder}/" for folder in _folders(old) & _folders(new)}
        return sorted(path for path in touched if not _is_same(path, was, now))

    def describe(self, before: str, after: str, paths: Sequence[str]) -> str:
        """The change to these paths, for a person: packages by name and version, then other files with their diffs."""
        return describe(self._side(before, paths), self._side(after, paths), paths)

    def restore(self, view: View, before: str, after: str, paths: Sequence[str]) -> View | None:
        """The view with these paths as they were at `before`. None if there is no copy of one of them."""
        was, new, chosen = self._side(before, paths), self._files(after), set(paths)
        if sum(was.stamps[path].size for path in chosen & was.stamps.keys()) > MAX_RESTORED_BYTES:
            return None
        staying = _folders(was.stamps.keys() | (new.keys() - chosen))
        restored: dict[str, Dated | None] = {}
        for path in chosen - was.stamps.keys():
            # Python imports even an empty folder, so an added one goes as a whole.
            added = [it for it in (path, *folders_above(path)) if it not in staying or it == path]
            if not added[-1].endswith("/"):
                restored[added[-1]] = None
        contents = self._copies.read(was.ids.values())
        for path in chosen & was.stamps.keys():
            if (data := contents.get(was.ids.get(path, ""))) is None:
                return None
            restored[path.rstrip("/")] = Dated(Given(was.stamps[path].mode, data), was.stamps[path].modified)
        return replace(view, restored={**view.restored, **restored})

    def trusted(self, view: View, now: Checkpoint) -> View:
        """For a view with none of the agent's work in it. Later views start from what a command compiles in this one,
        if the environment is still untouched when that command ends."""
        return replace(view, is_trusted=partial(self.is_untouched, now))

    def _look(self, now: Checkpoint) -> _Look:
        folders = dict[str, int]()

        def on_folder(folder: Listing) -> None:
            folders[folder.path] = folder.status.st_ctime_ns

        files = {
            path: (it.st_mode, it.st_size, it.st_mtime_ns, it.st_ctime_ns) if it else (FOLDER.mode, 0, 0, 0)
            for lent in (*lent_of(self._checkpoints, now), *self._large(now.id))
            for path, it in files_at(self._checkpoints.workspace / lent, lent, withholding(lent), on_folder)
        }
        return files, folders

    def _side(self, note: str, paths: Iterable[str]) -> Side:
        files = self._files(note)
        return Side(files, self._copies.take({path: files[path] for path in paths if path in files}), self._copies)

    def _read_note(self, note: str) -> dict[str, Stamp]:
        data = b"{}" if note == _NOTHING else self._checkpoints.read(Entry(stat.S_IFREG, note))
        return {path: Stamp(*it) for path, it in json.loads(data).items()}

    def _large_files(self, checkpoint: str) -> list[str]:
        return [path for path, it in self._checkpoints.files(checkpoint) if not (it.is_stored or path.startswith("/"))]


def _is_same(path: str, was: Side, now: Side) -> bool:
    if path not in was.ids or was.ids[path] != now.ids.get(path):
        return False
    return not (was.stamps[path].mode ^ now.stamps[path].mode) & _TELLING_BITS


def _folders(paths: Iterable[str]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths}
    return parents | {folder for it in parents for folder in folders_above(it)}
