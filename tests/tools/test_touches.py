import os
from pathlib import Path

import pytest

from handrail.workspace.touches import read_touches


@pytest.fixture
def log(bench, tmp_path):
    bench.allow(touch_log=tmp_path / "touches")
    return bench.access.touch_log


def touched(log, workspace):
    touches = read_touches(log)
    assert touches.ended_ns is not None
    return None if touches.paths is None else {path.removeprefix(f"{workspace}/") for path in touches.paths}


@pytest.mark.parametrize("confined_user", [False, True])
async def test_write_file_logs_its_new_folders_its_draft_and_its_real_target(
    bench, log, workspace, monkeypatch, confined_user
):
    (workspace / "real").mkdir()
    (workspace / "link").symlink_to("real")
    bench.allow(confined=confined_user)
    seen, replace = [], os.replace

    def replace_and_look(draft, *more, **named):
        seen.append((Path(draft).name, read_touches(log)))
        replace(draft, *more, **named)

    monkeypatch.setattr(os, "replace", replace_and_look)
    await bench.call("write_file", path="link/a/b/c.txt", content="new")
    [(draft, before)] = seen
    assert touched(log, workspace) == {"real/a", "real/a/b", "real/a/b/c.txt", f"real/a/b/{draft}"}
    assert before == (read_touches(log).paths, None)


async def test_edit_file_logs_the_file_that_a_link_leads_to(bench, log, workspace):
    (workspace / "a.txt").write_text("one")
    (workspace / "link").symlink_to("a.txt")
    await bench.call("edit_file", path="link", old="one", new="two")
    assert {path for path in touched(log, workspace) if not path.startswith(".draft-handrail-")} == {"a.txt"}


@pytest.mark.parametrize("path", ["a.txt", "missing.txt", "../outside.txt"])
async def test_a_refused_edit_is_known_to_have_written_nothing(bench, log, workspace, path):
    (workspace / "a.txt").write_text("one")
    await bench.error("edit_file", path=path, old="absent", new="two")
    assert touched(log, workspace) == set()


async def test_what_a_command_outside_the_sandbox_wrote_is_not_known(confined, log, workspace):
    await confined.output("touch a", unsandboxed=True)
    assert touched(log, workspace) is None
