"""The commands that look after an installation: doctor, migrate, backup, restore, prune and user."""

from pathlib import Path
from typing import Annotated

import typer

from handrail.base.text import counted
from handrail_server.cli import shared
from handrail_server.cli.shared import Commands, argument, flag, open_handrail, whole_number
from handrail_server.cli.terminal.console import err, out, print_json, say

FileArgument = Annotated[Path, argument("FILE", "The backup, a .tar.gz file.")]

users = Commands(help="Add, list and remove the users of a multi-user server.", no_args_is_help=True)
UserName = Annotated[str, argument("NAME", "The user's name.")]

commands = Commands()


@commands.add
async def doctor(
    workspace: shared.Workspace = Path("."), model: shared.Model = None, as_json: shared.Json = False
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


@commands.add
def migrate() -> None:
    """Move the data folder's SQLite database into the empty PostgreSQL of HANDRAIL_DATABASE_URL."""
    from handrail.base.settings import load_settings
    from handrail_server.upkeep import backups

    counts = backups.migrate(settings := load_settings())
    moved = ", ".join(counted(counts[f"{noun}s"], noun) for noun in ("conversation", "event", "user"))
    say(out, f"Moved and checked {counted(sum(counts.values()), 'row')}: {moved}.")
    old = settings.home / "handrail.db"
    say(out, f"{old} is no longer used. Every command needs the database's address from now on.")


@commands.add
def backup(file: FileArgument) -> None:
    """Write the database and the data folder's files to one archive. Servers may be running."""
    import asyncio

    from handrail.base.settings import load_settings
    from handrail_server.upkeep.backups import back_up, check_backup

    check_backup(settings := load_settings(), file)
    asyncio.run(_open_store())
    conversations, files = back_up(settings, file)
    say(out, f"Saved {counted(conversations, 'conversation')} and {counted(files, 'file')} in {file}.")


async def _open_store() -> None:
    """This migrates the database, and refuses one that is damaged or belongs with another data folder."""
    async with open_handrail() as handrail:
        await handrail.store.db.rows("SELECT 1")


@commands.add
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


@commands.add
async def prune(
    older_than: Annotated[
        int, flag("--older-than DAYS", "Days since the last event.", parser=whole_number(1, 100_000, "d"))
    ],
    dry_run: Annotated[bool, flag("--dry-run", "List what would go, and delete nothing.")] = False,
    as_json: shared.Json = False,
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
    if pruned.worktrees:
        say(out, f"{'Would remove' if dry_run else 'Removed'} the merged worktrees of: {', '.join(pruned.worktrees)}.")
    for path in pruned.unmerged:
        say(out, f"Kept the worktree {path}, which may hold work that is not merged.")
    if pruned.unfinished:
        say(out, f"Kept {counted(len(pruned.unfinished), 'old conversation')} still at work or waiting.")
    if pruned.damaged:
        say(out, f"Kept those whose logs are damaged: {', '.join(pruned.damaged)}.")


@users.add
async def add_user(name: UserName, as_json: shared.Json = False) -> None:
    """Add a user, and print their token."""
    async with open_handrail() as handrail:
        token = await handrail.store.users.add(name)
    err.print(f"Give {name} this token. Only its hash is kept, so it can't be shown again.", soft_wrap=True)
    if as_json:
        print_json({"name": name, "token": token})
    else:
        out.print(token, soft_wrap=True)


@users.add
async def list_users(as_json: shared.Json = False) -> None:
    """List the users."""
    from handrail.runtime.projection import timestamp

    async with open_handrail() as handrail:
        added = await handrail.store.users.added()
    if as_json:
        print_json([{"name": name, "added_at": timestamp(at)} for name, at in added.items()])
    else:
        out.print("\n".join(added) or "There are no users.")


@users.add
async def remove_user(name: UserName) -> None:
    """End a user's token and pause their runs."""
    async with open_handrail() as handrail:
        await handrail.store.users.remove(name)
    out.print(f"Removed {name}. Their conversations and files are kept for whoever is added under that name.")
