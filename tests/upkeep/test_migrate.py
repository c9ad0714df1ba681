import asyncio
import time

import pytest

from handrail.runtime.commands import parse
from handrail.store.postgres.transfer import BulkPostgres
from handrail_server.serving.shared import QueueWorker
from tests.support.postgres import query
from tests.support.upkeep import contents, hold_served, populate, sql

URL = "HANDRAIL_DATABASE_URL"
TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"


def test_everything_moves_and_the_work_goes_on(rig, cli, postgres, monkeypatch):
    last = asyncio.run(populate(rig))
    asyncio.run(hold_served(rig, "crashed", "busy", work=False))
    sql(rig.home / "handrail.db", "UPDATE conversations SET digest = NULL WHERE id = 'crashed'")
    before = contents(rig)
    monkeypatch.setenv(URL, url := postgres.new_database())
    status, said = cli("runs")
    assert status == 1 and "run `handrail migrate`" in said and query(url, TABLES) == []

    status, said = cli("migrate")
    assert status == 0 and "5 conversations" in said and (rig.home / "handrail.db").exists()
    assert contents(rig) == before
    due = dict(query(url, "SELECT conversation_id, at FROM due"))
    assert due.keys() == {"cut", "crashed", "sleeps"} and due["cut"] < time.time() < due["sleeps"] - 3000

    async def go_on():
        async with rig.open() as handrail, QueueWorker(handrail).running(), asyncio.timeout(60):
            while {(await handrail.snapshot(name)).status for name in ("cut", "crashed")} != {"done"}:
                await asyncio.sleep(0.05)
        assert (await rig.answer(await rig.send(None, "asks"), approve=True)).status == "done"
        assert (await rig.start(name="asking", conversation="new")).status == "waiting"
        async with rig.open() as handrail:
            assert await handrail.post("done", parse("Again.")) > last

    asyncio.run(go_on())
    assert "nothing to migrate" in cli("migrate")[1]
    monkeypatch.setenv(URL, postgres.new_database())
    assert "nothing to migrate" in cli("migrate")[1] and "migrated to another database" in cli("runs")[1]
    monkeypatch.delenv(URL)
    for command in (["runs"], ["run", "quick"], ["backup", "b.tgz"], ["serve", "--port", "0"]):
        status, said = cli(*command)
        assert status == 1 and "are in PostgreSQL: set HANDRAIL_DATABASE_URL" in said


def test_a_damaged_log_stays_damaged(rig, cli, postgres, monkeypatch):
    asyncio.run(populate(rig))
    damage = {"done": "data = CAST(x'ff00' AS TEXT) || data", "asks": "at = 'noon'", "cut": "data = x'00'"}
    script = [f"UPDATE events SET {how} WHERE conversation_id = '{name}' AND seq = 2" for name, how in damage.items()]
    sql(rig.home / "handrail.db", ";".join([*script, "UPDATE conversations SET digest = NULL"]))
    monkeypatch.setenv(URL, url := postgres.new_database())
    assert cli("migrate")[0] == 0 and cli("status", "sleeps")[0] == 0
    assert all("can't be read at event 2" in cli("status", name)[1] for name in damage)
    assert query(url, "SELECT conversation_id FROM due") == [("sleeps",)]


@pytest.mark.parametrize("obstacle", ["is in use", "differs from the original", "holds grants already"])
def test_a_refusal_changes_nothing(rig, cli, postgres, monkeypatch, tmp_path, obstacle):
    assert cli("user", "add", "clerk")[0] == 0
    before, other, url = contents(rig), rig.open(), postgres.new_database()
    with monkeypatch.context() as patch:
        patch.setenv(URL, url)
        if obstacle == "is in use":
            asyncio.run(other.store.users.added())
        elif obstacle == "differs from the original":
            fill = BulkPostgres.fill
            patch.setattr(BulkPostgres, "fill", lambda it, table, rows: fill(it, table, list(rows)[1:]))
        else:
            patch.setenv("HANDRAIL_HOME", str(tmp_path / "theirs"))
            assert cli("runs")[0] == 0
            query(url, "INSERT INTO grants VALUES ('theirs')")
            patch.setenv("HANDRAIL_HOME", str(rig.home))
        made = query(url, TABLES)
        status, said = cli("migrate")
    asyncio.run(other.store.aclose())
    assert status and obstacle in said and said.count("\n") == 1
    assert query(url, TABLES) == made and contents(rig) == before
    assert not made or query(url, "SELECT * FROM users") == []
