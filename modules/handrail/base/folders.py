"""Where a person's own things are kept in the data folder, and how a path is stored."""

from pathlib import Path


def own_folder(home: Path, owner: str | None) -> Path:
    """What holds their `workflows` and `agents`. `owner` is a multi-user server's user, or else None."""
    return home / "users" / owner if owner else home


def user_workspace(home: Path, owner: str) -> Path:
    return own_folder(home, owner) / "workspace"


def portable(path: Path, folder: Path) -> str:
    """For storing. What lies in `folder` is named from there, so it moves with it. `folder / stored` reads either."""
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)
