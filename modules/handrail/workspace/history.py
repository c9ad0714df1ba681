"""Whether git could give a folder's files to a command that is kept out of the folder itself."""

import itertools
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from handrail.base.repository import is_checkout, project_folders
from handrail.workspace.blobs import blob_id
from handrail.workspace.ignoring import repository_rules

_MAX_COMMITS = 5000


def is_tracked(folder: Path) -> bool:
    """Whether the repository around a real path tracks a file in it."""
    top = project_folders(folder.parent)[0]
    return is_checkout(top) and repository_rules(top).tracks(f"{folder}/")


def in_history(workspace: Path, folder: Path, contents: Iterable[bytes]) -> bool:
    """Whether the workspace's repository has the folder in a recent commit, or any of the contents under any name."""
    if not is_checkout(top := project_folders(workspace)[0]):
        return False
    if folder.is_relative_to(top) and is_tracked(folder):
        return True
    from handrail.workspace.libgit2 import RepositoryOpenFlag, pygit2

    with suppress(pygit2.GitError, OSError, ValueError, KeyError):
        repository = pygit2.Repository(str(top), RepositoryOpenFlag.NO_SEARCH)
        if any(blob_id(data) in repository for data in contents):
            return True
        if folder.is_relative_to(top):
            commits, name = repository.walk(None), folder.relative_to(top).as_posix()
            for reference in repository.references.iterator():
                with suppress(pygit2.GitError, ValueError, KeyError):
                    commits.push(reference.peel(pygit2.Commit).id)
            return any(name in commit.tree for commit in itertools.islice(commits, _MAX_COMMITS))
    return False
