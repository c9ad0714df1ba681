"""`handrail connect`: the settings that plug Handrail into another agent."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from handrail_server.cli.options import WorkspaceOption
from handrail_server.cli.terminal.console import err, out, say


class Host(StrEnum):
    CLAUDE_CODE = "claude-code"
    CODEX = "codex"
    CURSOR = "cursor"


_NEXT = {
    Host.CLAUDE_CODE: "Start Claude Code anew, and approve the server if it asks.",
    Host.CODEX: "Start Codex anew. It reads a project's settings only if you trust the project.",
    Host.CURSOR: "Start Cursor anew, and switch the server on if it asks.",
}


def connect(
    host: Annotated[Host, typer.Argument(metavar="HOST", help="The agent to plug Handrail into.")],
    write: Annotated[bool, typer.Option("--write", help="Merge the settings into the host's files.")] = False,
    user: Annotated[bool, typer.Option("--user", help="For all your projects, not only this one.")] = False,
    workspace: WorkspaceOption = Path("."),
) -> None:
    """Show or write the settings that give Claude Code, Codex or Cursor your workflows."""
    from handrail_server.cli.connect_files import changed, planned, save
    from handrail_server.cli.connect_hosts import changes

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
