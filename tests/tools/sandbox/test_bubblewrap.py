"""What bubblewrap gives and Landlock can't."""

import asyncio
import os
import shlex
import sys

import pytest


@pytest.fixture(autouse=True)
def bubblewrap(bench):
    bench.configure(sandbox="bubblewrap")


async def test_it_is_the_first_choice(bench):
    bench.configure(sandbox="auto")
    assert await bench.shell.sandbox_name() == "bubblewrap"


async def test_a_test_suite_can_use_its_own_loopback_server(bench, workspace):
    (workspace / "test_it.py").write_text(
        "import socket\n"
        "def test_it():\n"
        "    with socket.create_server(('127.0.0.1', 0)) as server:\n"
        "        socket.create_connection(server.getsockname()).close()\n"
    )
    assert "1 passed" in await bench.output(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {shlex.quote(sys.executable)} -m pytest")


async def test_git_and_handrail_folders_are_read_only(bench, workspace, git):
    (workspace / ".handrail").mkdir()
    git("init", "child")
    git("worktree", "add", "libs/module")
    (workspace / ".gitmodules").write_text('[submodule "m"]\n\tpath = libs/module\n')
    commands = ["git config a.b c", "mv .git old", "touch .handrail/x", "touch child/.git/x"]
    for command in [*commands, "echo x > libs/module/.git", "mv libs old"]:
        assert await bench.denied(command), command
    await bench.output("touch child/a libs/module/b")
    await bench.output("git config a.b c", unsandboxed=True)
    assert (workspace / ".handrail").is_dir()


async def test_they_cannot_be_made_and_leave_no_trace(bench, workspace):
    for command in ("git init", "mkdir -p .handrail/workflows"):
        assert await bench.denied(command), command
    assert os.listdir(workspace) == []


async def test_a_command_that_ends_does_not_unprotect_another(bench, workspace):
    def waiting(name):
        return f"touch {name}.started; until [ -e {name}.go ]; do sleep 0.01; done"

    tasks = {}
    for name, ending in {"first": "", "second": "; mkdir -p .git/hooks"}.items():
        tasks[name] = asyncio.create_task(bench.run(waiting(name) + ending))
        while not ((workspace / f"{name}.started").exists() or tasks[name].done()):
            await asyncio.sleep(0.01)
    codes = []
    for name, task in tasks.items():
        (workspace / f"{name}.go").touch()
        codes.append((await task).exit_code)
    assert codes == [0, 1]
    assert not list(workspace.glob(".*"))
