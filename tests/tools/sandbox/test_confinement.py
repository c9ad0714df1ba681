"""What bubblewrap and Landlock both promise, tried on real commands."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import pytest

from handrail.tools.sandbox import home

PYTHON = shlex.quote(sys.executable)


async def test_writes_stay_in_the_workspace_and_the_run(confined, workspace, tmp_path, unshared):
    confined.start_run()
    (tmp_path / "other").write_text("kept\n")
    await confined.output('mkdir d && echo 1 > d/a && mv d/a b && echo 2 > "$RUN_DIR/c" && echo 3 > /dev/null')
    assert ((workspace / "b").read_text(), (confined.access.run_dir / "c").read_text()) == ("1\n", "2\n")
    assert await confined.output('cat ../other "$WORKFLOW_DIR/guide.md"') == "kept\npinned\n"
    for command in ("echo x > ../other", "rm ../other", "touch ../new", 'echo x > "$WORKFLOW_DIR/guide.md"'):
        assert await confined.denied(command), command


async def test_a_workspace_that_is_the_home_and_holds_the_data_folder(confined, user_home):
    confined.home = user_home / ".local/share/handrail"
    confined.configure(sandbox=confined.settings.sandbox)
    confined.start_run()
    confined.allow(workspace=user_home)
    (user_home / "project").mkdir()
    (user_home / ".agent-login").write_text("dummy token\n")
    await confined.output('echo 1 > project/a && echo 2 > "$RUN_DIR/b" && cat "$WORKFLOW_DIR/guide.md"')
    output = (
        await confined.run("cat ~/project/a .agent-login .ssh/id_test .netrc .local/share/handrail/config.toml")
    ).output
    assert output.startswith("1\n")
    assert "dummy" not in output and "# private" not in output
    for command in ("echo x > .local/share/handrail/config.toml", "touch .ssh/new", "mv .local moved"):
        assert await confined.denied(command), command
    assert (await confined.error("read_file", path=".agent-login")).code == "hidden"
    assert "dummy" not in await confined.call("search_files", pattern="dumm")


async def test_the_network_is_closed_until_it_is_granted(confined):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = f'{PYTHON} -c "import socket; socket.create_connection({server.getsockname()}, 5)"'
        assert await confined.denied(command)
        await confined.output(command, network=True)
        confined.allow(network=True)
        await confined.output(command)


async def test_the_resolver_file_is_readable_with_the_network(confined, tmp_path, monkeypatch, unshared):
    """As under systemd, it is a link into a shared folder."""
    (tmp_path / "run").mkdir()
    (tmp_path / "run/stub.conf").write_text("options ndots:1\n")
    link = tmp_path / "resolv.conf"
    link.symlink_to(tmp_path / "run/stub.conf")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path / "run"))
    monkeypatch.setattr(home, "RESOLVER_FILE", str(link))
    assert await confined.denied("cat ../resolv.conf")
    assert await confined.output("cat ../resolv.conf", network=True) == "options ndots:1\n"


async def test_a_socket_in_a_shared_folder_is_out_of_reach(confined):
    import landlockpy

    if confined.settings.sandbox == "landlock" and landlockpy.abi_version() < 9:
        pytest.skip("this kernel's Landlock has no rule for sockets")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as server:
        server.bind(f"{folder}/s")
        server.listen()
        command = f"{PYTHON} -c \"import socket; socket.socket(socket.AF_UNIX).connect('{folder}/s')\""
        assert await confined.denied(command)
        await confined.output(command, unsandboxed=True)


async def test_the_environment_of_a_process_outside_is_unreadable(confined):
    with subprocess.Popen(["/bin/cat"], stdin=subprocess.PIPE, env={"DUMMY_KEY": "dummy"}) as outside:
        command = f"cat /proc/{outside.pid}/environ"
        assert "DUMMY_KEY" in await confined.output(command, unsandboxed=True)
        assert "DUMMY_KEY" not in (await confined.run(command)).output


async def test_pytest_runs_with_locks_terminals_and_temp_files(confined, workspace):
    (workspace / "test_it.py").write_text(
        "import multiprocessing, os\n"
        "def test_it(tmp_path):\n"
        "    (tmp_path / 'x').write_text('x')\n"
        "    assert multiprocessing.Lock().acquire() and os.openpty()\n"
    )
    assert "1 passed" in await confined.output(f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {PYTHON} -m pytest -q")


async def test_a_virtual_environment_under_tmp(confined, monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        venv.create(folder, symlinks=True)
        monkeypatch.setenv("PATH", f"{folder}/bin:{os.environ['PATH']}")
        assert Path((await confined.output("python -c 'import sys; print(sys.prefix)'")).strip()) == Path(folder)


async def test_git_in_a_worktree_and_in_a_subfolder(confined, workspace, tmp_path, git):
    git("worktree", "add", tmp_path / "tree")
    (tmp_path / "tree/a.txt").write_text("two\n")
    confined.allow(workspace=tmp_path / "tree")
    assert await confined.output("git status --short") == " M a.txt\n"
    assert await confined.denied("git add a.txt")
    (workspace / "sub").mkdir()
    confined.allow(workspace=workspace / "sub")
    assert await confined.output("touch b && git status --short -uall") == "?? b\n"


async def test_a_git_file_does_not_open_a_hidden_folder(confined, workspace, user_home):
    (user_home / ".ssh/HEAD").touch()
    (workspace / ".git").write_text(f"gitdir: {user_home}/.ssh\n")
    assert await confined.denied("cat ~/.ssh/id_test")


async def test_a_workspace_with_an_odd_name_behind_a_link(confined, tmp_path):
    folder = tmp_path / "my 项目: 'a' $b --"
    folder.mkdir()
    (tmp_path / "link").symlink_to(folder)
    confined.allow(workspace=tmp_path / "link")
    assert await confined.output("touch a && pwd") == f"{folder}\n"
    assert os.listdir(folder) == ["a"]
