"""The places that no call may read, and the parts of a workspace that no call may change."""

import os
import re
from pathlib import Path

from handrail.base.repository import is_checkout
from handrail.base.secret_files import CREDENTIALS

PROTECTED_NAMES = (".git", ".handrail")
"""Git's configuration can name programs to run, and `.handrail` holds workflows: both act outside the sandbox."""


def real(path: str | Path) -> Path:
    """The path with every link resolved. Unlike `Path.resolve`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def user_home() -> Path:
    return real(os.path.expanduser("~"))


def hidden_places(data_folder: Path) -> list[Path]:
    return [real(data_folder), *credential_places()]


def credential_places() -> list[Path]:
    """Where logins are kept. They stay hidden when a setting opens the home folder, or if they are links."""
    home = user_home()
    return [real(home / name) for name in CREDENTIALS]


def private_entries(workspace: Path) -> list[Path]:
    """Where programs keep settings, logins and history in the home folder, if the workspace holds that."""
    home = user_home()
    if not (home.is_relative_to(workspace) and os.access(home, os.R_OK)):
        return []
    return [home / name for name in os.listdir(home) if is_private_entry(name)]


def is_private_entry(name: str) -> bool:
    """Whether programs keep settings, logins or history under this name in a home folder."""
    return name not in PROTECTED_NAMES and (name.startswith(".") or name.casefold() in ("library", "snap"))


def checkout_of(workspace: Path) -> Path | None:
    """The top of the git checkout that the workspace is in."""
    return next(filter(is_checkout, (workspace, *workspace.parents)), None)


def protected_places(workspace: Path) -> list[Path]:
    """Where the workspace's `.handrail` and repositories really are: its own, its submodules' and its subfolders'."""
    submodules = re.findall(r"(?m)^[ \t]*path[ \t]*=[ \t]*(.*\S)", _small_text(workspace / ".gitmodules"))
    nested = filter(os.path.exists, (os.path.join(workspace, it, ".git") for it in os.listdir(workspace) + submodules))
    places = [*(os.path.join(workspace, name) for name in PROTECTED_NAMES), *nested]
    return [*map(real, places), *git_folders(workspace)]


def git_folders(checkout: Path) -> list[Path]:
    """The git folders that `.git` leads to if it is a file, as it is in a worktree or a submodule."""
    pointer = _small_text(checkout / ".git")
    if not pointer.startswith("gitdir:"):
        return []
    own = real(checkout / pointer.removeprefix("gitdir:").strip())
    common = real(own / _small_text(own / "commondir").strip())
    return [folder for folder in (own, common) if os.path.isfile(folder / "HEAD")]


def _small_text(path: Path) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with path.open("rb") as file:
        return os.fsdecode(file.read(65_536).replace(b"\0", b""))
