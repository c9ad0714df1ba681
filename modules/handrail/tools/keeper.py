"""A script that runs one command and leaves nothing of it behind.

It reads a job from its standard input and then watches that pipe. The pipe closes when Handrail wants the command
ended, and also when Handrail dies, however it dies. On Linux the keeper adopts the command's orphans, so it finds even
those that left their session. It starts once for every command, so it imports little, and nothing of Handrail.
"""

import contextlib
import ctypes
import fcntl
import marshal
import os
import select
import signal
import stat
import sys
from collections.abc import Iterator

_SET_CHILD_SUBREAPER = 36
_NOT_STARTED = 126


def run(line: list[str], environment: dict[str, str], stdin: int) -> int:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals = _signal_pipe()
    command = os.posix_spawn(
        line[0],
        line,
        environment,
        file_actions=[(os.POSIX_SPAWN_DUP2, stdin, 0)],
        setpgroup=0,
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
    )
    try:
        return _wait(command, signals)
    finally:
        _end_descendants(command)


def _input(given: bytes, temp: str) -> int:
    """A file with no name, so that a command that does not read it blocks nobody."""
    if not given:
        return os.open(os.devnull, os.O_RDONLY)
    path = os.path.join(temp, "stdin")
    with open(path, "wb") as file:
        file.write(given)
    stdin = os.open(path, os.O_RDONLY)
    os.unlink(path)
    return stdin


def _signal_pipe() -> int:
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
        # Each death hands the keeper the next generation. The first call raises when there is none.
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
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else []):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                yield int(name)


@contextlib.contextmanager
def temp_folder(path: str) -> Iterator[None]:
    os.mkdir(path, 0o700)
    try:
        yield
    finally:
        try:
            os.rmdir(path)
        except OSError:
            _remove_tree(path)


def _remove_tree(path: str) -> None:
    import shutil

    for parent, folders, _ in os.walk(path):
        for folder in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(folder):
                with contextlib.suppress(OSError):
                    os.chmod(folder, 0o700)
    shutil.rmtree(path, ignore_errors=True)


@contextlib.contextmanager
def placeholder(path: str) -> Iterator[None]:
    """Keep an empty folder at `path`, if nothing is there, for a sandbox to mount read-only.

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


def main() -> int:
    try:
        line, environment, folder, temp, placeholders, given = marshal.load(sys.stdin.buffer)
        os.chdir(folder)
        with temp_folder(temp), contextlib.ExitStack() as stack:
            for path in placeholders:
                stack.enter_context(placeholder(path))
            return run(line, environment, _input(given, temp))
    except (OSError, EOFError) as error:
        print(f"Handrail could not start the command: {error}", file=sys.stderr)
        return _NOT_STARTED


if __name__ == "__main__":
    sys.exit(main())
