"""`handrail chat`: its arguments. `cli/repl.py` does the work."""

from pathlib import Path
from typing import Annotated

import typer

from handrail_server.cli.options import DeclaredOption, ModelOption, RunOptions, WorkspaceOption, YesOption
from handrail_server.cli.running import command


@command
async def chat(
    conversation: Annotated[str | None, typer.Option(metavar="ID", help="The conversation to open or begin.")] = None,
    latest: Annotated[bool, typer.Option("--continue", "-c", help="Open this workspace's latest one.")] = False,
    workspace: WorkspaceOption = Path("."),
    model: ModelOption = None,
    yes: YesOption = False,
    declared: DeclaredOption = False,
) -> None:
    """Chat in the terminal."""
    from handrail_server.cli.repl import start

    await start(RunOptions(model, yes, declared), workspace.resolve(), conversation, latest)
