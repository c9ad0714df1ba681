"""The places that no call may read, and the parts of a workspace that no call may change."""

import os
import re
from pathlib import Path

PROTECTED_NAMES = (".git", ".handrail")
"""Git's configuration can name programs to run, and `.handrail` holds workflows: both act outside the sandbox."""

CREDENTIALS = (
    ".aws",
    ".azure",
    ".cache/huggingface/stored_tokens",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".config/chromium",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/google-chrome",
    ".docker",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".mozilla",
    ".netrc",
    ".npmrc",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    "Library/Keychains",
)


def real(path: str | Path) -> Path:
    """With every link resolved. Unlike `Path.resolve`, it does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def hidden_places(data_folder: Path) -> list[Path]:
    user = os.path.expanduser("~")
    return [real(data_folder), *(real(os.path.join(user, name)) for name in CREDENTIALS)]


def protected_places(workspace: Path) -> list[Path]:
    """Where the workspace's `.handrail` and repositories really are: its own, its submodules' and its subfolders'."""
    submodules = re.findall(r"(?m)^[ \t]*path[ \t]*=[ \t]*(.*\S)", _small_text(workspace / ".gitmodules"))
    nested = [workspace / name / ".git" for name in [*os.listdir(workspace), *submodules]]
    places = [workspace / name for name in PROTECTED_NAMES] + [path for path in nested if os.path.exists(path)]
    return [*map(real, places), *git_folders(workspace)]


def git_folders(checkout: Path) -> list[Path]:
    """In a worktree or a submodule `.git` is a file. These are the folders that it leads to."""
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
