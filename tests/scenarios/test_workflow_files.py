"""Workflow files as people really write and save them."""

import pytest

from handrail.authoring.library import Library
from handrail.workflow.parser import load_workflow

TEXT = """\
---
name: ship
description: Build and ship.
entry: build
stages:
  - id: build
    goal: |
      Build it.
      然后测试。
    next: [ship]
  - id: ship
    goal: Ship it.
---
"""


def test_a_colon_in_one_description_hides_no_workflow(home, workspace):
    folder = workspace / ".handrail/workflows"
    folder.mkdir(parents=True)
    (folder / "good.md").write_text(TEXT, "utf-8")
    (folder / "other.md").write_text(TEXT.replace("ship\ndescription:", "release\ndescription: Release:"), "utf-8")

    menu = {entry.name: entry for entry in Library(home, workspace).entries()}

    assert menu["ship"].description == "Build and ship."
    [problem] = menu["release"].loaded.problems
    assert problem.line == 3
    assert 'description: "Release: Build and ship."' in problem.message


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TEXT,
        TEXT.replace("\n", "\r\n"),
        TEXT.rstrip("\n"),
        "\n \n" + TEXT.replace("---", "--- "),
        "\ufeff\r\n" + TEXT.replace("\n", "\r\n").rstrip(),
    ],
    ids=["byte-order mark", "CRLF", "no last newline", "stray blanks", "all at once"],
)
def test_windows_files_load_the_same(tmp_path, saved):
    (tmp_path / "clean.md").write_bytes(TEXT.encode())
    (tmp_path / "saved.md").write_bytes(saved.encode())

    workflow = load_workflow(tmp_path / "saved.md").require()

    assert workflow == load_workflow(tmp_path / "clean.md").require()
    assert [stage.goal for stage in workflow.stages] == ["Build it.\n然后测试。\n", "Ship it."]
