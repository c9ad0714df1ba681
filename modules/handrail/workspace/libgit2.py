"""What Handrail asks of libgit2, which runs no program. It is slow to import, so import this file where it is used."""

import os
import ssl
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Literal

# pygit2 refuses to load unless the machine has a place for TLS certificates, though nothing here uses the network.
_real_paths = ssl.get_default_verify_paths
ssl.get_default_verify_paths = lambda: (it := _real_paths())._replace(capath=it.capath or os.path.dirname(__file__))
try:
    import pygit2
    from pygit2.enums import DiffOption, FileMode, FileStatus, MergeFavor, RepositoryOpenFlag
finally:
    ssl.get_default_verify_paths = _real_paths

__all__ = ["FileMode", "FileStatus", "RepositoryOpenFlag", "pygit2"]

Winner = Literal["mine", "theirs", "both"]
_FAVORS = {None: MergeFavor.NORMAL, "mine": MergeFavor.OURS, "theirs": MergeFavor.THEIRS, "both": MergeFavor.UNION}


def merge(base: bytes, mine: bytes, theirs: bytes, winner: Winner | None = None) -> bytes | None:
    """Both sides' changes, line by line. None if they overlap or touch and there is no `winner`, or it is no text."""
    with tempfile.TemporaryDirectory(prefix="handrail-merge-") as scratch:
        repository, trees = pygit2.init_repository(scratch, bare=True), []
        for data in (base, mine, theirs):
            tree = repository.TreeBuilder()
            tree.insert("text", repository.create_blob(data), FileMode.BLOB)
            trees.append(tree.write())
        merged = repository.merge_trees(trees[0], trees[1], trees[2], favor=_FAVORS[winner])
        return None if merged.conflicts else repository[merged["text"].id].read_raw()


def hunks(old: bytes, new: bytes) -> tuple[bytes, int, int]:
    """The part of a patch below its header, and how many lines it adds and removes."""
    patch = pygit2.Patch.create_from(old, new, flag=DiffOption.SHOW_BINARY)
    data, (_, added, removed) = patch.data, patch.line_stats
    start = data.find(b"\nGIT binary patch\n" if patch.delta.is_binary else b"\n@@ ")
    return data[start + 1 :] if start >= 0 else b"", added, removed


def setting(name: str, files: list[Path]) -> str | None:
    """A setting's value, from the last of git's configuration files that has it."""
    for file in reversed(files):
        with suppress(KeyError, OSError, ValueError, pygit2.GitError):
            return str(pygit2.Config(str(file))[name])
    return None
