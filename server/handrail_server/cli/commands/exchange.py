"""The commands that work with other programs: import, export, connect and hook."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from handrail.base.errors import ModelError, UsageError
from handrail_server.cli.options import Commands, ModelOption, WorkspaceOption, open_library
from handrail_server.cli.terminal.console import err, out, say

if TYPE_CHECKING:
    from handrail.authoring.importers.draft import ImportedWorkflow
    from handrail.authoring.importers.refining import Gate
commands = Commands()


@commands.add
def import_workflow(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A .flow.zip, a skill's folder, or a Markdown or JSON file.")
    ],
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="What to call it, in place of its own name.")
    ] = None,
    refine: Annotated[bool, typer.Option("--refine", help="Have a model add checks and reviews.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what a .flow.zip holds and asks for.")] = False,
    model: ModelOption = None,
    workspace: WorkspaceOption = Path("."),
) -> None:
    """Import a bundle, a skill, a slash command, a written procedure or an AgentFlow graph."""
    import asyncio

    from handrail.authoring.agent_library import library_agents
    from handrail.authoring.importers.formats import read
    from handrail.workflow.hints import listing

    if model and not refine:
        raise UsageError("Only --refine uses a model. Add it, or leave out --model.")
    library = open_library(workspace)
    if _is_zip(path) and not path.is_dir():
        from handrail_server.cli.bundles import import_file

        if refine:
            raise UsageError(f"{path} is a workflow already, with gates of its own. Leave out --refine.")
        import_file(path, library, name, only_preview=dry_run)
        return
    if dry_run:
        raise UsageError("Only a .flow.zip has a dry run. Leave out --dry-run.")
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


def _is_zip(path: Path) -> bool:
    """Any `.zip` counts as a bundle, since a browser calls a second download `job.flow (1).zip`."""
    return path.suffix.casefold() == ".zip"


async def _refined(draft: "ImportedWorkflow", model: str | None) -> "tuple[ImportedWorkflow, Sequence[Gate]]":
    from contextlib import aclosing

    from handrail.authoring.importers.refining import refine
    from handrail.base.prompts import Prompts
    from handrail.base.settings import load_settings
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


@commands.add
def export_workflow(
    name: Annotated[str, typer.Argument(metavar="NAME", help="A workflow's name, folder or file.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new .flow.zip file or, for a skill, a new folder.")],
    skill: Annotated[bool, typer.Option("--skill", help="Write a folder with a SKILL.md.")] = False,
    draft: Annotated[bool, typer.Option("--draft", help="Export the editor's draft, not what is published.")] = False,
    workspace: WorkspaceOption = Path("."),
) -> None:
    """Write a workflow as a bundle to share, or as a skill for other agents."""
    from handrail.authoring.agent_library import library_agents
    from handrail.authoring.importers.skill import write_skill
    from handrail.workflow.hints import listing
    from handrail_server.cli.bundles import chosen_for_export, export_file

    if skill == _is_zip(file):
        raise UsageError("Say which format to write: name a FILE.flow.zip, or a folder with --skill.")
    library = open_library(workspace)
    loaded = chosen_for_export(library, name, draft=draft)
    if not skill:
        export_file(loaded, library, file)
        return
    written = write_skill(loaded, file, library.agents.peek)
    say(out, str(written))
    err.print("A skill describes the gates, and nothing enforces them.")
    called = loaded.require().calls
    for what, names in (("agents", library_agents(loaded.require())), ("workflows", called)):
        if names:
            say(err, f"The files of these {what} do not go along: {listing(names)}.")


class Host(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    CURSOR = "cursor"


_NEXT = {
    Host.CLAUDE_CODE: "Start Claude Code anew, and approve the server if it asks.",
    Host.CODEX: "Start Codex anew. It reads a project's settings only if you trust the project.",
    Host.CURSOR: "Start Cursor anew, and switch the server on if it asks.",
}


@commands.add
def connect(
    host: Annotated[Host, typer.Argument(metavar="HOST", help="The agent to plug Handrail into.")],
    write: Annotated[bool, typer.Option("--write", help="Merge the settings into the host's files.")] = False,
    user: Annotated[bool, typer.Option("--user", help="For all your projects, not only this one.")] = False,
    workspace: WorkspaceOption = Path("."),
) -> None:
    """Show or write the settings that give Claude Code, Codex or Cursor your workflows."""
    from handrail_server.cli.connecting import changed, changes, planned, save

    files = changes(host, None if user else workspace)
    if not write:
        for path, change in files.items():
            say(out, f"# {path}\n{changed(path, '', change)}")
        err.print("Nothing was changed. Add --write to merge these in.")
        return
    # Every file is read before any is written, so that a refusal leaves no half a connection.
    texts = {path: planned(path, change) for path, change in files.items()}
    for path, text in texts.items():
        if text is not None:
            save(path, text)
        say(out, f"{path} has the settings already." if text is None else f"Wrote {path}.")
    out.print(_NEXT[host], soft_wrap=True)


@commands.add
def hook() -> None:
    """Answer one of Claude Code's hook events, read from stdin. `handrail connect claude-code` sets it up."""
    # The installed command takes the short cut in `cli/__main__.py`.
    from handrail_server.hooks.events import serve

    raise typer.Exit(serve())
