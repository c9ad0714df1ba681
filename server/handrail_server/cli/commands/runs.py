"""The commands that plan or move a run: their arguments. `cli/planning.py` and `cli/scripting.py` do the work."""

from pathlib import Path
from typing import Annotated

import typer

from handrail.base.errors import UsageError
from handrail_server.cli.options import (
    Commands,
    IdArgument,
    InputsOption,
    JsonOption,
    RunOptions,
    WorkflowArgument,
    WorkspaceOption,
    pairs,
)

VisitOption = Annotated[
    str | None, typer.Option(metavar="V", help="Only if the run is still at this visit, so it is safe to repeat.")
]
commands = Commands()


@commands.add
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


@commands.add
async def run(
    options: RunOptions,
    workflow: WorkflowArgument,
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
    from handrail.runtime.commands import Activate
    from handrail_server.cli.scripting import run_workflow

    wanted = Activate(name=workflow, task=task, inputs=pairs(inputs, "--input"), approved=tuple(approve or ()))
    await run_workflow(options, wanted, workspace, conversation, earlier or ())


@commands.add
async def resume(options: RunOptions, conversation: IdArgument, visit: VisitOption = None) -> None:
    """Go on with a run that stopped, failed or was killed."""
    from handrail_server.cli.scripting import execute

    await execute(options, conversation, lambda script: script.resume(visit))


@commands.add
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
        str | None, typer.Option(metavar="R", help="Only this request; safe to repeat. Needed if several wait.")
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


@commands.add
async def stop(conversation: IdArgument, as_json: JsonOption = False) -> None:
    """Stop a run, also one that another process is working on."""
    from handrail_server.cli.scripting import Script, execute

    await execute(RunOptions(as_json=as_json), conversation, Script.stop, exit_by_status=False)


@commands.add
async def pass_stage(
    options: RunOptions,
    conversation: IdArgument,
    to: Annotated[str | None, typer.Option(metavar="STAGE", help="The route to take, if there are several.")] = None,
    visit: VisitOption = None,
) -> None:
    """Pass the current stage by hand, as a recorded override, and go on."""
    from handrail_server.cli.scripting import execute

    await execute(options, conversation, lambda script: script.pass_stage(to, visit))


@commands.add
async def amend(
    options: RunOptions,
    conversation: IdArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The edited workflow, or a JSON or YAML list of edits.")],
) -> None:
    """Go on with a run under an edited definition."""
    from handrail_server.cli.scripting import execute

    await execute(options, conversation, lambda script: script.amend(file))


@commands.add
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
