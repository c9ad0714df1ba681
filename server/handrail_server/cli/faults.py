"""What goes around every command: an error becomes one sentence and an exit status, and a traceback goes to a file."""

import io
import logging
import os
import sys
from collections.abc import Callable
from contextlib import suppress

from handrail.base.errors import HandrailError, UsageError, own_fault
from handrail.base.folders import data_folder
from handrail_server.cli.terminal.console import err, say


class _FaultLog(logging.Handler):
    """Tracebacks go to `handrail.log` in the data folder, or nowhere; never to the user."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError), (data_folder() / "handrail.log").open("a", encoding="utf-8", errors="replace") as file:
            file.write(self.format(record) + "\n")


def run_command(command: Callable[[], object]) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    logging.basicConfig(handlers=[_FaultLog()], format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.captureWarnings(True)
    try:
        command()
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
