import asyncio
import sqlite3
from contextlib import closing

import pytest

from handrail.base.errors import BusyError, StoreError, UsageError
from handrail.base.events import Claimed, Notice
from handrail.store import migrations
from handrail.store.journal import Journal
from handrail.store.store import Store


@pytest.fixture
async def store(home, workspace):
    store = Store(home)
    await store.catalogue.create("c1", workspace)
    yield store
    await store.aclose()


def writer(store, seq=0, folded=None, conversation="c1"):
    return Journal(store, conversation, seq, lambda events, _: ([] if folded is None else folded).extend(events))


async def texts(store, conversation="c1"):
    return [event.fact.text for event in await store.events(conversation) if isinstance(event.fact, Notice)]


async def test_a_former_writer_is_shut_out_and_takes_nothing_with_it(store, workspace):
    await store.catalogue.create("c2", workspace)
    await store.post("c1", "item")
    old = writer(store)
    await old.commit(Notice(text="first"))
    await writer(store, 1).commit(Claimed(owner="new"))
    late, other = await asyncio.gather(
        old.commit(Notice(text="late"), Notice(text="later"), taken=1),
        writer(store, conversation="c2").commit(Notice(text="other")),
        return_exceptions=True,
    )
    assert isinstance(late, BusyError) and other is None
    assert (await texts(store), await texts(store, "c2")) == (["first"], ["other"])
    assert await store.inbox("c1") == [(1, "item")]


async def test_a_commit_is_folded_even_if_its_caller_is_cancelled(store):
    folded = []
    journal = writer(store, folded=folded)
    task = asyncio.create_task(journal.commit(Notice(text="kept")))
    await asyncio.sleep(0)
    task.cancel()
    await journal.settled()
    assert folded == await store.events("c1") and await texts(store) == ["kept"]


async def test_decisions_see_every_commit_before_them(store):
    folded = []
    journal = writer(store, folded=folded)
    await asyncio.gather(*(journal.decide(lambda: [Notice(text=str(len(folded)))]) for _ in range(20)))
    assert await texts(store) == [str(n) for n in range(20)]


async def test_a_secret_is_masked_however_json_would_spell_it(store):
    journal = writer(store)
    journal.secrets["KEY"] = 'a"b\\c\n密码'
    await journal.commit(Notice(text='use a"b\\c\n密码 here'))
    assert await texts(store) == ["use [secret:KEY] here"]


def test_a_lease_is_held_until_it_is_released(home):
    store = Store(home)
    lease = store.lease("c1")
    assert store.is_held("c1") and not store.is_held("c2")
    with pytest.raises(BusyError):
        store.lease("c1")
    lease.release()
    assert not store.is_held("c1")


@pytest.mark.parametrize("name", ["", "../x", "a b", "x" * 65, "c1\n", "审核"])
async def test_ids_are_safe_as_file_names(store, workspace, name):
    with pytest.raises(UsageError):
        await store.catalogue.create(name, workspace)


async def test_migrations_apply_whole_or_not_at_all(store, home, monkeypatch):
    async def reopen(*steps):
        monkeypatch.setattr(migrations, "MIGRATIONS", list(steps))
        again = Store(home)
        try:
            return await texts(again)
        finally:
            await again.aclose()

    await writer(store).commit(Notice(text="old"))
    released = migrations.MIGRATIONS
    with pytest.raises(StoreError):
        await reopen(*released, "CREATE TABLE extra (x); nonsense")
    assert await reopen(*released, "CREATE TABLE extra (x)") == ["old"]
    with closing(sqlite3.connect(home / "handrail.db")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (len(released) + 1,)
    with pytest.raises(StoreError, match="newer Handrail"):
        await reopen(*released)
