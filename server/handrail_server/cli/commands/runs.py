"""The commands that plan or move a run: their arguments. `cli/planning.py` and `cli/scripting.py` do the work."""

from pathlib import Path
from typing import Annotated

from handrail.base.errors import UsageError
from handrail_server.cli import shared
from handrail_server.cli.shared import Commands, RunOptions, argument, flag, pairs
from handrail_server.cli.terminal.console import user_name

Visit = Annotated[str | None, flag("--visit V", "Only if the run is still at this visit, so it is safe to repeat.")]

commands = Commands()


@commands.add
def plan(
    options: RunOptions,
    task: Annotated[str | None, argument("TASK", "What you want done.")] = None,
    plan_id: Annotated[str | None, flag("--id PLAN", "An earlier plan, in place of TASK.")] = None,
    confirm: Annotated[str | None, flag("--confirm CANDIDATE", "Run this candidate of that plan.")] = None,
    inputs: shared.Inputs = None,
    tests: shared.Tests = None,
    save: Annotated[str | None, flag("--save CANDIDATE=NAME", "Keep a candidate in the library.")] = None,
    redirect: Annotated[
        str | None, flag("--redirect ID", "Stop this conversation's run, and plan with both requests.")
    ] = None,
    workspace: shared.Workspace = Path("."),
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
        asyncio.run(planning.confirm(options, plan_id, confirm, values, tests))
    else:
        planning.offer(options, task or "", plan_id, redirect, workspace, values, tests)


@commands.add
async def run(
    options: RunOptions,
    workflow: shared.Workflow,
    task: Annotated[str, argument("TASK", "What you want done.")] = "",
    inputs: shared.Inputs = None,
    tests: shared.Tests = None,
    conversation: Annotated[
        str | None, flag("--conversation ID", "The conversation's id. If it has a run, that is only reported.")
    ] = None,
    approve: Annotated[list[str] | None, flag("--approve STAGE", "Sign a stage off in advance.")] = None,
    earlier: Annotated[list[str] | None, flag("--from ID:NAME", "Attach an earlier run's artifact.")] = None,
    workspace: shared.Workspace = Path("."),
    worktree: shared.InWorktree = False,
) -> None:
    """Run a workflow to its end."""
    from handrail.runtime.commands import Activate
    from handrail_server.cli.scripting import run_workflow

    values = pairs(inputs, "--input")
    wanted = Activate(name=workflow, task=task, inputs=values, approved=tuple(approve or ()), tests=tests)
    await run_workflow(options, wanted, workspace, conversation, earlier or (), worktree)


@commands.add
async def resume(options: RunOptions, conversation: shared.Id, visit: Visit = None) -> None:
    """Go on with a run that stopped, failed or was killed."""
    from handrail_server.cli.scripting import execute

    await execute(options, conversation, lambda script: script.resume(visit))


@commands.add
async def answer(
    options: RunOptions,
    conversation: shared.Id,
    text: Annotated[str | None, argument("TEXT", "The answer, a note or a reason.")] = None,
    approve: Annotated[bool, flag("--approve", "Grant the permission, or sign off.")] = False,
    reject: Annotated[bool, flag("--reject", "Refuse it.")] = False,
    remember: Annotated[
        bool, flag("--remember", "Grant it, and commands with the same prefix, for the conversation.")
    ] = False,
    remember_all: Annotated[bool, flag("--remember-all", "Grant it to every command, for the conversation.")] = False,
    fields: Annotated[list[str] | None, flag("--field K=V", "A form's field, or an argument to change.")] = None,
    request: Annotated[
        str | None, flag("--request R", "Only this request; safe to repeat. Needed if several wait.")
    ] = None,
) -> None:
    """Answer what a run waits for, or its blocked agent, and go on."""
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
async def stop(conversation: shared.Id, as_json: shared.Json = False) -> None:
    """Stop a run, also one that another process is working on."""
    from handrail_server.cli.scripting import Script, execute

    await execute(RunOptions(as_json=as_json), conversation, Script.stop, exit_by_status=False)


@commands.add
async def pass_stage(
    options: RunOptions,
    conversation: shared.Id,
    to: Annotated[str | None, flag("--to STAGE", "The route to take, if there are several.")] = None,
    visit: Visit = None,
) -> None:
    """Pass the current stage by hand, as a recorded override, and go on."""
    from handrail.runtime.commands import Pass
    from handrail_server.cli.scripting import execute

    await execute(options, conversation, lambda script: script.go(Pass(route=to, visit=visit, user=user_name())))


@commands.add
async def amend(
    options: RunOptions,
    conversation: shared.Id,
    file: Annotated[Path, argument("FILE", "The edited workflow, or a JSON or YAML list of edits.")],
) -> None:
    """Go on with a run under an edited definition."""
    from handrail_server.cli.scripting import amendment_in, execute

    await execute(options, conversation, lambda script: script.revise(amendment_in(file)))


@commands.add
async def feedback(
    options: RunOptions,
    conversation: shared.Id,
    stage: Annotated[str, argument("STAGE", "A stage that has finished, or one of its visits.")],
    text: Annotated[str, argument("TEXT", "What should be different.")],
    dry_run: Annotated[bool, flag("--dry-run", "Only tell what would be redone and reused.")] = False,
    repeat_effects: Annotated[bool, flag("--repeat-effects", "Let stages that are not idempotent run again.")] = False,
) -> None:
    """Redo a finished stage, and what follows from it."""
    from handrail.runtime.commands import GiveFeedback
    from handrail_server.cli.scripting import execute

    given = GiveFeedback(stage=stage, text=text, repeat_effects=repeat_effects)
    await execute(options, conversation, lambda script: script.feedback(given, dry_run), exit_by_status=not dry_run)
