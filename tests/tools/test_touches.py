import asyncio
import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from handrail.workspace.touches import read_touches
from tests.support.needs import need
from tests.support.touches import run_logged, touched
from tests.tools.test_shell import until

PYTHON = f"{os.path.realpath(sys.executable)} -I -S"


@pytest.fixture
def log(bench, tmp_path):
    bench.allow(touch_log=tmp_path / "touches")
    return bench.access.touch_log


@pytest.mark.parametrize("confined_user", [False, True])
async def test_write_file_logs_its_new_folders_its_draft_and_its_real_target(
    bench, log, workspace, monkeypatch, confined_user
):
    (workspace / "real").mkdir()
    (workspace / "link").symlink_to("real")
    bench.allow(confined=confined_user)
    seen, replace = [], os.replace

    def replace_and_look(draft, *more, **named):
        seen.append((Path(draft).name, read_touches(log)))
        replace(draft, *more, **named)

    monkeypatch.setattr(os, "replace", replace_and_look)
    await bench.call("write_file", path="link/a/b/c.txt", content="new")
    [(draft, before)] = seen
    assert touched(log, workspace) == {"real/a", "real/a/b", "real/a/b/c.txt", f"real/a/b/{draft}"}
    assert before == (read_touches(log).paths, None)


async def test_an_edit_that_was_killed_after_its_rename_has_ended_until_the_file_changes(bench, log, workspace):
    await bench.call("write_file", path="a.txt", content="new")
    log.write_bytes(log.read_bytes().removesuffix(b"ended\0"))
    assert read_touches(log).ended_ns == (workspace / "a.txt").stat().st_ctime_ns
    (workspace / "a.txt").write_text("the user's")
    assert read_touches(log).ended_ns is None


async def test_edit_file_logs_the_file_that_a_link_leads_to(bench, log, workspace):
    (workspace / "a.txt").write_text("one")
    (workspace / "link").symlink_to("a.txt")
    await bench.call("edit_file", path="link", old="one", new="two")
    assert {path for path in touched(log, workspace) if not path.startswith(".draft-handrail-")} == {"a.txt"}


@pytest.mark.parametrize("path", ["a.txt", "missing.txt", "../outside.txt"])
async def test_a_refused_edit_is_known_to_have_written_nothing(bench, log, workspace, path):
    (workspace / "a.txt").write_text("one")
    await bench.error("edit_file", path=path, old="absent", new="two")
    assert touched(log, workspace) == set()


async def test_what_a_command_outside_the_sandbox_wrote_is_not_known(confined, log, workspace):
    await confined.output("touch earlier")
    await confined.output("touch a", unsandboxed=True)
    assert touched(log, workspace) is None


async def test_without_a_sandbox_a_command_keeps_its_privileges_and_its_writes_are_not_known(bench, log, workspace):
    status = "grep -s -e NoNewPrivs -e Seccomp /proc/self/status || true"
    assert await bench.output(status) == subprocess.getoutput(status + "; echo end").removesuffix("end")
    assert touched(log, workspace) is None


async def test_a_command_without_a_log_has_no_filter(confined):
    status = "grep Seccomp_filters /proc/self/status"
    assert (await confined.output(status)).strip() == subprocess.getoutput(status)


def python(code):
    return f"{PYTHON} -c {shlex.quote(code)}"


@pytest.fixture
def files(workspace):
    (workspace / "src/empty").mkdir(parents=True)
    (workspace / "docs").mkdir()
    (workspace / "src/a").write_text("one\n")
    (workspace / "link").symlink_to(workspace / "src/a")


async def test_a_command_logs_what_it_writes_and_no_more(confined, log, workspace, files):
    for command, paths in {
        "cat src/a; echo >/dev/stderr; echo >$TMPDIR/a; echo >~/a; mkdir -p src; rm -f missing": set(),
        "echo two >> link": {"src/a"},
        "chmod +x link": {"src/a"},
        "ln -s $PWD/src $TMPDIR/way; touch $TMPDIR/way/empty/../b": {"src/b"},
        "exec 3< src/b; echo new > /dev/fd/3": {"src/b"},
        "rm link": {"link"},
        "mv docs src": {"docs", "docs/", "src/docs", "src/docs/"},
        "! mv -T src/docs src 2>/dev/null": set(),
        "rm -r src": {"src", "src/a", "src/b", "src/docs", "src/empty"},
    }.items():
        await run_logged(confined, command)
        assert touched(confined.access.touch_log, workspace) == paths, command


async def test_a_users_command_on_a_server_is_logged(bench, workspace, files):
    bench.configure(sandbox="bubblewrap")
    bench.allow(confined=True)
    (workspace / ".handrail").mkdir()
    assert await run_logged(bench, "sed -i s/one/two/ src/a && mv docs notes") == {"src/a", "docs", "notes"}


async def test_writes_that_are_thrown_away_are_not_logged(confined, log, workspace, files):
    confined.start_run()
    confined.allow(write_workspace=False)
    await confined.output("echo two > src/a && echo plan > $RUN_DIR/plan.md")
    assert touched(log, workspace) == {str(confined.access.run_dir / "plan.md")}
    log.unlink()
    confined.allow(run_dir=None)
    await confined.output("echo two > src/a")
    assert touched(log, workspace) == set()


async def test_the_log_holds_all_that_random_writes_change(confined, workspace):
    program = python((Path(__file__).parents[1] / "support/random_writes.py").read_text())
    changed = [await run_logged(confined, f"{program} {seed}") for seed in range(20)]
    assert sum(map(len, changed)) > len(changed)


async def test_what_others_write_meanwhile_is_left_out(confined, log, workspace, files):
    task = asyncio.create_task(confined.output("touch mine; until [ -e go ]; do cat src/a; sleep 0.01; done"))
    await until((workspace / "mine").exists)
    assert read_touches(log) == ({str(workspace / "mine")}, None)
    (workspace / "src/a").write_text("the user's\n")
    confined.allow(touch_log=log.with_name("other"))
    await confined.output("touch go")
    await task
    assert touched(log, workspace) == {"mine"}
    assert touched(log.with_name("other"), workspace) == {"go"}


async def test_git_is_logged_when_it_may_change_the_repository(confined, workspace, git):
    git("config", "user.name", "Test")
    git("config", "user.email", "test@example.invalid")
    git("switch", "-c", "side")
    (workspace / "new").mkdir()
    git("mv", "a.txt", "new/b.txt")
    git("commit", "-m", "Move")
    (workspace / "new/b.txt").write_text("two\n")
    assert "new/b.txt" in await run_logged(confined, "git stash", unsandboxed=True)
    assert {"a.txt", "new", "new/b.txt"} < await run_logged(confined, "git checkout -", unsandboxed=True)
    assert await run_logged(confined, "echo three > a.txt; git restore a.txt; touch .git/hooks/x; touch b") == {"b"}


async def test_the_log_ends_when_handrail_is_killed(confined, log, workspace):
    script = """
import asyncio, pathlib, sys
from handrail.base.settings import load_settings
from handrail.tools.shell import Shell
from handrail.tools.tool import Access
access = Access(pathlib.Path.cwd(), touch_log=pathlib.Path(sys.argv[2]))
asyncio.run(Shell(load_settings(sandbox=sys.argv[1])).run("while :; do echo >> a; done", access, timeout=60))
"""
    line = [sys.executable, "-c", script, confined.settings.sandbox, log]
    handrail = await asyncio.create_subprocess_exec(*line, cwd=workspace)
    try:
        await until((workspace / "a").exists)
    finally:
        handrail.kill()
        await handrail.wait()
    await until(lambda: read_touches(log).ended_ns)
    assert touched(log, workspace) == {"a"}
    assert (workspace / "a").stat().st_mtime_ns <= read_touches(log).ended_ns


@pytest.mark.parametrize(
    "step",
    [
        "ln src/a twin; echo two >> twin",
        python("import ctypes; ctypes.CDLL(None).syscall(425, 256, bytes(120))"),
        python("import ctypes; ctypes.CDLL(None).mkdir(None, 0)"),
        python("import ctypes; ctypes.CDLL(None).mount(b'.', b'docs', None, 4096, None)"),
    ],
    ids=["hard link", "io_uring", "unreadable path", "mount"],
)
async def test_what_can_not_be_followed_still_runs_and_leaves_the_writes_unknown(confined, log, workspace, files, step):
    await confined.output(f"{step} && touch after")
    assert (workspace / "after").exists()
    assert touched(log, workspace) is None


@pytest.mark.skipif(platform.machine() != "x86_64", reason="The program is for x86")
async def test_a_32_bit_call_still_works_and_leaves_the_writes_unknown(confined, log, workspace):
    need(shutil.which("gcc"), "gcc")
    source = b'int main() { int r; asm volatile("int $0x80" : "=a"(r) : "a"(39), "b"("made"), "c"(0755)); return r; }'
    subprocess.run(["gcc", "-xc", "-", "-no-pie", "-o", workspace / "old"], input=source, check=True)
    if subprocess.run([workspace / "old"], cwd=log.parent).returncode:
        pytest.skip("This kernel takes no 32-bit calls")
    await confined.output("./old && test -d made")
    assert touched(log, workspace) is None


async def test_under_another_listener_a_command_runs_and_its_writes_are_unknown(confined, log, workspace):
    script = """
import asyncio, pathlib, sys
from handrail.base.settings import load_settings
from handrail.tools.keeper import seccomp
from handrail.tools.shell import Shell
from handrail.tools.tool import Access
assert seccomp.install(seccomp.build_filter({})) is not None
access = Access(pathlib.Path.cwd(), touch_log=pathlib.Path(sys.argv[2]))
asyncio.run(Shell(load_settings(sandbox=sys.argv[1])).run("touch a", access, timeout=60))
"""
    subprocess.run([sys.executable, "-c", script, confined.settings.sandbox, log], cwd=workspace, check=True)
    assert (workspace / "a").exists()
    assert touched(log, workspace) is None


async def test_a_log_that_can_not_be_written_stops_no_command(confined, workspace, tmp_path):
    confined.allow(touch_log=tmp_path / "missing/touches")
    await confined.output("touch a")
    assert (workspace / "a").exists()
    assert read_touches(confined.access.touch_log).paths is None


async def test_a_storm_of_signals_fails_no_call_of_a_program_that_restarts_them(confined):
    program = """
import os, signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.siginterrupt(signal.SIGALRM, False)
signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
for number in range(500):
    os.mkdir(f"d{number}")
signal.setitimer(signal.ITIMER_REAL, 0)
"""
    children = "for n in $(seq 100); do true & echo > f$n || exit; done; wait"
    assert len(await run_logged(confined, f"{python(program)} && {children}")) == 600


async def test_a_command_that_was_interrupted_runs_without_the_filter_next_time(confined, log, workspace):
    command = "grep Seccomp_filters /proc/self/status; echo 'mkdir: Interrupted system call'; false"
    first, note = (await confined.run(command)).output.splitlines()[::2]
    assert "Run it again" in note
    log.unlink()
    second, _ = (await confined.run(command)).output.splitlines()
    assert int(second.split()[1]) == int(first.split()[1]) - 1
    assert touched(log, workspace) is None
