import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.clock import Clock
from tests.support.forking import start_fork_server
from tests.support.postgres import running_postgres
from tests.support.rig import Rig
from tests.support.scripted import ScriptedModel
from tests.support.templates import share_compiled_prompts

# As the `handrail` command does.
gc.set_threshold(50_000)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
share_compiled_prompts()
# A version manager's shim takes longer to find Python than most of the workflows' scripts take to run.
if Path(shutil.which("python3") or "").parent.name == "shims":
    os.environ["PATH"] = f"{sys.base_prefix}/bin{os.pathsep}{os.environ['PATH']}"


def pytest_collection_finish():
    """The modules and the tests last until the end, so the garbage collector need not search them again and again."""
    gc.freeze()


def pytest_sessionfinish():
    """On its way out pytest collects garbage five times over."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """A test often waits for a process, a timer or a page, so one more worker than cores keeps them all busy."""
    return (yield) + 1


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """A data folder of the test's own, and none of the user's keys, addresses or settings."""
    for name in list(os.environ):
        if name.startswith(
            ("ANTHROPIC_", "OPENAI_", "AWS_", "AZURE_", "GOOGLE_", "CLOUD_ML_", "HANDRAIL_", "OTEL_", "PG")
        ):
            monkeypatch.delenv(name)
    # No test reaches a public host. Every model client would parse a file of certificates, but a folder is read lazily.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", "/etc/ssl/certs")
    folder = tmp_path / "home"
    folder.mkdir()
    monkeypatch.setenv("HANDRAIL_HOME", str(folder))
    monkeypatch.setenv("HANDRAIL_MODEL_RETRY_DELAY", "0.01")
    return folder


@pytest.fixture
def workspace(tmp_path):
    folder = tmp_path / "workspace"
    folder.mkdir()
    return folder


@pytest.fixture
def lasting_notes(workspace):
    """These files stand for the world outside, so git ignores them and nothing takes them back."""
    (workspace / ".gitignore").write_text("notes\nbeats\n")


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def shared(postgres, home, monkeypatch):
    """Has the product use a new database in PostgreSQL, and gives its address."""
    monkeypatch.setenv("HANDRAIL_DATABASE_URL", url := postgres.new_database())
    return url


@pytest.fixture(params=["sqlite", "postgres"])
def either_store(request):
    """Runs the test on both. Gives PostgreSQL's address, or None."""
    return request.getfixturevalue("shared") if request.param == "postgres" else None


@pytest.fixture(scope="session")
def fork_server():
    start_fork_server()


@pytest.fixture
def rig(request, fork_server, home, workspace, monkeypatch):
    """Parametrise it indirectly with a protocol's name to use another than Chat Completions."""
    if os.environ.get("TEST_ON_POSTGRES") and "HANDRAIL_DATABASE_URL" not in os.environ:
        request.getfixturevalue("shared")
    with ScriptedModel(protocol=getattr(request, "param", "openai-chat"), thinking=True) as model:
        for name, value in model.env.items():
            monkeypatch.setenv(name, value)
        yield Rig(model, home, workspace, forks=True)
    # Handrail recovers from this, which must not hide a history that was rewritten.
    assert not [refusal for refusal in model.refused if "signature" in refusal]
