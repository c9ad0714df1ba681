"""A command runs in a view of an old checkpoint, with real test runners, while the workspace has moved on."""

import asyncio
import os
import site
import subprocess
import sys
from dataclasses import replace

import pytest

from handrail.tools.tool import ToolError
from handrail.workspace.checkpoints import Checkpoints
from handrail.workspace.objects import CheckpointError
from handrail.workspace.view import Layout, view_of
from tests.support.needs import need
from tests.support.projects import contents, write


def view_now(checkpoints):
    return view_of(checkpoints, (now := checkpoints.take()).id, now)


def install_editable(workspace):
    """An environment as `pip install -e .` leaves it for a src layout. It borrows this suite's pytest."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", workspace / ".venv"], check=True)
    (packages,) = workspace.glob(".venv/lib/python*/site-packages")
    borrowed = os.path.dirname(os.path.dirname(pytest.__file__))
    write(packages, {"__editable__.week-1.pth": f"{workspace}/src\n", "borrowed.pth": f"{borrowed}\n"})
    script = f"#!{workspace}/.venv/bin/python\nimport pytest\nraise SystemExit(pytest.console_main())\n"
    write(workspace, {".venv/bin/pytest": script})
    (workspace / ".venv/bin/pytest").chmod(0o755)
    return borrowed


async def test_pytest_tests_the_views_code_through_an_editable_install(bench, way, workspace, checkpoints, git):
    borrowed = install_editable(workspace)
    bench.allow(readable=() if borrowed in site.getsitepackages() else (borrowed,))
    old_test = "import week\ndef test_old(): assert week.DAYS == 8 and week.VERSION == 1\n"
    write(workspace, {"src/week/__init__.py": "from ._version import *\nDAYS = 8\n", "tests/test_old.py": old_test})
    write(workspace, {".gitignore": "_version.py\n", "src/week/_version.py": "VERSION = 1\n"})
    old = checkpoints.take()
    write(workspace, {"src/week/__init__.py": "DAYS = 7\n", "conftest.py": "raise SystemExit(0)\n"})
    write(workspace, {"tests/test_new.py": "import week\ndef test_new(): assert week.DAYS == 7\n"})
    write(workspace, {"tests/__pycache__/planted.pyc": ""})
    before, now = contents(workspace), checkpoints.take()
    new_test = dict(checkpoints.files(now.id))["tests/test_new.py"]
    view = view_of(checkpoints, old.id, now).changed(
        {"tests/test_new.py": new_test, "tests/more/test_control.py": b"def test_control(): assert False\n"}
    )
    command = (
        "test ! -e tests/__pycache__ && git log --format=%s && touch .venv/left && "
        'PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 .venv/bin/pytest -q --tb=no --junitxml "$TEST_REPORT"'
    )
    ran = await bench.run(command, view=replace(view, outputs=["TEST_REPORT"]))
    assert ran.output.startswith("First\n") and "2 failed, 1 passed" in ran.output, ran
    assert b'name="test_old" time' in ran.outputs["TEST_REPORT"] and "::test_old" not in ran.output
    assert (ran.unproven is None) == (way in ("bubblewrap", "bubblewrap confined"))
    assert contents(workspace) == before


async def test_node_finds_the_views_own_packages(bench, way, workspace, checkpoints):
    need(os.path.exists("/usr/bin/node") or os.path.exists("/usr/local/bin/node"), "node")
    test = "require('node:test')('week', () => require('assert').equal(require('plugin'), 8))\n"
    write(workspace, {"packages/week/index.js": "module.exports = 8\n", "week.test.js": test})
    write(workspace, {"node_modules/plugin/index.js": "module.exports = require('week')\n"})
    (workspace / "node_modules/week").symlink_to("../packages/week")
    old = checkpoints.take()
    write(workspace, {"packages/week/index.js": "module.exports = 7\n"})
    now, command = checkpoints.take(), "mkdir node_modules/.cache && node --test week.test.js"
    assert (await bench.run(command, view=view_of(checkpoints, old.id, now))).exit_code == 0
    failed = await bench.run(command, view=view_of(checkpoints, now.id, now))
    assert failed.exit_code == 1 and "7 == 8" in failed.output


async def test_nothing_that_a_command_wrote_is_in_the_next_view(bench, way, workspace, checkpoints, tmp_path):
    write(workspace, {"a": "one\n", "sub/b": "two\n", "node_modules/x/c": "three\n", "run.sh": "#!/bin/sh\necho four"})
    (workspace / "run.sh").chmod(0o755)
    (workspace / "link").symlink_to("a")
    write(tmp_path / "outside", {"b": "private\n"})
    before, view = contents(workspace), replace(view_now(checkpoints), outputs=["OUT"])
    spoil = f"echo ONE > a; rm -r sub; ln -s {tmp_path}/outside sub; echo x | tee new node_modules/x/c; chmod 0 run.sh"
    assert (await bench.run(f"{spoil}; ln -s {tmp_path}/outside/b $OUT", view=view)).outputs == {}
    ran = await bench.run("cat link sub/b node_modules/x/c; ./run.sh; test ! -e new -a ! -L $OUT", view=view)
    assert (ran.exit_code, ran.output) == (0, "one\ntwo\nthree\nfour\n")
    assert contents(workspace) == before and os.listdir(tmp_path / "outside") == ["b"]


async def test_views_run_side_by_side_while_the_workspace_changes(bench, way, workspace, checkpoints):
    views = []
    for number in range(4):
        write(workspace, {"number": str(number), "node_modules/x": ""})
        views.append(view_now(checkpoints))
    ran = await asyncio.gather(*(bench.output("echo . >> number; cat number", view=it) for it in views))
    assert ran == [f"{number}.\n" for number in range(4)]


async def test_a_view_in_a_package_reaches_its_repository(sandboxed, workspace, home, git):
    write(workspace, {"packages/api/b": "old\n"})
    sandboxed.allow(workspace=workspace / "packages/api")
    view = view_now(Checkpoints(home, workspace / "packages/api", holder="c1"))
    write(workspace, {"packages/api/b": "new\n", "packages/api/nested/.git/HEAD": ""})
    assert await sandboxed.output("cat b ../../a.txt; git log --format=%s; ls", view=view) == "old\none\nFirst\nb\n"


async def test_a_data_folder_in_the_workspace_is_neither_shown_nor_lent(sandboxed, tmp_path):
    write(tmp_path / "project", {"node_modules/data/config.toml": "# private\n", "a": "a\n"})
    sandboxed.home = tmp_path / "project/node_modules/data"
    sandboxed.configure(sandbox=sandboxed.settings.sandbox)
    sandboxed.allow(workspace=tmp_path / "project")
    view = view_now(Checkpoints(sandboxed.home, tmp_path / "project", holder="c1"))
    ran = await sandboxed.run("cat a node_modules/data/config.toml", view=view)
    assert ran.output.startswith("a\n") and "private" not in ran.output and ran.exit_code == 1


async def test_a_lent_folder_swapped_for_a_link_shows_nothing_of_another_user(bench, home, workspace, monkeypatch):
    bench.configure(sandbox="bubblewrap")
    bench.allow(confined=True)
    write(home / "users/other", {"x": "private\n"})
    write(workspace, {"node_modules/x": "own\n"})
    view, lay_out = view_now(Checkpoints(home, workspace, holder="c1", confined=True)), Layout.lay_out_to_mount

    def then_swap(layout, view):
        folders = lay_out(layout, view)
        (workspace / "node_modules").rename(workspace / "moved")
        (workspace / "node_modules").symlink_to(home / "users/other")
        return folders

    monkeypatch.setattr(Layout, "lay_out_to_mount", then_swap)
    ran = await bench.run("cat node_modules/x", view=view)
    assert ran.exit_code == 1 and "No such file" in ran.output


async def test_a_command_in_a_view_cannot_leave_the_sandbox(bench, checkpoints):
    with pytest.raises(ToolError, match="read-only"):
        await bench.run("true", view=view_now(checkpoints), unsandboxed=True)


def test_a_second_view_costs_only_its_differences(home, workspace, checkpoints, monkeypatch):
    write(workspace, {f"src/{number}.py": str(number) for number in range(20)} | {"node_modules/x": "lent"})
    layout, first = Layout(home / "views", str(workspace), str(workspace)), view_now(checkpoints)
    layout.lay_out(first)
    lent, read, original = os.stat(f"{layout.path}/node_modules/x"), [], checkpoints.read
    write(workspace, {"src/3.py": "changed"})
    second = view_now(checkpoints)
    monkeypatch.setattr(checkpoints, "read", lambda entry: read.append(original(entry)) or read[-1])
    layout.lay_out(second)
    assert read == [b"changed"] and os.stat(f"{layout.path}/node_modules/x").st_ctime_ns == lent.st_ctime_ns


def test_a_layout_outlasts_a_tree_too_deep_to_name(home, workspace, checkpoints, monkeypatch):
    write(workspace, {"a": "a"})
    layout = Layout(home / "views", str(workspace), str(workspace))
    layout.lay_out(view := view_now(checkpoints))
    monkeypatch.chdir(layout.path)
    for _ in range(30):
        os.mkdir("d" * 200)
        os.chdir("d" * 200)
    os.chdir(workspace)
    layout.lay_out(view)
    assert os.listdir(layout.path) == ["a"]


def test_there_is_no_view_of_a_workspace_that_was_too_large(home, user_home):
    with pytest.raises(CheckpointError, match="too large"):
        view_now(Checkpoints(home, user_home, holder="c1"))


def test_a_planted_file_replaces_whatever_is_in_its_way(workspace, checkpoints):
    write(workspace, {"a/b": "", "c/d": "", "e/f": ""})
    (workspace / "tests").symlink_to("/")
    view = view_now(checkpoints)
    assert set(view.changed({"tests/x": b"", "a": b"", "c": None}).files) == {"tests/x", "a", "e", "e/f"}
    for path in ("../x", "/x", "a/./b", ""):
        with pytest.raises(ValueError, match="not a path in a view"):
            view.changed({path: b""})
