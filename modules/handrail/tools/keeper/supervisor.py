"""The process that runs one command and cleans up after it.

Its standard input is the job's lifeline, which closes when Handrail wants the command ended, and also when Handrail
dies, however it dies. On Linux it adopts the command's orphans, so it finds even those that left their session.
"""

import contextlib
import ctypes
import fcntl
import os
import select
import signal
import stat
import sys
import tempfile
from collections.abc import Iterator

from handrail.tools.keeper import overlays
from handrail.tools.keeper.git_guard import guarding
from handrail.tools.keeper.job import Job, JobResult
from handrail.tools.mirror import remove

NOT_STARTED = 126
_SET_CHILD_SUBREAPER = 36
_libc = ctypes.CDLL(None)


def supervise(job: Job, signals: int) -> JobResult:
    """Run the job and clean up after it. `signals` comes from `signal_pipe`."""
    try:
        with contextlib.ExitStack() as stack:
            os.chdir(job.folder)
            os.mkdir(job.temp, 0o700)
            stack.callback(remove, job.temp)
            for path in job.placeholders:
                stack.enter_context(placeholder(path))
            if job.scratch and not stack.enter_context(overlays.scratch(job.scratch)):
                return JobResult(NOT_STARTED, job.scratch)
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
    # A file and not a pipe, so that a command that does not read its input blocks nobody.
    with tempfile.TemporaryFile(dir=job.temp) if job.stdin else open(os.devnull, "r+b") as stdin:
        stdin.write(job.stdin)
        stdin.seek(0)
        command = os.posix_spawn(
            job.line[0],
            job.line,
            job.environment,
            file_actions=[(os.POSIX_SPAWN_DUP2, stdin.fileno(), 0)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )
    try:
        return _wait(command, signals)
    finally:
        _end_descendants(command)


def signal_pipe() -> int:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    return reader


def _wait(command: int, signals: int) -> int:
    """The command's exit status as a shell gives it, or that of a killed one as soon as it is to be ended."""
    while 0 not in select.select([0, signals], [], [])[0] and set(os.read(signals, 512)) == {signal.SIGCHLD}:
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
def placeholder(path: str) -> Iterator[None]:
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
