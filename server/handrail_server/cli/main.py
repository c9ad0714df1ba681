"""The command line. Commands import what they need when they run, so that `--help` is quick."""

import io
import logging
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from handrail.base.errors import HandrailError, UsageError, own_fault
from handrail_server.cli.commands import changes, exchange, library, runs, serving, status, upkeep
from handrail_server.cli.shared import flag
from handrail_server.cli.terminal.console import err, out, say

app = typer.Typer(
    help="A chat agent that follows your procedure, and can show that it did.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

for group in (serving, runs, status, changes, library, exchange, upkeep):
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


class _FaultLog(logging.Handler):
    """Tracebacks go to `handrail.log` in the data folder, or nowhere; never to the user."""

    def emit(self, record: logging.LogRecord) -> None:
        from handrail.base.settings import data_folder

        with suppress(OSError), (data_folder() / "handrail.log").open("a", encoding="utf-8", errors="replace") as file:
            file.write(self.format(record) + "\n")


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    logging.basicConfig(handlers=[_FaultLog()], format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.captureWarnings(True)
    try:
        app(prog_name="handrail")
    except HandrailError as error:
        _fail(str(error), 2 if isinstance(error, UsageError) else 1)
    except OSError as error:
        _fail(f"{error.strerror or error}{f': {os.fsdecode(error.filename)}' if error.filename else ''}.", 1)
    except Exception as error:
        logging.getLogger(__name__).exception("The command failed")
        _fail(own_fault(error), 1)


def _fail(message: str, exit_status: int) -> None:
    say(err, message, "red")
    sys.exit(exit_status)
