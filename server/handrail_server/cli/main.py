"""The command line. Commands import what they need when they run, so that `--help` is quick."""

from typing import Annotated

import typer

from handrail_server.cli.commands import changes, exchange, library, receipts, runs, serving, status, upkeep
from handrail_server.cli.faults import run_command
from handrail_server.cli.shared import flag
from handrail_server.cli.terminal.console import out

app = typer.Typer(
    help="A chat agent that follows your procedure, and can show that it did.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for group in (serving, runs, status, receipts, changes, library, exchange, upkeep):
    app.add_typer(group.commands)
app.add_typer(upkeep.users, name="user")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        out.print(f"handrail {version('handrail')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, flag("--version", "Print the version.", callback=_print_version, is_eager=True)] = False,
) -> None:
    pass


def main() -> None:
    run_command(lambda: app(prog_name="handrail"))
