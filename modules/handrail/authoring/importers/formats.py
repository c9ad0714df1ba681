"""The formats that can be imported. A new one is a file beside this, and a line in `READERS`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from handrail.authoring.importers.agentflow import read_agentflow
from handrail.authoring.importers.draft import SKILL_FILE, ImportedWorkflow, is_skill
from handrail.authoring.importers.native import is_workflow, read_workflow
from handrail.authoring.importers.procedure import read_procedure
from handrail.authoring.importers.skill import is_export, read_export
from handrail.base.errors import NotFoundError, UsageError
from handrail.workflow.files import FILE_NAME
from handrail.workflow.hints import code, listing
from handrail.workflow.problems import InvalidWorkflowError, Unreadable
from handrail.workflow.terms import name_fault


class Reader(NamedTuple):
    suffixes: tuple[str, ...]
    fits: Callable[[Path], bool]
    read: Callable[[Path, str | None], ImportedWorkflow]
    """Takes the file, and a name to use in place of its own. Raises Unreadable."""


_MARKDOWN = (".md", ".markdown", ".mdc", ".txt", "")

READERS = (
    Reader((".json",), lambda _: True, read_agentflow),
    Reader(_MARKDOWN, is_export, read_export),
    Reader(_MARKDOWN, is_workflow, read_workflow),
    Reader(_MARKDOWN, lambda _: True, read_procedure),
)
"""The first reader that fits a file reads it."""


def read(path: Path, name: str | None = None) -> ImportedWorkflow:
    if name is not None and (fault := name_fault(name)):
        raise UsageError(f"The name {code(name)} {fault}.")
    if not os.path.exists(path):
        raise NotFoundError(f"There is no file or folder at {path}. Check the path.")
    file = path
    try:
        if path.is_dir():
            file, *workflow = _main_files(path)
            if workflow and not is_export(file) and is_workflow(workflow[0]):
                raise UsageError(
                    f"{file.name} may say things that {FILE_NAME} does not. Import {file} for its text, which "
                    f"enforces no gates, or {workflow[0]} for the workflow."
                )
        for reader in READERS:
            if file.suffix.casefold() in reader.suffixes and reader.fits(file):
                return reader.read(file, name)
    except Unreadable as error:
        raise InvalidWorkflowError(file, [error.problem]) from None
    known = listing(dict.fromkeys(suffix for reader in READERS for suffix in reader.suffixes if suffix), "or")
    raise UsageError(f"Handrail can't import a {code(file.suffix)} file. Give a skill's folder, or a {known} file.")


def _main_files(folder: Path) -> list[Path]:
    """A folder's SKILL.md, its WORKFLOW.md, or both in that order."""
    paths = sorted(folder.iterdir())
    if found := [*filter(is_skill, paths)][:1] + [path for path in paths if path.name == FILE_NAME]:
        return found
    raise UsageError(
        f"{folder} has no {SKILL_FILE} or {FILE_NAME}. Give one skill's folder, or one Markdown or AgentFlow JSON file."
    )
