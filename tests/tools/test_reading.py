import os
import re
from dataclasses import replace

import pytest

from handrail.tools import read_file
from handrail.tools.tool import PAGE_BYTES


@pytest.mark.parametrize("data", [b"a\nb\n", b"a\r\nb\r\n", b"\xef\xbb\xbfa\r\nb\r\n", b"a\rb\r"])
async def test_however_a_file_was_saved_it_reads_the_same(bench, workspace, data):
    (workspace / "f").write_bytes(data)
    assert await bench.call("read_file", path="f") == "1\ta\n2\tb\n"


@pytest.mark.parametrize("room", [36_000, 2000])
async def test_pages_fit_a_result_and_add_up_to_the_file(bench, workspace, room):
    bench.caller = replace(bench.caller, result_bytes=room)
    text = "".join(f"{number} {'x价'[number % 2] * (number % 90)}\n" for number in range(1500))
    (workspace / "f").write_text(text)
    pages, offset = [], 1
    while offset:
        page = await bench.call("read_file", path="f", offset=offset)
        assert len(page.encode()) <= room
        more = re.search(r"\[Lines .* offset (\d+)\.\]$", page)
        pages.append(page[: more.start()] if more else page)
        offset = more and int(more[1])
    assert len(pages) > 2
    assert "".join(pages) == "".join(f"{n}\t{line}" for n, line in enumerate(text.splitlines(True), 1))


async def test_offset_and_limit(bench, workspace):
    (workspace / "f").write_text("a\nb\nc")
    assert (await bench.call("read_file", path="f", offset=2, limit=1)).startswith("2\tb\n[Lines 2 to 2.")
    assert await bench.call("read_file", path="f", offset=2, limit=2) == "2\tb\n3\tc"
    assert "ends at line 3" in str(await bench.error("read_file", path="f", offset=4))


async def test_a_very_long_line_is_cut_and_still_counts_as_one(bench, workspace):
    (workspace / "f").write_text("x" * (PAGE_BYTES - 2 + 70_000) + "\nnext\n")
    assert "70,000 more characters" in await bench.call("read_file", path="f")
    assert await bench.call("read_file", path="f", offset=2) == "2\tnext\n"


async def test_what_is_not_a_text_file_is_refused_by_name(bench, workspace):
    (workspace / "image").write_bytes(b"\x89PNG\0\0")
    (workspace / "wide").write_text("hello", "utf-16")
    os.mkfifo(workspace / "pipe")
    for path, cause in {"image": "binary", "wide": "UTF-16", "pipe": "pipe", ".": "folder"}.items():
        assert cause in str(await bench.error("read_file", path=path))


async def test_empty_files_stray_bytes_and_secrets(bench, workspace):
    (workspace / "empty").touch()
    (workspace / "f").write_bytes(b"caf\xe9 hunter2")
    bench.allow(secrets={"WORD": "hunter2"})
    assert await bench.call("read_file", path="empty") == "(empty file)"
    line, notice = (await bench.call("read_file", path="f")).split("\n")
    assert line == "1\tcaf\ufffd [secret:WORD]"
    assert "not UTF-8" in notice and "lossy" in notice


async def test_a_guided_model_gets_no_line_numbers(bench, workspace):
    (workspace / "f").write_text("a\nb\n")
    bench.caller = replace(bench.caller, guided=True)
    assert await bench.call("read_file", path="f") == "a\nb\n"


async def test_a_file_too_large_to_hold_is_still_paged_and_masked(bench, workspace, monkeypatch):
    monkeypatch.setattr(read_file, "MAX_DOCUMENT_BYTES", 20)
    (workspace / "f").write_bytes(b"\xef\xbb\xbfa hunter2\r\n" + b"x" * 50 + b"\r\nend")
    bench.allow(secrets={"WORD": "hunter2"})
    outcome = await bench.outcome("read_file", path="f")
    assert outcome.text.startswith(f"1\ta [secret:WORD]\n2\t{'x' * 20}[… 30 more") and outcome.seen is None


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("utils.py", "src/utils.py"),
        ("src/util.py", "src/utils.py"),
        ("readme.md", "README.md"),
        ("web/app.js", "web/app.tsx"),
        ("sorc", "src/"),
    ],
)
async def test_a_wrong_name_gets_the_near_ones(bench, workspace, given, meant):
    for name in ("src/utils.py", "README.md", "web/app.tsx"):
        (workspace / name).parent.mkdir(exist_ok=True)
        (workspace / name).touch()
    if (workspace / given).exists():
        pytest.skip("This file system ignores case")
    others = {"read_file": {}, "list_files": {}, "search_files": {"pattern": "a"}, "edit_file": {"old": "a", "new": ""}}
    for tool, more in others.items():
        assert str(await bench.error(tool, path=given, **more)).endswith(f"Did you mean {meant}?")
    assert "list_files" in str(await bench.error("read_file", path="nothing-like-it"))
