"""Which of a workspace's workflows a person must trust before a run may start.

A workspace may be a stranger's repository. One of its workflows needs trust if it takes the name of a built-in one or
of one in the user's library, since whoever asks for that name expects the other. It also needs trust if the agent
chose it and it leads to commands, since then no person has chosen to run them.
"""

from collections.abc import Iterator
from pathlib import Path

from handrail.authoring.library import Library, LibraryEntry
from handrail.run.events import RunStarted, WorkspaceWorkflow
from handrail.runtime.access import actions_of
from handrail.workflow.schema import Workflow


def with_trust_needs(
    started: RunStarted, library: Library, path: Path | None, earlier: RunStarted | None = None
) -> RunStarted:
    """Fill in `needs_trust`. `path` is where the run's own workflow came from; None if it edits `earlier`'s.

    `earlier` is the run that this one restarts or amends, which must be no way round the question.
    """
    inherited = earlier.needs_trust if earlier else ()
    by_agent = started.started_by == "agent" or any(it.replaces is None for it in inherited)
    hashes = {"": started.hash} | {name: it.hash for name, it in started.workflows.items()}
    needs = [
        it for it in inherited if it.hash in hashes.values() or (path is None and it.name == started.workflow.name)
    ]
    others = [*library.entries_of("built-in"), *library.entries_of("user")]
    for reference, entry in _from_workspace(started, library, path):
        if any(other.path.resolve() == entry.path.resolve() for other in others):
            continue  # As when the data folder is the workspace's `.handrail`.
        replaces = {other.name: other.source for other in others}.get(entry.name)
        if replaces or (by_agent and _leads_to_commands(started, started.every_workflow()[reference])):
            needs.append(
                WorkspaceWorkflow(name=entry.name, path=str(entry.path), hash=hashes[reference], replaces=replaces)
            )
    return started.model_copy(update={"needs_trust": tuple({it.hash: it for it in needs}.values())})


def _from_workspace(started: RunStarted, library: Library, path: Path | None) -> Iterator[tuple[str, LibraryEntry]]:
    """The run's workflows that are the workspace's, each under the name that `every_workflow` gives it."""
    entries = library.entries_of("workspace")
    by_name = {entry.name: entry for entry in entries}
    for entry in entries if path else ():
        if entry.name == started.workflow.name and path and _is_from(path, entry, library):
            yield "", entry
    for reference, called in started.workflows.items():
        if reference != started.workflow.name and called.workflow.name in by_name:
            yield reference, by_name[called.workflow.name]


def _is_from(path: Path, entry: LibraryEntry, library: Library) -> bool:
    """Whether it is the entry's folder, its file or one of its versions. A draft is the person's own work."""
    history = library.history(entry.name, entry.source, entry.path).resolve()
    path = path.resolve()
    is_version = path.is_relative_to(history) and not path.is_relative_to(history / "draft")
    return is_version or path.is_relative_to(entry.path.resolve())


def _leads_to_commands(started: RunStarted, workflow: Workflow) -> bool:
    seen, pending = set[str](), list(workflow.stages)
    while pending:
        stage = pending.pop()
        if actions_of(stage):
            return True
        if (name := stage.called_workflow) and name not in seen:
            seen.add(name)
            pending += started.workflows[name].workflow.stages
    return False
