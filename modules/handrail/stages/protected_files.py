"""Finding the files that `protect` globs match, and a fingerprint of each.

This does not use checkpoints, because `protect` also covers ignored files and a workspace that is too large for one.
Files are named as in a checkpoint: from the workspace down, or `/RUN_ID/name` in the run's folder.
"""

import hashlib
import json
import os
import stat
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from pathspec import GitIgnoreSpec

from handrail.stages.context import RunContext, run_folder
from handrail.tools.paths import hidden_places, real
from handrail.workflow.terms import in_run_dir
from handrail.workspace.descriptors import Child, children, mode_of, open_file, reach, status_of
from handrail.workspace.ignoring import CACHES

# Running the tests rewrites these folders, which must not count as touching `tests/**`.
_CACHES = CACHES - {".DS_Store"} | {".git"}
COPIES = ".protected-"
"""With a visit's id, the folder of `$RUN_DIR` in which a refusal leaves the files as they were."""

_SETTLED_NS = 2 * 10**9
"""File systems round times, so a second change this soon after the first may leave the same timestamp."""

_Pending = frozenset[tuple[str, ...]]
"""For each glob that can still match below a folder, the parts of it that are left."""


@dataclass
class Fingerprints:
    files: dict[str, str] = field(default_factory=dict)
    stamps: dict[str, str] = field(default_factory=dict)
    """A file whose size and times are still these need not be read again."""
    links: dict[str, str] = field(default_factory=dict)
    """The text of each link to a folder that was followed."""
    reports: list[str] = field(default_factory=list)
    """The files that are logs or test reports, and that git ignores. A check may write them anew."""
    partial: bool = False
    """Taken by 0.1.0, which looked neither in linked folders nor in `$RUN_DIR`."""

    def dump(self) -> bytes:
        return json.dumps([self.files, self.stamps, self.links, self.reports, self.partial]).encode()

    @classmethod
    def load(cls, data: bytes) -> "Fingerprints":
        stored = json.loads(data)
        return cls(stored, partial=True) if isinstance(stored, dict) else cls(*stored)


class Globs:
    """A stage's `protect`, for one run."""

    def __init__(self, globs: Sequence[str], run_dir: Path) -> None:
        self.run_prefix = f"/{run_dir.name}/"
        self._lines = {
            "": [glob for glob in globs if in_run_dir(glob) is None],
            self.run_prefix: list(filter(None, map(in_run_dir, globs))),
        }
        self._specs = {prefix: GitIgnoreSpec.from_lines(lines) for prefix, lines in self._lines.items()}

    def match(self, name: str) -> bool:
        prefix = self.run_prefix if name.startswith(self.run_prefix) else ""
        return not name.removeprefix(prefix).startswith("/") and self._specs[prefix].match_file(name[len(prefix) :])

    def pending(self, prefix: str) -> _Pending:
        """What is pending at the top of the workspace, or with `run_prefix`, at the top of the run's folder."""
        wanted = (line.rstrip().rstrip("/") for line in self._lines[prefix] if not line.startswith("!"))
        return frozenset((*(["**"] * ("/" not in it)), *filter(None, it.split("/")), "**") for it in wanted)


def _below(pending: _Pending, name: str) -> _Pending:
    """What is pending in the folder of that name. It may be too much, since `Globs.match` has the last word."""
    found = set()
    for parts in pending:
        while parts and parts[0] == "**":
            found.add(parts)
            parts = parts[1:]
        if parts and ("[" in parts[0] or "\\" in parts[0] or fnmatchcase(name, parts[0])):
            found.add(parts[1:])
    return frozenset(found)


@dataclass(frozen=True)
class ProtectedFiles:
    workspace: Path
    run_dir: Path
    home: Path
    confined: bool

    @classmethod
    def of(cls, context: RunContext) -> "ProtectedFiles":
        home = real(context.settings.home)
        return cls(context.workspace, run_folder(home, context.run.first_id), home, context.confined)

    def is_in_run_dir(self, name: str) -> bool:
        return name.startswith(f"/{self.run_dir.name}/")

    def scan(self, globs: Sequence[str], before: Fingerprints, *, new_links: bool = False) -> Fingerprints:
        """The fingerprints of the files that the globs match. Those unchanged since `before` are not read again.

        Without `new_links`, only the links to folders that it followed are followed. Any other counts as a file, so
        that a new link can neither stand in for a protected folder nor lead the walk elsewhere.
        """
        partial, settled = before.partial and not new_links, time.time_ns() - _SETTLED_NS
        wanted, found = Globs(globs, self.run_dir), Fingerprints(partial=partial)
        roots = {"": self.workspace} | ({} if partial else {wanted.run_prefix: self.run_dir})
        for prefix, root in roots.items():
            walk = _Walk(self, root, None if new_links else before.links, found.links)
            for name, path, is_on_the_way in walk.files(prefix, wanted.pending(prefix)):
                if not (wanted.match(name) or (is_on_the_way and not partial)):
                    continue
                stamp = self._stamp(path, settled)
                known = before.files.get(name) if stamp and stamp == before.stamps.get(name) else None
                found.files[name] = known or self._fingerprint(path, root)
                if stamp:
                    found.stamps[name] = stamp
        return found

    def _stamp(self, path: Path, settled: int) -> str | None:
        with suppress(OSError):
            it = status_of(path, exact=self.confined)
            if stat.S_ISREG(it.st_mode) and it.st_ctime_ns < settled:
                return f"{it.st_ino}:{it.st_size}:{it.st_mtime_ns}:{it.st_ctime_ns}"
        return None

    def _fingerprint(self, path: Path, root: Path) -> str:
        """A link to a file counts as that file; but for a confined user, only if that is within `root`."""
        exact = self.confined
        try:
            target = real(path) if exact else path
            if (not exact or target.is_relative_to(root)) and stat.S_ISREG(mode_of(target, exact=exact)):
                with open_file(target, exact=exact) as file:
                    runs = bool(os.fstat(file.fileno()).st_mode & stat.S_IXUSR)
                    return f"{hashlib.file_digest(file, 'sha256').hexdigest()}:{runs}"
            return _link_text(path, exact) or "special"
        except OSError:
            return "unreadable"


def fingerprint_of(content: bytes, mode: int) -> str:
    """What a scan would give for an ordinary file."""
    return f"{hashlib.sha256(content).hexdigest()}:{bool(mode & stat.S_IXUSR)}"


def is_plain(fingerprint: str) -> bool:
    """Whether it is that of an ordinary file that can't be executed."""
    return fingerprint.endswith(":False")


def differing(before: Mapping[str, str], after: Mapping[str, str]) -> list[str]:
    return sorted(name for name in before.keys() | after.keys() if before.get(name, "") != after.get(name, ""))


def _link_text(path: str | Path, exact: bool) -> str | None:
    with reach(path, exact=exact) as (folder, name):
        return os.readlink(name, dir_fd=folder) if stat.S_ISLNK(os.lstat(name, dir_fd=folder).st_mode) else None


class _Walk:
    """Enters only the folders in which a glob can match."""

    def __init__(
        self, place: ProtectedFiles, root: Path, allowed: Mapping[str, str] | None, followed: dict[str, str]
    ) -> None:
        """`allowed` are the links that may be followed, or None for all. Those that are go into `followed`."""
        self._root, self._exact, self._home = real(root), place.confined, str(place.home)
        self._allowed, self._followed = allowed, followed
        self._hidden = [it for it in hidden_places(place.home) if it != self._root]
        self._entered: set[tuple[Path, _Pending]] = set()

    def files(self, prefix: str, pending: _Pending) -> Iterator[tuple[str, Path, bool]]:
        """Each one's name and path, and whether it is a link to a folder that a glob names, which was not followed."""
        queue = deque([(prefix, str(self._root), pending)] if pending else [])
        while queue:
            above, folder, pending = queue.popleft()
            for child in self._children(folder):
                name = above + child.name
                if not (below := _below(pending, child.name)) or (prefix and name.startswith(prefix + COPIES)):
                    continue
                target = None if child.folder or child.regular else self._linked_folder(child)
                if not (child.folder or target):
                    yield name, Path(child.path), False
                elif child.name in _CACHES or child.path == self._home:
                    continue
                elif target is None:
                    queue.append((f"{name}/", child.path, below))
                elif self._follows(name, child, target, below):
                    queue.append((f"{name}/", str(target), below))
                else:
                    yield name, Path(child.path), any(it not in pending for it in below)

    def _children(self, folder: str) -> list[Child]:
        try:
            return children(folder, exact=self._exact)
        except OSError:
            return []

    def _linked_folder(self, child: Child) -> Path | None:
        target = real(child.path)
        if target.is_relative_to(self._root):
            is_closed = any(target.is_relative_to(it) and it.is_relative_to(self._root) for it in self._hidden)
        else:
            is_closed = self._exact or any(map(target.is_relative_to, self._hidden))
        return target if not is_closed and stat.S_ISDIR(mode_of(target, exact=self._exact)) else None

    def _follows(self, name: str, link: Child, target: Path, pending: _Pending) -> bool:
        """No link is followed to a folder around it, or to one that another link has led to for the same globs."""
        if Path(link.path).is_relative_to(target) or self._root.is_relative_to(target):
            return False
        with suppress(OSError):
            text = _link_text(link.path, self._exact)
            is_allowed = self._allowed is None or self._allowed.get(name) == text
            if text and is_allowed and (target, pending) not in self._entered:
                self._entered.add((target, pending))
                self._followed[name] = text
                return True
        return False
