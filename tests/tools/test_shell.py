import asyncio
import os
import signal
import sys
import uuid
from pathlib import Path

import psutil
import pytest

from handrail.base.errors import UsageError
from handrail.base.requests import Answer
from handrail.tools.shell import MAX_OUTPUT_BYTES
from handrail.tools.tool import ToolError
from tests.support.clock import TIMEOUT

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a process that leaves its group is lost")


async def test_output_is_merged_and_failure_is_an_ordinary_result(anywhere):
    text = await anywhere.call("run_command", command="echo out; echo err >&2; cat; yes | head -1; exit 3")
    assert text == "out\nerr\ny\n[exit status 3]"
    assert (await anywhere.run("kill -TERM $$")).exit_code == 128 + signal.SIGTERM


async def test_a_long_log_keeps_its_first_and_last_lines(bench):
    output = await bench.output("echo first; yes ok | head -c 3000000; echo FAILED")
    assert output.startswith("first\n") and output.endswith("FAILED\n") and "bytes cut" in output
    assert len(output) < MAX_OUTPUT_BYTES + 100


async def test_the_environment(anywhere, workspace, monkeypatch):
    withheld = ["ANTHROPIC_API_KEY", "OPENAI_BASE_URL", "HANDRAIL_X", "GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD"]
    withheld += ["SSH_AUTH_SOCK", "npm_config__authToken", "MYSQL_PWD", "GIT_CONFIG_COUNT", "JUDGE"]
    withheld += ["HANDRAIL_DATABASE_URL", "PGHOST", "PGUSER", "PGSERVICEFILE", "PGPASSFILE"]
    kept = ["GIT_AUTHOR_NAME", "TOKENIZERS_PARALLELISM", "KEYBOARD", "PYTHONPATH"]
    for name in withheld + kept:
        monkeypatch.setenv(name, "inherited")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:inherited@db.invalid/app")
    (anywhere.home / "workflow_review.json").write_text('{"api_key_env": "JUDGE"}')
    anywhere.start_run()
    anywhere.allow(variables={"INPUT_NAME": "a 'b' $c"}, secrets={"DEPLOY_KEY": "hunter2"})
    seen = dict(entry.split("=", 1) for entry in (await anywhere.output("env -0")).split("\0")[:-1])
    assert {name for name, value in seen.items() if "inherited" in value} == set(kept)
    assert (seen["INPUT_NAME"], seen["DEPLOY_KEY"]) == ("a 'b' $c", "[secret:DEPLOY_KEY]")
    folders = [Path(seen[name]) for name in ("PWD", "RUN_DIR", "WORKFLOW_DIR")]
    assert folders == [workspace, anywhere.access.run_dir, anywhere.access.workflow_dir]


async def test_the_temp_folder_is_private_and_removed(anywhere):
    command = 'cd "$TMPDIR" && mkdir -p a/b && touch a/b/c && chmod 500 a/b a && pwd && ls -ld .'
    folder, listing = (await anywhere.output(command)).splitlines()
    assert listing.startswith("drwx------")
    assert not os.path.exists(folder)


@pytest.mark.parametrize(
    ("command", "code"), [("a\0b", "bad_arguments"), (": " + "x" * 200_000, "too_large")], ids=[0, 1]
)
async def test_a_command_that_cannot_be_passed_is_refused_before_asking(bench, command, code):
    assert (await bench.error("run_command", command=command)).code == code
    assert not bench.asked


class Family:
    """A command with a child, an orphan, and an orphan in a session of its own; all are known by one random word."""

    def __init__(self, workspace):
        self.word = uuid.uuid4().hex
        self.ready = workspace / "ready"
        member = f"bash -c 'echo >> members; exec -a {self.word} sleep 60'"
        self.command = (
            f"touch members; {member} & ({member} &); (setsid {member} &); "
            'until [ "$(wc -l < members)" = 3 ]; do sleep 0.01; done; echo "$TMPDIR" > ready; echo started'
        )

    def alive(self):
        return [p for p in psutil.process_iter(["cmdline"]) if self.word in " ".join(p.info["cmdline"] or ())]

    def left_nothing(self):
        names = sorted(os.listdir(self.ready.parent))
        return not self.alive() and not os.path.exists(self.ready.read_text().strip()) and names == ["members", "ready"]

    async def started(self):
        await until(lambda: self.ready.exists() and self.ready.read_text())
        assert len(self.alive()) >= 3


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.02)


@pytest.fixture
def family(workspace):
    return Family(workspace)


@linux_only
async def test_descendants_end_with_the_command(anywhere, family):
    assert await anywhere.output(family.command) == "started\n"
    assert family.left_nothing()


@linux_only
async def test_descendants_end_on_timeout(anywhere, workspace, family, clock):
    command = f"{family.command}; echo 4 >> members; sleep 60"
    async with clock.skipping(when=lambda: family.ready.exists() and "4" in (workspace / "members").read_text()):
        outcome = await anywhere.outcome("run_command", command=command, timeout=TIMEOUT)
    assert outcome.error == "timeout"
    assert outcome.text.startswith(f"started\n[Stopped after {TIMEOUT} seconds")
    assert family.left_nothing()


@linux_only
async def test_descendants_end_on_cancellation(anywhere, family):
    task = asyncio.create_task(anywhere.run(family.command + "; sleep 60"))
    await family.started()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()
    assert family.left_nothing()


@linux_only
async def test_descendants_end_when_handrail_is_killed(anywhere, family, workspace):
    script = """
import asyncio, pathlib, sys
from handrail.base.settings import load_settings
from handrail.tools.shell import Shell
from handrail.tools.tool import Access
asyncio.run(Shell(load_settings(sandbox=sys.argv[1])).run(sys.argv[2], Access(pathlib.Path.cwd()), timeout=60))
"""
    line = [sys.executable, "-c", script, anywhere.settings.sandbox, family.command + "; sleep 60"]
    handrail = await asyncio.create_subprocess_exec(*line, cwd=workspace)
    try:
        await family.started()
    finally:
        handrail.kill()
        await handrail.wait()
    await until(family.left_nothing)


@pytest.mark.parametrize(
    ("granted", "wanted", "scopes"),
    [
        (False, {}, []),
        (False, {"network": True}, ["network"]),
        (True, {"network": True}, []),
        (True, {"unsandboxed": True}, ["unsandboxed"]),
        (False, {"network": True, "unsandboxed": True}, ["unsandboxed"]),
    ],
)
async def test_only_a_call_that_wants_more_asks(confined, granted, wanted, scopes):
    confined.allow(network=granted)
    command = "echo " + "long " * 500
    await confined.shell.permit(command, confined.context, name="check-1", **wanted)
    asked = [(name, ask.kind, ask.detail, ask.scope) for name, ask in confined.asked]
    assert asked == [("check-1", "permission", command, scope) for scope in scopes]


async def test_without_a_sandbox_every_command_needs_permission(bench, workspace):
    assert await bench.shell.sandbox_name() is None
    bench.answer = Answer(approve=False, text="not now")
    assert "not now" in str(await bench.error("run_command", command="touch x"))
    assert bench.asked[0][1].scope == "unsandboxed"
    bench.answer = None
    assert (await bench.error("run_command", command="touch x")).code == "not_permitted"
    assert not (workspace / "x").exists()


async def test_a_read_only_workspace_cannot_be_left(anywhere):
    anywhere.allow(write_workspace=False)
    assert (await anywhere.error("run_command", command="touch x", unsandboxed=True)).code == "read_only"
    assert not anywhere.asked
    with pytest.raises(ToolError):
        await anywhere.run("touch x", unsandboxed=True)


@pytest.mark.skipif(sys.platform == "darwin", reason="Seatbelt works there")
async def test_a_named_sandbox_that_does_not_work_is_an_error(bench, workspace):
    bench.configure(sandbox="seatbelt")
    with pytest.raises(UsageError, match="seatbelt"):
        await bench.shell.sandbox_name()
    with pytest.raises(UsageError):
        await bench.call("run_command", command="touch x")
    with pytest.raises(UsageError):
        await bench.run("touch x")
    assert not (workspace / "x").exists()


async def test_a_command_that_would_write_a_secrets_placeholder_is_refused(bench, workspace):
    bench.allow(masked={"API_TOKEN": "fake-planted-key"})
    assert (await bench.error("run_command", command="echo 'API_TOKEN=[secret:API_TOKEN]' > .env")).code == "secret"
    assert not (workspace / ".env").exists()
    assert "[secret:OTHER]" in await bench.call("run_command", command="echo '[secret:OTHER]'")


@linux_only
async def test_commands_leave_no_descriptor_open(bench):
    counts = [await bench.output("ls /proc/$PPID/fd | wc -l", stdin=b"{}") for _ in range(8)]
    assert int(counts[-1]) <= int(counts[1]) + 1
