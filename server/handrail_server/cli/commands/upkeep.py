"""`handrail migrate`, `backup`, `restore` and `prune`."""

from pathlib import Path
from typing import Annotated

import typer

from handrail.base.text import counted
from handrail_server.cli.options import JsonOption, whole_number
from handrail_server.cli.running import command, open_handrail
from handrail_server.cli.terminal.console import out, print_json, say

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="The backup, a .tar.gz file.")]


def migrate() -> None:
    """Move the data folder's SQLite database into the empty PostgreSQL of HANDRAIL_DATABASE_URL."""
    from handrail.base.settings import load_settings
    from handrail_server.upkeep import backups

    counts = backups.migrate(settings := load_settings())
    moved = ", ".join(counted(counts[f"{noun}s"], noun) for noun in ("conversation", "event", "user"))
    say(out, f"Moved and checked {counted(sum(counts.values()), 'row')}: {moved}.")
    say(
        out,
        f"{settings.home / 'handrail.db'} is no longer used. Every command needs the database's address from now on.",
    )


def backup(file: FileArgument) -> None:
    """Write the database and the data folder's files to one archive. Servers may be running."""
    from handrail.base.settings import load_settings
    from handrail_server.upkeep.backups import back_up, check_backup

    check_backup(settings := load_settings(), file)
    _open_store()
    saved = back_up(settings, file)
    say(out, f"Saved {counted(saved.conversations, 'conversation')} and {counted(saved.files, 'file')} in {file}.")


@command
async def _open_store() -> None:
    """This migrates the database, and refuses one that is damaged or belongs with another data folder."""
    async with open_handrail() as handrail:
        await handrail.store.db.rows("SELECT 1")


def restore(file: FileArgument) -> None:
    """Restore a backup into a new data folder and an empty database of either kind."""
    from handrail.base.settings import load_settings
    from handrail.runtime.projection import timestamp
    from handrail_server.upkeep import backups

    restored = backups.restore(settings := load_settings(), file)
    count = counted(restored.conversations, "conversation")
    say(out, f"Restored {count} into {settings.home}, as of {timestamp(restored.made_at)}.")
    if restored.set_aside:
        say(out, f"Your config.toml was kept. The backup's is beside it, as {backups.SET_ASIDE}.")


@command
async def prune(
    older_than: Annotated[
        int,
        typer.Option(
            "--older-than", metavar="DAYS", parser=whole_number(1, 100_000, "d"), help="Days since the last event."
        ),
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would go, and delete nothing.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Delete old conversations with their files. Those that are at work or waiting stay."""
    from handrail_server.upkeep import pruning

    async with open_handrail() as handrail:
        pruned = await pruning.prune(handrail, older_than, dry_run=dry_run)
    if as_json:
        print_json(vars(pruned))
        return
    for name in pruned.conversations if dry_run else ():
        say(out, name)
    gone = f"{counted(len(pruned.conversations), 'conversation')} and {counted(len(pruned.pins), 'pinned folder')}"
    say(out, f"{'Would delete' if dry_run else 'Deleted'} {gone}.")
    if pruned.unfinished:
        say(out, f"Kept {counted(len(pruned.unfinished), 'old conversation')} still at work or waiting.")
    if pruned.damaged:
        say(out, f"Kept those whose logs are damaged: {', '.join(pruned.damaged)}.")
