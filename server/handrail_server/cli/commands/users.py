"""`handrail user`: who may use a multi-user server. A running server follows at once."""

from typing import Annotated

import typer

from handrail_server.cli.options import JsonOption
from handrail_server.cli.running import command, open_handrail
from handrail_server.cli.terminal.console import err, out, print_json

users = typer.Typer(help="Add, list and remove the users of a multi-user server.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]


@users.command()
@command
async def add(name: Name, as_json: JsonOption = False) -> None:
    """Add a user, and print their token."""
    async with open_handrail() as handrail:
        token = await handrail.store.users.add(name)
    err.print(f"Give {name} this token. Only its hash is kept, so it can't be shown again.", soft_wrap=True)
    if as_json:
        print_json({"name": name, "token": token})
    else:
        out.print(token, soft_wrap=True)


@users.command("list")
@command
async def list_users(as_json: JsonOption = False) -> None:
    """List the users."""
    from handrail.runtime.projection import timestamp

    async with open_handrail() as handrail:
        added = await handrail.store.users.added()
    if as_json:
        print_json([{"name": name, "added_at": timestamp(at)} for name, at in added.items()])
    else:
        out.print("\n".join(added) or "There are no users.")


@users.command()
@command
async def remove(name: Name) -> None:
    """End a user's token and pause their runs."""
    async with open_handrail() as handrail:
        await handrail.store.users.remove(name)
    out.print(f"Removed {name}. Their conversations and files are kept for whoever is added under that name.")
