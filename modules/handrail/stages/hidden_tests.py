"""A `tests` gate's hidden tests: their files, and what the user is told where they can't be kept from the agent."""

import asyncio
from pathlib import Path

from handrail.base.files import read_small
from handrail.run.events import RunStarted
from handrail.run.state import Run, Visit
from handrail.stages.context import RunContext
from handrail.stages.hidden_places import hidden_test_folders, library_folders, origin_folder
from handrail.tools.paths import checkout_of, real
from handrail.workflow.files import MAX_FOLDER_BYTES, Source
from handrail.workflow.folder import read_files
from handrail.workflow.hidden import hidden_folder, hidden_folders, is_inside
from handrail.workflow.hints import code
from handrail.workflow.schema import Workflow
from handrail.workspace.history import in_history
from handrail.workspace.worktree import origin_of


def hidden_paths(context: RunContext) -> list[str]:
    """The workspace's own folders of hidden tests, by their paths in it. No view or diff may hold them."""
    return context.chat_access().hidden_in_workspace


def hidden_files(context: RunContext, run: Run, visit: Visit) -> dict[str, bytes]:
    """The stage's hidden tests, from the run's pin, by their paths in the project. It reads files."""
    folder = hidden_folder(visit.stage)
    return files_in(context.pins / run.definition(visit.scope).hash, folder) if folder else {}


async def hiding_notes(context: RunContext, start: RunStarted) -> list[str]:
    """For the user: each way in which the agent of this run could read its hidden tests after all."""
    if not hidden_folders(start.every_stage()):
        return []
    home, workspace, sandbox = context.settings.home, real(context.workspace), await context.shell.sandbox_name()
    places = hidden_test_folders(home, workspace, [start], confined=context.confined)
    notes = []
    if not context.chat_agent.is_recorded:
        notes.append("The hidden tests can't be kept from this agent, since its own tools run outside Handrail.")
    if not (sandbox or context.confined):
        notes.append("There is no sandbox, so commands can read the hidden tests.")
    elif sandbox == "landlock" and any(it.is_relative_to(checkout_of(workspace) or workspace) for it in places):
        notes.append(
            "Landlock can't hide a folder of the project, so commands can read the hidden tests there. "
            "Keep the workflow in your own library."
        )
    if context.confined:
        return notes
    checkout, sources = origin_of(home, workspace), [(start.workflow, start.hash, origin_folder(home, start))]
    for called in start.workflows.values():
        library = (it for it in library_folders(home, workspace, confined=False) if it.name == called.workflow.name)
        sources.append((called.workflow, called.hash, next(library, context.pins / called.hash)))
    for workflow, pinned, folder in sources:
        notes += (await asyncio.to_thread(history_warnings, workflow, context.pins / pinned, checkout, folder)).values()
    return list(dict.fromkeys(notes))


def history_warnings(workflow: Workflow, path: Path, workspace: Path, origin: Path | None = None) -> dict[str, str]:
    """A warning for each hidden folder that the workspace's repository holds. `origin` is given if `path` is a copy."""
    warnings, source = dict[str, str](), Source.at(path)
    for folder in sorted(hidden_folders(workflow.stages)):
        # A file that the project has too, such as its conftest.py, is no secret.
        files = files_in(path, folder).items()
        secret = (it for name, it in files if it.strip() and it != read_small(workspace / name, MAX_FOLDER_BYTES))
        if in_history(workspace, real((origin or source.file.parent) / folder), secret):
            warnings[folder] = (
                f"git's history holds the hidden tests in {code(folder)}, so the agent can read them with `git show`. "
                "Keep them out of the repository, such as in your own library."
            )
    return warnings


def files_in(path: Path, folder: str) -> dict[str, bytes]:
    """What a folder of the workflow at `path` holds, by the paths within that folder."""
    files = read_files(Source.at(path)).items()
    return {name.removeprefix(f"{folder}/"): it.content for name, it in files if is_inside(name, [folder])}
