"""The commands that show a run's file changes and take them back: their arguments. `cli/undoing.py` does the work."""

from typing import Annotated

from handrail.base.errors import UsageError
from handrail_server.cli import shared
from handrail_server.cli.shared import Commands, flag

commands = Commands()


@commands.add
async def diff(
    id: shared.Id,
    stage: Annotated[str | None, flag("--stage S", "Only what this stage changed.")] = None,
    stat: Annotated[bool, flag("--stat", "Only the files' names, with counts of lines.")] = False,
    request: Annotated[str | None, flag("--request R", "What this sign-off is about, its plan included.")] = None,
    as_json: shared.Json = False,
) -> None:
    """Show what a run or a conversation changed, as a patch for `git apply`."""
    from handrail_server.cli.undoing import show_diff

    if stage and request:
        raise UsageError("Give --stage or --request, not both.")
    await show_diff(id, stage, request, stat=stat, as_json=as_json)


@commands.add
async def undo(
    id: shared.Id,
    to: Annotated[str | None, flag("--to STAGE", "Go back only to where this stage began.")] = None,
    redo: Annotated[bool, flag("--redo", "Put back what the last undo took.")] = False,
    keep: Annotated[list[str] | None, flag("--keep FILE", "Leave this file as it is now; repeat it.")] = None,
    dry_run: Annotated[bool, flag("--dry-run", "Only tell what would change.")] = False,
    as_json: shared.Json = False,
) -> None:
    """Take back what a run or the last turn changed, and keep your own changes."""
    from handrail_server.cli.undoing import take_back

    if to and redo:
        raise UsageError("--redo puts back all that the last undo took, so it takes no --to.")
    await take_back(id, to, keep or (), redo=redo, dry_run=dry_run, as_json=as_json)
