"""Empty folders that stand in for a missing `.git` or `.handrail`, since only a path that exists can be mounted."""

import contextlib
import fcntl
import os
import stat
from collections.abc import Iterator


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
