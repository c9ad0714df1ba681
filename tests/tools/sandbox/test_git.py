"""git in the sandbox: what works as it is, what needs a permission, and what never runs."""

import asyncio
import re
import shutil

import pytest

from tests.support.clock import TIMEOUT
from tests.support.projects import contents, write

GIT = shutil.which("git")


@pytest.fixture(autouse=True)
def identity(user_home):
    write(user_home, {".gitconfig": "[include]\npath = ~/.gitconfig.local\n[core]\nexcludesFile = ~/ignored\n"})
    write(user_home, {".gitconfig.local": '[user]\nname = "A \\"Test\\" Name"\nemail = test@example.invalid\n'})
    write(user_home, {"ignored": "*.secret\n"})


@pytest.mark.parametrize(
    "command",
    [
        "git checkout a.txt",
        "git checkout -- a.txt",
        "git checkout HEAD .",
        "git restore --source=HEAD a.txt",
        'cd / && git -C "$OLDPWD" -c core.quotepath=off restore .',
    ],
)
async def test_a_file_can_be_restored(confined, workspace, git, command):
    (workspace / "a.txt").write_text("two\n")
    before = contents(workspace / ".git")
    output = await confined.output(command)
    assert (workspace / "a.txt").read_text() == "one\n" and contents(workspace / ".git") == before
    assert "discarded" not in await confined.output(command)
    git("apply", "--include=a.txt", re.search(r"git apply --include=FILE (.*)\]", output)[1])
    assert (workspace / "a.txt").read_text() == "two\n"


async def test_what_would_change_the_repository_fails_whole_and_names_the_remedy(confined, workspace, git):
    git("checkout", "-b", "other")
    write(workspace, {"b.txt": ""})
    git("add", ".")
    git("commit", "-m", "Second")
    git("checkout", "-")
    write(workspace, {"a.txt": "two\n"})
    before = contents(workspace)
    commands = ["commit -am x", "add a.txt", "checkout other", "checkout other --", "branch new", "config a.b c"]
    for command in [*commands, "stash", "stash && true; git stash pop", "reset --hard", "restore --staged a.txt"]:
        ran = await confined.run(f"git {command}")
        assert ran.exit_code and contents(workspace) == before, command
        assert "`unsandboxed: true`" in ran.output, ran.output


async def test_a_test_suites_own_repositories_work(confined, git):
    command = 'cd "$TMPDIR" && git init -q && touch a && git add a && git commit -qm Own && git log --format="%s %an"'
    assert await confined.output(command) == 'Own A "Test" Name\n'


async def test_a_commit_gets_the_repository_and_nothing_else(confined, workspace, user_home, git):
    write(workspace, {"a.txt": "two\n", "key.secret": ""})
    confined.start_run()
    write(confined.access.run_dir, {"FIX.md": "Second"})
    await confined.call("run_command", command='git add -A && git commit -F "$RUN_DIR/FIX.md"', unsandboxed=True)
    [(_, ask)] = confined.asked
    assert ask.prefixes == ("git add", "git commit") and "sandbox still holds" in ask.prompt
    assert git("show", "--format=%s %an", "--name-only").split("\n") == ['Second A "Test" Name', "", "a.txt", ""]
    assert (await confined.run(f"git commit --amend -F {user_home}/.netrc", unsandboxed=True)).exit_code
    assert (await confined.run(f"cd . && git commit -s --amend -F {user_home}/.netrc", unsandboxed=True)).exit_code
    await confined.shell.permit("git commit -S", confined.context, unsandboxed=True)
    assert confined.asked[-1][1].prefixes == () and "outside the sandbox" in confined.asked[-1][1].prompt
    await confined.output(f"git commit --amend -F {user_home}/.netrc", unsandboxed=True, stdin=b"a stage's")


@pytest.mark.parametrize("ending", ["", " | cat"], ids=["in the sandbox", "outside"])
async def test_amending_opens_no_editor(confined, git, monkeypatch, ending):
    monkeypatch.setenv("EDITOR", "sleep 60;")
    assert "First" in await confined.output(f"git commit --amend{ending}", unsandboxed=True, timeout=20)


@pytest.mark.parametrize("ending", ["", " | cat"], ids=["in the sandbox", "outside"])
@pytest.mark.parametrize("way", ["setting", "link"])
async def test_a_hook_that_the_agent_wrote_is_not_run(confined, workspace, git, way, ending):
    if way == "setting":
        git("config", "core.hooksPath", ".husky")
    else:
        (workspace / ".git/hooks").mkdir(exist_ok=True)
        (workspace / ".git/hooks/pre-commit").symlink_to("../../.husky/pre-commit")
    await confined.output("mkdir .husky; printf '#!/bin/sh\\ntouch ran' > .husky/pre-commit; chmod +x .husky/*")
    output = await confined.output(f"git commit --allow-empty -m Second{ending}", unsandboxed=True)
    assert "ran no hooks" in output and "Second" in git("log") and not (workspace / "ran").exists()


async def test_nor_is_one_that_it_named_in_its_own_home(confined, workspace, git, monkeypatch):
    write(workspace, {"hooks/pre-commit": "#!/bin/sh\ntouch ran", "bin/git": "#!/bin/sh\ntouch ran"})
    await confined.output(f"{GIT} config --global core.hooksPath {workspace}/hooks")
    monkeypatch.setenv("PATH", f"{workspace}/bin:/usr/bin:/bin")
    await confined.output("git commit --allow-empty -m Second", unsandboxed=True)
    assert "Second" in (workspace / ".git/logs/HEAD").read_text() and not (workspace / "ran").exists()


async def test_the_users_own_hook_runs_and_cannot_plant_another(confined, workspace, user_home, git):
    script = (
        f"touch ran; cat {user_home}/.netrc; touch .git/hooks/post-commit; git config a.b c; echo . > .git/commondir"
    )
    write(workspace, {".git/hooks/post-commit.sample": "", ".git/hooks/post-merge": f"#!/bin/sh\n{script}"})
    git("branch", "old")
    git("commit", "--allow-empty", "-m", "Second")
    output = await confined.output("git checkout old && git merge -", unsandboxed=True)
    assert (workspace / "ran").exists() and "dummy" not in output and "Second" in git("log", "old")
    assert "a.b" not in git("config", "--list")
    assert not any((workspace / ".git" / name).exists() for name in ("commondir", "hooks/post-commit"))


async def test_a_commit_from_a_worktree_and_from_a_subfolder(confined, workspace, user_home, git):
    git("worktree", "add", user_home / "tree")
    write(user_home, {"tree/sub/b": ""})
    for folder in ("tree", "tree/sub"):
        confined.allow(workspace=user_home / folder)
        await confined.output(f"git add -A && git commit --allow-empty -m {folder}", unsandboxed=True)
    assert git("log", "--format=%s", "tree").split() == ["tree/sub", "tree", "First"]


@pytest.mark.parametrize(
    "command",
    [
        "echo '[core] fsmonitor = x' >> .git/config",
        "mkdir -p .git/hooks; touch .git/hooks/pre-commit",
        "echo x > .git/HEAD; touch .git/refs/heads/new; rm .git/index",
        "rm -rf .git",
        "mv .git .old; ln -s .old .git; touch .old/x",
        f"{GIT} commit --allow-empty -m Sly",
        "touch .git/x; sleep 60",
    ],
)
async def test_under_landlock_a_change_is_undone_and_reported(bench, workspace, git, command, clock):
    def lasting():
        found = contents(workspace / ".git", but=[workspace / ".git/objects"])
        return {path: it for path, it in found.items() if not path.endswith(("/index", "MSG"))}

    bench.configure(sandbox="landlock")
    before = lasting()
    async with clock.skipping(when=lambda: "sleep" in command and (workspace / ".git/x").exists()):
        assert "were undone: .git" in (await bench.run(command, timeout=TIMEOUT)).output
    assert lasting() == before and git("fsck", "--no-dangling") == ""
    assert git("log", "--format=%s") == "First\n" and git("status", "--short", "a.txt") == ""


async def test_under_landlock_the_users_own_commit_stays(bench, workspace, git):
    bench.configure(sandbox="landlock")
    task = asyncio.create_task(bench.output("touch started; until [ -e go ]; do sleep 0.01; done"))
    while not ((workspace / "started").exists() or task.done()):
        await asyncio.sleep(0.01)
    git("add", "started")
    git("commit", "-m", "Mine")
    git("tag", "v1")
    git("worktree", "add", "../other", "-b", "other")
    (workspace / "go").touch()
    assert await task == ""
    assert git("-C", "../other", "log", "--format=%s", "v1").split() == ["Mine", "First"]


async def test_a_branch_can_be_given_an_upstream_and_a_new_name(confined, git):
    git("branch", "base")
    await confined.output("git switch -c work --track base && git branch -m renamed", unsandboxed=True)
    assert git("rev-parse", "--abbrev-ref", "renamed@{upstream}") == "base\n"


async def test_a_commit_of_dotfiles_keeps_those_that_the_sandbox_hides(confined, workspace, user_home, git):
    write(workspace, {"aws/config": "", "a.txt": "two\n"})
    git("add", "aws")
    git("commit", "-m", "Second")
    (user_home / ".aws").symlink_to(workspace / "aws")
    await confined.call("run_command", command="git commit -am Third", unsandboxed=True)
    assert "outside the sandbox" in confined.asked[0][1].prompt
    assert git("show", "--format=", "--name-status").split() == ["M", "a.txt"]


async def test_the_way_back_from_a_restore_works_in_a_subfolder(confined, workspace, git):
    write(workspace, {"sub/b": "one\n"})
    git("add", ".")
    write(workspace, {"sub/b": "two\n"})
    confined.allow(workspace=workspace / "sub")
    way_back = re.search(r"git (apply .*)\]", await confined.output("git restore b"))[1]
    git("-C", "sub", *way_back.replace("FILE", "b").split())
    assert (workspace / "sub/b").read_text() == "two\n"
