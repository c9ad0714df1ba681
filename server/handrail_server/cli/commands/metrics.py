"""`handrail metrics`: how runs have gone."""

from pathlib import Path
from typing import Annotated

import typer

from handrail.base.errors import UsageError
from handrail_server.cli.options import JsonOption, WorkspaceOption
from handrail_server.cli.running import command, open_handrail, open_library
from handrail_server.cli.terminal.console import print_json


@command
async def metrics(
    workflow: Annotated[
        str | None, typer.Argument(metavar="WORKFLOW", help="Only this one, with a table of its stages.")
    ] = None,
    days: Annotated[float, typer.Option(metavar="N", help="Count the runs that started within N days.")] = 7,
    workspace: WorkspaceOption = Path("."),
    as_json: JsonOption = False,
) -> None:
    """Show how runs have gone, by workflow and version."""
    from handrail.insight.meter import Meter
    from handrail.store.tallies import EVERYONE
    from handrail_server.cli.terminal.metric_tables import print_metrics

    if not 0 < days <= 366:
        raise UsageError("--days must be above 0 and at most 366.")
    async with open_handrail() as handrail:
        measured = await Meter(handrail.store).measure(EVERYONE, open_library(workspace), days, workflow)
    if as_json:
        print_json(measured)
    else:
        print_metrics(measured, days, workflow)
