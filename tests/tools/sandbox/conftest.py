import os

import pytest

from handrail.tools import keeper_client
from handrail.tools.sandbox import visibility
from handrail.tools.sandbox.toolchains import CACHES, XDG_FOLDERS
from handrail.workspace.checkpoints import Checkpoints

WAYS = ["bubblewrap", "bubblewrap without overlays", "landlock", "bubblewrap confined", "none"]


@pytest.fixture(autouse=True)
def usual_places(monkeypatch):
    """The user's caches and settings are looked for in the test's own home folder."""
    moved = {*XDG_FOLDERS.values(), *(cache.variable for cache in CACHES), "GIT_CONFIG_GLOBAL"}
    for name in [name for name in os.environ if moved & {name, name.lower()}]:
        monkeypatch.delenv(name)


@pytest.fixture
def unshared(monkeypatch):
    """Treat /tmp, where a test's files are, like any other folder: hiding it would hide them whatever the rules say."""
    monkeypatch.setattr(visibility, "SHARED_FOLDERS", ())


@pytest.fixture(params=["bubblewrap", "bubblewrap without overlays", "landlock"])
def sandboxed(bench, request, monkeypatch):
    """Each way of giving a command caches and a workspace to write in."""
    bench.configure(sandbox=request.param.split()[0])
    if "without" in request.param:
        # A keeper that has no namespaces of its own, as where AppArmor allows them to bubblewrap alone.
        monkeypatch.setattr(keeper_client, "_MOUNTING", keeper_client._PLAIN)
    return bench


@pytest.fixture(params=WAYS)
def way(bench, workspace, request, monkeypatch):
    (workspace / ".handrail").mkdir()
    bench.configure(sandbox=request.param.split()[0])
    bench.allow(confined="confined" in request.param)
    if "without" in request.param:
        monkeypatch.setattr(keeper_client, "_MOUNTING", keeper_client._PLAIN)
    return request.param


@pytest.fixture
def checkpoints(home, workspace):
    return Checkpoints(home, workspace, holder="c1")
