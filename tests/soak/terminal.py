"""Takes a job to its end with `run`, `resume` and `answer`, each in a process of its own that a mishap may strike."""

import asyncio
import json
import random
import time

from tests.soak.jobs import ChatJob, EngineJob
from tests.soak.mishaps import FullDisk, Kill

MOST_STARTS = 60
LINES = (0, 1, 1, 2, 2, 2, 3, 3, 4, 5)
DONE, WAITING = 0, 3


async def kill_commands(rig, seed, counts):
    await _trial(rig, seed, counts, Kill)


async def fill_commands(rig, seed, counts):
    await _trial(rig, seed, counts, FullDisk)


async def _trial(rig, seed, counts, mishap):
    dice = random.Random(seed)
    await finish(rig, (ChatJob, EngineJob)[seed % 2](rig, dice), mishap(rig, dice, counts), counts)


async def finish(rig, job, mishap, counts):
    dice, log, arguments = job.dice, [], ["run", "job", "Do it.", "--conversation", "c1"]
    for starts in range(MOST_STARTS):
        moment = (dice.choice(LINES), dice.random()) if starts < mishap.most and dice.random() < 0.9 else None
        status, out, said = await asyncio.to_thread(_live, rig, arguments, mishap, moment)
        assert_no_fault(rig, said)
        before, (snapshot, log) = log, await stored(rig)
        assert log[: len(before)] == before, "The log has lost events."
        assert not snapshot["busy"]
        if status in (DONE, WAITING):
            assert json.loads(out) | {"artifacts": []} == snapshot | {"artifacts": []}, (
                "What was printed is not stored."
            )
        else:
            assert mishap.explains(status, said), (status, said)
            counts[f"struck after: {landmark(log, before)}"] += 1
        if status == DONE:
            return job.judge(counts)
        if status == WAITING:
            request = dice.choice(snapshot["requests"])
            arguments = ["answer", "c1", job.answer(request).get("text", "--approve"), "--request", request["id"]]
        elif snapshot["run_id"]:
            arguments = ["resume", "c1"]
    raise AssertionError("The job does not end.")


def _live(rig, arguments, mishap, moment):
    """The moment is so many lines of progress in, and then a share of the time that a line has taken."""
    begun, said = time.monotonic(), ""
    with rig.spawn(*arguments, "--json") as process:
        try:
            if moment:
                lines, share = moment
                said = "".join(process.stderr.readline() for _ in range(lines))
                time.sleep(share * ((time.monotonic() - begun) / (lines + 1) if lines else 0.5))
                mishap.strike(process)
            out, rest = process.communicate(timeout=240)
        finally:
            process.kill()
            mishap.mend()
    return process.returncode, out, said + rest


async def stored(rig):
    async with rig.open() as handrail:
        if not await handrail.store.catalogue.conversations():
            return {"busy": False, "run_id": None}, []
        return (await handrail.snapshot("c1")).model_dump(mode="json"), await handrail.events("c1")


def landmark(log, before):
    if len(log) == len(before):
        return "nothing new"
    return log[-1].data.get("step", log[-1].type)


def assert_no_fault(rig, said):
    faults = rig.home / "handrail.log"
    said += faults.read_text() if faults.exists() else ""
    assert "Traceback" not in said and "fault of its own" not in said, said[-3000:]
