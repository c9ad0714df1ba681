import asyncio
import json
import os
import resource
import signal
import subprocess
import time
from itertools import count

import pytest

from handrail.base.settings import load_settings
from handrail.runtime.handrail import Handrail
from tests.support.dying import STRIDE, forked
from tests.support.rig import COMMAND, passes, rejects, report, role_of, stage, stages_of
from tests.support.scripted import call, calls, say


def agent(seen):
    """Decides from what it is sent, as a real model would. Told that a command may have run, it does not repeat it."""
    if role_of(seen) == "reviewer":
        return passes() if "Second try." in seen.text or "stage b" in seen.text else rejects("Not yet.")
    steps = [
        calls(call("run_command", command="echo one >> lines"), call("run_command", command="echo two >> lines")),
        report("First try."),
        report("Second try."),
        call("run_command", command="echo three >> lines"),
        report("Last."),
        say("Finished."),
    ]
    return steps[sum(message.role == "assistant" for message in seen.messages)]


async def stored(folder):
    async with Handrail(load_settings(folder / "home")) as handrail:
        await handrail.create(folder / "work", "c1")
        return await handrail.snapshot("c1"), await handrail.events("c1")


async def test_resume_finishes_a_run_that_was_killed_at_any_point(rig, tmp_path):
    source = rig.workflow(stage("a", "b", review=True), stage("b", review=True, approve=True, checks=["true"]))
    rig.model.script = agent
    start = ("run", str(source), "--conversation", "c1", "--approve", "b")
    for point in count(0, STRIDE):
        folder = tmp_path / f"point-{point}"
        (folder / "work").mkdir(parents=True)
        if (ending := forked(folder, *start, point=point)) == 0:
            break
        assert ending == -signal.SIGKILL
        killed, before = await stored(folder)
        assert not killed.busy
        assert forked(folder, *(("resume", "c1") if killed.run_id else start)) == 0, point
        done, after = await stored(folder)
        assert after[: len(before)] == before
        assert stages_of(done) == ["a", "b"] and done.review.rejections == 0
        lines = (folder / "work/lines").read_text().split()
        unknown = [event for event in after if event.data.get("error") == "interrupted"]
        assert len(set(lines)) == len(lines) >= 3 - len(unknown) and len(unknown) <= 1, point
        assert sum(event.data.get("step") == "reviewed" for event in after) == 3
    assert point > 60 and not rig.model.refused


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("how", ["kill", "ctrl-c", "stop"])
def test_a_command_that_was_cut_short_is_reported_and_not_repeated(rig, how):
    rig.workflow(stage("a"))
    rig.script(call("run_command", command="echo once >> lines; sleep 100"), report())
    process = rig.spawn("run", "job", "--conversation", "c1", "--json")
    try:
        wait_for((rig.workspace / "lines").exists)
        if how == "stop":
            held = rig.cli("resume", "c1")
            assert held.returncode == 2 and f"process {process.pid}" in held.stderr
            assert rig.json("stop", "c1")["reason"] == "cancelled"
        else:
            process.send_signal(signal.SIGKILL if how == "kill" else signal.SIGINT)
        out, _ = process.communicate(timeout=60)
    finally:
        process.kill()
    if how != "kill":
        assert (process.returncode, json.loads(out)["reason"]) == (1, "cancelled" if how == "stop" else "paused")
    assert rig.json("resume", "c1")["status"] == "done"
    assert "may already have happened" in rig.model.requests[1].text
    assert (rig.workspace / "lines").read_text() == "once\n"


def test_a_full_disk_gives_one_sentence_and_a_run_that_can_be_resumed(rig):
    def run_with_room(size):
        ran = subprocess.run(
            [*COMMAND, "run", "job", "--conversation", "c1"],
            cwd=rig.workspace,
            env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        )
        assert ran.returncode == 1 and "Traceback" not in ran.stderr and "free space" in ran.stderr.splitlines()[-1]
        return ran.stderr

    rig.workflow(stage("a"))
    (rig.workspace / "big").write_text("words " * 2000)
    rig.script(*(call("read_file", path="big", limit=1 + n) for n in range(15)), report())
    asyncio.run(rig.send(None))
    assert run_with_room(40_000).endswith("No run was started.\n") and not rig.model.requests
    assert "handrail resume c1" in run_with_room(400_000) and rig.model.requests
    assert rig.json("resume", "c1")["status"] == "done"
