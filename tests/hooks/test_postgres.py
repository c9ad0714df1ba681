"""The hooks of a data folder that belongs to PostgreSQL."""

import asyncio

import pytest

from handrail.base.settings import load_settings
from handrail_server.hooks.record import observed
from handrail_server.hooks.session import Session
from handrail_server.upkeep.backups import migrate
from tests.support.claude_code import ClaudeCode
from tests.support.postgres import query
from tests.support.rig import passes, stage

URL = "HANDRAIL_DATABASE_URL"


@pytest.mark.parametrize("in_file", [False, True])
async def test_limits_hold_and_calls_are_recorded(rig, session, shared, monkeypatch, in_file):
    if in_file:
        monkeypatch.delenv(URL)
        (rig.home / "config.toml").write_text(f'\ufeffdatabase_url = "{shared}"\r\n')
    rig.workflow(stage("a", "b", read_only=True, review=True), stage("b"))
    rig.script(reviewer=[passes()])
    async with session() as claude:
        await claude.start()
        assert "read-only" in await claude.refusal("Write")
        assert await ClaudeCode(rig.workspace, None, "another").refusal("Write") is None
        await claude.ran("Read", "100% of it: ?", file_path="seen.txt")
        assert "read-only" in await claude.refusal("Write")
        await claude.report()
        assert await claude.refusal("Write") is None and await claude.reminder()
    assert "100% of it: ?" in str(rig.seen_by("reviewer")[0]) and not (rig.home / "handrail.db").exists()


async def test_after_a_migration_no_other_database_is_believed(rig, session, postgres, monkeypatch):
    rig.workflow(stage("a", "b"), stage("b", read_only=True))
    async with session() as claude:
        await claude.start()
    monkeypatch.setenv(URL, url := postgres.new_database())
    await asyncio.to_thread(migrate, load_settings())
    async with session() as claude:
        await claude.report()
        assert "read-only" in await claude.refusal("Write")
    query(url, "UPDATE handrail_version SET number = 999")
    faults = {"are in PostgreSQL": "", "not the one": postgres.url("postgres"), "Can't reach": postgres.url("none")}
    for fault, address in (faults | {"newer Handrail": url}).items():
        monkeypatch.setenv(URL, address.replace("test@", "test:hunter2@"))
        status, _, err = await claude.raw("PreToolUse", tool_name="Write", tool_input={})
        assert status == 2 and fault in err and "hunter2" not in err
        assert await ClaudeCode(rig.workspace, None, "another").refusal("Write") is None


async def test_a_recorded_call_in_the_inbox_leaves_the_stored_limits_usable(rig, session, either_store):
    rig.workflow(stage("a", read_only=True))
    async with session() as claude:
        await claude.start()
        async with rig.open() as handrail:
            [listing] = await handrail.store.catalogue.conversations()
        hook = Session(listing.id.removeprefix("claude-"), str(rig.workspace))
        hook.post(observed({"hook_event_name": "PostToolUse", "tool_name": "Read"}))
        assert hook.look_up()[1]["read_only"]
        hook.post({"do": "say", "text": '{"do": "observe", '})
        assert hook.look_up() == (True, None)
