import sqlite3
from contextlib import closing

import pytest

from handrail.base.errors import DamagedLogError
from tests.support.rig import report, stage

DAMAGE = {
    "not JSON": "UPDATE events SET data = '{' WHERE conversation_id = 'c1' AND seq = 5",
    "not text": "UPDATE events SET data = x'ff00' WHERE conversation_id = 'c1' AND seq = 5",
    "still valid": "UPDATE events SET data = replace(data, 'Do it', 'Do IT') WHERE conversation_id = 'c1'",
    "missing": "DELETE FROM events WHERE conversation_id = 'c1' AND seq = 5",
    "from the future": "UPDATE events SET version = 99 WHERE conversation_id = 'c1' AND seq = 5",
}


async def damaged(rig, statement):
    rig.workflow(stage("a"))
    for conversation in ("c1", "c2"):
        rig.script(report())
        await rig.start(conversation=conversation)
    with closing(sqlite3.connect(rig.home / "handrail.db")) as db, db:
        db.execute(statement)


@pytest.mark.parametrize("kind", DAMAGE)
async def test_a_damaged_log_is_an_error_that_names_its_conversation(rig, kind):
    await damaged(rig, DAMAGE[kind])
    with pytest.raises(DamagedLogError, match="conversation c1"):
        await rig.send("Hello?")
    assert (await rig.send("Hello?", "c2")).status == "done"


async def test_the_commands_report_damage_and_still_list_the_rest(rig):
    await damaged(rig, DAMAGE["not JSON"])
    ran = rig.cli("status", "c1")
    assert (ran.returncode, ran.stdout) == (1, "") and "c1" in ran.stderr
    assert {run["conversation_id"] for run in rig.json("runs")} == {"c1", "c2"}
