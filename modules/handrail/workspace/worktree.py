"""A conversation's own git worktree: where it lies, and what is known of it without asking git.

`HOME/worktrees/ID` holds the worktree, under the name of the user's checkout, and beside it a record that no command
can reach. `worktree_git.py` makes, commits and removes it.
"""

import json
import os
import shlex
from dataclasses import asdict, dataclass, field
from pathlib import Path

from handrail.base.files import replace_file

WORKTREES_FOLDER = "worktrees"
BRANCH_PREFIX = "handrail/"
_RECORD = ".worktree.json"


@dataclass(frozen=True)
class Worktree:
    folder: Path
    """`HOME/worktrees/ID`."""
    checkout: Path
    """The top of the user's checkout."""
    repository: Path
    """The git folder that the checkout and the worktree share."""
    subfolder: str
    """The workspace's place in both. `.` is the top."""
    base: str
    """The commit that the branch began at."""
    base_branch: str | None
    left_behind: list[str] = field(default_factory=list)
    """The paths that had uncommitted changes in the checkout."""
    lent: list[str] = field(default_factory=list)
    """What was copied from the checkout's ignored files. It is never committed."""
    not_lent: list[str] = field(default_factory=list)
    """Ignored paths that were too large to copy."""
    copied: dict[str, str] = field(default_factory=dict)
    """Submodules, and files that git stores through a filter, each with a stamp of the copy that was made of it."""
    ready: bool = False
    """False until it is whole. No conversation has worked in it before that."""

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def branch(self) -> str:
        return BRANCH_PREFIX + self.id

    @property
    def top(self) -> Path:
        return self.folder / self.checkout.name

    @property
    def workspace(self) -> Path:
        return self.top / self.subfolder

    @property
    def git_folder(self) -> Path:
        """Where git keeps the worktree's HEAD and index."""
        return self.repository / "worktrees" / f"handrail-{self.id}"

    @property
    def commit_command(self) -> str:
        return f"{_git(self.top, 'add', '-A')} && {_git(self.top, 'commit')}"

    @property
    def merge_command(self) -> str:
        return _git(self.checkout, "merge", self.branch)

    @property
    def drop_command(self) -> str:
        remove = _git(self.checkout, "worktree", "remove", "--force", str(self.top))
        return f"{remove} && {_git(self.checkout, 'branch', '-D', self.branch)}"

    def save(self) -> None:
        stored = {name: value for name, value in asdict(self).items() if name != "folder"}
        replace_file(self.folder / _RECORD, json.dumps(stored, default=str, indent=2), durable=True)


def _git(folder: Path, *words: str) -> str:
    return shlex.join(["git", "-C", str(folder), *words])


def read_worktree(folder: Path) -> Worktree | None:
    """The worktree whose record is in `HOME/worktrees/ID`, or None if there is no sound one."""
    try:
        stored = json.loads((folder / _RECORD).read_bytes())
        return Worktree(folder, **stored | {name: Path(stored[name]) for name in ("checkout", "repository")})
    except (OSError, ValueError, TypeError, KeyError):
        return None


def worktree_of(home: Path, workspace: Path) -> Worktree | None:
    """The worktree that the workspace is in, if it is in one of Handrail's."""
    prefix = os.path.join(home, WORKTREES_FOLDER, "")
    if not str(workspace).startswith(prefix):
        return None
    return read_worktree(Path(prefix, str(workspace).removeprefix(prefix).partition("/")[0]))


def origin_of(home: Path, workspace: Path) -> Path:
    """The folder of the user's that a workspace stands for: itself, unless it is in a worktree."""
    worktree = worktree_of(home, workspace)
    return worktree.checkout / worktree.subfolder if worktree else workspace
