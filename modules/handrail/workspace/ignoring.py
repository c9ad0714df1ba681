"""Which files git would ignore, worked out without running it."""

import contextlib
import os
import re
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from pathlib import Path

from handrail.base.files import read_small
from handrail.base.repository import is_checkout, project_folders
from handrail.workspace.descriptors import open_file
from handrail.workspace.git_folders import GitFolders
from handrail.workspace.objects import id_of
from handrail.workspace.patterns import Patterns

_MAX_BYTES = 1_000_000

DRAFT = ".draft-handrail-"
"""Begins the name of a file that Handrail has yet to put in its place."""
CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store"})
"""Tools write these in passing, and make them again when they are missing."""
SOURCE = re.compile(r"\.(py[iw]?|pth|[cm]?[jt]sx?|(ba|z)?sh|rb|go|rs|java|kts?|php|pl|lua|sql|[ch](c|pp)?|so)\Z", re.I)
"""The name of a file of code. None of `CACHES` holds one when only its tool has written there."""
ENVIRONMENTS = frozenset({"node_modules", ".venv", ".tox", ".nox"})
_UNLESS_TRACKED = "\n".join((*sorted(CACHES), *(f"{it}/" for it in sorted(ENVIRONMENTS)), ".hg/", ".svn/", f"{DRAFT}*"))


_compiled = lru_cache(256)(Patterns)


@dataclass(frozen=True)
class Rules:
    """The rules that hold in one folder. Paths are absolute, and a folder's ends in a slash."""

    files: tuple[tuple[int, bytes], ...] = ()
    """Each file of patterns, after the length of its folder's path. The first that has a say decides."""
    key: str = ""
    """Differs if `files` does."""
    top: str = ""
    """The folder that the repository's paths start from."""
    tracked: Callable[[], Container[str]] = tuple
    index_stamp: tuple[int, ...] = ()
    closed: bool = False
    """It takes no more patterns."""

    def adding(self, folder: str, data: bytes | None) -> "Rules":
        if self.closed or not data:
            return self
        files = ((len(os.fsencode(folder)), data), *self.files)
        return replace(self, files=files, key=id_of(os.fsencode(self.key + folder) + data))

    def inside(self, folder: str, *, exact: bool) -> "Rules":
        """These rules and those of the folder's own .gitignore."""
        with contextlib.suppress(OSError), open_file(f"{folder}.gitignore", exact=exact) as file:
            return self.adding(folder, file.read(_MAX_BYTES))
        return self

    def for_tracked_only(self, folder: str) -> "Rules":
        """For an ignored folder that holds tracked files. No pattern within it can bring another file back."""
        return replace(self.adding(folder, b"*"), closed=True)

    def match(self, path: str) -> bool:
        whole = os.fsencode(path)
        for start, text in self.files:
            if (verdict := _compiled(text).verdict(whole[start:])) is not None:
                return verdict
        return False

    def tracks(self, path: str) -> bool:
        return path.removeprefix(self.top) in self.tracked()


def default_rules(folder: str) -> Rules:
    return Rules().adding(folder, _UNLESS_TRACKED.encode())


def rules_above(workspace: Path, *, confined: bool) -> Rules:
    """What holds in the workspace, before its own .gitignore. A confined user has nothing from outside it."""
    top, *inner = [workspace] if confined else project_folders(workspace)
    if not is_checkout(top) or (confined and not _is_plain_folder(top / ".git")):
        return default_rules(f"{workspace}/")
    rules = repository_rules(top, confined=confined)
    for outer, folder in zip((top, *inner), inner, strict=False):
        rules = rules.inside(f"{outer}/", exact=True)
        if rules.match(f"{folder}/"):  # The repository knows nothing of the workspace, so it has no say there.
            return default_rules(f"{workspace}/")
    return rules


def repository_rules(top: Path, *, confined: bool = False) -> Rules:
    own, common = repository = GitFolders.at(top, confined=confined)
    rules = default_rules(f"{top}/")
    for file in (*([] if confined else [_excludes_file(top, common)]), common / "info" / "exclude"):
        rules = rules.adding(f"{top}/", read_small(file, _MAX_BYTES))
    if not (index := own / "index").is_file():
        return rules
    status, tracked = index.stat(), cache(repository.tracked)
    return replace(rules, top=f"{top}/", tracked=tracked, index_stamp=(status.st_ino, status.st_ctime_ns))


def _is_plain_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _excludes_file(top: Path, git_folder: Path) -> Path:
    own = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    files = [Path("/etc/gitconfig"), own / "config", Path(os.path.expanduser("~/.gitconfig")), git_folder / "config"]
    if files := [it for it in files if re.search(rb"(?i)excludesfile|\[include", read_small(it, _MAX_BYTES) or b"")]:
        from handrail.workspace.libgit2 import setting

        if named := setting("core.excludesFile", files):
            return top / os.path.expanduser(named)
    return own / "ignore"
