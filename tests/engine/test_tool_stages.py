"""A `tool` stage gets all of a tool's data, with nothing added for a model, or it fails."""

import pytest

from tests.support.engine import engine

ROWS = "".join(f"{number},{'x' * 20}\n" for number in range(5000))
KEY = "fake-4fj29dk30sl2a9"


def copy(rig, source, target, *between, **args):
    rig.workflow(
        engine(
            "tool", "read", between[0]["id"] if between else "write", tool="read_file", args={"path": source, **args}
        ),
        *between,
        engine("tool", "write", tool="write_file", args={"path": target}, with_={"content": "steps.read.output.text"}),
    )


@pytest.mark.parametrize(("args", "rows"), [({}, slice(None)), ({"offset": 3, "limit": 2}, slice(2, 4))])
async def test_a_copy_has_the_rows_and_nothing_else(rig, args, rows):
    (rig.workspace / "rows.csv").write_text(ROWS)
    (rig.workspace / "copy.csv").write_text("from the last run")
    copy(rig, "rows.csv", "copy.csv", **args)
    assert (await rig.start()).status == "done"
    assert (rig.workspace / "copy.csv").read_text().splitlines() == ROWS.splitlines()[rows]


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("big", ROWS.encode() * 9, "1,000,000 bytes"),
        ("latin", b"caf\xe9\n", "not UTF-8"),
        ("keys", KEY.encode(), "[secret:METRICS_TOKEN], and not the secret"),
    ],
    ids=["too large", "lossy", "masked"],
)
async def test_a_copy_that_would_not_be_true_fails(rig, name, data, cause, monkeypatch):
    monkeypatch.setenv("HANDRAIL_METRICS_TOKEN", KEY)
    (rig.workspace / name).write_bytes(data)
    copy(rig, name, "copy")
    snapshot = await rig.start()
    assert snapshot.status == "failed" and cause in snapshot.detail
    assert not (rig.workspace / "copy").exists()


@pytest.mark.parametrize(
    ("name", "data", "args", "copied"),
    [
        ("rows", b"a\r\nb\nc\rd", {}, b"a\r\nb\nc\rd"),
        ("rows", b"a\nb", {}, b"a\nb"),
        ("rows", b"a\r\nb\r\nc\r\nd\r\n", {"offset": 2, "limit": 2}, b"b\r\nc"),
        ("rows", b"a\rb\r" + b"c\r" * 5_000_000, {"limit": 2}, b"a\rb"),
        (".env", f"API_KEY={KEY}".encode(), {}, f"API_KEY={KEY}".encode()),
    ],
    ids=["mixed", "LF", "some lines", "huge", "secret"],
)
async def test_a_copy_has_the_sources_line_ends_and_values(rig, name, data, args, copied):
    (rig.workspace / name).write_bytes(data)
    (rig.workspace / "copy").write_bytes(b"from\r\nthe last run\r\n")
    copy(rig, name, "copy", **args)
    assert (await rig.start()).status == "done" and (rig.workspace / "copy").read_bytes() == copied


async def test_a_write_back_keeps_secrets_and_line_ends(rig):
    (rig.workspace / ".env").write_bytes(data := f"API_KEY={KEY}\r\nDEBUG=true".encode())
    copy(rig, ".env", ".env")
    assert (await rig.start()).status == "done"
    assert (rig.workspace / ".env").read_bytes() == data


@pytest.mark.parametrize(("approve", "status", "left"), [(False, "failed", "one\nmine"), (True, "done", "one")])
async def test_a_write_back_over_a_newer_edit_is_put_to_a_person(rig, approve, status, left):
    rig.grant_all = True
    (notes := rig.workspace / "notes").write_text("one")
    copy(rig, "notes", "./notes", engine("human", "ask", "write"))
    waiting = await rig.start()
    notes.write_text("one\nmine")
    waiting = await rig.answer(waiting, approve=True)
    assert "has changed since" in waiting.requests[0].prompt and notes.read_text() == "one\nmine"
    assert ((await rig.answer(waiting, approve=approve)).status, notes.read_text()) == (status, left)


async def test_a_workflows_own_edit_is_no_newer_edit(rig):
    (rig.workspace / "notes").write_text("one")
    edit = engine("tool", "edit", "write", tool="edit_file", args={"path": "notes", "old": "one", "new": "two"})
    copy(rig, "notes", "notes", edit)
    assert (await rig.start()).status == "done" and (rig.workspace / "notes").read_text() == "one"


async def test_lists_and_searches_are_whole_or_empty(rig):
    for number in range(600):
        (rig.workspace / f"{number}.txt").write_text(f"{'x' * 400} hit\n")
    rig.workflow(
        engine("tool", "files", "hits", tool="list_files"),
        engine("tool", "hits", "none", tool="search_files", args={"pattern": "x hit"}),
        engine("tool", "none", "end", tool="search_files", args={"pattern": "absent$", "glob": "*.txt"}),
        engine("end", "end", with_={name: f"steps.{name}.output.text" for name in ("files", "hits", "none")}),
    )
    result = (await rig.start()).result
    assert result["files"].count(".txt") == result["hits"].count(f".txt:1: {'x' * 400} hit") == 600
    assert result["none"] == ""
