"""Finding files: walking a folder as git would see it, nearest files first, within a budget."""

import asyncio
import contextlib
import difflib
import itertools
import math
import os
import re
import stat
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pathspec import GitIgnoreSpec

from handrail.base.text import one_line
from handrail.tools.paths import PROTECTED_NAMES, Paths, file_errors, is_among, printable
from handrail.tools.textfile import open_text
from handrail.tools.tool import Access, ToolError
from handrail.workspace.descriptors import Child, children, mode_of, status_of
from handrail.workspace.ignoring import CACHES, ENVIRONMENTS, Rules

MAX_ENTRIES = 100_000
MAX_CHOICES = 40
MAX_WILDCARDS = 6
"""The most wildcards in one pattern. The time that a match takes grows by a power with each."""
_MAX_GLOBS = 64

SKIPPED = CACHES | ENVIRONMENTS | {".git", ".hg", ".svn", ".cache", ".gradle", ".next"}
"""The names that a walk passes over, whatever git would do."""

_SUGGESTED = 3


@dataclass(frozen=True)
class WalkEntry:
    path: str
    name: str
    """The path as the model would write it. A folder's ends in a slash."""
    regular: bool
    """An ordinary file: no folder, link, pipe or device."""


class Walk:
    """Links are listed and never followed. What the walk starts from is shown even if git would ignore it."""

    def __init__(self, paths: Paths, access: Access, given: str, *, seconds: float = 10) -> None:
        self._paths = paths
        self._start, self._label, self._root = paths.locate(given, access)
        self._seconds = seconds
        self._hidden = access.hidden
        self._exact = access.confined
        self.cut = False

    def __iter__(self) -> Iterator[WalkEntry]:
        if not stat.S_ISDIR(mode_of(self._start, exact=self._exact)):
            if self._label != "$RUN_DIR" or self._start != self._root:  # A run's folder is made on first use.
                status = status_of(self._start, exact=self._exact)  # Raises if nothing is there.
                yield self._entry(str(self._start), folder=False, regular=stat.S_ISREG(status.st_mode))
            return
        deadline = time.monotonic() + self._seconds
        for count, entry in enumerate(self._scan()):
            if count >= MAX_ENTRIES or time.monotonic() > deadline:
                self.cut = True
                return
            if entry:
                yield entry

    def matching(self, glob: str | None) -> Iterator[WalkEntry]:
        """The entries that match, by their path from the workspace or from where the walk starts. None matches all."""
        if not glob:
            return iter(self)
        spec = _globs(_without_braces(glob.removeprefix("./")))
        if not any(pattern.include is not None for pattern in spec.patterns):
            advice = f"Try one like src/**/*.py, with at most {MAX_WILDCARDS} wildcards."
            raise ToolError("bad_arguments", f"That is not a usable glob. {advice}")
        if glob.startswith("!"):
            spec = _globs(["*"]) + spec
        start, fits = os.path.join(self._start, ""), all if glob.startswith("!") else any
        return (it for it in self if fits(map(spec.match_file, (it.name, it.path.removeprefix(start)))))

    def _scan(self) -> Iterator[WalkEntry | None]:
        """Every entry, with None for each that is skipped, so that those count against the budget too."""
        above = _rules_above(self._root, self._start, self._exact)
        queue = deque([(str(self._start), above if above and not above.match(f"{self._start}/") else Rules())])
        while queue:
            folder, rules = queue.popleft()
            rules = _with_gitignore(folder, rules, self._exact)
            for found in self._entries(folder):
                if self._skipped(found, rules):
                    yield None
                    continue
                yield self._entry(found.path, folder=found.folder, regular=found.regular)
                if found.folder and not mode_of(os.path.join(found.path, "pyvenv.cfg"), exact=self._exact):
                    queue.append((found.path, rules))

    def _entries(self, folder: str) -> list[Child]:
        try:
            return children(folder, exact=self._exact, limit=MAX_ENTRIES + 1)
        except OSError:
            if folder == str(self._start):
                raise
            return []

    def _skipped(self, found: Child, rules: Rules) -> bool:
        path = found.path + "/" * found.folder
        is_hidden = self._paths.hidden(found.path, self._root) or is_among(found.path, self._hidden)
        return found.name in SKIPPED or is_hidden or rules.match(path)

    def _entry(self, path: str, *, folder: bool, regular: bool) -> WalkEntry:
        name = os.path.join(self._label, path.removeprefix(os.path.join(self._root, "")))
        return WalkEntry(path, printable(name) + "/" * folder, regular)


def _globs(lines: list[str]) -> GitIgnoreSpec:
    """Compile globs that also match what is under a folder. One that makes no sense is passed over."""
    patterns: list[Any] = []
    for line in lines:
        if len(re.findall(r"\*+", line)) <= MAX_WILDCARDS:
            with contextlib.suppress(ValueError, re.error):
                patterns += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return GitIgnoreSpec(patterns, backend="simple")


def _without_braces(glob: str) -> list[str]:
    """`*.{js,ts}` as two globs, since git's own have no braces. None at all if that would make too many."""
    parts = re.split(r"\{([^{}]*,[^{}]*)\}", glob)
    choices = [part.split(",") if index % 2 else [part] for index, part in enumerate(parts)]
    return list(map("".join, itertools.product(*choices))) if math.prod(map(len, choices)) <= _MAX_GLOBS else []


def is_ignored(root: Path, name: str, *, exact: bool) -> bool:
    """Whether the .gitignore files within `root` ignore the file of that name, or a folder around it."""
    rules = _rules_above(root, root / name, exact)
    return rules is None or rules.match(str(root / name))


def _rules_above(root: Path, path: Path, exact: bool) -> Rules | None:
    """The rules of the .gitignore files from `root` down to `path`. None if they ignore a folder on the way."""
    rules = Rules()
    for folder in reversed(path.parents):
        if folder.is_relative_to(root):
            if rules.match(f"{folder}/"):
                return None
            rules = _with_gitignore(str(folder), rules, exact)
    return rules


def _with_gitignore(folder: str, rules: Rules, exact: bool) -> Rules:
    with contextlib.suppress(OSError, ToolError), open_text(Path(folder, ".gitignore"), "", exact=exact) as file:
        return rules.adding(os.path.join(folder, ""), file.read(100_000))
    return rules


def file_choices(paths: Paths, access: Access, *, writable: bool) -> list[str]:
    """Files for a guided model to pick from. This runs on the event loop, hence the short time limit."""
    folders = {".": access.write_workspace or not writable, "$RUN_DIR": access.write_run_dir or not writable}
    choices: list[str] = []
    for folder in (folder for folder, wanted in folders.items() if wanted):
        with contextlib.suppress(OSError, ToolError):
            names = (entry.name for entry in Walk(paths, access, folder, seconds=0.5) if entry.regular)
            usable = (name for name in names if not set(name.split("/")) & set(PROTECTED_NAMES))
            choices += itertools.islice(usable, MAX_CHOICES)
    return choices


@contextlib.asynccontextmanager
async def errors_with_near_names(given: str, paths: Paths, access: Access) -> AsyncIterator[None]:
    """Like `file_errors`, and the error for a missing path names the files and folders that come closest."""
    with file_errors(given):
        try:
            yield
        except FileNotFoundError as error:
            if near := await asyncio.to_thread(_near_names, given, paths, access):
                raise ToolError("not_found", f"{given} does not exist. Did you mean {' or '.join(near)}?") from error
            raise


def _near_names(given: str, paths: Paths, access: Access) -> list[str]:
    try:
        path, label, root = paths.locate(given, access)
        wanted = os.path.join(label, path.relative_to(root)).casefold()
        name = difflib.SequenceMatcher(b=path.name.casefold())
        scored = []
        for entry in Walk(paths, access, str(root), seconds=0.5):
            name.set_seq1(os.path.basename(entry.path).casefold())
            if likeness := _likeness(name, os.path.basename(entry.path), path.name):
                place = difflib.SequenceMatcher(a=entry.name.casefold(), b=wanted).ratio()
                scored.append((-likeness, -place, entry.name))
    except (OSError, ToolError):
        return []
    return [one_line(found, 200) for *_, found in sorted(scored)[:_SUGGESTED]]


def _likeness(matcher: difflib.SequenceMatcher[str], found: str, wanted: str) -> float:
    """0 for names that are not alike. Another extension on the same stem counts as alike."""
    if matcher.real_quick_ratio() >= 0.8 and matcher.quick_ratio() >= 0.8 and (ratio := matcher.ratio()) >= 0.8:
        return ratio
    return 0.8 * (os.path.splitext(found)[0].casefold() == os.path.splitext(wanted)[0].casefold())
