"""That a refusal leaves everything as it was."""

import sqlite3
from contextlib import closing, contextmanager

from handrail.base.errors import HandrailError


def held(rig):
    """The library, the workspace and the length of the log."""
    folders = (rig.home / "workflows", rig.home / "agents", rig.workspace)
    paths = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    files = {path: hash(path.read_bytes()) for path in paths if path.name not in (".lock", ".gitignore")}
    for path in rig.home.glob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            files[path] = database.execute("select count(*) from events").fetchone()
    return files


@contextmanager
def unless_refused(rig):
    before = held(rig)
    try:
        yield
    except HandrailError:
        assert held(rig) == before
        raise
