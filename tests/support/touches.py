"""Comparing a touch log with what really changed."""

import os
import stat
from pathlib import Path

from handrail.workspace.touches import read_touches


def touched(log, workspace):
    """The paths in a log that has ended, from the workspace. None if they are not known."""
    touches = read_touches(log)
    assert touches.ended_ns is not None
    return None if touches.paths is None else {path.removeprefix(f"{workspace}/") for path in touches.paths}


def listing(workspace):
    found = {}
    for parent, folders, files in os.walk(workspace):
        for path in (Path(parent, name) for name in folders + files):
            mode = path.lstat().st_mode
            data = os.readlink(path) if stat.S_ISLNK(mode) else path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(workspace))] = mode, data
    return found


async def run_logged(bench, command, **more):
    """Runs a command, checks that its log covers all that it changed, and returns the paths that it did change."""
    workspace, log = bench.access.workspace, bench.home / "touches"
    bench.home.mkdir(parents=True, exist_ok=True)
    log.unlink(missing_ok=True)
    bench.allow(touch_log=log)
    before = listing(workspace)
    await bench.output(command, **more)
    after, logged = listing(workspace), touched(log, workspace)
    assert logged is not None, command
    changed = {path for path in before | after if before.get(path) != after.get(path)}
    folders = tuple(path for path in logged if path.endswith("/"))
    assert {path for path in changed - logged if not path.startswith(folders)} == set(), command
    return changed
