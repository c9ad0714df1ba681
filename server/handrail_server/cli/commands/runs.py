"""The commands that move a run: their arguments. `cli/scripting.py` does the work."""

from pathlib import Path
from typing import Annotated, NoReturn

import typer

from handrail.base.errors import UsageError
from handrail_server.cli.commands.options import (
    DeclaredOption,
    IdArgument,
    JsonOption,
    ModelOption,
    WorkspaceOption,
    YesOption,
    flag_of,
)

VisitOption = Annotated[
    str | None, typer.Option(metavar="V", help="Only if the run is still at this visit, so it is safe to repeat.")
]


def run(
    workflow: Annotated[str, typer.Argument(metavar="WORKFLOW", help="A name, a folder or a file.")],
    task: Annotated[str, typer.Argument(metavar="TASK", help="What you want done.")] = "",
    inputs: Annotated[list[str] | None, typer.Option("--input", metavar="K=V", help="An input; repeat it.")] = None,
    conversation: Annotated[
        str | None, typer.Option(metavar="ID", help="The conversation's id. If it has a run, that is only reported.")
    ] = None,
    approve: Annotated[list[str] | None, typer.Option(metavar="STAGE", help="Sign a stage off in advance.")] = None,
    earlier: Annotated[
        list[str] | None, typer.Option("--from", metavar="ID:NAME", help="Attach an earlier run's artifact.")
    ] = None,
    workspace: WorkspaceOption = Path("."),
    model: ModelOption = None,
    yes: YesOption = False,
    declared: DeclaredOption = False,
    as_json: JsonOption = False,
) -> NoReturn:
    """Run a workflow to its end."""
    from handrail_server.cli.scripting import execute

    values, signed = pairs(inputs, "--input"), tuple(approve or ())
    execute(
        lambda script: script.run(workflow, task, values, signed, workspace, conversation, earlier or ()),
        model,
        flag_of(yes, declared),
        as_json,
    )


def resume(
    conversation: IdArgument,
    visit: VisitOption = None,
    model: ModelOption = None,
    yes: YesOption = False,
    declared: DeclaredOption = False,
    as_json: JsonOption = False,
) -> NoReturn:
    """Go on with a run that stopped, failed or was killed."""
    from handrail_server.cli.scripting import execute_on

    execute_on(conversation, lambda script, it: script.resume(it, visit), model, flag_of(yes, declared), as_json)


def answer(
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
    model: ModelOption = None,
    yes: YesOption = False,
    declared: DeclaredOption = False,
    as_json: JsonOption = False,
) -> NoReturn:
    """Answer what a run waits for, and go on."""
    from handrail.runtime.commands import Respond
    from handrail_server.cli.scripting import execute_on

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
    execute_on(conversation, lambda script, it: script.answer(it, respond), model, flag_of(yes, declared), as_json)


def stop(conversation: IdArgument, as_json: JsonOption = False) -> NoReturn:
    """Stop a run, also one that another process is working on."""
    from handrail_server.cli.scripting import execute_on

    execute_on(conversation, lambda script, it: script.stop(it), None, None, as_json, exit_by_status=False)


def pass_stage(
    conversation: IdArgument,
    to: Annotated[str | None, typer.Option(metavar="STAGE", help="The route to take, if there are several.")] = None,
    visit: VisitOption = None,
    model: ModelOption = None,
    yes: YesOption = False,
    declared: DeclaredOption = False,
    as_json: JsonOption = False,
) -> NoReturn:
    """Pass the current stage by hand, as a recorded override, and go on."""
    from handrail_server.cli.scripting import execute_on

    execute_on(
        conversation, lambda script, it: script.pass_stage(it, to, visit), model, flag_of(yes, declared), as_json
    )


def amend(
    conversation: IdArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The edited workflow, or a JSON or YAML list of edits.")],
    model: ModelOption = None,
    yes: YesOption = False,
    declared: DeclaredOption = False,
    as_json: JsonOption = False,
) -> NoReturn:
    """Go on with a run under an edited definition."""
    from handrail_server.cli.scripting import execute_on

    execute_on(conversation, lambda script, it: script.amend(it, file), model, flag_of(yes, declared), as_json)


def feedback(
    conversation: IdArgument,
    stage: Annotated[str, typer.Argument(metavar="STAGE", help="A stage that has finished, or one of its visits.")],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What should be different.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only tell what would be redone and reused.")] = False,
    repeat_effects: Annotated[
        bool, typer.Option("--repeat-effects", help="Let stages that are not idempotent run again.")
    ] = False,
    model: ModelOption = None,
    yes: YesOption = False,
    declared: DeclaredOption = False,
    as_json: JsonOption = False,
) -> NoReturn:
    """Redo a finished stage, and what follows from it."""
    from handrail_server.cli.scripting import execute_on

    execute_on(
        conversation,
        lambda script, it: script.feedback(it, stage, text, dry_run, repeat_effects),
        model,
        flag_of(yes, declared),
        as_json,
        exit_by_status=not dry_run,
    )


def pairs(given: list[str] | None, flag: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for pair in given or ():
        name, equals, value = pair.partition("=")
        if not equals or not name.strip():
            raise UsageError(f"{flag} takes NAME=VALUE, not {pair!r}.")
        if name.strip() in pairs:
            raise UsageError(f"{flag} {name} is given twice.")
        pairs[name.strip()] = value
    return pairs
