"""Which commit `verify --rerun` takes the old tests from, and that commit's files as a checkpoint."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from handrail.base.errors import HandrailError
from handrail.receipts.checkout import Checkout
from handrail.receipts.commits import GIT_ERRORS, Commits
from handrail.receipts.listing import EXECUTABLE, LINK, RECEIPTS, SUBMODULE, Listing, is_under, mode_of, split
from handrail.workspace.checkpoints import Checkpoint, Checkpoints
from handrail.workspace.entries import Entry
from handrail.workspace.ignoring import ENVIRONMENTS

_MAIN_BRANCHES = ("remotes/origin/HEAD", "remotes/origin/main", "remotes/origin/master", "heads/main", "heads/master")
_MOST_STEPS_BACK = 20


class Base(NamedTuple):
    commit: str
    why: str
    files: Listing


class Baseline:
    def __init__(self, checkout: Checkout, named: str | None, signed: str | None) -> None:
        """`named` is the verifier's choice, and `signed` that of a trusted receipt. Raises `HandrailError`."""
        commits = Commits.at(checkout.top, os.path.relpath(checkout.workspace, checkout.top))
        if commits is None:
            raise HandrailError("This is no git checkout, so there is no commit to take the old tests from.")
        self._commits, self._here = commits, split(checkout.files, checkout.submodules)[b""]
        if named:
            self.base = self._at(named, "which you named")
        elif signed:
            self.base = self._at(signed, "which the run began at")
        elif found := next((it for it in self._candidates() if it.files != self._here), None):
            self.base = found
        else:
            raise HandrailError("No earlier commit was found to take the old tests from. Name one with --base.")
        self.changed = {path for path, _ in self.base.files.items() ^ self._here.items()}

    def changed_environment(self) -> list[str]:
        """Packages and bytecode that the work brings along as files. A view would take them for code."""
        paths = sorted(map(os.fsdecode, self.changed & self._here.keys()))
        return [it for it in paths if it.endswith(".pyc") or not ENVIRONMENTS.isdisjoint(it.split("/"))]

    def differs_at(self, path: bytes) -> bool:
        return any(is_under(it, path) for it in self.changed)

    def has(self, path: bytes) -> bool:
        return any(is_under(it, path) for it in self.base.files)

    def checkpoints(self, store: Checkpoints) -> tuple[str, Checkpoint]:
        """Of the base and of the files here, neither with any receipt. Submodules are in both as they are here."""
        taken = store.take()
        if taken.too_large:
            raise HandrailError(f"The workspace is too large to run in a view: {taken.too_large}.")
        files = (it for it in store.files(taken.id) if not it[1].is_folder)
        now = {path: it for path, it in files if not is_under(os.fsencode(path), RECEIPTS)}
        old = {path: it for path, it in now.items() if os.fsencode(path) not in self.changed}
        for path in self.changed & self.base.files.keys():
            entry, name = self.base.files[path], os.fsdecode(path)
            old[name] = store.keep(self._commits.content(entry), _mode(entry[:6], now.get(name)))
        return store.keep_files(old), taken._replace(id=store.keep_files(now))

    def _at(self, name: str, why: str) -> Base:
        commit, files = self._commits.commit(name), self._commits.files(name)
        if commit is None or files is None:
            raise HandrailError(f"This checkout lacks the commit {name}. Fetch it, or name another with --base.")
        return Base(str(commit.id), why, {path: it for path, it in files.items() if not it.startswith(SUBMODULE)})

    def _candidates(self) -> Iterator[Base]:
        """The repository alone decides: where this branch left the main one, or else the commit before the work."""
        if (commit := self._commits.commit("HEAD")) is None:
            return
        for name in _MAIN_BRANCHES:
            with suppress(*GIT_ERRORS):
                branch = self._commits.commit(f"refs/{name}")
                if branch and (fork := self._commits.repository.merge_base(commit.id, branch.id)) and fork != commit.id:
                    yield self._at(str(fork), f"where this branch left {name.partition('/')[2]}")
        for _ in range(_MOST_STEPS_BACK):
            yield self._at(str(commit.id), "the last commit with other files")
            if not commit.parent_ids or (commit := self._commits.commit(str(commit.parent_ids[0]))) is None:
                return


def _mode(wanted: bytes, here: Entry | None) -> int:
    """Git keeps no permissions, so a file has those that it has here."""
    if here and mode_of(here.mode) == wanted:
        return here.mode
    return stat.S_IFLNK | 0o777 if wanted == LINK else stat.S_IFREG | (0o755 if wanted == EXECUTABLE else 0o644)
