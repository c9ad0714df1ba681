"""What a permission for the rest of the conversation covers."""

import os
import subprocess

import pytest

from handrail.base.requests import Ask, Grants
from handrail.tools.bash.prefixes import prefixes_of
from tests.support.rig import COMMAND, report, stage
from tests.support.scripted import call

COMMIT = "git add -A && git commit -m \"$(cat <<'EOF'\nFix the size (again)\n\nIn full.\nEOF\n)\""


def outside(command):
    return call("run_command", command=command, unsandboxed=True)


def plant(folder, *names):
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / name).write_text("#!/bin/sh\n")
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture
def prefixes(workspace, tmp_path, monkeypatch):
    programs = plant(tmp_path / "bin", "git", "cat", "npm", "uv", "gh", "curl", "make", "bash", "env", "python3.12")
    monkeypatch.setenv("PATH", os.pathsep.join([str(workspace / "bin"), "tools", str(programs)]))
    return lambda command, may_move=False: prefixes_of(command, workspace, [workspace], may_move=may_move)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        (COMMIT, ("git add", "git commit")),
        ("git commit -m x; curl -s http://127.0.0.1:1", ("git commit", "curl")),
        ("cd . && git rebase --continue", ("git rebase",)),
        ("npm install a\nnpm install b", ("npm install",)),
        ("uv pip install a && gh pr create --fill", ("uv pip install", "gh pr create")),
        ("make release", ("make release",)),
    ],
)
def test_a_prefix_is_the_program_and_its_subcommand(prefixes, command, expected):
    assert prefixes(command) == expected


@pytest.mark.parametrize(
    "command",
    [
        *("git commit -m $(curl x)", "git commit > f", "GIT_DIR=x git commit", "git commit | bash", "git"),
        *("git -c core.editor=x commit", "git -C sub commit", "cd sub && git commit", "git config alias.x y"),
        *("git rebase -ix make", "git push --receive=x", "git fetch --upload-pack x", "git submodule foreach x"),
        *("bash -c x", "env git commit", "python3.12 x.py", "uv run x", "npm exec x", "git add . && bash x"),
        *("./git commit", "eval x", "shopt -s x", "missing x"),
    ],
)
def test_a_command_that_could_do_anything_has_no_prefix(prefixes, command):
    assert prefixes(command) == ()


@pytest.mark.parametrize(("folder", "program"), [("bin", "git"), ("tools", "git"), ("bin", "cat"), ("bin", "gpg")])
def test_nor_has_one_whose_program_the_agent_could_have_written(prefixes, workspace, folder, program):
    plant(workspace / folder, program)
    assert prefixes(COMMIT) == ()


def test_nor_through_a_link(prefixes, workspace, tmp_path):
    (tmp_path / "bin/mine").symlink_to(plant(workspace / "out", "mine") / "mine")
    plant(workspace / "bin").joinpath("git").symlink_to(tmp_path / "bin/bash")
    assert prefixes("mine -v") == prefixes("git commit") == ()


def test_in_the_sandbox_a_command_may_first_move_within_the_workspace(prefixes):
    assert prefixes("cd web && npm install", may_move=True) == ("npm install",)
    assert prefixes("cd .. && npm install", may_move=True) == prefixes("cd / && npm install", may_move=True) == ()


def test_a_grant_covers_whole_words_in_its_own_scope():
    def ask(scope, *prefixes):
        return Ask(kind="permission", prompt="", detail=" && ".join(prefixes), scope=scope, prefixes=prefixes)

    grants = Grants()
    grants.add(ask("network", "git commit", "make"), whole_scope=False)
    assert grants.cover(ask("network", "make release", "git commit"))
    assert not grants.cover(ask("network", "git commit-tree"))
    assert not grants.cover(ask("network", "git commit", "curl"))
    assert not grants.cover(ask("unsandboxed", "git commit"))


def test_a_grant_that_was_logged_without_prefixes_covers_its_whole_scope():
    grants = Grants()
    grants.add(Ask.model_validate({"kind": "permission", "prompt": "", "scope": "network"}), whole_scope=False)
    assert grants.cover(Ask(kind="permission", prompt="", detail="bash x", scope="network", prefixes=()))
    assert not grants.cover(Ask(kind="permission", prompt="", detail="bash x", scope="unsandboxed", prefixes=()))


async def test_a_grant_for_commits_covers_commits_and_nothing_else(rig):
    def git(*arguments):
        return subprocess.run(["git", *arguments], cwd=rig.workspace, check=True, capture_output=True, text=True).stdout

    git("init")
    git("config", "user.name", "test")
    git("config", "user.email", "test@example.com")
    (rig.workspace / "a").touch()
    rig.script(outside(COMMIT), outside("git commit --allow-empty -m Second"), outside("git commit -m x; touch -c a"))
    asked = await rig.send("Commit it.")
    assert asked.requests[0].coverage() == "`git add` and `git commit` outside the sandbox"
    asked = await rig.answer(asked, True, remember=True)
    assert [request.detail for request in asked.requests] == ["git commit -m x; touch -c a"]
    assert git("log", "--format=%s") == "Second\nFix the size (again)\n"


async def test_a_command_with_no_prefix_is_remembered_as_it_is(rig):
    rig.script(*(outside(f"echo {word} >> lines") for word in ("same", "same", "other")))
    asked = await rig.answer(await rig.send("Go."), True, remember=True)
    assert [request.detail for request in asked.requests] == ["echo other >> lines"]
    assert (rig.workspace / "lines").read_text() == "same\nsame\n"


async def test_a_program_in_a_folder_that_the_settings_open_has_no_prefix(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{plant(tmp_path / 'opened', 'deploy')}{os.pathsep}{os.environ['PATH']}")
    rig.script(outside("deploy -v"), outside("deploy -v"))
    assert (await rig.send("Go.")).requests[0].prefixes == ("deploy",)
    (rig.home / "config.toml").write_text(f'sandbox_write = ["{tmp_path}/opened"]\n')
    assert (await rig.send("Go.", "c2")).requests[0].prefixes == ()


def test_the_command_line_says_what_it_remembers(rig):
    rig.workflow(stage("a"))
    rig.script(*map(outside, ["mkdir -p a", "mkdir -p b", "rmdir ./a", "touch ./c"]), report())
    waiting = rig.cli("run", "job", "--conversation", "c1")
    assert "To allow `mkdir` outside the sandbox, for this conversation: handrail answer c1" in waiting.stdout
    narrow = rig.cli("answer", "c1", "--remember")
    assert narrow.returncode == 3 and "this allows `mkdir` outside the sandbox." in narrow.stderr
    assert (rig.workspace / "a").is_dir() and (rig.workspace / "b").is_dir()
    wide = rig.cli("answer", "c1", "--remember-all")
    assert wide.returncode == 0 and "this allows every command outside the sandbox." in wide.stderr


def test_so_does_the_terminal_chat(rig):
    rig.script(*map(outside, ["mkdir -p a", "mkdir -p b", "rmdir ./a", "touch ./c"]))
    typed = {"input": "Go.\na\nall\n", "cwd": rig.workspace, "capture_output": True, "text": True}
    shown = subprocess.run([*COMMAND, "chat"], **typed, check=True).stdout
    assert "`a` allows `mkdir` outside the sandbox." in shown and shown.count("`all` allows every command") == 2
    assert sorted(path.name for path in rig.workspace.iterdir()) == ["b", "c"]
