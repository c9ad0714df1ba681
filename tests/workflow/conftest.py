import textwrap

import pytest

from handrail.workflow.parser import load_workflow


@pytest.fixture
def write(tmp_path):
    """Writes a workflow's folder. The stages start on line 6, and `top` follows them."""

    def write(stages="- {id: a, goal: g}", top="", name="demo", folder=None):
        folder = folder or tmp_path / name
        folder.mkdir(parents=True, exist_ok=True)
        lines = ["---", f"name: {name}", "description: d", "entry: a", "stages:", textwrap.dedent(stages).strip("\n")]
        (folder / "WORKFLOW.md").write_text("\n".join([*lines, top, "---", "Body.\n"]), "utf-8")
        return folder

    return write


@pytest.fixture
def load(write):
    return lambda *args, **kwargs: load_workflow(write(*args, **kwargs))
