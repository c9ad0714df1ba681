"""Listing artifacts: the ordinary files in a run's `$RUN_DIR`. Agents write there, so no link is followed."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from handrail.run.snapshot import Artifact
from handrail.run.state import Run
from handrail.stages.context import run_folder
from handrail.workspace.descriptors import children, status_of

_MOST_FOLDERS = 1000


class RunFiles(NamedTuple):
    """The first few artifacts of a run and its revisions."""

    run: Run
    folder: Path
    artifacts: list[Artifact]
    more: bool


def folder_of(home: Path, run: Run) -> Path:
    """A run and its revisions share one."""
    folder = run_folder(home, run.first_id)
    return folder.parent.resolve() / folder.name


def artifacts_in(folder: Path) -> Iterator[Artifact]:
    """The artifacts in a run's folder, those nearest the top first."""
    waiting = deque([str(folder)])
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            return
        with suppress(OSError):
            for child in children(waiting.popleft(), exact=True):
                if child.folder and is_shown(child.name):
                    waiting.append(child.path)
                elif child.regular and is_shown(child.name):
                    with suppress(OSError):
                        size = status_of(child.path, exact=True).st_size
                        yield Artifact(name=os.path.relpath(child.path, folder), path=child.path, size=size)


def files_of_runs(home: Path, runs: Iterable[Run], most: int) -> Iterator[RunFiles]:
    """Up to `most` artifacts of each run that has any, the latest run first."""
    for run in reversed({run.first_id: run for run in runs}.values()):
        folder = folder_of(home, run)
        if found := list(islice(artifacts_in(folder), most + 1)):
            yield RunFiles(run, folder, found[:most], len(found) > most)


def is_shown(name: str) -> bool:
    """Not hidden, not a way up, and neither a control character nor a byte that is not text."""
    return name[:1] not in ("", ".") and not any(char < " " or "\ud800" <= char <= "\udfff" for char in name)
