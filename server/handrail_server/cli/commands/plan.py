"""`handrail plan`: its arguments. `cli/planning.py` does the work."""

from pathlib import Path
from typing import Annotated

import typer

from handrail.base.errors import UsageError
from handrail_server.cli.options import InputsOption, RunOptions, WorkspaceOption, pairs
from handrail_server.cli.running import command


@command
def plan(
    options: RunOptions,
    task: Annotated[str | None, typer.Argument(metavar="TASK", help="What you want done.")] = None,
    plan_id: Annotated[
        str | None, typer.Option("--id", metavar="PLAN", help="An earlier plan, in place of TASK.")
    ] = None,
    confirm: Annotated[str | None, typer.Option(metavar="CANDIDATE", help="Run this candidate of that plan.")] = None,
    inputs: InputsOption = None,
    save: Annotated[str | None, typer.Option(metavar="CANDIDATE=NAME", help="Keep a candidate in the library.")] = None,
    redirect: Annotated[
        str | None, typer.Option(metavar="ID", help="Stop this conversation's run, and plan with both requests.")
    ] = None,
    workspace: WorkspaceOption = Path("."),
) -> None:
    """Get two or three plans for a task, and run the one that you choose."""
    import asyncio

    from handrail_server.cli import planning

    if (task is None) == (plan_id is None):
        raise UsageError("Give either a TASK, or --id with an earlier plan.")
    if plan_id is None and (confirm or save):
        raise UsageError("--confirm and --save need --id. Make the plan first, and read its cards.")
    if (plan_id and redirect) or (confirm and save):
        raise UsageError("Give only one of --redirect, --confirm and --save. --redirect goes with a TASK.")
    values = pairs(inputs, "--input")
    if plan_id and save:
        [(candidate, name)] = pairs([save], "--save").items()
        asyncio.run(planning.save(plan_id, candidate, name, options.as_json))
    elif plan_id and confirm:
        asyncio.run(planning.confirm(options, plan_id, confirm, values))
    else:
        planning.offer(options, task or "", plan_id, redirect, workspace, values)
