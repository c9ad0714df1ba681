import functools
import subprocess
import sys
from dataclasses import replace

import pytest

from handrail.base.errors import UsageError
from handrail.base.requests import Answer
from handrail.base.settings import Settings
from handrail.tools.builtin import builtin_tools
from handrail.tools.masked_file import SeenFiles
from handrail.tools.sandbox.choice import choose
from handrail.tools.shell import Shell
from handrail.tools.tool import Access, CallContext, Caller, ToolError
from tests.support.needs import need


@functools.cache
def works(sandbox):
    try:
        choose(sandbox)
    except UsageError:
        return False
    return True


class Bench:
    """Calls tools as the loop does, for a person who always gives `answer`."""

    def __init__(self, home, workspace):
        self.home = home
        self.access = Access(workspace)
        self.answer = Answer(approve=True)
        self.asked = []
        self.replies = 0
        self.caller = Caller(36_000, SeenFiles(), may_call=lambda name: True)
        self.configure(sandbox="none")

    def configure(self, **settings):
        if settings.get("sandbox") in ("bubblewrap", "landlock"):
            if sys.platform != "linux":
                pytest.skip("Linux only")
            need(works(settings["sandbox"]), settings["sandbox"])
        self.settings = Settings(**{"home": self.home, **settings})
        self.shell = Shell(self.settings)
        self.tools = {tool.name: tool for tool in builtin_tools(self.settings, self.shell)}

    def allow(self, **changes):
        self.access = replace(self.access, **changes)

    def start_run(self):
        run_dir, workflow_dir = self.home / "runs/r1", self.home / "pinned/abc"
        run_dir.mkdir(parents=True)
        workflow_dir.mkdir(parents=True)
        (workflow_dir / "guide.md").write_text("pinned\n")
        (self.home / "config.toml").write_text("# private\n")
        self.allow(run_dir=run_dir, workflow_dir=workflow_dir)

    @property
    def context(self):
        return CallContext("call", self.replies, self.access, self._ask if self.answer else None, self.caller)

    async def _ask(self, name, ask):
        self.asked.append((name, ask))
        return self.answer

    async def outcome(self, name, **given):
        tool = self.tools[name]
        arguments = tool.arguments.model_validate(given)
        self.replies += 1
        context = self.context
        await tool.permit(arguments, context)
        outcome = await tool.run(arguments, context)
        if outcome.seen and self.caller:
            self.caller.files.add("call", context.reply_seq, outcome.seen)
        return outcome

    async def call(self, name, **given):
        outcome = await self.outcome(name, **given)
        assert outcome.error is None, outcome
        return outcome.text

    async def error(self, name, **given):
        with pytest.raises(ToolError) as caught:
            await self.outcome(name, **given)
        return caught.value

    async def run(self, command, timeout=60, **more):
        return await self.shell.run(command, self.access, timeout=timeout, **more)

    async def output(self, command, **more):
        finished = await self.run(command, **more)
        assert finished.exit_code == 0, finished
        return finished.output

    async def denied(self, command):
        """Fails as a refusal does, and not because the sandbox did not start."""
        finished = await self.run(f"echo started; {command}")
        return finished.output.startswith("started") and finished.exit_code not in (0, None, 127)


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    folder = tmp_path / "user"
    (folder / ".ssh").mkdir(parents=True)
    (folder / ".ssh/id_test").write_text("dummy key\n")
    (folder / ".netrc").write_text("dummy password\n")
    monkeypatch.setenv("HOME", str(folder))
    return folder


@pytest.fixture
def bench(home, workspace):
    return Bench(home, workspace)


@pytest.fixture(params=["bubblewrap", "landlock"])
def confined(bench, request):
    bench.configure(sandbox=request.param)
    return bench


@pytest.fixture(params=["bubblewrap", "landlock", "none"])
def anywhere(bench, request):
    bench.configure(sandbox=request.param)
    return bench


@pytest.fixture
def git(workspace):
    """Makes the workspace a repository with one commit, and runs git in it."""

    def run(*arguments):
        line = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", *map(str, arguments)]
        return subprocess.run(line, cwd=workspace, check=True, capture_output=True, text=True).stdout

    (workspace / "a.txt").write_text("one\n")
    run("init")
    run("add", ".")
    run("commit", "-m", "First")
    return run
