"""Where the files that ship with Handrail are, where the data folder is, and where each user's files go in it."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent

SIGNING_KEY = "receipt-signing-key.der"
"""In the data folder. It is binary, so a search for text passes over it."""


def asset_folder(name: str) -> Path:
    """Where `prompts`, `workflows`, `sample` or `web/dist` is: in the installed package, or in the checkout."""
    packed = _PACKAGE / "_assets"
    return (packed if packed.is_dir() else _PACKAGE.parent.parent) / name


def data_folder() -> Path:
    if not (named := os.environ.get("HANDRAIL_HOME")):
        import platformdirs

        named = platformdirs.user_data_dir("handrail")
    return Path(named).expanduser().resolve()


def own_folder(home: Path, owner: str | None) -> Path:
    """The folder with a person's `workflows` and `agents`. `owner` is None on a single-user server."""
    return home / "users" / owner if owner else home


def user_workspace(home: Path, owner: str) -> Path:
    return own_folder(home, owner) / "workspace"


def portable(path: Path, folder: Path) -> str:
    """The path to store: relative if it lies in `folder`, so that it survives a move. Read it as `folder / stored`."""
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)
