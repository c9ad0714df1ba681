"""What a sandboxed `true` costs, beside bare bubblewrap, and what the log of a command's writes adds.

Run it with `make bench`. The two take turns, timed on the wall clock. The home folder is made for the purpose, with
three toolchains, three caches and the workspace in it.
"""

import argparse
import asyncio
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from handrail.base.settings import Settings
from handrail.tools.shell import Shell
from handrail.tools.tool import Access

BARE = "bwrap --unshare-all --die-with-parent --new-session --ro-bind / / --dev /dev --proc /proc true"
PLACES = (".pyenv/shims", ".nvm/versions", ".rustup/toolchains", ".cache/uv", ".npm/_cacache", ".cargo/registry")
TESTS = "".join(f"def test_{number}(tmp_path):\n    (tmp_path / 'a').touch()\n" for number in range(200))


def make_home(home, files):
    for place in (*PLACES, "code/project", "documents"):
        (home / place).mkdir(parents=True)
    for number in range(files):
        (home / (*PLACES, "documents")[number % 7] / str(number)).touch()
    subprocess.run(["git", "init", "--quiet", home / "code/project"], check=True)


async def measure(label, *, repeats, files=0, pause=0.0, sandbox="bubblewrap", write=True):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        make_home(home := Path(scratch).resolve(), files)
        os.environ["HOME"], data = str(home), home / ".local/share/handrail"
        shell = Shell(Settings(home=data, sandbox=sandbox))
        access, pairs = Access(home / "code/project", write, data / "runs/r1"), []
        for _ in range(repeats + 1):
            await asyncio.sleep(pause)
            began = time.perf_counter()
            assert (ran := await shell.run("true", access, timeout=60)).exit_code == 0, ran
            ours = time.perf_counter() - began
            await asyncio.sleep(pause)
            began = time.perf_counter()
            subprocess.run(BARE.split(), check=True)
            pairs.append((ours * 1000, (time.perf_counter() - began) * 1000))
        await asyncio.sleep(1.5)
    ours, bare = map(statistics.median, zip(*pairs[1:], strict=True))
    print(f"| {label} | {pairs[0][0]:.0f} ms | {ours:.1f} ms | {bare:.1f} ms | {ours / bare:.1f} |", flush=True)


def cpu_ms(process):
    """Of the process and all that it has started. Supervisors live on, so `getrusage` would miss their commands."""
    ticks = sum(map(int, Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:15]))
    children = (child for it in Path(f"/proc/{process}/task").glob("*/children") for child in it.read_text().split())
    return ticks * 1000 / os.sysconf("SC_CLK_TCK") + sum(map(cpu_ms, children))


async def measure_logging(label, command, times=1):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        os.environ["HOME"] = str(home := Path(scratch).resolve())
        shell, costs = Shell(Settings(home=home / "data", sandbox="bubblewrap", sandbox_read=[sys.prefix])), ([], [])
        for turn in range(10):
            (workspace := home / "project").mkdir()
            (workspace / "test_many.py").write_text(TESTS)
            access = Access(workspace, touch_log=home / f"touches-{turn}" if turn % 2 else None)
            began = cpu_ms(os.getpid())
            for _ in range(times):
                assert (ran := await shell.run(command, access, timeout=600)).exit_code == 0, ran
            costs[turn % 2].append((cpu_ms(os.getpid()) - began) / times)
            shutil.rmtree(workspace)
    without, logged = map(statistics.median, costs)
    print(f"| {label} | {without:,.0f} ms | {logged:,.0f} ms |", flush=True)


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=200)
    repeats = parser.parse_args().repeats
    kept = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
    os.environ.clear()
    os.environ.update(kept)
    print("| Case | First | Later | Bare bubblewrap | Ratio |\n|---|---|---|---|---|")
    await measure("One after another", repeats=repeats)
    await measure("With 100,000 files in the home folder", repeats=repeats, files=100_000)
    await measure("After a pause, as in a chat", repeats=repeats // 10, pause=1.1)
    await measure("In a `read_only` stage", repeats=repeats, write=False)
    await measure("Under Landlock", repeats=repeats // 4, sandbox="landlock")
    print("\n| Command | CPU without the log | With it |\n|---|---|---|")
    await measure_logging("`true`", "true", times=repeats // 4)
    pytest = f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest"
    await measure_logging("pytest, with 200 tests that each write a file", pytest)
    await measure_logging("A loop that writes 20,000 files", "for n in {1..20000}; do echo > $n; done")


if __name__ == "__main__":
    asyncio.run(main())
