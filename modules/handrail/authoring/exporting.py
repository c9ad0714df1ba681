"""What of a workflow may leave the machine, as a bundle or as a skill, and what each export would lack."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import Field

from handrail.authoring.agent_library import AgentLibrary, library_agents
from handrail.authoring.bundles.bundle import Bundle, is_litter, pack
from handrail.authoring.editor.drafts import EditableWorkflow, open_workflow
from handrail.authoring.library import Library
from handrail.base.errors import HandrailError, UsageError
from handrail.base.secret_files import holds_secrets
from handrail.base.text import encodable
from handrail.base.values import Value
from handrail.workflow.files import FILE_NAME, Source
from handrail.workflow.folder import read_files
from handrail.workflow.hints import code
from handrail.workflow.parser import Loaded
from handrail.workflow.problems import InvalidWorkflowError

Side = Literal["draft", "published", "version"]


def shared_files(loaded: Loaded) -> Bundle:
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
    return Bundle(kept, {}, left_out=tuple(sorted(secret + [".git"] * has_repository)))


def _is_secret(source: Source, name: str, content: bytes) -> bool:
    """Whether a file, or what it links to, may hold secrets."""
    if name == FILE_NAME or source.folder is None:
        return False
    target = Path(os.path.relpath(os.path.realpath(source.folder / name), os.path.realpath(source.folder)))
    return holds_secrets(name, content) or holds_secrets(target.as_posix(), b"") or ".git" in target.parts


class ExportChoice(Value):
    side: Side
    version: int | None = Field(description="The number, for the side `version`")
    errors: list[str] = Field(description="Why it can't be exported; empty if it can")
    left_out: list[str] = Field(description="Files that may hold secrets, and `.git`")


def export_choices(library: Library, name: str) -> list[ExportChoice]:
    def choice(side: Side, load: Callable[[], Loaded], version: int | None = None) -> ExportChoice:
        errors, left_out = list[str](), list[str]()
        try:
            pack(bundle := bundle_of(load(), library.agents))
            left_out = list(map(encodable, bundle.left_out))
        except InvalidWorkflowError as error:
            errors = [problem.message for problem in error.problems if problem.level == "error"]
        except HandrailError as error:
            errors = [encodable(str(error))]
        return ExportChoice(side=side, version=version, errors=errors, left_out=left_out)

    entry = library.entry(name)
    shelf = EditableWorkflow(library, name, entry) if entry else open_workflow(library, name)
    choices = [choice("draft", shelf.load)] if shelf.has_draft else []
    if entry:
        choices.append(choice("published", lambda: entry.loaded))
        if all(it.errors for it in choices) and (versions := shelf.versions.all()):
            number = versions[0].number
            choices.append(choice("version", lambda: library.get(f"{name}@{number}").loaded, number))
    return choices


def bundle_of(loaded: Loaded, library: AgentLibrary) -> Bundle:
    """Files that may hold secrets are left out, and so is an agent that the library lacks."""
    agents = {}
    for reference in library_agents(loaded.require()):
        if version := library.use(reference):
            name, pinned, _ = reference.partition("@")
            agents[reference] = (library.copy(name, version.number) if pinned else library.file(name)).read_bytes()
    shared = shared_files(loaded)
    files = {path: file for path, file in shared.files.items() if not is_litter(path)}
    return Bundle(files, agents, left_out=shared.left_out)
