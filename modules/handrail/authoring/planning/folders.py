"""A candidate's workflow as files: to check, to run, and to keep in the library."""

import tempfile
from pathlib import Path

from handrail.authoring.editor import text_files
from handrail.authoring.editor.drafts import library_lock, open_workflow
from handrail.authoring.library import Library
from handrail.authoring.planning.events import Blueprint
from handrail.base.errors import ConflictError, StoreError
from handrail.workflow.files import FILE_NAME, Source
from handrail.workflow.folder import Files, is_intact, pin, read_files, write_files
from handrail.workflow.parser import InvalidWorkflowError, Loaded, load_workflow


def files_of(blueprint: Blueprint, pins: Path) -> Files:
    if blueprint.folder and not is_intact(pins / blueprint.folder, blueprint.folder):
        raise ConflictError("The copy of the workflow that this plan was made from has been changed. Make a new plan.")
    others = read_files(Source.at(pins / blueprint.folder)) if blueprint.folder else {}
    return text_files.with_text(others, FILE_NAME, blueprint.source)


def load(blueprint: Blueprint, pins: Path, library: Library) -> Loaded:
    return load_workflow(pins / (blueprint.folder or "planned.md"), library.agents.peek, text=blueprint.source)


def pinned(blueprint: Blueprint, pins: Path, library: Library) -> Path:
    """A pinned folder to start the candidate from. Raises `UsageError` if it is not valid."""
    _require(blueprint, pins, library)
    try:
        with tempfile.TemporaryDirectory(prefix="handrail-plan-") as scratch:
            write_files(Path(scratch), files_of(blueprint, pins))
            return pin(Path(scratch), pins).folder
    except OSError as error:
        raise StoreError(f"Can't write the plan's workflow to a temporary folder: {error.strerror}.") from error


def save(blueprint: Blueprint, pins: Path, library: Library, name: str, user: str) -> None:
    """Publish the candidate under a name that the library does not have yet."""
    _require(blueprint, pins, library)
    with library_lock(library):
        workflow = open_workflow(library, name, new=True)
        if workflow.exists:
            raise ConflictError(f"The library already has a workflow called {name}. Choose another name.")
        workflow.save(workflow.read(), text_files.renamed(files_of(blueprint, pins), name))
        try:
            workflow.publish(user)
        except Exception:
            workflow.discard()
            raise


def _require(blueprint: Blueprint, pins: Path, library: Library) -> None:
    if (loaded := load(blueprint, pins, library)).workflow is None:
        raise InvalidWorkflowError(Path(FILE_NAME), loaded.problems)
