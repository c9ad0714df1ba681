import shutil
import sqlite3
from contextlib import closing

import pytest

from handrail.base.errors import DamagedLogError, StoreError
from handrail.store.effects import Effect
from tests.support.rig import report, stage

DAMAGE = {
    "not JSON": "UPDATE events SET data = '{' WHERE conversation_id = 'c1' AND seq = 5",
    "not text": "UPDATE events SET data = x'ff00' WHERE conversation_id = 'c1' AND seq = 5",
    "still valid": "UPDATE events SET data = replace(data, 'Do it', 'Do IT') WHERE conversation_id = 'c1'",
    "missing": "DELETE FROM events WHERE conversation_id = 'c1' AND seq = 5",
    "at another time": "UPDATE events SET at = at + 60 WHERE conversation_id = 'c1' AND seq = 5",
    "at no time": "UPDATE events SET at = 'noon' WHERE conversation_id = 'c1' AND seq = 5",
    "another's row": """UPDATE events SET (at, type, data, checksum) = (
        SELECT at, type, data, checksum FROM events WHERE conversation_id = 'c1' AND seq = 1
    ) WHERE conversation_id = 'c1' AND seq = 5""",
    "without its end": "DELETE FROM events WHERE conversation_id = 'c1' AND seq > 5",
    "without its entry": "DELETE FROM conversations WHERE id = 'c1'",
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
        await (rig.events() if kind == "without its entry" else rig.send("Hello?"))
    assert (await rig.send("Hello?", "c2")).status == "done"


async def test_the_commands_report_damage_and_still_list_the_rest(rig):
    await damaged(rig, DAMAGE["not JSON"])
    ran = rig.cli("status", "c1")
    assert (ran.returncode, ran.stdout) == (1, "") and "c1" in ran.stderr
    assert {run["conversation_id"] for run in rig.json("runs")} == {"c1", "c2"}


@pytest.mark.parametrize("digest", ["'{'", "x'ff'", "replace(digest, 'done', 'none')"])
async def test_a_damaged_digest_gives_way_to_the_log(rig, digest):
    await damaged(rig, f"UPDATE conversations SET digest = {digest}")
    async with rig.open() as handrail:
        assert [it.status for it in await handrail.digests()] == ["done", "done"]


@pytest.mark.parametrize("copy", [bytes.index, bytes.rindex], ids=["in the row", "in the index"])
async def test_a_damaged_key_never_makes_an_effect_look_new(rig, copy):
    async with rig.open() as handrail:
        await handrail.store.effects.put("order-1001", Effect("first", {"paid": 5}))
    data = (rig.home / "handrail.db").read_bytes()
    place = copy(data, b"order-1001")
    (rig.home / "handrail.db").write_bytes(data[:place] + b"n" + data[place + 1 :])
    async with rig.open() as handrail:
        try:
            async with handrail.store.effects.held("order-1001") as stored:
                assert stored == Effect("first", {"paid": 5})
        except StoreError as error:
            assert copy is bytes.rindex and "is damaged" in str(error)


async def test_a_damaged_result_of_an_effect_is_an_unknown_one(rig):
    await damaged(rig, "INSERT INTO effects (key, attempt, result) VALUES ('key', 'first', '{')")
    async with rig.open() as handrail, handrail.store.effects.held("key") as stored:
        assert stored == Effect("first", None)


@pytest.mark.parametrize("damage", [b'"chucksum" BIGINT NOT NULL,', b'"checksum" BIGINT NOT N\xffLL,'])
async def test_a_damaged_schema_is_not_blamed_on_the_disk(rig, damage):
    await damaged(rig, "SELECT 1")
    path = rig.home / "handrail.db"
    path.write_bytes(path.read_bytes().replace(b'"checksum" BIGINT NOT NULL,', damage))
    with pytest.raises(StoreError, match="it is damaged"):
        await rig.events()


async def test_doctor_finds_an_index_that_differs_from_its_table(rig):
    await damaged(rig, "INSERT INTO effects (key, attempt, result) VALUES ('some-key', 'first', '{}')")
    path = rig.home / "handrail.db"
    path.write_bytes(path.read_bytes().replace(b"some-key", b"same-key", 1))
    assert "The database is damaged" in rig.cli("doctor").stdout


@pytest.mark.parametrize("name", ["handrail.db-wal", "handrail.db"])
async def test_commits_that_sqlite_drops_in_silence_are_missed(rig, monkeypatch, name):
    rig.script()
    await rig.send("First.")
    async with rig.open() as still_open:
        await still_open.snapshot("c1")
        await rig.send("Second.")
        crashed = shutil.copytree(rig.home, rig.home.with_name("crashed"), ignore=shutil.ignore_patterns("*-shm"))
    (crashed / name).write_bytes((crashed / name).read_bytes()[: 20_000 * name.endswith("wal")])
    monkeypatch.setenv("HANDRAIL_HOME", str(crashed))
    for _ in range(2):
        with pytest.raises(StoreError, match=r"is damaged or is an older copy.*delete handrail\.db-commits"):
            await rig.send("Third.")
    (crashed / "handrail.db-commits").unlink()
    assert await rig.send("Third.")


async def test_a_database_that_was_moved_away_is_not_missed(rig):
    rig.script()
    await rig.send("First.")
    (rig.home / "handrail.db").rename(rig.home / "old.db")
    await rig.send("Second.")
    assert [it.data["text"] for it in await rig.events("message")] == ["Second."]
