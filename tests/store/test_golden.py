"""Logs that earlier versions wrote must go on opening. Add a folder for each new format; never edit one."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from handrail.base.events import FACTS
from handrail.base.settings import load_settings
from handrail.insight.replay.rules import replay
from handrail.runtime.handrail import Handrail

GOLDEN = sorted((Path(__file__).parent / "golden").iterdir())
CHANGED_RULES = {"1": (98, "final review")}
"""Where today's rules differ on purpose. In log 1, passing the last stage by hand skipped the final review."""


def holds(now, then):
    """Fields may be added, and nothing else may change."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("folder", GOLDEN, ids=lambda folder: folder.name)
async def test_a_stored_log_reads_as_it_did(folder, home):
    with closing(sqlite3.connect(home / "handrail.db")) as db:
        db.executescript((folder / "database.sql").read_text("utf-8"))
    async with Handrail(load_settings()) as handrail:
        snapshot = (await handrail.snapshot("c1")).model_dump(mode="json")
        events = [event.model_dump(mode="json") for event in await handrail.events("c1")]
        replayed = replay(await handrail.store.events("c1"))
    found = replayed.difference
    assert (found and (found.seq, found.stage)) == CHANGED_RULES.get(folder.name) and replayed.checked
    assert holds(snapshot, json.loads((folder / "snapshot.json").read_text("utf-8")))
    assert holds(events, [json.loads(line) for line in (folder / "events.jsonl").read_text("utf-8").splitlines()])


def test_every_type_of_event_is_in_a_stored_log():
    stored = "".join((folder / "database.sql").read_text("utf-8") for folder in GOLDEN)
    assert [name for name in FACTS if f",'{name}'," not in stored] == []
