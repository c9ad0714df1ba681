"""A repository's own folders, and the little that is read from them without git or libgit2."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from handrail.base.files import read_small
from handrail.base.repository import is_checkout
from handrail.workspace.descriptors import open_file
from handrail.workspace.tracked import Tracked, submodules_among

_MAX_BYTES = 100_000_000
_COMMIT = rb"([0-9a-f]{40}(?:[0-9a-f]{24})?)"


class GitFolders(NamedTuple):
    own: Path
    """Has the checkout's HEAD and index."""
    common: Path
    """Has what the repository's worktrees share."""

    @classmethod
    def at(cls, top: Path, *, confined: bool = False) -> "GitFolders":
        """A confined user's pointers are not followed, since they could name any folder of the server."""
        if confined:
            return cls(top / ".git", top / ".git")
        own = Path(os.path.realpath(_pointed_at(top / ".git", b"gitdir:") or top / ".git"))
        return cls(own, Path(os.path.realpath(_pointed_at(own / "commondir") or own)))

    def settings(self) -> bytes:
        return read_small(self.common / "config", 1_000_000) or b""

    def tracked(self) -> Tracked:
        is_sha256 = re.search(rb"(?im)^\s*objectformat\s*=\s*sha256", self.settings())
        return Tracked(self.own / "index", 32 if is_sha256 else 20)

    def head(self) -> str | None:
        """The commit that is checked out. None if there is none yet, or the references are kept in a reftable."""
        text = _read(self.own / "HEAD")
        if (branch := re.match(rb"ref: (refs/[^\s\0]+)", text)) and b".." not in branch[1]:
            text = _read(self.common / os.fsdecode(branch[1]))
            if not text:
                line = re.search(rb"(?m)^\w+ %s$" % re.escape(branch[1]), _read(self.common / "packed-refs"))
                text = line[0] if line else b""
        return found[1].decode() if (found := re.match(_COMMIT + rb"(?!\S)", text)) else None


def submodules_in(workspace: Path, top: Path) -> dict[str, str]:
    """The commit of each submodule in a workspace, at any depth. `top` is the checkout that holds the workspace."""
    found = dict[str, str]()
    if is_checkout(top) and (top / ".gitmodules").is_file():
        for name, commit in submodules_among(GitFolders.at(top).tracked().entries).items():
            folder = top / os.fsdecode(name)
            if workspace in folder.parents and folder == Path(os.path.realpath(folder)):
                found[str(folder.relative_to(workspace))] = commit
                found |= submodules_in(workspace, folder)
    return found


def _read(file: Path) -> bytes:
    with suppress(OSError), open_file(file, exact=True) as opened:
        return opened.read(min(os.fstat(opened.fileno()).st_size, _MAX_BYTES))
    return b""


def _pointed_at(file: Path, prefix: bytes = b"") -> Path | None:
    text = read_small(file, 4096)
    return file.parent / os.fsdecode(text.removeprefix(prefix).strip()) if text and b"\0" not in text else None
