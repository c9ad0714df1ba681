"""A crash at a chosen point. Point 2n is just before the nth write reaches the database, and 2n + 1 just after."""

import os
import signal
from functools import partial
from itertools import count

from handrail.store.sqlite.database import SqliteDatabase
from tests.support.forking import Forked

STRIDE = int(os.environ.get("CRASH_STRIDE", "9"))
"""A long sweep tries one point in this many. It is odd, so that points before and after a write take turns."""


def forked(folder, *arguments, point=None):
    """Runs the command in the folder's `work`, with its `home`, and gives the exit status."""
    env = os.environ | {"HANDRAIL_HOME": str(folder / "home")}
    process = Forked(arguments, folder / "work", env, partial(_die_at, point))
    process.communicate(timeout=120)
    return process.returncode


def _die_at(point):
    points, write = count(), SqliteDatabase.write

    async def dying_write(self, work):
        if next(points) == point:
            os.kill(os.getpid(), signal.SIGKILL)
        result = await write(self, work)
        if next(points) == point:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    SqliteDatabase.write = dying_write
