"""Handrail's end of the keeper: hand it a job, collect the output, and end it."""

import asyncio
import atexit
import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

from handrail.tools.capture import Capture
from handrail.tools.keeper.job import Job, JobResult

_START = "import sys; sys.path.append(sys.argv[1]); from handrail.tools.keeper.server import main; main()"
_KEEPER_VARIABLES = ("LANG", "LC_ALL", "LC_CTYPE", "LD_LIBRARY_PATH")


class _Keeper:
    """A keeper that is started when it is first needed, and again if it has been killed."""

    def __init__(self, *options: str) -> None:
        self._options = options
        self._lock = threading.Lock()
        self._running: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        atexit.register(self._stop)
        os.register_at_fork(after_in_child=self._forget)

    def send(self, descriptors: list[int]) -> None:
        with self._lock:
            if self._running and self._running[0].poll() is not None:
                self._stop()
            self._running = self._running or self._start()
            socket.send_fds(self._running[1], [b"."], descriptors)

    def _start(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair()
        with theirs:
            return subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _START, Path(__file__).parents[2], *self._options],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                # Only what its Python needs to start and to read paths as Handrail does.
                env={name: os.environ[name] for name in _KEEPER_VARIABLES if name in os.environ},
                start_new_session=True,
            ), ours

    def _stop(self) -> None:
        if running := self._running:
            self._forget()
            with contextlib.suppress(subprocess.TimeoutExpired):
                running[0].wait(5)

    def _forget(self) -> None:
        if self._running:
            self._running[1].close()
        self._running = None


# Inside a user namespace other users' files have no owner and `sudo` fails, so only jobs with overlays run in one.
_PLAIN, _MOUNTING = _Keeper(), _Keeper("--mounts")


class _Output:
    """A pipe whose data goes to a capture."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self._loop = asyncio.get_running_loop()
        self.drained = asyncio.Event()

    def open(self, until_sent: contextlib.ExitStack, until_end: contextlib.ExitStack) -> int:
        """Returns the end to write to."""
        reader, writer = os.pipe()
        until_sent.callback(os.close, writer)
        until_end.callback(os.close, reader)
        self._loop.add_reader(reader, self._read, reader)
        until_end.callback(self._loop.remove_reader, reader)
        return writer

    def _read(self, reader: int) -> None:
        if data := os.read(reader, 262_144):
            self._capture.add(data)
        else:
            self._loop.remove_reader(reader)
            self.drained.set()


async def run_job(job: Job, capture: Capture, timeout: float, errors: Capture | None = None) -> tuple[JobResult, bool]:
    """The job's result, and whether time ran out. When this returns or is cancelled, the job's processes are gone."""
    outputs = [_Output(it) for it in (capture, errors) if it]
    with contextlib.ExitStack() as until_end:
        with contextlib.ExitStack() as until_sent:
            lifeline, theirs = socket.socketpair()
            until_end.enter_context(lifeline).setblocking(False)
            until_sent.enter_context(theirs)
            writers = [output.open(until_sent, until_end) for output in outputs]
            (_MOUNTING if job.caches or job.scratch or job.lent else _PLAIN).send(
                [theirs.fileno(), writers[0], writers[-1]]
            )
        reply = asyncio.create_task(_receive(lifeline))
        try:
            await asyncio.get_running_loop().sock_sendall(lifeline, pickle.dumps(job))
            timed_out = not (await asyncio.wait([reply], timeout=timeout))[0]
        finally:
            with contextlib.suppress(OSError):
                lifeline.shutdown(socket.SHUT_WR)
            result = await asyncio.shield(asyncio.create_task(_finish(reply, outputs, until_end.pop_all())))
    return result, timed_out


async def _receive(lifeline: socket.socket) -> JobResult:
    data = b""
    with contextlib.suppress(ConnectionError):
        while more := await asyncio.get_running_loop().sock_recv(lifeline, 65_536):
            data += more
            with contextlib.suppress(EOFError, pickle.UnpicklingError):
                return JobResult(*pickle.loads(data))
    return JobResult(128 + signal.SIGKILL)


async def _finish(reply: asyncio.Task[JobResult], outputs: list[_Output], resources: contextlib.ExitStack) -> JobResult:
    result = JobResult(128 + signal.SIGKILL)
    with resources, contextlib.suppress(TimeoutError):
        result = await asyncio.wait_for(reply, 30)
        # A process that the keeper could not end may hold a pipe open for ever.
        async with asyncio.timeout(1):
            for output in outputs:
                await output.drained.wait()
    return result
