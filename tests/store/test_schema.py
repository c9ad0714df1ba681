"""One schema in both databases, whether it is made anew or migrated from a release's."""

import sqlite3
from contextlib import aclosing, closing

import pytest

from handrail.base.errors import StoreError
from handrail.store import migration
from handrail.store.schema import TABLES, VERSION
from handrail.store.store import Store
from tests.release.test_folders import RELEASES, as_released_in_postgres, unpack
from tests.support.postgres import query
from tests.support.upkeep import sql

IN_SQLITE = """SELECT t.name, c.name, c.cid FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'
               UNION SELECT tbl_name, name, sql FROM sqlite_master WHERE type != 'table' AND sql IS NOT NULL"""
IN_POSTGRES = """
    SELECT table_name, column_name, concat(ordinal_position, data_type, is_nullable, column_default)
        FROM information_schema.columns WHERE table_schema = 'public'
    UNION SELECT tablename, indexname, indexdef FROM pg_indexes WHERE schemaname = 'public'
    UNION SELECT conrelid::regclass::text, conname, pg_get_constraintdef(oid) FROM pg_constraint
    UNION SELECT 'function', proname, prosrc FROM pg_proc WHERE pronamespace = 'public'::regnamespace
    UNION SELECT 'trigger', tgname, pg_get_triggerdef(oid) FROM pg_trigger WHERE NOT tgisinternal"""
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


async def schema_of(home, url=None):
    async with aclosing(Store(home, url)) as store:
        return set(await store.db.rows(IN_POSTGRES if url else IN_SQLITE))


async def test_each_database_has_the_declared_columns(home, either_store):
    found = {row[:2] for row in await schema_of(home, either_store)}
    assert {(table.name, column) for table in TABLES for column in table.columns} <= found


@each_release
async def test_a_releases_database_is_migrated_to_what_a_new_one_has(release, home, tmp_path, either_store, request):
    unpack(release / "folder.tar.gz", tmp_path)
    if either_store:
        as_released_in_postgres(release, home, either_store)
    empty = either_store and request.getfixturevalue("postgres").new_database()
    assert await schema_of(home, either_store) == await schema_of(tmp_path / "new", empty)


@each_release
async def test_a_migration_applies_wholly_or_not_at_all_and_once(release, home, tmp_path, either_store, monkeypatch):
    def stored():
        if either_store:
            return set(query(either_store, IN_POSTGRES)), query(either_store, "SELECT number FROM handrail_version")
        with closing(sqlite3.connect(home / "handrail.db")) as db:
            return set(db.execute("SELECT * FROM sqlite_master")), db.execute("PRAGMA user_version").fetchall()

    unpack(release / "folder.tar.gz", tmp_path)
    if either_store:
        as_released_in_postgres(release, home, either_store)
    before, last_step = stored(), migration._record_decisions
    monkeypatch.setattr(migration, "_record_decisions", lambda db: db.execute("nonsense"))
    with pytest.raises(StoreError, match="nonsense"):
        await schema_of(home, either_store)
    assert stored() == before

    calls = []
    monkeypatch.setattr(migration, "_record_decisions", lambda db: calls.append(last_step(db)))
    assert await schema_of(home, either_store) == await schema_of(home, either_store)
    assert len(calls) == 1 and stored()[1] == [(VERSION,)]


@pytest.mark.parametrize(("version", "cause"), [(3, "from before Handrail 0.1.0"), (VERSION + 1, "a newer Handrail")])
async def test_a_database_that_is_too_old_or_too_new_is_refused(home, either_store, version, cause):
    await schema_of(home, either_store)
    if either_store:
        query(either_store, f"UPDATE handrail_version SET number = {version}")
    else:
        sql(home / "handrail.db", f"PRAGMA user_version = {version}")
    with pytest.raises(StoreError, match=cause):
        await schema_of(home, either_store)


async def test_a_statement_reaches_the_database_as_it_is_written(home, either_store):
    async with aclosing(Store(home, either_store)) as store:
        assert await store.db.rows("SELECT $2 || ' 100% :name ? $1 ' || $1", "b", "a") == [("a 100% :name ? $1 b",)]
        for names, found in ((["x", 'quo"te, {}'], [1]), (["x"], []), ([], [])):
            assert await store.db.column(f"SELECT 1 WHERE $1 {store.db.among('$2')}", 'quo"te, {}', names) == found
