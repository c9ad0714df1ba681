import os
import sys

import pytest

from handrail.tools import list_files, walk


def make(workspace, *names):
    for name in names:
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).touch()


async def test_ignore_files_mean_what_they_mean_to_git(bench, workspace, git):
    make(workspace, "x.log", "keep.log", "build/out", "top", "src/top", "src/a.log", "src/b.log", "src/gen/x", "gen/y")
    (workspace / ".gitignore").write_bytes(b"\xef\xbb\xbf*.log\r\n!keep.log\r\nbuild/\r\n/top\r\n!\r\nbad\\\n[z-a]\n")
    (workspace / "src/.gitignore").write_text("!b.log\ngen\n")
    expected = sorted(git("ls-files", "--cached", "--others", "--exclude-standard").split())
    assert (await bench.call("list_files")).split() == expected
    assert (await bench.call("list_files", path="src")).split() == [name for name in expected if name[:4] == "src/"]
    assert await bench.call("list_files", path="build") == "build/out"


async def test_caches_and_virtual_environments_are_passed_over(bench, workspace):
    make(workspace, "a.py", "__pycache__/a.pyc", "node_modules/x/i.js", "env/pyvenv.cfg", "env/lib/x.py")
    assert await bench.call("list_files") == "a.py\nenv/"


async def test_patterns(bench, workspace):
    make(workspace, "a.py", "b.md", "src/c.py", "src/deep/d.py")
    assert await bench.call("list_files", pattern="*.py") == "a.py\nsrc/c.py\nsrc/deep/d.py"
    assert await bench.call("list_files", pattern="src/*.py") == "src/c.py"
    assert await bench.call("list_files", path="src", pattern="deep/*") == "src/deep/d.py"
    assert await bench.call("list_files", pattern="*.rs") == "(no files)"
    assert (await bench.error("list_files", pattern="*a" * 30)).code == "bad_arguments"


@pytest.mark.parametrize(("module", "limit"), [(list_files, "MAX_LISTED"), (walk, "MAX_ENTRIES")])
async def test_a_cut_list_says_so_and_keeps_the_nearest(bench, workspace, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 3)
    make(workspace, "a/1", "a/2", "a/3", "z")
    *names, note = (await bench.call("list_files")).splitlines()
    assert names == ["a/1", "z"]
    assert "cut" in note


async def test_an_ignore_file_that_is_a_pipe_is_not_read(bench, workspace):
    os.mkfifo(workspace / ".gitignore")
    assert await bench.call("list_files") == ".gitignore"


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
async def test_odd_names_stay_on_one_line_and_can_be_encoded(bench, workspace):
    make(workspace, os.fsdecode(b"caf\xe9"), "two\nlines")
    assert await bench.call("list_files") == "caf\\xe9\ntwo\\nlines"
