"""The lists that are read from indexes say what the logs say."""

import sqlite3
from contextlib import closing

from handrail.app.projection import timestamp
from handrail.plugin.commands import Activate
from handrail.store.listing_schema import LISTING_STEP
from handrail.store.sqlite.migrations import MIGRATIONS
from tests.support.engine import engine
from tests.support.rig import stage
from tests.support.served import served


async def some_runs(rig):
    """Oldest first: done, waiting with a timer, waiting, and done under another definition."""
    for name, workflow, only in [
        ("c1", "job", engine("end", "a")),
        ("c2", "ask", engine("human", "a", timeout=86_400)),
        ("c3", "ask", engine("human", "a")),
        ("c4", "job", engine("end", "b")),
    ]:
        rig.workflow(only, name=workflow)
        await rig.start(name=workflow, conversation=name)


async def test_filters_and_pages_cover_runs_that_are_being_worked_on(either_store, rig):
    await some_runs(rig)
    rig.workflow(stage("a"), name="chat")
    async with served(rig) as api, api.handrail.hold("c3"), api.handrail.hold("c1") as held:
        await held.handle(Activate(name="chat", task="Do it."))

        async def listed(**query):
            return [it["conversation_id"] for it in (await api.get("/api/runs", **query))["runs"]]

        everything = await api.get("/api/runs")
        runs = everything["runs"]
        assert [it["status"] for it in runs] == ["running", "done", "waiting", "waiting", "done"]
        assert everything["workflows"] == ["ask", "chat", "job"]
        assert {it[1] for it in await api.handrail.store.runs.undigested(None)} == {"c1", "c3"}
        assert await listed(status="running") == ["c1"]
        assert [await listed(status="waiting", limit=1, offset=n) for n in range(3)] == [["c3"], ["c2"], []]
        assert await listed(workflow="job") == ["c4", "c1"]
        assert await listed(workflow="job", hash=runs[1]["hash"], status="done") == ["c4"]
        assert await listed(workflow="ask", hash=runs[1]["hash"]) == []
        assert await listed(conversation_id="c1", status="done") == ["c1"]
        assert await listed(since=runs[3]["started_at"], until=runs[1]["started_at"]) == ["c3", "c2"]
        assert await listed(until=timestamp(0)) == []
        for bad in ("yesterday", "2026-01-01T00:00"):
            refused = await api.get("/api/runs", since=bad)
            assert refused.status == 400 and "since" in refused.message

        catalogue = api.handrail.store.catalogue
        pages = [it.id for n in range(5) for it in await catalogue.page(None, n, 1)]
        assert pages == [it.id for it in await catalogue.conversations()] and pages[2:] == ["c4", "c2"]
        assert sorted(it.id for it in await catalogue.astir()) == ["c1", "c2", "c3"]


async def test_the_schema_step_gives_old_rows_what_new_ones_get(rig):
    await some_runs(rig)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("ATTACH ? AS new", (str(rig.home / "handrail.db"),))
        db.executescript(";".join(MIGRATIONS[: MIGRATIONS.index(LISTING_STEP)]))
        for table in ("conversations", "events", "runs"):
            columns = ", ".join(row[1] for row in db.execute(f"PRAGMA main.table_info({table})"))
            db.execute(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
        db.executescript(LISTING_STEP)
        for query in ("id, settled_at, at_rest FROM {}.conversations", "id, hash, standing FROM {}.runs"):
            old, new = (db.execute(f"SELECT {query.format(it)} ORDER BY id").fetchall() for it in ("main", "new"))
            assert old == new and len(old) == 4
