"""The git repository around a workspace, whose workflows and instruction files also apply in its subfolders."""

import os
from pathlib import Path


def project_folders(workspace: Path) -> list[Path]:
    """The real path of each folder from the repository's root down to the workspace, or else of the workspace alone.

    A home folder that is kept in git is not a project, so the search stops below it. A repository that belongs to
    neither the user nor the workspace's owner is ignored, as git ignores it: anyone can make `/tmp/.git`.
    """
    workspace, home = Path(os.path.realpath(workspace)), Path(os.path.realpath(os.path.expanduser("~")))
    passed = []
    for folder in (workspace, *workspace.parents):
        if home.is_relative_to(folder):
            break
        passed.append(folder)
        if is_checkout(folder):
            return passed[::-1] if _owner(folder / ".git") in (os.getuid(), _owner(workspace)) else [workspace]
    return [workspace]


def is_checkout(folder: Path) -> bool:
    """Whether `.git` is a repository, or a worktree's file. The empty folder that the sandbox makes is neither."""
    return os.path.isfile(folder / ".git" / "HEAD") or os.path.isfile(folder / ".git")


def _owner(path: Path) -> int:
    try:
        return path.lstat().st_uid
    except OSError:
        return os.getuid()


def holds_git(folder: Path) -> bool:
    """Whether there is a `.git` anywhere in the folder. Handrail never deletes one."""
    return any(".git" in (*folders, *files) for _, folders, files in os.walk(folder))
