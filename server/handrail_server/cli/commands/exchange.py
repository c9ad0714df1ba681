"""The commands that work with other programs: import, export, connect and hook."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from handrail.base.errors import UsageError
from handrail_server.cli import shared
from handrail_server.cli.shared import Commands, argument, flag, open_library
from handrail_server.cli.terminal.console import err, out, say

Host = Literal["claude-code", "codex", "cursor"]
_NEXT = {
    "claude-code": "Start Claude Code anew, and approve the server if it asks.",
    "codex": "Start Codex anew. It reads a project's settings only if you trust the project.",
    "cursor": "Start Cursor anew, and switch the server on if it asks.",
}

commands = Commands()


@commands.add
def import_workflow(
    path: Annotated[Path, argument("PATH", "A .flow.zip, a skill's folder, or a Markdown or JSON file.")],
    name: Annotated[str | None, flag("--name NAME", "What to call it, in place of its own name.")] = None,
    refine: Annotated[bool, flag("--refine", "Have a model add checks and reviews.")] = False,
    dry_run: Annotated[bool, flag("--dry-run", "Only show what a .flow.zip holds and asks for.")] = False,
    model: shared.Model = None,
    workspace: shared.Workspace = Path("."),
) -> None:
    """Import a bundle, a skill, a slash command, a written procedure or an AgentFlow graph."""
    from handrail_server.cli.exchanging import import_text, import_zip

    if model and not refine:
        raise UsageError("Only --refine uses a model. Add it, or leave out --model.")
    library = open_library(workspace)
    if _is_zip(path) and not path.is_dir():
        if refine:
            raise UsageError(f"{path} is a workflow already, with gates of its own. Leave out --refine.")
        import_zip(path, library, name, only_preview=dry_run)
        return
    if dry_run:
        raise UsageError("Only a .flow.zip has a dry run. Leave out --dry-run.")
    import_text(path, library, name, model, refine=refine)


def _is_zip(path: Path) -> bool:
    """Any `.zip` counts as a bundle, since a browser calls a second download `job.flow (1).zip`."""
    return path.suffix.casefold() == ".zip"


@commands.add
def export_workflow(
    name: Annotated[str, argument("NAME", "A workflow's name, folder or file.")],
    file: Annotated[Path, argument("FILE", "A new .flow.zip file or, for a skill, a new folder.")],
    skill: Annotated[bool, flag("--skill", "Write a folder with a SKILL.md.")] = False,
    draft: Annotated[bool, flag("--draft", "Export the editor's draft, not what is published.")] = False,
    workspace: shared.Workspace = Path("."),
) -> None:
    """Write a workflow as a bundle to share, or as a skill for other agents."""
    from handrail_server.cli.exchanging import chosen_for_export, export_skill, export_zip

    if skill == _is_zip(file):
        raise UsageError("Say which format to write: name a FILE.flow.zip, or a folder with --skill.")
    library = open_library(workspace)
    export = export_skill if skill else export_zip
    export(chosen_for_export(library, name, draft=draft), library, file)


@commands.add
def connect(
    host: Annotated[Host, argument("HOST", "The agent to plug Handrail into.")],
    write: Annotated[bool, flag("--write", "Merge the settings into the host's files.")] = False,
    user: Annotated[bool, flag("--user", "For all your projects, not only this one.")] = False,
    workspace: shared.Workspace = Path("."),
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
