"""What befalls a process. Each mishap is struck at a moment that the driver draws, and mended before the next start."""

import contextlib
import errno
import os
import resource
import signal
from pathlib import Path

SMALL_DISK = "SOAK_SMALL_DISK"
"""Names a file system that the soak has mounted for itself, and may fill."""


class Mishap:
    """Nothing, unless a subclass says otherwise."""

    most = 20
    """How often it strikes in one trial."""

    def __init__(self, rig, dice, counts):
        self.rig, self.dice, self.counts = rig, dice, counts

    def strike(self, process):
        pass

    def mend(self):
        pass

    def explains(self, status, said):
        """Whether a process ended as one that was struck should."""
        return False


class Kill(Mishap):
    def strike(self, process):
        process.kill()

    def explains(self, status, said):
        self.counts["kills"] += status == -signal.SIGKILL
        return status == -signal.SIGKILL


class FullDisk(Mishap):
    """Leaves up to 40 KB free. Without a small disk, the process's files may not grow past a drawn size instead."""

    def __init__(self, rig, dice, counts):
        super().__init__(rig, dice, counts)
        self._ballast = os.environ.get(SMALL_DISK) and Path(os.environ[SMALL_DISK], "ballast")
        self._limited = None

    def strike(self, process):
        room = self.dice.choice([0, self.dice.randint(0, 40_000)])
        if not self._ballast:
            self._limited, log = process, self.rig.home / "handrail.db-wal"
            with contextlib.suppress(FileNotFoundError):
                room += log.stat().st_size
            return self._limit(room)
        with self._ballast.open("wb", buffering=0) as file:
            try:
                while file.write(bytes(1 << 20)):
                    pass
            except OSError as error:
                assert error.errno == errno.ENOSPC
            file.truncate(max(file.tell() - room, 0))
        return None

    def mend(self):
        if self._ballast:
            self._ballast.unlink(missing_ok=True)
        else:
            self._limit(resource.RLIM_INFINITY)

    def _limit(self, size):
        if self._limited and self._limited.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                resource.prlimit(self._limited.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def explains(self, status, said):
        named = any(words in said for words in ("free space", "No space left", "File too large"))
        self.counts["refusals for want of room"] += named
        return named
