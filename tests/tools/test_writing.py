import asyncio
import contextlib
import errno
import os

import pytest

from handrail.tools import textfile
from handrail.tools.masked_file import without_numbers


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
    monkeypatch.setattr(textfile, "MAX_DOCUMENT_BYTES", 100)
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


async def shown(bench, path="f"):
    return without_numbers(await bench.call("read_file", path=path))


async def test_a_file_is_replaced_only_once_all_of_it_was_seen(bench, workspace):
    async def refusal():
        error = await bench.error("write_file", path="./f", content="new")
        assert (workspace / "f").read_text() == "a\nb\nc\n" and "read_file" in str(error)
        return str(error)

    (workspace / "f").write_text("a\nb\nc\n")
    assert "not read" in await refusal()
    await bench.call("edit_file", path="f", old="a", new="a")
    assert "not read" in await refusal()
    for offset in (3, 1):
        await bench.call("read_file", path="f", offset=offset, limit=1)
        assert "not seen" in await refusal()
    await bench.call("read_file", path="f", offset=2, limit=1)
    await bench.call("edit_file", path="f", old="b", new="own edit")
    await bench.call("write_file", path="f", content="new")


async def test_an_edit_does_not_hide_a_users_change(bench, workspace):
    await bench.call("write_file", path="f", content="a\n")
    (workspace / "f").write_text("a\ntheirs\n")
    await bench.call("edit_file", path="f", old="a", new="b")
    assert "has changed" in str(await bench.error("write_file", path="f", content="c\n"))


async def test_a_line_that_was_cut_was_not_seen(bench, workspace):
    (workspace / "f").write_text("x" * 50_000)
    await bench.call("read_file", path="f")
    assert (await bench.error("write_file", path="f", content="x")).code == "not_read"


@pytest.mark.parametrize("old", ["", "new"])
async def test_where_nothing_can_be_lost_no_read_is_needed(bench, workspace, old):
    (workspace / "f").write_text(old)
    await bench.call("write_file", path="f", content="new")
    assert (workspace / "f").read_text() == "new"


async def test_a_save_during_the_write_wins(bench, workspace, monkeypatch):
    await bench.call("write_file", path="f", content="old")
    monkeypatch.setattr(os, "fsync", lambda descriptor: (workspace / "f").write_text("theirs"))
    assert (await bench.error("edit_file", path="f", old="old", new="new")).code == "not_read"
    assert [path.read_text() for path in workspace.iterdir()] == ["theirs"]


@pytest.mark.parametrize("only", ["threads", "processes"])
async def test_either_lock_keeps_simultaneous_edits(bench, workspace, monkeypatch, only):
    if only == "threads":
        monkeypatch.setattr(textfile, "_LOCK_SECONDS", 0)
    else:
        monkeypatch.setattr(textfile, "_LOCKS", [contextlib.nullcontext()])
    (workspace / "f").write_text("".join(f"old{number}.\n" for number in range(20)))
    await asyncio.gather(*(bench.call("edit_file", path="f", old=f"old{number}.", new="new") for number in range(20)))
    assert (workspace / "f").read_text() == "new\n" * 20


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"a\r\nb\r\n", b"a\r\nb\r\nc\r\n"),
        (b"\xef\xbb\xbf\xc3\xa9\r\n", b"\xef\xbb\xbf\xc3\xa9\r\nc\r\n"),
        (b"a\n\r\nb\r\n\nz\r\n", b"a\n\r\nb\r\n\nz\r\nc\r\n"),
        (b"a\rb\r", b"a\rb\rc\r"),
        (b"a\x0cb\xe2\x80\xa8\n", b"a\x0cb\xe2\x80\xa8\nc\n"),
    ],
)
async def test_a_write_back_keeps_how_the_file_was_saved(bench, workspace, before, after):
    (workspace / "f").write_bytes(before)
    await bench.call("write_file", path="f", content=await shown(bench) + "\nc\n")
    assert (workspace / "f").read_bytes() == after


async def test_a_file_that_is_not_utf8_can_be_edited_and_not_replaced(bench, workspace):
    (workspace / "f").write_bytes(b"a\r\ncaf\xe9\r\n")
    assert "lossy" in await bench.call("read_file", path="f", limit=1)
    await bench.call("read_file", path="f")
    assert "edit_file" in str(await bench.error("write_file", path="f", content="b\ncaf\ufffd\n"))
    await bench.call("edit_file", path="f", old="a\n", new="b\nc\n")
    assert (workspace / "f").read_bytes() == b"b\r\nc\r\ncaf\xe9\r\n"


async def test_line_numbers_are_not_written_back(bench, workspace):
    (workspace / "f").write_text("a\nb\n")
    page = await bench.call("read_file", path="f")
    assert "line numbers" in str(await bench.error("write_file", path="f", content=f"{page}3\tc\n"))
    assert "line numbers" in str(await bench.error("edit_file", path="f", old=page, new=""))
    await bench.call("write_file", path="table.tsv", content=page)


async def test_replace_all(bench, workspace):
    (workspace / "f").write_bytes(b"x\r\naaa\r\nb aa\n")
    assert "replace_all" in str(await bench.error("edit_file", path="f", old="aa", new="1\n2"))
    said = await bench.call("edit_file", path="f", old="aa", new="1\n2", replace_all=True)
    assert said == "Edited f in 2 places, first at line 2."
    assert (workspace / "f").read_bytes() == b"x\r\n1\r\n2a\r\nb 1\n2\n"


async def test_a_miss_points_to_the_closest_line(bench, workspace):
    (workspace / "f").write_text("def f():\n\treturn total + 1\n")
    assert "line 2" in str(await bench.error("edit_file", path="f", old="    return total+1", new=""))


@pytest.fixture
def keyed(bench, workspace):
    bench.allow(masked={"KEY": "fake-key-1", "PEM": "fake-line-1\nfake-line-2"})
    (workspace / "f").write_text("KEY=fake-key-1\nfake-line-1\nfake-line-2\n")
    return workspace / "f"


async def test_secrets_survive_a_write_back(bench, keyed):
    before, text = keyed.read_text(), await shown(bench)
    assert "fake" not in text
    await bench.call("write_file", path="f", content=f"first\n{text}\n")
    assert keyed.read_text() == f"first\n{before}"


@pytest.mark.parametrize("line", ["", "KEY=your-key", "KEY=[secret:OTHER]"])
async def test_a_write_that_would_lose_a_secret_is_refused(bench, keyed, line):
    before, text = keyed.read_text(), await shown(bench)
    error = await bench.error("write_file", path="f", content=text.replace("KEY=[secret:KEY]", line))
    assert "[secret:KEY]" in str(error) and keyed.read_text() == before


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("KEY=[secret:KEY]", "export K=[secret:KEY]", "export K=fake-key-1"),
        ("KEY", "TOKEN", "TOKEN=fake-key-1"),
        ("[secret:KEY]", "os.environ", "KEY=os.environ"),
    ],
)
async def test_an_edit_takes_a_placeholder_for_its_secret(bench, keyed, old, new, line):
    await bench.call("edit_file", path="f", old=old, new=new, replace_all=True)
    assert keyed.read_text() == f"{line}\nfake-line-1\nfake-line-2\n"


async def test_an_edit_cannot_reach_into_a_secret_or_swap_it_for_a_placeholder(bench, keyed):
    assert (await bench.error("edit_file", path="f", old="KEY=fake-", new="")).code == "no_match"
    assert (await bench.error("edit_file", path="f", old="[secret:KEY]", new="[secret:OTHER]")).code == "secret"


async def test_a_secret_is_not_copied_to_another_file(bench, keyed, workspace):
    assert "as text" in await bench.call("write_file", path="notes", content="It has [secret:KEY].")
    await bench.call("edit_file", path="notes", old="has [secret:KEY]", new="had [secret:KEY]")
    assert (workspace / "notes").read_text() == "It had [secret:KEY]."


async def test_a_file_with_a_secret_and_its_placeholder_can_only_be_edited(bench, keyed):
    keyed.write_text("real fake-key-1\nshown as [secret:KEY]\n")
    assert "edit_file" in str(await bench.error("write_file", path="f", content=await shown(bench)))
    await bench.call("edit_file", path="f", old="as [secret:KEY]", new="like [secret:KEY]")
    assert keyed.read_text() == "real fake-key-1\nshown like [secret:KEY]\n"


async def test_line_numbers_in_the_new_text_are_not_written(bench, workspace):
    (workspace / "a.txt").write_text("1\tone\ntwo\nthree\n")
    error = await bench.error("edit_file", path="a.txt", old="two\nthree", new="2\tTWO\n3\tTHREE")
    assert "line numbers" in str(error)
    await bench.call("edit_file", path="a.txt", old="1\tone", new="1\tONE")
    assert (workspace / "a.txt").read_text() == "1\tONE\ntwo\nthree\n"
