"""Layers to mount over a lent folder: they hide its caches, and show other files in place of its own.

No command can reach a layer that this module keeps from one view to the next.
"""

import contextlib
import marshal
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from handrail.base.files import replace_file
from handrail.workspace.entries import folders_above
from handrail.workspace.lending import BYTECODE, NODE_CACHES, withholding
from handrail.workspace.mirror import Dated, put, remove
from handrail.workspace.walking import folders_at

Files = Mapping[str, Dated | None]
"""By paths within the lent folder. None hides one."""


def caches_in(workspace: str, lent: str) -> list[str]:
    """The paths within a lent folder that a view goes without, including those that may appear while it is in use."""
    if not withholding(lent)(f"{lent}/", BYTECODE):
        return list(NODE_CACHES)
    return [
        folder.path[1:] + BYTECODE
        for folder in folders_at(Path(workspace, lent), "", _is_in_cache)
        if any(it.name == BYTECODE or it.name.endswith(".py") for it in folder.entries or ())
    ]


def _is_in_cache(folder: str, _: str) -> bool:
    return folder.endswith(f"/{BYTECODE}/")


def write_layer(folder: str, files: Files) -> None:
    """Raises `OSError` where no overlay can be mounted anyway."""
    remove(folder)
    needed = {above for path in files for above in folders_above(path)}
    for path in ("", *sorted(needed)):
        os.makedirs(f"{folder}/{path}", exist_ok=True)
    for path, file in files.items():
        if file:
            put(f"{folder}/{path}", file)
        elif path not in needed:
            os.mknod(f"{folder}/{path}", stat.S_IFCHR, 0)  # An overlay's mark for what is gone.


def keep_layer(folder: str, files: Files, version: object) -> str:
    """Like `write_layer`, unless the folder was last written for an equal `version`. Returns the folder."""
    record = Path(f"{folder}.version")
    with contextlib.suppress(OSError, EOFError, ValueError):
        if marshal.loads(record.read_bytes()) == version and os.path.isdir(folder):
            return folder
    record.unlink(missing_ok=True)
    write_layer(folder, files)
    replace_file(record, marshal.dumps(version))  # type: ignore[arg-type]
    return folder
