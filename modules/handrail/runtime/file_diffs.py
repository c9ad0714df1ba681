"""One file's change as people are shown it: as text, with secrets masked, and cut if it is long."""

import json
from collections.abc import Mapping, Sequence
from typing import Literal

from pydantic import Field

from handrail.base.files import read_small
from handrail.base.secret_files import is_env_file
from handrail.base.text import mask, with_secrets
from handrail.base.values import Value
from handrail.runtime.state import Summary
from handrail.stages.context import as_variables, secrets_file
from handrail.stages.patch_text import masked_parts, secrets_in
from handrail.tools.env_files import env_files
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.entries import Change, shown
from handrail.workspace.patches import FilePatch, Status, each_patch

_BYTES_OF_ONE = 100_000
_BYTES_OF_ALL = 2_000_000
_SHORTEST_MASKED = 8


class FileDiff(Value):
    path: str
    old_path: str | None = Field(None, description="Of a file that was renamed")
    status: Status
    added: int
    removed: int
    binary: bool
    patch: str = Field(description="In git's format. Only the header for a binary file or a .env file")
    cut: bool = Field(False, description="The patch is not all there")
    withheld: Literal["secret", "not_stored"] | None = Field(
        None, description="Why it has no lines: it is a .env file, or it was too large or unreadable"
    )
    text: str | None = Field(None, description="The content of a text file in $RUN_DIR, unless it is cut")


def file_diffs(
    checkpoints: Checkpoints, changes: Sequence[Change], secrets: Mapping[str, str], only: str | None = None
) -> list[FileDiff]:
    """`only` names one file as it is shown. That one may have all of the room."""
    found, room = [], _BYTES_OF_ALL
    for patch in each_patch(checkpoints, [it for it in changes if only in (None, shown(it.path))], to_read=True):
        found.append(diff := _diff(checkpoints, patch, secrets, room if only else min(room, _BYTES_OF_ONE)))
        room = max(room - len(diff.patch), 0)
    return found


def secrets_of(state: Summary, changes: Sequence[Change]) -> dict[str, str]:
    """What to mask in the changes' patches. It reads .env files and secret inputs itself, and needs no lease."""
    home = state.checkpoints.home
    stored = (read_small(secrets_file(home, run.id), _BYTES_OF_ALL) for run in list(state.runs.all.values()))
    inputs = (it for data in stored if data for it in as_variables(json.loads(data)).items())
    given = {name: it for name, it in inputs if len(it) >= _SHORTEST_MASKED}
    known = with_secrets(given, env_files(state.workspace, state.owner is not None, ()).secrets_now())
    return secrets_in(state.checkpoints, changes, known)


def _diff(checkpoints: Checkpoints, patch: FilePatch, secrets: Mapping[str, str], room: int) -> FileDiff:
    header, hunks = masked_parts(patch, secrets)
    # Not every secret in a .env file looks like one.
    withheld = bool(hunks or patch.binary) and is_env_file(patch.path)
    lines = "" if withheld else hunks
    cut, text = withheld or len(lines) > room, None
    if patch.path.startswith("/") and (new := patch.new) and new.is_file and not (cut or patch.binary):
        text = mask(checkpoints.read(new).decode(errors="replace"), secrets) if new.size <= room else None
    is_stored = patch.status == "renamed" or Change(patch.path, patch.old, patch.new).is_stored
    return FileDiff(
        path=shown(patch.path),
        old_path=patch.old_path and shown(patch.old_path),
        status=patch.status,
        added=patch.added,
        removed=patch.removed,
        binary=patch.binary,
        patch=header + (lines[: lines.rfind("\n", 0, room) + 1] if cut else lines),
        cut=cut,
        withheld="secret" if withheld else None if is_stored else "not_stored",
        text=text,
    )
