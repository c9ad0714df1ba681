"""`python dying.py` loads Handrail once. Then for each line of JSON on stdin it forks the command, which
kills itself with SIGKILL at the given point, and prints how the child ended.

Point 2n is just before the nth write to the database reaches it, and 2n + 1 just after.
"""

import json
import os
import signal
import sys
from itertools import count
from pathlib import Path

import genai_prices.data  # noqa: F401
import openai  # noqa: F401

import handrail_server.cli.scripting  # noqa: F401
from handrail.store.sqlite.database import SqliteDatabase as Database
from handrail.workflow.library import Library
from handrail_server.cli.main import main


def run(arguments, point, env, folder):
    points, write = count(), Database.write

    async def dying_write(self, work):
        if next(points) == point:
            os.kill(os.getpid(), signal.SIGKILL)
        result = await write(self, work)
        if next(points) == point:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    Database.write = dying_write
    os.environ.update(env)
    os.chdir(folder)
    quiet = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(quiet, stream)
    sys.argv[1:] = arguments
    try:
        main()
    except SystemExit as ending:
        os._exit(ending.code or 0)


# The first workflow to be read builds the format's models, which every child would do again.
Library(Path(__file__).parent, Path(__file__).parent).entries()
for line in sys.stdin:
    if (child := os.fork()) == 0:
        run(**json.loads(line))
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
