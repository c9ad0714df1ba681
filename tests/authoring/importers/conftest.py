import pytest

from handrail.authoring.importers.formats import read
from handrail.authoring.library import Library


@pytest.fixture
def library(home, workspace):
    return Library(home, workspace)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / "from" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def convert(write):
    return lambda text, name="job.md": read(write(name, text)).load().require()
