"""The rig is the tests and all that configures or starts them. This tells it from the code under test."""

import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache

from handrail.suite.project import Project
from handrail.suite.runners import RUNNERS
from handrail.suite.runners.base import Runner
from handrail.suite.runners.python_rig import module_at, taken_names
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.entries import Entry, folders_above
from handrail.workspace.ignoring import SOURCE
from handrail.workspace.mirror import Given
from handrail.workspace.patterns import Patterns
from handrail.workspace.view import Item

Files = Mapping[str, Item]

_FOLDERS = ("test/", "tests/", "/spec/", "e2e/", "testdata/", "test_data/", "fixtures/", "__tests__/", "__fixtures__/")
_SPECS = ("spec/", "!*.py", "!*.go")
"""In Python and Go, an inner `spec` is often a package of the product."""
_STARTERS = (
    *("[Mm]akefile", "GNUmakefile", "*.mk", "[Jj]ustfile", "Taskfile.y*ml", "Rakefile", "CMakeLists.txt", "*.sh"),
    *("tox.ini", "noxfile.py", "pom.xml", "*.gradle", "*.gradle.kts", "gradlew", "mvnw", ".mvn/"),
)
_OTHER_TESTS = ("test[-_]*", "*[-_.]test.*", "*[-_.]tests.*", "*[-_.]spec.*", "*Test.*", "*Tests.*", "tests.*")
"""With `_STARTERS` and the files that it names, the rig of a command that Handrail can't see into."""
_SCRIPT = re.compile(r"(^|/)((scripts?|tools|ci)/|run_?tests?\b)")
"""Of the files that a starter names, those that are likelier to start tests than to be tested."""
_TESTS_FOLDER = re.compile(r"(?i)(^|[/_.-])(test(s|ing|suite)?|specs?|tests[_.-][^/]*)\Z")
"""Such a folder is rig if tests lie in it. Go's don't count, since they lie beside their code."""
_EXPECTED = re.compile(r"(?i)(^|[/_.-])(expected|goldens?|snapshots|fixtures?|cassettes)([/_.-]|\Z)")


class Globs:
    """Matches paths as a .gitignore file would, but a `!` can take a file out of a folder that matches."""

    def __init__(self, globs: Iterable[str]) -> None:
        patterns = Patterns(os.fsencode("\n".join(globs)))

        @lru_cache(4096)
        def matches(path: str) -> bool:
            if (verdict := patterns.verdict(os.fsencode(path))) is not None:
                return verdict
            above = path.rstrip("/").rpartition("/")[0]
            return bool(above) and matches(f"{above}/")

        self.match = matches


@cache
def globs_of(globs: tuple[str, ...]) -> Globs:
    return Globs(globs)


class Rig:
    def __init__(
        self,
        checkpoints: Checkpoints,
        runners: Sequence[Runner],
        start: Project,
        installed: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        """`installed` gives the paths in the start's environment."""
        self._checkpoints, self._start, self._installed = checkpoints, start, installed
        opaque = [it.command for it in runners if it.language is None]
        self._named = _paths_in(opaque)
        if opaque:
            starters = filter(globs_of((*_STARTERS, "package.json")).match, start.paths)
            self._named |= {*filter(_SCRIPT.search, _paths_in(map(start.text, starters)))}
        self._named |= {path for it in runners for path in it.named_rig(start)}
        more = (*_STARTERS, *_OTHER_TESTS) if opaque else ()
        self._tests = [Globs([*_FOLDERS, *more]), globs_of(_SPECS), *(globs_of(it.tests) for it in RUNNERS)]
        self._settings = [globs_of(it.settings) for it in RUNNERS]
        self._named |= {*self._linked()}

    def is_all_rig(self, path: str) -> bool:
        if path in self._named or any(it.match(path) for it in self._tests):
            return True
        is_expected = _EXPECTED.search(path) and not SOURCE.search(path)
        return bool(is_expected or self._folders.intersection(folders_above(path)))

    @cached_property
    def _folders(self) -> set[str]:
        named = (it for it in self._start.paths if _TESTS_FOLDER.search(os.path.dirname(it)))
        return {os.path.dirname(it) for it in named if self._is_test(it) and not it.endswith(".go")}

    def _is_test(self, path: str) -> bool:
        return any(globs_of(it.tests).match(path) for it in RUNNERS)

    def _linked(self) -> Iterator[str]:
        """The tests and data to which the rig's links lead. Other source may be linked so that tests can import it."""
        for link, item in self._start.view.files.items():
            if stat.S_ISLNK(item.mode) and self.is_all_rig(link):
                target = os.path.normpath(os.path.join(os.path.dirname(link), os.fsdecode(self._read(item))))
                paths = (it for it in self._start.paths if f"{it}/".startswith(f"{target}/"))
                yield from (it for it in paths if self._is_test(link) or not SOURCE.search(it))

    def _is_stand_in(self, path: str) -> bool:
        """Whether it is a new module that tests would import in place of another, such as a mended copy of the code."""
        return path not in self._start.view.files and bool(name := module_at(path)) and name in self._taken

    @cached_property
    def _taken(self) -> set[str]:
        return taken_names(self._start.paths, self._installed())

    def differences(self, wanted: Files, files: Files) -> dict[str, Item | None]:
        """What to change in `files` to give them the rig of `wanted`."""
        found: dict[str, Item | None] = {}
        for path in sorted({path for path, _ in wanted.items() ^ files.items()}):
            old, new = (None if it and stat.S_ISDIR(it.mode) else it for it in (wanted.get(path), files.get(path)))
            if old != new and (item := self._with_rig(path, old, new)) != new:
                found[path] = item
        return found

    def _with_rig(self, path: str, old: Item | None, new: Item | None) -> Item | None:
        if self.is_all_rig(path) or self._is_stand_in(path):
            return old
        is_setting = any(it.match(path) for it in self._settings)
        readers = [it for it in RUNNERS if globs_of(it.mixed).match(path)]
        if not readers or new is None:
            return old if is_setting else new
        if not all(stat.S_ISREG(it.mode) for it in (old, new) if it):
            return old if old or is_setting else new
        before, now = self._read(old), self._read(new)
        merged = now
        for reader in readers:
            if (step := reader.with_old_rig(path, before, merged)) is None:
                return old
            merged = step
        if merged == now:
            return new
        return old if merged == before else Given(new.mode, merged)

    def _read(self, item: Item | None) -> bytes:
        if isinstance(item, Entry):
            return self._checkpoints.read(item)
        return item.data if isinstance(item, Given) else b""


def _paths_in(texts: Iterable[str]) -> set[str]:
    return {os.path.normpath(word) for it in texts for word in re.findall(r"[\w./-]+", it)}
