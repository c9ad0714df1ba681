"""The files of one view, as a runner reads them."""

import stat
from functools import cached_property
from pathlib import Path

from handrail.workspace.entries import Entry
from handrail.workspace.mirror import Given
from handrail.workspace.view import View


class Project:
    def __init__(self, view: View, workspace: Path) -> None:
        self.view, self.workspace = view, workspace
        self.lent = view.lent
        """The ignored paths that the view gets from the workspace, such as `.venv`."""

    @cached_property
    def paths(self) -> dict[str, None]:
        """Its ordinary files, in order."""
        return dict.fromkeys(sorted(path for path, it in self.view.files.items() if stat.S_ISREG(it.mode)))

    def read(self, path: str) -> bytes | None:
        item = self.view.files.get(path)
        if item is None or not stat.S_ISREG(item.mode):
            return None
        if isinstance(item, Given):
            return item.data
        assert isinstance(item, Entry) and self.view.checkpoints
        return self.view.checkpoints.read(item)

    def text(self, path: str) -> str:
        """Empty if there is no such file."""
        return (self.read(path) or b"").decode("utf-8-sig", "replace")
