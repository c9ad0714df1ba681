"""What a view adds to one run of a suite, in a project that you name, with its real `.venv` and `node_modules`.

python -m tests.benchmarks.views PROJECT [--command "pytest -q"]
"""

import argparse
import asyncio
import inspect
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from handrail.base.settings import Settings
from handrail.suite.environment import Environments
from handrail.tools.shell import Shell
from handrail.tools.tool import Access
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.view import view_of


async def seconds(work, repeats=1):
    """Of CPU: Handrail's own, and that of a command, which `work` then returns. The keeper's mounts are not in it."""
    taken = []
    for _ in range(repeats):
        began = time.process_time()
        more = await result if inspect.isawaitable(result := work()) else 0
        taken.append(time.process_time() - began + more)
    return f"{statistics.median(taken):.2f} s"


async def measure(project, home, sandbox, command, repeats):
    shell, checkpoints = Shell(Settings(home=home, sandbox=sandbox)), Checkpoints(home, project, holder="bench")
    environments, now = Environments(checkpoints), checkpoints.take()
    view = view_of(checkpoints, now.id, now)

    async def run(command, view=None):
        ran = await shell.run(f"TIMEFORMAT='%U %S'; time ({command})", Access(project), timeout=600, view=view)
        assert ran.exit_code == 0, ran.output
        return sum(map(float, ran.output.split()[-2:]))

    await run(command)
    note = environments.note(now)
    found = {
        "Noting the environment": await seconds(partial(environments.note, now), repeats),
        "Copying it, the first time": await seconds(partial(environments.keep, note)),
        "The same in a later run": await seconds(partial(environments.keep, note)),
        "The suite in the first view": await seconds(partial(run, command, environments.trusted(view, now))),
        "The suite in a later view": await seconds(partial(run, command, view), repeats),
        "The suite in the workspace": await seconds(partial(run, command), repeats),
        "`true` in a later view": await seconds(partial(run, "true", view), repeats),
    }
    (copies,) = home.glob("sandbox/*/environment/copies.db")
    return found | {"Size of the copies": f"{copies.stat().st_size / 1e6:.0f} MB"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--command", default="true")
    parser.add_argument("--sandboxes", nargs="+", default=["bubblewrap", "landlock"])
    parser.add_argument("--repeats", type=int, default=5)
    given, found = parser.parse_args(), []
    for sandbox in given.sandboxes:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
            found.append(
                asyncio.run(measure(given.project.resolve(), Path(home), sandbox, given.command, given.repeats))
            )
    print(f"| | {' | '.join(given.sandboxes)} |\n" + "|---" * (len(found) + 1) + "|")
    for name in found[0]:
        print(f"| {name} | {' | '.join(it[name] for it in found)} |")


if __name__ == "__main__":
    main()
