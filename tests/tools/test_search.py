import asyncio
import os
import re
from dataclasses import replace

import psutil
import pytest

from handrail.tools import search_files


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
    monkeypatch.setattr(search_files, "SECONDS", 0.5)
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
    monkeypatch.setattr(search_files, "MAX_MATCHES", 2)
    monkeypatch.setattr(search_files, "MAX_FILE_BYTES", 5000)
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


async def test_a_pattern_cannot_probe_a_secret(bench, workspace):
    (workspace / "f").write_text("KEY=fake-key-1")
    bench.allow(masked={"KEY": "fake-key-1"})
    assert await bench.call("search_files", pattern="KEY=f") == "(no matches)"


@pytest.mark.parametrize(
    ("glob", "found"),
    [("*.py", "a.py src/b.py"), ("src/*.{py,ts}", "src/b.py src/c.ts"), ("!*.py", "src/c.ts"), ("*.rs", "(no")],
)
async def test_a_glob_picks_the_files(bench, workspace, glob, found):
    (workspace / "src").mkdir()
    for name in ("a.py", "src/b.py", "src/c.ts"):
        (workspace / name).write_text("hit")
    lines = (await bench.call("search_files", pattern="hit", glob=glob)).splitlines()
    assert [re.split("[: ]", line)[0] for line in lines] == found.split()


async def test_context_lines_are_shown_once(bench, workspace):
    (workspace / "f").write_text("hit\nb\nhit\nd\ne\nf\nhit\n")
    found = await bench.call("search_files", pattern="hit", context=1)
    assert found.split("\n") == ["f:1: hit", "f:2- b", "f:3: hit", "f:4- d", "--", "f:6- f", "f:7: hit"]


@pytest.mark.parametrize(("tool", "given"), [("search_files", {"pattern": "hit"}), ("list_files", {})])
async def test_a_result_fits_a_small_window(bench, workspace, tool, given):
    for number in range(100):
        (workspace / f"a-file-with-a-long-name-{number}").write_text("hit")
    bench.caller = replace(bench.caller, result_bytes=1000)
    found = await bench.call(tool, **given)
    assert len(found.encode()) <= 1000 and "cut" in found.splitlines()[-1]


async def test_a_stage_gets_no_partial_search(bench, workspace, monkeypatch):
    monkeypatch.setattr(search_files, "MAX_FILE_BYTES", 5)
    (workspace / "big").write_text("hit hit")
    bench.caller = None
    assert "big" in str(await bench.error("search_files", pattern="hit"))


async def test_a_line_that_is_not_utf8_is_shown_to_a_model_and_fails_a_stage(bench, workspace):
    (workspace / "f").write_bytes(b"caf\xe9")
    assert await bench.call("search_files", pattern="caf") == "f:1: caf\ufffd"
    bench.caller = None
    assert (await bench.error("search_files", pattern="caf")).code == "encoding"
