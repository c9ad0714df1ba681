"""In a `read_only` stage, and for the reviewer, commands can write in the workspace and leave it as it was."""

import asyncio
import os
import shlex
import sys

import pytest

from handrail.tools.sandbox import workspace_copy
from tests.support.projects import contents, write

PYTEST = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest -q"


@pytest.fixture
def stage(sandboxed):
    sandboxed.start_run()
    sandboxed.allow(write_workspace=False)
    return sandboxed


async def test_a_suite_that_needs_its_cache_runs(stage, workspace, git):
    write(workspace, {"pytest.ini": "[pytest]\nfilterwarnings = error\n", "test_it.py": "def test_it(): pass\n"})
    write(workspace, {"node_modules/tool/index.js": "lent\n", "node_modules/.cache/old": ""})
    before = contents(workspace)
    output = await stage.output(f"{PYTEST} && mkdir -p node_modules/.cache/nyc .nyc_output && cat node_modules/tool/*")
    assert "1 passed" in output and output.endswith("lent\n")
    assert contents(workspace) == before


async def test_an_environment_is_there_and_git_still_ignores_it(stage, workspace, git):
    files = {"pyvenv.cfg": "", "CACHEDIR.TAG": "", ".gitignore": "*\n", "bin/tool": "#!/bin/sh\necho ran"}
    write(workspace / ".venv", files)
    assert await stage.output(".venv/bin/tool && git status --short") == "ran\n"


async def test_changes_are_thrown_away_and_the_result_says_so(stage, workspace, git):
    write(workspace, {"a.txt": "two\n", "b.txt": "", "sub/c.txt": "c\n"})
    before = contents(workspace)
    output = await stage.output("echo x > a.txt && rm b.txt && touch new && chmod 500 sub && touch $RUN_DIR/notes")
    assert "thrown away: a.txt, b.txt, new." in output
    assert await stage.output("cat a.txt sub/c.txt; ls; git status --short a.txt") == (
        "two\nc\na.txt\nb.txt\nsub\n M a.txt\n"
    )
    stash = "git -c user.name=T -c user.email=t@example.invalid stash"
    for command in ("git checkout -b other", stash, "echo x >> .git/config"):
        assert await stage.denied(command), command
    await stage.run(f"echo x > {workspace}/a.txt; ln -s {workspace} up; rm -r sub; ln -s {workspace}/sub sub")
    assert await stage.output("cat sub/c.txt") == "c\n"
    assert contents(workspace) == before and (stage.access.run_dir / "notes").exists()


async def test_each_command_sees_the_workspace_as_it_is_now(stage, workspace):
    write(workspace, {"a": "one\n", "gone": ""})
    await stage.output("cat a")
    write(workspace, {"a": "two\n"})
    (workspace / "gone").unlink()
    assert await stage.output("cat a; ls") == "two\na\n"


async def test_the_reviewer_can_write_neither_it_nor_the_runs_folder(stage):
    stage.allow(write_run_dir=False)
    assert await stage.denied('touch "$RUN_DIR/x"')


async def test_a_package_still_reaches_its_repository(stage, workspace, git):
    write(workspace, {"top.txt": "top\n", "packages/api/b": ""})
    stage.allow(workspace=workspace / "packages/api")
    assert await stage.output("cat ../../top.txt; git log --format=%s") == "top\nFirst\n"
    assert await stage.output("git status --short --untracked-files=no") == ""
    assert await stage.denied("echo x > ../../top.txt")


async def test_a_data_folder_in_the_workspace_stays_hidden(stage, home):
    stage.allow(workspace=home.parent)
    await stage.output("touch new $RUN_DIR/kept")
    assert await stage.denied("cat home/config.toml")
    assert (stage.access.run_dir / "kept").exists() and not (home.parent / "new").exists()


async def test_a_workspace_too_large_to_copy_is_just_read_only(bench, workspace, monkeypatch):
    bench.configure(sandbox="landlock")
    bench.allow(write_workspace=False)
    monkeypatch.setattr(workspace_copy, "MAX_FILES", 2)
    write(workspace, dict.fromkeys("abc", "text\n"))
    assert await bench.output("cat a") == "text\n"
    assert "too large to copy" in (await bench.run("touch d")).output
    assert not (workspace / "d").exists()


async def test_many_at_once_do_not_disturb_each_other(bench, workspace):
    bench.configure(sandbox="bubblewrap")
    bench.allow(write_workspace=False)
    for _ in range(4):
        outputs = await asyncio.gather(*(bench.output(f"echo {it} >> .own; cat .own") for it in range(24)))
        assert outputs == [f"{it}\n" for it in range(24)]


async def test_a_folder_of_another_group_can_be_written(stage, workspace):
    groups = [50] if os.getuid() == 0 else set(os.getgroups()) - {os.getgid()}
    if not groups:
        pytest.skip("this user has only one group")
    (workspace / "team").mkdir()
    os.chown(workspace / "team", -1, min(groups))
    assert "thrown away: team/new" in await stage.output("echo x > team/new")
