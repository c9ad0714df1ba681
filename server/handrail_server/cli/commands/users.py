"""`handrail user`: who may use a multi-user server. A running server follows at once."""

from typing import Annotated

import typer

from handrail_server.cli.commands.opening import with_handrail
from handrail_server.cli.commands.options import JsonOption
from handrail_server.cli.terminal.console import err, out, print_json

users = typer.Typer(help="Add, list and remove the users of a multi-user server.", no_args_is_help=True)
Name = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]


@users.command()
def add(name: Name, as_json: JsonOption = False) -> None:
    """Add a user, and print their token."""
    token = with_handrail(lambda handrail: handrail.store.users.add(name))
    err.print(f"Give {name} this token. Only its hash is kept, so it can't be shown again.", soft_wrap=True)
    if as_json:
        print_json({"name": name, "token": token})
    else:
        out.print(token, soft_wrap=True)


@users.command("list")
def list_users(as_json: JsonOption = False) -> None:
    """List the users."""
    from handrail.runtime.projection import timestamp

    added = with_handrail(lambda handrail: handrail.store.users.added())
    if as_json:
        print_json([{"name": name, "added_at": timestamp(at)} for name, at in added.items()])
    else:
        out.print("\n".join(added) or "There are no users.")


@users.command()
def remove(name: Name) -> None:
    """End a user's token and pause their runs."""
    with_handrail(lambda handrail: handrail.store.users.remove(name))
    out.print(f"Removed {name}. Their conversations and files are kept for whoever is added under that name.")
