import os
import re

import pytest

from handrail.tools.reading import PAGE_CHARACTERS


@pytest.mark.parametrize("data", [b"a\nb\n", b"a\r\nb\r\n", b"\xef\xbb\xbfa\r\nb\r\n", b"a\rb\r"])
async def test_however_a_file_was_saved_it_reads_the_same(bench, workspace, data):
    (workspace / "f").write_bytes(data)
    assert await bench.call("read_file", path="f") == "a\nb\n"


async def test_pages_add_up_to_the_file(bench, workspace):
    text = "".join(f"{number} {'x' * (number % 90)}\n" for number in range(5000))
    (workspace / "f").write_text(text)
    pages, offset = [], 1
    while offset:
        page = await bench.call("read_file", path="f", offset=offset)
        more = re.search(r"\[Lines .* offset (\d+)\.\]$", page)
        pages.append(page[: more.start()] if more else page)
        offset = more and int(more[1])
    assert len(pages) > 2
    assert "".join(pages) == text


async def test_offset_and_limit(bench, workspace):
    (workspace / "f").write_text("a\nb\nc")
    assert (await bench.call("read_file", path="f", offset=2, limit=1)).startswith("b\n[Lines 2 to 2.")
    assert await bench.call("read_file", path="f", offset=2, limit=2) == "b\nc"
    assert "ends at line 3" in str(await bench.error("read_file", path="f", offset=4))


async def test_a_very_long_line_is_cut_and_still_counts_as_one(bench, workspace):
    (workspace / "f").write_text("x" * (PAGE_CHARACTERS + 70_000) + "\nnext\n")
    assert "70,000 more characters" in await bench.call("read_file", path="f")
    assert await bench.call("read_file", path="f", offset=2) == "next\n"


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
    assert await bench.call("read_file", path="f") == "caf\ufffd [secret:WORD]"
