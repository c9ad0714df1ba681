"""`handrail metrics`: how runs have gone."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from handrail.base.errors import UsageError
from handrail_server.cli.commands.opening import with_handrail
from handrail_server.cli.commands.options import JsonOption, WorkspaceOption
from handrail_server.cli.terminal.console import print_json

if TYPE_CHECKING:
    from handrail.insight.metrics import Metrics
    from handrail.runtime.handrail import Handrail


def metrics(
    workflow: Annotated[
        str | None, typer.Argument(metavar="WORKFLOW", help="Only this one, with a table of its stages.")
    ] = None,
    days: Annotated[float, typer.Option(metavar="N", help="Count the runs that started within N days.")] = 7,
    workspace: WorkspaceOption = Path("."),
    as_json: JsonOption = False,
) -> None:
    """Show how runs have gone, by workflow and version."""
    from handrail.authoring.library import Library
    from handrail.insight.meter import Meter
    from handrail.store.tallies import EVERYONE
    from handrail_server.cli.terminal.metric_tables import print_metrics

    if not 0 < days <= 366:
        raise UsageError("--days must be above 0 and at most 366.")

    async def measure(handrail: "Handrail") -> "Metrics":
        return await Meter(handrail.store).measure(EVERYONE, Library(handrail.settings.home, workspace), days, workflow)

    measured = with_handrail(measure)
    if as_json:
        print_json(measured.model_dump(mode="json"))
    else:
        print_metrics(measured, days, workflow)
