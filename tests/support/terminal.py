"""The `handrail` command in a real pseudo-terminal."""

import os
import sys
import termios
import time
from contextlib import contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection
from subprocess import TimeoutExpired

from pexpect.fdpexpect import fdspawn

from tests.support.forking import Forked

ROWS, COLUMNS = 40, 120


class Terminal(fdspawn):
    """The keyboard and the screen, with pexpect's ways to type and to wait for text."""

    def __init__(self, descriptor, process):
        super().__init__(descriptor, timeout=60, encoding="utf-8", use_poll=True)
        self.kill = process.send_signal

    def send(self, keys):
        if self.delaybeforesend:
            time.sleep(self.delaybeforesend)
        return super().send(keys)

    def sendintr(self):
        os.write(self.child_fd, b"\x03")


def _log_in(terminal):
    """Runs in the command's process."""
    os.login_tty(os.dup(terminal.fileno()))
    terminal.close()
    sys.stdin = sys.__stdin__ = open(0, closefd=False)  # noqa: SIM115
    sys.stdout = sys.__stdout__ = open(1, "w", 1, closefd=False)  # noqa: SIM115
    sys.__stderr__ = sys.stderr


@contextmanager
def terminal(rig, *arguments):
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    env = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    # A connection is the one kind of file that can be handed to a forked process.
    with Connection(theirs) as handed:
        process = Forked(arguments, rig.workspace, env, partial(_log_in, handed))
    with process:
        try:
            yield Terminal(ours, process)
        finally:
            os.close(ours)
            with suppress(TimeoutExpired):
                process.wait(0.3)
            process.kill()


def type_at_prompt(child, keys):
    # The editor turns bracketed paste on when it starts to read.
    child.expect_exact("\x1b[?2004h")
    child.send(keys)
