"""Where the copies of hidden tests are: in a run's pins, in the folder that its workflow came from, and in a worktree.

`Access.hidden` lists them, and the file tools and the sandbox keep every call out.
"""

import contextlib
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from handrail.base.repository import project_folders
from handrail.run.events import RunStarted
from handrail.tools.paths import real
from handrail.workflow.files import FILE_NAME
from handrail.workflow.hidden import declared_in, hidden_folders
from handrail.workspace.worktree import origin_of, worktree_of


def hidden_test_folders(
    home: Path, workspace: Path, starts: Collection[RunStarted], *, confined: bool
) -> tuple[Path, ...]:
    """The real path of each folder of hidden tests, of these runs and of every workflow in the workspace's library."""
    places = {
        real(folder / name)
        for folder in library_folders(home, workspace, confined=confined)
        for name in declared_in(folder)
    }
    # An amendment that drops `hidden` leaves the folder in the new pin.
    if names := hidden_folders(stage for start in starts for stage in start.every_stage()):
        for start in starts:
            own = hidden_folders(it for other in starts if other.origin == start.origin for it in other.workflow.stages)
            folders = (origin_folder(home, start), home / "pins" / start.hash)
            places |= {real(folder / name) for folder in folders for name in own}
            for called in start.workflows.values():
                pin = home / "pins" / called.hash
                places |= {real(pin / name) for name in names & declared_in(pin)}
    if worktree := places and worktree_of(home, workspace):
        shared = [it.relative_to(worktree.checkout) for it in places if it.is_relative_to(worktree.checkout)]
        places |= {real(worktree.top / it) for it in shared}
    if confined:  # Anywhere else, one of the user's commands could swap in a link before the sandbox mounts there.
        steady = real(home / "pins"), real(workspace) / ".handrail"
        places = {it for it in places if any(map(it.is_relative_to, steady))}
    found = [it for it in places if os.path.isdir(it) and not real(workspace).is_relative_to(it)]
    return tuple(sorted(it for it in found if not any(other in it.parents for other in found)))


def library_folders(home: Path, workspace: Path, *, confined: bool) -> Iterator[Path]:
    """The folders of the workspace's own workflows."""
    for project in [workspace] if confined else project_folders(origin_of(home, workspace)):
        with contextlib.suppress(OSError):
            yield from (project / ".handrail" / "workflows").iterdir()


def origin_folder(home: Path, start: RunStarted) -> Path:
    origin = home / start.origin
    return origin.parent if origin.name == FILE_NAME else origin
