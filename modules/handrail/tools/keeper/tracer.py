"""Starting a command so that each path which it writes is in its touch log first.

This is bookkeeping and no barrier. Every call goes on, whatever happens here, and the log says when it has a gap.
"""

import contextlib
import functools
import os
import select
import signal
import socket
import stat
from typing import NoReturn

from handrail.tools.keeper import seccomp
from handrail.tools.keeper.job import NOT_STARTED, Job
from handrail.tools.keeper.writes import HELD, Writes
from handrail.workspace.touches import COMPLETE, INCOMPLETE, note

IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)
_MAX_LOG_BYTES = 32_000_000


class Tracer:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._folders = tuple(os.fsencode(os.path.join(folder, "")) for folder in job.traced or ())
        self._writes = Writes()
        self._logged: set[bytes] = set()
        self._room = _MAX_LOG_BYTES
        self._is_complete = True
        self._listener: int | None = None

    def start(self, stdin: int) -> int | None:
        """Start the command and return its process id, or None if it is to be started without a filter."""
        # Under a filter, a bubblewrap that is setuid would not get its privileges.
        may_filter = self._folders and seccomp.MACHINE and not os.stat(self._job.line[0]).st_mode & stat.S_ISUID
        command = self._fork(stdin) if may_filter else None
        self._note(COMPLETE if self._listener is not None or self._job.traced == () else INCOMPLETE)
        return command

    def wait_for(self, *descriptors: int) -> list[int]:
        """Serve the command's calls until some of these descriptors are readable, and return those."""
        if self._listener is not None:
            poll = select.poll()
            for descriptor in (*descriptors, self._listener):
                poll.register(descriptor, select.POLLIN)
            # The listener hangs up when the last process has gone.
            while poll.poll() == [(self._listener, select.POLLIN)]:
                self._serve(self._listener)
        return select.select(descriptors, [], [])[0]

    def close(self) -> None:
        if self._listener is not None:
            os.close(self._listener)

    def _fork(self, stdin: int) -> int:
        program = _filter()
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                if not (command := os.fork()):
                    _become(self._job, stdin, program, theirs)
            self._listener = next(iter(socket.recv_fds(ours, 1, 1)[1]), None)
        return command

    def _serve(self, listener: int) -> None:
        if not (held := seccomp.receive(listener)):
            return
        try:
            if self._is_complete:
                self._log(self._writes.of(held))
        except Exception:
            if seccomp.is_waiting(listener, held):
                self._is_complete = False
                self._note(INCOMPLETE)
        seccomp.release(listener, held)

    def _log(self, paths: list[bytes]) -> None:
        if new := [path for path in paths if path.startswith(self._folders) and path not in self._logged]:
            self._logged.update(new)
            self._room -= sum(map(len, new))
            self._is_complete = self._room > 0
            self._note(*new if self._is_complete else [INCOMPLETE])

    def _note(self, *entries: bytes) -> None:
        try:
            note(self._job.touch_log, *entries)
        except OSError:
            # An empty log claims nothing, and needs no room on the disk.
            self._is_complete = False
            with contextlib.suppress(OSError):
                os.truncate(self._job.touch_log or "", 0)


@functools.cache
def _filter() -> bytes:
    return seccomp.build_filter(HELD)


def _become(job: Job, stdin: int, program: bytes, supervisor: socket.socket) -> NoReturn:
    """In a forked process: put the filter on, hand its listener over, and run the command."""
    try:
        os.setpgid(0, 0)
        os.dup2(stdin, 0)
        for number in IGNORED_BY_PYTHON:
            signal.signal(number, signal.SIG_DFL)
        if (listener := seccomp.install(program)) is not None:
            socket.send_fds(supervisor, [b"."], [listener])
        os.execve(job.line[0], job.line, job.environment)
    except OSError as error:
        os.write(2, f"Handrail could not run the command: {error}\n".encode(errors="replace"))
    finally:
        os._exit(NOT_STARTED)
