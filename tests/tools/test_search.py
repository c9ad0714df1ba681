import asyncio
import os

import psutil
import pytest

from handrail.tools import search


async def test_matches_come_with_file_and_line(bench, workspace):
    (workspace / "a.txt").write_bytes("\ufeff价格 1\r\nno\r\n价格 2\r\n".encode())
    (workspace / "image").write_bytes("价格 3\n\0".encode())
    (workspace / "x.log").write_text("价格 4")
    (workspace / ".gitignore").write_text("*.log")
    os.mkfifo(workspace / "pipe")
    assert await bench.call("search_files", pattern=r"^价格 \d$") == "a.txt:1: 价格 1\na.txt:3: 价格 2"
    assert await bench.call("search_files", pattern="价格", path="x.log") == "x.log:1: 价格 4"


@pytest.mark.parametrize("pattern", ["(", "a{99999999999999999999}", "(" * 5000], ids=["open", "count", "deep"])
async def test_a_bad_pattern_is_explained(bench, pattern):
    error = await bench.error("search_files", pattern=pattern)
    assert error.code == "bad_arguments"
    assert "Traceback" not in str(error)


async def test_a_slow_pattern_is_stopped_and_keeps_what_it_found(bench, workspace, monkeypatch):
    monkeypatch.setattr(search, "SECONDS", 0.5)
    (workspace / "f").write_text("aa\n" + "a" * 60 + "!\n")
    outcome = await bench.outcome("search_files", pattern="^(a+)+$")
    assert outcome.error == "timeout"
    assert outcome.text.startswith("f:1: aa\n[Stopped")


async def test_cancelling_ends_the_matcher(bench, workspace):
    (workspace / "f").write_text("a" * 60 + "!\n")
    before = set(psutil.Process().children())
    task = asyncio.create_task(bench.call("search_files", pattern="^(a+)+$"))
    while not (started := set(psutil.Process().children()) - before):
        await asyncio.sleep(0.01)
    task.cancel()
    await asyncio.wait([task])
    assert not any(process.is_running() for process in started)


async def test_every_cut_is_reported(bench, workspace, monkeypatch):
    monkeypatch.setattr(search, "MAX_MATCHES", 2)
    monkeypatch.setattr(search, "MAX_FILE_BYTES", 5000)
    (workspace / "big").write_text("hit\n" * 2000)
    (workspace / "long").write_text("x" * 2000 + "hit" + "x" * 2000 + "\nhit\nhit\n")
    excerpt, second, skipped, cut = (await bench.call("search_files", pattern="hit")).splitlines()
    assert "xhitx" in excerpt and len(excerpt) < 400
    assert second == "long:2: hit"
    assert "big" in skipped
    assert "cut short" in cut


async def test_an_excerpt_does_not_split_a_secret(bench, workspace):
    (workspace / "f").write_text("hit" + "." * 293 + "hunter2" + "." * 50)
    bench.allow(secrets={"WORD": "hunter2"})
    assert "hun" not in await bench.call("search_files", pattern="hit")
