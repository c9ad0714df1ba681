"""A view of the workspace as it is now, for a read-only stage's commands to write in where no overlay can be mounted.

Environments and git's folders are linked, not copied, and so stay read-only.
"""

import contextlib
import os
import stat
from collections.abc import Collection

from handrail.workspace.mirror import CopyLimitError, Given, scan
from handrail.workspace.view import Item, View

MAX_FILES = 50_000
MAX_BYTES = 1_000_000_000


def live_view(workspace: str, hidden: Collection[str]) -> View:
    """Raises `CopyLimitError`."""
    linked: dict[str, Item] = {}

    def skip(path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if path in hidden or name == "__pycache__":
            return True
        is_package = folder.endswith("/node_modules")
        if is_package and name.startswith((".cache", ".vite", ".tmp")):
            return True
        with contextlib.suppress(OSError):
            is_folder = stat.S_ISDIR(os.lstat(path).st_mode)
            # An environment's own folder is no link, or git would not ignore it.
            if is_package or name == ".git" or (is_folder and folder != workspace and _is_environment(folder)):
                linked[path] = Given.link(path)
                return True
            return is_folder and os.path.lexists(f"{path}/CACHEDIR.TAG") and not _is_environment(path)
        return True

    entries = scan([workspace], skip, max_entries=MAX_FILES)
    if sum(stamp.size for stamp in entries.values()) > MAX_BYTES:
        raise CopyLimitError
    return View({path[len(workspace) + 1 :]: it for path, it in {**entries, **linked}.items() if path != workspace})


def _is_environment(folder: str) -> bool:
    return os.path.lexists(f"{folder}/pyvenv.cfg")
