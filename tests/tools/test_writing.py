import errno
import os

import pytest

from handrail.tools import changing


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\nb\nc\n", "b", "x\ny", b"a\nx\ny\nc\n"),
        (b"a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\nc\r\n"),
        (b"a\r\nb\r\nc", "\nb\n", "\n", b"a\r\nc"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n"),
        (b"a\rb\r", "a\nb", "x\ny", b"x\ry\r"),
        (b"a\nb\r\nc\n", "b", "x\ny", b"a\nx\r\ny\r\nc\n"),
        (b"\xef\xbb\xbfa\r\n", "a", "é", b"\xef\xbb\xbf\xc3\xa9\r\n"),
        (b"caf\xe9\nb\xff\n", "b", r"\1", b"caf\xe9\n\\1\xff\n"),
        (b"all", "all", "", b""),
    ],
)
async def test_an_edit_changes_only_the_match(bench, workspace, before, old, new, after):
    (workspace / "f").write_bytes(before)
    await bench.call("edit_file", path="f", old=old, new=new)
    assert (workspace / "f").read_bytes() == after


@pytest.mark.parametrize(
    ("before", "old", "new", "code"),
    [
        (b"a\n", "b", "x", "no_match"),
        (b"a\nb\na\n", "a", "x", "ambiguous"),
        (b"aaa", "aa", "x", "ambiguous"),
        (b"caf\xe9", "caf", "é", "encoding"),
        (b"a\0", "a", "x", "binary"),
        (b"a" + b"b" * 100, "a", "x", "too_large"),
    ],
)
async def test_a_refused_edit_changes_nothing(bench, workspace, monkeypatch, before, old, new, code):
    monkeypatch.setattr(changing, "MAX_DOCUMENT_BYTES", 100)
    (workspace / "f").write_bytes(before)
    assert (await bench.error("edit_file", path="f", old=old, new=new)).code == code
    assert (workspace / "f").read_bytes() == before


async def test_the_mode_and_a_link_survive(bench, workspace):
    (workspace / "run.sh").write_text("old")
    (workspace / "run.sh").chmod(0o750)
    (workspace / "link").symlink_to("run.sh")
    await bench.call("read_file", path="run.sh")
    await bench.call("write_file", path="link", content="new")
    await bench.call("edit_file", path="link", old="new", new="newer")
    assert (workspace / "link").is_symlink()
    assert (workspace / "run.sh").read_text() == "newer"
    assert (workspace / "run.sh").stat().st_mode & 0o777 == 0o750


async def test_a_full_disk_keeps_the_old_file_and_leaves_no_draft(bench, workspace, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (workspace / "f").write_text("old")
    await bench.call("read_file", path="f")
    monkeypatch.setattr(os, "fsync", full)
    assert "No space left" in str(await bench.error("write_file", path="f", content="new"))
    assert [(path.name, path.read_text()) for path in workspace.iterdir()] == [("f", "old")]


async def test_what_cannot_be_replaced(bench, workspace):
    (workspace / "locked").touch(0o444)
    os.mkfifo(workspace / "pipe")
    codes = {
        "locked": "read_only",
        "pipe": "not_a_file",
        ".": "not_a_file",
        "new/": "not_a_file",
        "locked/x": "not_found",
    }
    for path, code in codes.items():
        assert (await bench.error("write_file", path=path, content="x")).code == code
