"""Opening a run's artifacts, to download or attach them. Agents write in a run's folder, so no link is followed."""

from collections.abc import Iterable
from contextlib import suppress
from io import BufferedReader
from pathlib import Path, PurePosixPath

from handrail.base.errors import NotFoundError
from handrail.runtime.attachments import MAX_ATTACHED_BYTES, check_size
from handrail.stages.artifacts import artifacts_in, is_shown
from handrail.tools.descriptors import open_file


def open_artifact(folder: Path, name: str) -> BufferedReader:
    if all(map(is_shown, name.split("/"))):
        with suppress(OSError):
            return open_file(folder / name, exact=True)
    some = ", ".join(artifact.name for artifact, _ in zip(artifacts_in(folder), range(10), strict=False))
    raise NotFoundError(f"That run has no artifact {name[:80]!r}. It has {some or 'none'}.")


def read_artifacts(wanted: Iterable[tuple[Path, str]]) -> list[tuple[str, bytes]]:
    """Read artifacts as files to attach to a message."""
    files = []
    for folder, name in wanted:
        with open_artifact(folder, name) as file:
            files.append((PurePosixPath(name).name, file.read(MAX_ATTACHED_BYTES + 1)))
        check_size(files)
    return files
