"""Which of a workflow's files may leave the machine, as a bundle or as a skill."""

import os
from dataclasses import dataclass
from pathlib import Path

from handrail.base.errors import UsageError
from handrail.base.secret_files import holds_secrets
from handrail.workflow.files import FILE_NAME, Source
from handrail.workflow.folder import Files, read_files
from handrail.workflow.hints import code
from handrail.workflow.parser import Loaded


@dataclass(frozen=True)
class Shared:
    files: Files
    left_out: tuple[str, ...]
    """Files that may hold secrets, and `.git`."""


def shared_files(loaded: Loaded) -> Shared:
    """The files that an export may hold. Refuses a workflow that would not load without one that is left out."""
    workflow, source = loaded.require(), Source.at(loaded.path)
    files = read_files(source)
    secret = [name for name, file in files.items() if _is_secret(source, name, file.content)]
    for stage in workflow.stages:
        needed = getattr(stage, "instructions_file", None)
        if needed and os.path.normpath(needed) in secret:
            raise UsageError(
                f"Stage {code(stage.id)} takes its instructions from {code(needed)}, which may hold secrets. "
                "Move them to another file."
            )
    has_repository = source.folder is not None and os.path.lexists(source.folder / ".git")
    kept = {name: file for name, file in files.items() if name not in secret}
    return Shared(kept, tuple(sorted(secret + [".git"] * has_repository)))


def _is_secret(source: Source, name: str, content: bytes) -> bool:
    """Whether a file, or what it links to, may hold secrets."""
    if name == FILE_NAME or source.folder is None:
        return False
    target = Path(os.path.relpath(os.path.realpath(source.folder / name), os.path.realpath(source.folder)))
    return holds_secrets(name, content) or holds_secrets(target.as_posix(), b"") or ".git" in target.parts
