"""`handrail sample`: made-up data to try research on."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from handrail.base.errors import UsageError
from handrail.base.folders import asset_folder
from handrail_server.cli.terminal.console import out, plain

SENTENCE = (
    "Find out why sales fell this week, using the feedback and the competitor notes in this folder, and write it up."
)


def sample(folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")]) -> None:
    """Put made-up sales figures, feedback and competitor notes in a folder, to try research on."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise UsageError(f"{folder} is in use. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for file in asset_folder("sample").iterdir():
        shutil.copyfile(file, folder / file.name)
    out.print(plain(f"The made-up data is in {folder}. In a chat with that folder as its workspace, type:"))
    out.print(f"/plan {SENTENCE}", soft_wrap=True)
