"""A result says when the sandbox is why a command failed, and only then."""

import shlex
import socket
import sys

import pytest

from tests.support.projects import write

PYTHON = shlex.quote(sys.executable)
pytestmark = pytest.mark.usefixtures("unshared")


async def hint(bench, command, **more):
    return (await bench.run(command, **more)).output.partition("[Handrail: ")[2]


async def test_a_hidden_file(confined, user_home, workspace):
    write(user_home, {"data/a.csv": ""})
    (workspace / "data").symlink_to(user_home / "data")
    for command in ("cat ~/data/a.csv", "cat data/a.csv | tail", f"{PYTHON} -c \"open('{user_home}/data/a.csv')\""):
        said = await hint(confined, command)
        assert f"hides {user_home}/data/a.csv" in said and "`sandbox_read`" in said, command


async def test_a_write_outside(confined, tmp_path):
    (tmp_path / "out").mkdir()
    said = await hint(confined, "echo x > ../out/a")
    assert f"keeps {tmp_path}/out/a read-only" in said and "`sandbox_write`" in said


async def test_the_network_and_the_machines_servers(confined):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f'{PYTHON} -c "import socket; socket.create_connection({server.getsockname()}, 5)"'
        assert "`network: true`" in await hint(confined, command)
    printed = "echo 'npm error code EAI_AGAIN'; exit 1"
    assert "has no network" in await hint(confined, printed)
    assert await hint(confined, printed, network=True) == ""
    assert "~/.npmrc" in await hint(confined, "echo 'npm error code E401'; exit 1", network=True)


async def test_a_tests_own_server_under_landlock(bench):
    bench.configure(sandbox="landlock")
    said = await hint(bench, f"{PYTHON} -c \"import socket; socket.create_server(('127.0.0.1', 0))\"")
    assert "Landlock, refuses even a test's own server" in said and "set it to auto" in said


async def test_an_ordinary_failure_gets_none(confined, workspace, git):
    write(workspace, {"script": "exit 0\n", "log": "Could not resolve host\n/etc/x: Read-only file system\n"})
    for command in (
        "cat missing/file",
        "cat ~/missing",
        "./script",
        "nothing-by-this-name",
        "cat log",
        "git show x",
        "grep -rn e . | head",
        "printf 'grep: ' >&2; grep -Hn e log",
    ):
        assert await hint(confined, command) == "", command


async def test_a_commands_data_stays_as_printed(confined, user_home):
    ran = await confined.run("echo '{}'; cat ~/.netrc", stdin=b"")
    assert ran.output == "{}\n" and "`sandbox_read`" in ran.errors


async def test_a_file_that_an_earlier_command_left_in_tmp(bench, monkeypatch):
    monkeypatch.setattr("handrail.tools.sandbox.visibility.SHARED_FOLDERS", ["/tmp"])
    bench.configure(sandbox="bubblewrap")
    await bench.output("echo > /tmp/left-by-a-command.py")
    assert "Each command has its own /tmp" in await hint(bench, "cat /tmp/left-by-a-command.py")


async def test_a_program_that_is_hidden(bench, user_home, workspace, monkeypatch):
    bench.configure(sandbox="bubblewrap")
    write(user_home, {"private/tool": "#!/bin/sh"})
    (workspace / "bin").symlink_to(user_home / "private")
    monkeypatch.setenv("PATH", f"{workspace}/bin:/usr/bin:/bin")
    assert f"hides {user_home}/private/tool" in await hint(bench, "tool")
    assert await hint(bench, "echo 'test: not found'; false") == ""
