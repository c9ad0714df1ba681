"""A run's artifacts: the ordinary files in its `$RUN_DIR`. Agents write there, so no link is followed."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BufferedReader
from pathlib import Path, PurePosixPath

from handrail.app.attachments import MAX_ATTACHED_BYTES, check_size
from handrail.base.errors import NotFoundError
from handrail.base.values import Value
from handrail.run.state import Run
from handrail.stages.context import run_folder
from handrail.tools.descriptors import children, open_file, status_of

_MOST_FOLDERS = 1000


class ListedArtifact(Value):
    name: str
    """Its path within `$RUN_DIR`."""
    size: int


def folder_of(home: Path, run: Run) -> Path:
    """A run and its revisions share one."""
    folder = run_folder(home, run.first_id)
    return folder.parent.resolve() / folder.name


def artifacts_in(folder: Path) -> Iterator[ListedArtifact]:
    """Those nearest the top first."""
    waiting = deque([str(folder)])
    for _ in range(_MOST_FOLDERS):
        if not waiting:
            return
        with suppress(OSError):
            for child in children(waiting.popleft(), exact=True):
                if child.folder and _is_shown(child.name):
                    waiting.append(child.path)
                elif child.regular and _is_shown(child.name):
                    with suppress(OSError):
                        size = status_of(child.path, exact=True).st_size
                        yield ListedArtifact(name=os.path.relpath(child.path, folder), size=size)


def open_artifact(folder: Path, name: str) -> BufferedReader:
    if all(map(_is_shown, name.split("/"))):
        with suppress(OSError):
            return open_file(folder / name, exact=True)
    some = ", ".join(artifact.name for artifact, _ in zip(artifacts_in(folder), range(10), strict=False))
    raise NotFoundError(f"That run has no artifact {name[:80]!r}. It has {some or 'none'}.")


def read_artifacts(wanted: Iterable[tuple[Path, str]]) -> list[tuple[str, bytes]]:
    """As files to attach to a message."""
    files = []
    for folder, name in wanted:
        with open_artifact(folder, name) as file:
            files.append((PurePosixPath(name).name, file.read(MAX_ATTACHED_BYTES + 1)))
        check_size(files)
    return files


def _is_shown(name: str) -> bool:
    """Not hidden, not a way up, and neither a control character nor a byte that is not text."""
    return name[:1] not in ("", ".") and not any(char < " " or "\ud800" <= char <= "\udfff" for char in name)
