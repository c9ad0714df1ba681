"""What a receipt needs of a repository's commits and attributes. libgit2 runs no hook or filter."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from handrail.base.repository import is_checkout
from handrail.receipts.listing import EXECUTABLE, FILE, LINK, RECEIPTS, SUBMODULE, Listing
from handrail.workspace.libgit2 import FileMode, RepositoryOpenFlag, pygit2

GIT_ERRORS = (pygit2.GitError, OSError, ValueError, KeyError)
_MODES = {FileMode.BLOB_EXECUTABLE: EXECUTABLE, FileMode.LINK: LINK, FileMode.COMMIT: SUBMODULE}


class Commits:
    def __init__(self, repository: pygit2.Repository, folder: str) -> None:
        self.repository, self._folder = repository, folder

    @classmethod
    def at(cls, top: Path, folder: str = ".") -> "Commits | None":
        """`folder` is the workspace's place in the checkout, and all paths are from there."""
        with suppress(*GIT_ERRORS):
            if is_checkout(top):
                return cls(pygit2.Repository(str(top), RepositoryOpenFlag.NO_SEARCH), folder)
        return None

    def commit(self, name: str) -> pygit2.Commit | None:
        with suppress(*GIT_ERRORS):
            return self.repository.revparse_single(name).peel(pygit2.Commit)
        return None

    def files(self, name: str) -> Listing | None:
        """A commit's files and submodules. None if the repository lacks the commit."""
        if (commit := self.commit(name)) is None:
            return None
        with suppress(*GIT_ERRORS):
            if self._folder != "." and self._folder not in commit.tree:
                return {}
            return dict(_entries(commit.tree if self._folder == "." else commit.tree[self._folder], b""))
        return None

    def content(self, entry: bytes) -> bytes:
        return self.repository[entry[7:].decode()].read_raw()

    def converts(self, path: bytes, data: bytes, committed: bytes | None) -> bool:
        """Whether git would store this text with LF for its CRLF. `committed` is the entry that the file had."""
        with suppress(*GIT_ERRORS):
            whole, settings = os.path.normpath(os.fsencode(self._folder) + b"/" + path), self.repository.config
            text, eol = (self.repository.get_attr(whole, it) for it in ("text", "eol"))
            if isinstance(text, bool) or (eol and text != "auto"):
                return text is not False
            is_on = "core.autocrlf" in settings and (
                settings["core.autocrlf"] == "input" or settings.get_bool("core.autocrlf")
            )
            is_text = data.count(b"\r") == data.count(b"\r\n")
            return (text == "auto" or is_on) and is_text and not (committed and b"\r\n" in self.content(committed))
        return False


def _entries(tree: pygit2.Object, folder: bytes) -> Iterator[tuple[bytes, bytes]]:
    for it in tree.peel(pygit2.Tree):
        if (path := folder + (it.raw_name or b"")) == RECEIPTS and it.filemode == FileMode.TREE:
            continue
        if it.filemode == FileMode.TREE:
            yield from _entries(it, path + b"/")
        else:
            yield path, b"%s %s" % (_MODES.get(it.filemode, FILE), str(it.id).encode())
