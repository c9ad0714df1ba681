"""The tools of a multi-user server's user."""

import asyncio
import os
import sys

import pytest

from handrail.base.folders import user_workspace
from handrail.runtime import attachments
from handrail.tools import copy_out, paths, search_files, shell, walk
from handrail.tools.builtin import builtin_tools, reviewer_tools
from handrail.tools.sandbox import visibility
from handrail.tools.tool import ToolError


@pytest.fixture
def workspace(home):
    folder = user_workspace(home, "one")
    folder.mkdir(parents=True)
    return folder


@pytest.fixture
def others(home):
    folder = user_workspace(home, "two")
    folder.mkdir(parents=True)
    (folder / "a.txt").write_text("private\n")
    (folder / "private.txt").write_text("private\n")
    return folder


@pytest.fixture
def user(bench):
    bench.allow(confined=True)
    configure(bench, sandbox="bubblewrap")
    return bench


def configure(bench, **settings):
    bench.configure(**settings)
    bench.tools = {tool.name: tool for tool in builtin_tools(bench.settings, bench.shell, confined=True)}


def swap(folder, target):
    folder.rename(folder.with_name("moved"))
    folder.symlink_to(target)


async def test_commands_see_programs_and_their_own_folders_only(user, home, others, user_home, tmp_path):
    user.start_run()
    (tmp_path / "loose.txt").write_text("private\n")
    for path in (others, home / "config.toml", user_home, tmp_path / "loose.txt", __file__, "/var/log", "/etc/shadow"):
        assert await user.denied(f"test -e {path}"), path
    command = (
        "touch a $RUN_DIR/a ~/a && awk 1 $WORKFLOW_DIR/guide.md && python -c 'import ssl, sys, yaml; print(sys.prefix)'"
    )
    assert (await user.output(command)).split() == ["pinned", sys.prefix]
    for command in ("touch $WORKFLOW_DIR/a", "touch ../a", "unshare --user true"):
        assert await user.denied(command), command
    user.allow(write_workspace=False, write_run_dir=False)
    await user.output("touch b && test -e ~/a")
    assert await user.denied("test -e b") and await user.denied("touch $RUN_DIR/b")


async def test_private_folders_stay_hidden_inside_a_system_folder(user, others, user_home, tmp_path, monkeypatch):
    checkout = tmp_path / "checkout"
    checkout.mkdir()
    for folder in (checkout, user_home, tmp_path):
        (folder / "a.txt").write_text("text\n")
    monkeypatch.setattr(visibility, "SYSTEM_FOLDERS", (*visibility.SYSTEM_FOLDERS, str(tmp_path)))
    monkeypatch.setattr(visibility, "_checkout", lambda: [checkout])
    assert await user.output(f"cat {tmp_path}/a.txt") == "text\n"
    for folder in (checkout, user_home, others):
        assert await user.denied(f"cat {folder}/a.txt"), folder


async def test_commands_get_none_of_the_servers_environment(user, monkeypatch):
    monkeypatch.setenv("ORDINARY", "of-the-server")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/of-the-server")
    output = await user.output("env; cat /proc/[0-9]*/environ | tr '\\0' '\\n'")
    assert "LANG=C.UTF-8" in output and "of-the-server" not in output


async def test_only_the_operator_can_open_the_network_and_nobody_the_sandbox(user):
    assert set(user.tools["run_command"].spec().parameters["properties"]) == {"command", "timeout"}
    assert "`user_network`" in str(await user.error("run_command", command="true", network=True))
    configure(user, sandbox="bubblewrap", user_network=True)
    assert set(user.tools["run_command"].spec().parameters["properties"]) == {"command", "timeout", "network"}
    assert (await user.error("run_command", command="true", unsandboxed=True)).code == "not_permitted"
    with pytest.raises(ToolError):
        await user.run("true", unsandboxed=True)
    assert user.asked == []
    own, command = os.readlink("/proc/self/ns/net"), "readlink /proc/self/ns/net"
    assert (await user.output(command)).strip() != own
    assert own in await user.call("run_command", command=command, network=True)
    assert [ask.scope for _, ask in user.asked] == ["network"]


@pytest.mark.parametrize("sandbox", ["none", "landlock"])
async def test_without_bubblewrap_there_are_no_commands(user, sandbox):
    configure(user, sandbox=sandbox)
    reviewers = [tool.name for tool in await reviewer_tools(user.settings, user.shell, confined=True)]
    assert "read_file" in reviewers and "run_command" not in [*user.tools, *reviewers]
    with pytest.raises(ToolError, match="bubblewrap"):
        await user.run("true")


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("read_file", {"path": "sub/a.txt"}),
        ("write_file", {"path": "sub/a.txt", "content": "changed"}),
        ("write_file", {"path": "sub/new/a.txt", "content": "changed"}),
        ("edit_file", {"path": "sub/a.txt", "old": "private", "new": "changed"}),
        ("list_files", {"path": "sub/a.txt"}),
        ("search_files", {"path": "sub/a.txt", "pattern": "private"}),
    ],
)
async def test_a_folder_swapped_after_the_check_leads_nowhere(user, workspace, others, monkeypatch, tool, arguments):
    await user.call("write_file", path="sub/a.txt", content="own, not private")
    locate = paths.Paths.locate

    def locate_then_swap(*given):
        found = locate(*given)
        swap(workspace / "sub", others)
        return found

    monkeypatch.setattr(paths.Paths, "locate", locate_then_swap)
    assert (await user.error(tool, **arguments)).code == "not_found"
    assert {path.name: path.read_text() for path in others.iterdir()} == dict.fromkeys(
        ["a.txt", "private.txt"], "private\n"
    )


async def test_a_folder_swapped_during_a_walk_is_not_entered(user, workspace, others):
    (workspace / "sub").mkdir()
    entries = iter(walk.Walk(paths.Paths(user.home), user.access, "."))
    assert next(entries).name == "sub/"
    swap(workspace / "sub", others)
    assert list(entries) == []


async def test_a_folder_swapped_before_the_matcher_starts_is_not_searched(user, workspace, others, monkeypatch):
    await user.call("write_file", path="sub/a.txt", content="own")
    assert await user.call("search_files", pattern="own") == "sub/a.txt:1: own"
    match = search_files._match
    monkeypatch.setattr(search_files, "_match", lambda *given: swap(workspace / "sub", others) or match(*given))
    assert (await user.call("search_files", pattern="private")).startswith("(no matches)\n[Not searched")


async def test_links_tell_a_listing_nothing_about_other_folders(user, workspace, others):
    await user.call("write_file", path="sub/private", content="own")
    (workspace / ".gitignore").symlink_to(others / "a.txt")
    (workspace / "sub/pyvenv.cfg").symlink_to(others / "missing")
    before = await user.call("list_files")
    (others / "missing").touch()
    assert await user.call("list_files") == before
    (others / "a.txt").write_text("sub\n")
    assert await user.call("list_files") == before


def test_a_folder_swapped_during_a_copy_is_not_copied(workspace, others, tmp_path, monkeypatch):
    (workspace / "draft").mkdir()
    (workspace / "draft/a.txt").write_text("own")
    opener = copy_out.open_file
    monkeypatch.setattr(copy_out, "open_file", lambda *a, **k: swap(workspace / "draft", others) or opener(*a, **k))
    with pytest.raises(NotADirectoryError):
        copy_out.copy_out(workspace / "draft", tmp_path / "copy", skipped=(), max_bytes=100, max_entries=10)
    copy_out.remove_original(workspace / "draft")
    assert os.listdir(tmp_path / "copy") == [] and len(os.listdir(others)) == 2


async def test_a_folder_swapped_before_the_sandbox_starts_is_not_mounted(user, workspace, others, monkeypatch):
    (workspace / "sub/.git").mkdir(parents=True)
    run_job = shell.run_job
    monkeypatch.setattr(shell, "run_job", lambda *given: swap(workspace / "sub", "../../two") or run_job(*given))
    assert await user.denied("cat sub/workspace/a.txt")


async def test_handrail_folder_holds_while_commands_overlap_and_takes_attachments(user, workspace):
    attempts = "mkdir .handrail/workflows || mv .handrail old || rm -r .handrail || mkdir .git/hooks"
    tasks = {}
    for name in ("first", "second"):
        command = f"touch {name}.started; until [ -e {name}.go ]; do sleep 0.01; done; {attempts}"
        tasks[name] = asyncio.create_task(user.run(command))
        while not ((workspace / f"{name}.started").exists() or tasks[name].done()):
            await asyncio.sleep(0.01)
    for name, task in tasks.items():
        (kept,) = attachments.keep(workspace, "c1", [(name, b"attached")])
        (workspace / f"{name}.go").touch()
        assert (await task).exit_code == 1
        assert await user.output(f"cat {kept.path}") == "attached"
    assert os.listdir(workspace / ".handrail") == ["attachments"]


async def test_locking_the_workspace_does_not_unprotect_it(user, workspace):
    await user.output("chmod 500 .")
    assert await user.denied("chmod 700 . && mkdir -p .git/hooks")


async def test_no_command_runs_if_the_handrail_folder_is_a_link(user, workspace, others):
    (workspace / ".handrail").symlink_to(others)
    assert "is a link" in str(await user.error("run_command", command="true"))
