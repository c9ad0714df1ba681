"""`handrail doctor`: its arguments. `cli/checkup.py` does the work."""

from pathlib import Path

import typer

from handrail_server.cli.options import JsonOption, ModelOption, WorkspaceOption
from handrail_server.cli.running import command
from handrail_server.cli.terminal.console import out, print_json, say


@command
async def doctor(
    workspace: WorkspaceOption = Path("."), model: ModelOption = None, as_json: JsonOption = False
) -> None:
    """Try the model, the sandbox, the database, the data folder and the library."""
    from handrail_server.cli.checkup import check_up

    findings = await check_up(workspace, model)
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        for finding in findings:
            sign, style = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "error": ("✗", "red")}[finding.level]
            say(out, f"{sign} {finding.name}: {finding.message}", style)
    raise typer.Exit(int(any(finding.level == "error" for finding in findings)))
