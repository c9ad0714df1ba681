"""The keeper's processes: its main loop, and the supervisors forked from it, each of which runs one command at a time.

The main loop's standard input is a socket, and it ends when Handrail closes that, or dies. Each message on the socket
carries three descriptors: a job's lifeline, and the pipes for its output and its errors. The job arrives on the
lifeline, and its result leaves by it.

A supervisor's standard input is the lifeline, which closes when Handrail wants the command ended, and also when it
dies, however it dies. On Linux it adopts the command's orphans, so it finds even those that left their session.
"""

import contextlib
import ctypes
import fcntl
import os
import pickle
import select
import selectors
import signal
import socket
import stat
import sys
import tempfile
import traceback
from collections.abc import Iterator

from handrail.tools.keeper import overlays
from handrail.tools.keeper.git_guard import guarding
from handrail.tools.keeper.job import NOT_STARTED, Job, JobResult
from handrail.tools.keeper.tracer import IGNORED_BY_PYTHON, Tracer
from handrail.workspace.mirror import remove
from handrail.workspace.touches import noting

_SET_CHILD_SUBREAPER = 36
_libc = ctypes.CDLL(None)


class _Server:
    def __init__(self) -> None:
        self._caches = overlays.Caches()
        self._selector = selectors.PollSelector()
        self._supervisors: set[socket.socket] = set()
        self._idle: socket.socket | None = None

    def serve(self) -> None:
        control = socket.socket(fileno=0)
        self._selector.register(control, selectors.EVENT_READ)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        with contextlib.closing(self._caches) as caches:
            while True:
                ready = {key.fileobj for key, _ in self._selector.select(caches.seconds_to_unmount)}
                for supervisor in self._supervisors & ready:
                    self._take_back(supervisor)
                caches.unmount_idle()
                if control in ready:
                    if not (descriptors := socket.recv_fds(control, 1, 3)[1]):
                        return
                    self._start(descriptors)

    def _start(self, descriptors: list[int]) -> None:
        lifeline, _, errors = descriptors
        try:
            job = _receive_job(lifeline)
            if unmountable := self._caches.mount(job.caches):
                _reply(lifeline, JobResult(NOT_STARTED, unmountable))
                return
            supervisor, self._idle = self._idle or self._fork(descriptors), None
            self._caches.hold(supervisor.fileno(), job.caches)
            socket.send_fds(supervisor, [b"."], descriptors)
            supervisor.sendall(pickle.dumps(job))
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            with contextlib.suppress(OSError):
                os.write(errors, f"Handrail could not start the command: {error}\n".encode())
                _reply(lifeline, JobResult(NOT_STARTED))
        finally:
            _close(descriptors)

    def _take_back(self, supervisor: socket.socket) -> None:
        """Deal with a supervisor that has finished its job, or died. One is kept for the next job."""
        self._caches.release(supervisor.fileno())
        with contextlib.suppress(OSError):
            if supervisor.recv(1) and self._idle is None:
                self._idle = supervisor
                return
        self._idle = None if supervisor is self._idle else self._idle
        self._selector.unregister(supervisor)
        self._supervisors.remove(supervisor)
        supervisor.close()

    def _fork(self, unwanted: list[int]) -> socket.socket:
        ours, theirs = socket.socketpair()
        if os.fork():
            theirs.close()
            self._supervisors.add(ours)
            self._selector.register(ours, selectors.EVENT_READ)
            return ours
        try:
            _close([*(it.detach() for it in (ours, *self._supervisors)), *unwanted, *self._caches.locks])
            _be_supervisor(theirs)
        except Exception:
            traceback.print_exc()
        finally:
            os._exit(0)


def _be_supervisor(server: socket.socket) -> None:
    signals, nowhere = _signal_pipe(), os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    while descriptors := socket.recv_fds(server, 1, 3)[1]:
        job = _receive_job(server.fileno())
        for number, descriptor in enumerate(descriptors):
            os.dup2(descriptor, number)
        _close(descriptors)
        result = _supervise(job, signals)
        os.chdir("/")
        os.dup2(nowhere, 1)
        os.dup2(nowhere, 2)
        with contextlib.suppress(OSError):
            server.send(b".")
        with contextlib.suppress(OSError):
            _reply(0, result)
        os.dup2(nowhere, 0)
        # A signal that was meant for this command must not end the next.
        while select.select([signals], [], [], 0)[0]:
            os.read(signals, 512)


def _receive_job(descriptor: int) -> Job:
    with open(descriptor, "rb", closefd=False) as file:
        return Job(*pickle.load(file))


def _reply(lifeline: int, result: JobResult) -> None:
    with open(lifeline, "wb", closefd=False) as file:
        pickle.dump(result, file)


def _close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def _supervise(job: Job, signals: int) -> JobResult:
    """Run the job and clean up after it. `signals` comes from `_signal_pipe`."""
    try:
        with contextlib.ExitStack() as stack:
            stack.enter_context(noting(job.touch_log))
            os.chdir(job.folder)
            os.mkdir(job.temp, 0o700)
            stack.callback(remove, job.temp)
            for path in job.placeholders:
                stack.enter_context(_placeholder(path))
            if job.scratch:
                stack.callback(remove, job.scratch.layer)
            for overlay in filter(None, (job.scratch, *job.lent)):
                if not stack.enter_context(overlays.scratch(overlay)):
                    return JobResult(NOT_STARTED, overlay)
            notes = stack.enter_context(guarding(job.guard)) if job.guard else []
            status = _run(job, signals)
            discarded = overlays.changed_files(job.scratch) if job.scratch else ()
        return JobResult(status, discarded=discarded, notes=tuple(notes))
    except OSError as error:
        os.write(2, f"Handrail could not run the command: {error}\n".encode(errors="replace"))
        return JobResult(NOT_STARTED)


def _run(job: Job, signals: int) -> int:
    if sys.platform == "linux":
        _libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    tracer = Tracer(job)
    # A file and not a pipe, so that a command that does not read its input blocks nobody.
    with tempfile.TemporaryFile(dir=job.temp) if job.stdin else open(os.devnull, "r+b") as stdin:
        stdin.write(job.stdin)
        stdin.seek(0)
        command = tracer.start(stdin.fileno()) or os.posix_spawn(
            job.line[0],
            job.line,
            job.environment,
            file_actions=[(os.POSIX_SPAWN_DUP2, stdin.fileno(), 0)],
            setpgroup=0,
            setsigdef=IGNORED_BY_PYTHON,
        )
    try:
        return _wait(command, signals, tracer)
    finally:
        _end_descendants(command)
        tracer.close()


def _signal_pipe() -> int:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return reader


def _wait(command: int, signals: int, tracer: Tracer) -> int:
    """The command's exit status as a shell gives it, or that of a killed one as soon as it is to be ended."""
    while 0 not in tracer.wait_for(0, signals) and set(os.read(signals, 512)) == {signal.SIGCHLD}:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code
    return 128 + signal.SIGKILL


def _end_descendants(command: int) -> None:
    _kill(-command)
    with contextlib.suppress(ChildProcessError):
        # Each death hands the supervisor the next generation. The first call raises when there is none.
        os.waitpid(-1, os.WNOHANG)
        while killed := [child for child in _children() if _kill(child)]:
            for child in killed:
                os.waitpid(child, 0)


def _kill(target: int) -> bool:
    try:
        os.kill(target, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        return False
    return True


def _children() -> Iterator[int]:
    # Most kernels keep this list, which spares reading the state of every process.
    with contextlib.suppress(FileNotFoundError), open(f"/proc/self/task/{os.getpid()}/children", "rb") as listed:
        yield from map(int, listed.read().split())
        return
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(name)


@contextlib.contextmanager
def _placeholder(path: str) -> Iterator[None]:
    """Keep an empty folder at `path`, if nothing is there, since a sandbox can mount only a path that exists.

    The sticky bit marks it as a placeholder. Every command that relies on it holds a shared lock; the last removes it.
    """
    held = _hold(path)
    try:
        yield
    finally:
        if held is not None:
            with contextlib.suppress(OSError):
                # Letting go first means that of two keepers that end together, one gets the lock.
                fcntl.flock(held, fcntl.LOCK_UN)
                fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(held), os.stat(path)):
                    os.rmdir(path)
            os.close(held)


def _hold(path: str) -> int | None:
    while True:
        try:
            os.mkdir(path, stat.S_ISVTX | 0o755)
            made = True  # Some file systems drop the sticky bit.
        except FileExistsError:
            made = False
        except OSError:
            return None  # Then the command can't make it either.
        with contextlib.suppress(FileNotFoundError), contextlib.ExitStack() as undo:
            mode = os.lstat(path).st_mode
            if not (made or (stat.S_ISDIR(mode) and mode & stat.S_ISVTX)):
                return None
            held = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            undo.callback(os.close, held)
            fcntl.flock(held, fcntl.LOCK_SH)
            if os.path.samestat(os.fstat(held), os.stat(path)):
                undo.pop_all()
                return held


def main() -> None:
    if "--mounts" in sys.argv:
        # If this fails, so does each mount, and the job's result says so.
        with contextlib.suppress(OSError):
            overlays.enter_namespaces()
    _Server().serve()
