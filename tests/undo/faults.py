"""A kill -9 or a full disk at a chosen point of a command. The points are audit events and SQLite transactions."""

import errno
import io
import os
import signal
import sqlite3
import sys
from itertools import count
from typing import NamedTuple

_TAKE_ROOM = {"open", "os.mkdir", "os.symlink", "os.link"}
_CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.chmod", "os.truncate", *_TAKE_ROOM}


class Fault(NamedTuple):
    kind: str
    """`kill`, or `full`: from that point on, no file, folder or link can be made."""
    point: int
    late: bool = False
    """Points are counted from the first rename or removal in the workspace."""


def prepare(fault, typed, output):
    """Runs in the command's process, before the command. `output` is a file to take its stdout."""
    sys.stdin = io.StringIO(typed)
    os.dup2(os.open(output, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
    if fault is None:
        return
    points, counting, connect = count(), not fault.late, sqlite3.connect

    def reach(event):
        if counting and next(points) >= fault.point:
            if fault.kind == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if event in _TAKE_ROOM:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    def audit(event, arguments):
        nonlocal counting
        if not counting and event in ("os.rename", "os.remove", "os.rmdir"):
            folder = os.readlink(f"/proc/self/fd/{arguments[-1]}") if arguments[-1] >= 0 else os.getcwd()
            counting = os.path.join(folder, os.fsdecode(arguments[0])).startswith(os.getcwd())
        if event == "open" and not (arguments[2] & os.O_CREAT and isinstance(arguments[0], str | bytes | os.PathLike)):
            return
        if event in _CHANGES:
            reach(event)

    def traced(*arguments, **more):
        connection = connect(*arguments, **more)
        connection.set_trace_callback(lambda sql: sql.startswith(("BEGIN", "COMMIT")) and reach("sql"))
        return connection

    sqlite3.connect = traced
    sys.addaudithook(audit)
