"""A crash at a chosen point. Point 2n is just before the nth write reaches the database, and 2n + 1 just after."""

import os
import signal
from itertools import count

from handrail.store.sqlite.database import SqliteDatabase


def die_at(point):
    points, write = count(), SqliteDatabase.write

    async def dying_write(self, work):
        if next(points) == point:
            os.kill(os.getpid(), signal.SIGKILL)
        result = await write(self, work)
        if next(points) == point:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    SqliteDatabase.write = dying_write
