"""Where a person's own things are kept in the data folder."""

from pathlib import Path


def own_folder(home: Path, owner: str | None) -> Path:
    """What holds their `workflows` and `agents`. `owner` is a multi-user server's user, or else None."""
    return home / "users" / owner if owner else home


def user_workspace(home: Path, owner: str) -> Path:
    return own_folder(home, owner) / "workspace"
