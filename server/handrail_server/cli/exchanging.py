"""The work of `handrail import` and `handrail export`: bundles, skills and written procedures."""

import asyncio
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import TYPE_CHECKING

from handrail.authoring.agent_library import library_agents
from handrail.authoring.bundles.bundle import MAX_ARCHIVE_BYTES, pack, unpack
from handrail.authoring.bundles.importing import AskedAccess, BundledAgent, BundlePreview, import_bundle, preview_bundle
from handrail.authoring.editor.drafts import EditableWorkflow, open_workflow
from handrail.authoring.exporting import bundle_of, shared_files
from handrail.authoring.importers.draft import ImportedWorkflow
from handrail.authoring.importers.formats import read
from handrail.authoring.importers.skill import write_skill
from handrail.authoring.library import Library
from handrail.base.errors import ConflictError, ModelError, NotFoundError, UsageError
from handrail.base.prompts import Prompts
from handrail.base.settings import load_settings
from handrail.base.text import one_line
from handrail.workflow.files import FILE_NAME, cannot_read
from handrail.workflow.hidden import hidden_folders
from handrail.workflow.hints import code, listing
from handrail.workflow.parser import Loaded
from handrail_server.cli.terminal.console import err, out, say

if TYPE_CHECKING:
    from handrail.authoring.importers.refining import Gate

_AGENT_MATCHES = {
    "new": "is added",
    "same": "is in your library already",
    "yours": "is not in the bundle, so yours is used",
    "missing": "is neither in the bundle nor in your library",
}


def import_text(path: Path, library: Library, name: str | None, model: str | None, *, refine: bool) -> None:
    draft = read(path, name)
    gates: Sequence[Gate] = ()
    if refine:
        if not draft.is_converted:
            raise UsageError(f"{draft.source} is a workflow already, with gates of its own. Leave out --refine.")
        draft.check(library)
        draft, gates = asyncio.run(_refined(draft, model))
    loaded = draft.install(library).loaded
    say(out, str(loaded.path))
    for problem in draft.notes:
        say(err, problem.describe(draft.source), "yellow")
    lines = [f"Stages: {listing(stage.id for stage in loaded.require().stages)}."]
    if draft.files:
        lines.append(f"Files: {listing(draft.files)}.")
    if missing := [agent for agent in library_agents(loaded.require()) if library.agents.peek(agent) is None]:
        lines.append(f"Before a run, define these agents, each as NAME.md in {library.agents.folder}:")
        lines += [f"  {agent}: {draft.roles[agent]}" if agent in draft.roles else f"  {agent}" for agent in missing]
    if gates:
        lines.append("The model added these. Read them before a run; no check has been tried.")
    elif draft.is_converted:
        lines.append("The model proposed no checks or reviews." if refine else "It has no checks or reviews yet.")
    for gate in gates:
        lines += [f"  {gate.stage}: check: {check}" for check in gate.checks]
        lines += [f"  {gate.stage}: review: {gate.review_prompt}"] if gate.review_prompt else []
    say(err, "\n".join([*lines, f"See it with `handrail show {draft.name}`."]))


async def _refined(draft: ImportedWorkflow, model: str | None) -> tuple[ImportedWorkflow, Sequence["Gate"]]:
    from handrail.authoring.importers.refining import refine
    from handrail.llm.model import LoadProgress
    from handrail.llm.models import Models

    shown: set[str] = set()

    def show(progress: LoadProgress) -> None:
        if progress.label not in shown:
            shown.add(progress.label)
            say(err, progress.label, "dim")

    settings = load_settings(model=model)
    async with aclosing(Models(settings, show)) as models:
        try:
            return await refine(draft, models.get(), Prompts(settings.home))
        except ModelError as error:
            raise ModelError(f"The model could not refine it. {error} Nothing was imported.") from error


def import_zip(path: Path, library: Library, name: str | None, *, only_preview: bool) -> None:
    if not os.path.isfile(path):
        raise NotFoundError(f"There is no file at {path}. Check the path.")
    try:
        with path.open("rb") as file:
            bundle = unpack(file.read(MAX_ARCHIVE_BYTES + 1))
    except OSError as error:
        raise UsageError(str(cannot_read(error))) from None
    preview = preview_bundle(bundle, library, name)
    say(out if only_preview else err, "\n".join(_lines(preview)))
    taken = f"The library already has {code(preview.name)}. Add `--name {preview.free_name}`, or another name."
    if only_preview:
        say(err, f"Nothing was imported. {taken}" if preview.taken else "Nothing was imported.")
        return
    if preview.taken:
        raise ConflictError(taken)
    import_bundle(bundle, library, name)
    say(out, str(library.folders["user"] / preview.name / FILE_NAME))
    say(err, f"Imported. See it with `handrail show {preview.name}`.")


def export_zip(loaded: Loaded, library: Library, path: Path) -> None:
    bundle = bundle_of(loaded, library.agents)
    _write_new(path, pack(bundle))
    say(out, str(path))
    workflow = loaded.require()
    called = set(workflow.calls) - {workflow.name}
    for what, names in (
        ("Files", list(bundle.files)),
        ("Hidden files that went along", [it for it in bundle.files if "/." in f"/{it}"]),
        ("Agents", list(bundle.agents)),
        ("Agents that your library lacks", [it for it in library_agents(workflow) if it not in bundle.agents]),
        ("Workflows that it calls, which need bundles of their own", sorted(called)),
    ):
        if names:
            say(err, f"{what}: {listing(names)}.")


def export_skill(loaded: Loaded, library: Library, folder: Path) -> None:
    say(out, str(write_skill(loaded, folder, library.agents.peek)))
    err.print("A skill describes the gates, and nothing enforces them.")
    workflow = loaded.require()
    hidden = sorted(hidden_folders(workflow.stages))
    for what, names in (("agents", library_agents(workflow)), ("workflows", workflow.calls), ("hidden tests", hidden)):
        if names:
            say(err, f"The files of these {what} do not go along: {listing(names)}.")


def chosen_for_export(library: Library, name: str, *, draft: bool) -> Loaded:
    """Says what an export of it will lack, before anything is written."""
    loaded = open_workflow(library, name).load() if draft else library.find(name)
    if loaded.workflow is None:
        say(err, f"{code(name)} has errors, so it can't be exported. Mend them first.")
    left_out = shared_files(loaded).left_out
    entry = library.entry(name)
    if entry and not draft and EditableWorkflow(library, name, entry).has_draft:
        say(err, "This exports what is published. It has a draft too: add --draft to export that.", "yellow")
    if left_out:
        say(err, f"Left out, since they may hold secrets: {listing(left_out, limit=100)}.", "yellow")
    return loaded


def _write_new(path: Path, data: bytes) -> None:
    if os.path.lexists(path):
        raise ConflictError(f"{path} exists. Remove it, or name another file.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(exist_ok=False)
        try:
            path.write_bytes(data)
        except OSError:
            path.unlink()
            raise
    except OSError as error:
        raise UsageError(f"Can't write {path}: {error.strerror}. Check the path and its permissions.") from None


def _lines(preview: BundlePreview) -> Iterator[str]:
    yield f"{preview.name}: {one_line(preview.description, 300)}"
    files = (f"{it.path} ({it.size:,} bytes{', executable' * it.executable})" for it in preview.files)
    yield from _section("Files", files)
    yield from _section("Left out", preview.left_out)
    yield from _section("Agents", map(_agent, preview.agents))
    yield from _section("Commands", (f"{it.stage} ({it.kind}): {it.text}" for it in preview.commands), "none")
    tools = (
        f"{it.stage}: {'all, commands included' if it.tools is None else ', '.join(it.tools)}" for it in preview.tools
    )
    yield from _section("Tools that a model may use", tools)
    reviewers = (f"{it.stage or 'the final review'}: {', '.join(it.tools) or 'none'}" for it in preview.reviewers)
    yield from _section("Tools that a reviewer may use", reviewers)
    yield from _section("Access that it asks for", map(_access, preview.access), "none")
    calls = (f"{it.name}: {'yours is used' if it.present else 'not in your library'}" for it in preview.calls)
    yield from _section("Workflows that it calls", calls)
    yield from _section("Warnings", preview.warnings)
    if preview.auto_activate:
        yield "The chat's agent may start it by itself."


def _section(title: str, items: Iterable[str], empty: str = "") -> list[str]:
    """An item's later lines are marked, so that a command can't pass its text off as a section."""
    lines = ["  " + item.rstrip("\n").replace("\n", "\n    | ") for item in items]
    return [f"{title}:", *lines] if lines else [f"{title}: {empty}"] if empty else []


def _agent(agent: BundledAgent) -> str:
    renamed = f", as {agent.becomes}" if agent.becomes != agent.name else ""
    return f"{agent.name} {_AGENT_MATCHES[agent.standing]}{renamed}"


def _access(access: AskedAccess) -> str:
    needs = ["the network"] * access.network + [f"${name}" for name in access.secrets]
    return f"{access.stage}: {', '.join(needs + ['to run outside the sandbox'] * access.unsandboxed)}"
