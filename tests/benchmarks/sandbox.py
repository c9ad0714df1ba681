"""What a sandboxed `true` costs, beside bare bubblewrap. Run it with `make bench`.

The two take turns, timed on the wall clock. The home folder is made for the purpose, with three toolchains, three
caches and the workspace in it.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from handrail.base.settings import Settings
from handrail.tools.shell import Shell
from handrail.tools.tool import Access

BARE = "bwrap --unshare-all --die-with-parent --new-session --ro-bind / / --dev /dev --proc /proc true"
PLACES = (".pyenv/shims", ".nvm/versions", ".rustup/toolchains", ".cache/uv", ".npm/_cacache", ".cargo/registry")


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


if __name__ == "__main__":
    asyncio.run(main())
