"""The commands that move a run: their arguments. `cli/scripting.py` does the work."""

from pathlib import Path
from typing import Annotated

import typer

from handrail.base.errors import UsageError
from handrail_server.cli.options import (
    IdArgument,
    InputsOption,
    JsonOption,
    RunOptions,
    WorkspaceOption,
    pairs,
)
from handrail_server.cli.running import command

VisitOption = Annotated[
    str | None, typer.Option(metavar="V", help="Only if the run is still at this visit, so it is safe to repeat.")
]


@command
async def run(
    options: RunOptions,
    workflow: Annotated[str, typer.Argument(metavar="WORKFLOW", help="A name, a folder or a file.")],
    task: Annotated[str, typer.Argument(metavar="TASK", help="What you want done.")] = "",
    inputs: InputsOption = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="The conversation's id. If it has a run, that is only reported.")
    ] = None,
    approve: Annotated[list[str] | None, typer.Option(metavar="STAGE", help="Sign a stage off in advance.")] = None,
    earlier: Annotated[
        list[str] | None, typer.Option("--from", metavar="ID:NAME", help="Attach an earlier run's artifact.")
    ] = None,
    workspace: WorkspaceOption = Path("."),
) -> None:
    """Run a workflow to its end."""
    from handrail_server.cli.scripting import run_workflow

    values, signed = pairs(inputs, "--input"), tuple(approve or ())
    await run_workflow(options, workflow, task, values, signed, workspace, conversation, earlier or ())


@command
async def resume(options: RunOptions, conversation: IdArgument, visit: VisitOption = None) -> None:
    """Go on with a run that stopped, failed or was killed."""
    from handrail_server.cli.scripting import execute

    await execute(options, conversation, lambda script: script.resume(visit))


@command
async def answer(
    options: RunOptions,
    conversation: IdArgument,
    text: Annotated[str | None, typer.Argument(metavar="TEXT", help="The answer, a note or a reason.")] = None,
    approve: Annotated[bool, typer.Option("--approve", help="Grant the permission, or sign off.")] = False,
    reject: Annotated[bool, typer.Option("--reject", help="Refuse it.")] = False,
    remember: Annotated[
        bool, typer.Option("--remember", help="Grant it, and commands with the same prefix, for the conversation.")
    ] = False,
    remember_all: Annotated[
        bool, typer.Option("--remember-all", help="Grant it to every command, for the conversation.")
    ] = False,
    fields: Annotated[
        list[str] | None, typer.Option("--field", metavar="K=V", help="A form's field, or an argument to change.")
    ] = None,
    request: Annotated[
        str | None,
        typer.Option(metavar="R", help="Only this request; safe to repeat. Needed if several wait."),
    ] = None,
) -> None:
    """Answer what a run waits for, and go on."""
    from handrail.runtime.commands import Respond
    from handrail_server.cli.scripting import execute

    approve = approve or remember or remember_all
    if reject and approve:
        raise UsageError("Give --approve or --reject, not both.")
    respond = Respond(
        request_id=request or "",
        approve=True if approve else False if reject else None,
        text=text,
        remember=remember,
        remember_all=remember_all,
        fields=pairs(fields, "--field"),
    )
    await execute(options, conversation, lambda script: script.answer(respond))


@command
async def stop(conversation: IdArgument, as_json: JsonOption = False) -> None:
    """Stop a run, also one that another process is working on."""
    from handrail_server.cli.scripting import Script, execute

    await execute(RunOptions(as_json=as_json), conversation, Script.stop, exit_by_status=False)


@command
async def pass_stage(
    options: RunOptions,
    conversation: IdArgument,
    to: Annotated[str | None, typer.Option(metavar="STAGE", help="The route to take, if there are several.")] = None,
    visit: VisitOption = None,
) -> None:
    """Pass the current stage by hand, as a recorded override, and go on."""
    from handrail_server.cli.scripting import execute

    await execute(options, conversation, lambda script: script.pass_stage(to, visit))


@command
async def amend(
    options: RunOptions,
    conversation: IdArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The edited workflow, or a JSON or YAML list of edits.")],
) -> None:
    """Go on with a run under an edited definition."""
    from handrail_server.cli.scripting import execute

    await execute(options, conversation, lambda script: script.amend(file))


@command
async def feedback(
    options: RunOptions,
    conversation: IdArgument,
    stage: Annotated[str, typer.Argument(metavar="STAGE", help="A stage that has finished, or one of its visits.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What should be different.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only tell what would be redone and reused.")] = False,
    repeat_effects: Annotated[
        bool, typer.Option("--repeat-effects", help="Let stages that are not idempotent run again.")
    ] = False,
) -> None:
    """Redo a finished stage, and what follows from it."""
    from handrail_server.cli.scripting import execute

    await execute(
        options, conversation, lambda it: it.feedback(stage, text, dry_run, repeat_effects), exit_by_status=not dry_run
    )
