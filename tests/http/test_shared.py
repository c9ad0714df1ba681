"""Servers and workers that share PostgreSQL."""

import asyncio
import shutil

import pytest

from handrail.base.errors import StoreError
from handrail_server.serving.shared import QueueWorker
from tests.support.engine import engine, notes, noting
from tests.support.postgres import query, running_postgres
from tests.support.rig import report, stage
from tests.support.scripted import say, stall
from tests.support.served import served, texts
from tests.support.team import address, eventually, human, started


@pytest.fixture
async def servers(rig, shared):
    async with (
        served(rig, works=False) as one,
        served(rig, works=False) as two,
        rig.open() as handrail,
        QueueWorker(handrail).running(),
    ):
        yield one, two


async def test_any_server_streams_stops_renames_and_deletes(rig, servers):
    one, two = servers
    rig.script(stall(say("Half a thought")), say("Hello."), stall(say("And more")))
    name = await one.new()
    await one.say(name, "Think.")
    poll = await two.until(name, lambda it: it["drafts"])
    assert "Half a thought".startswith(poll["drafts"]["main"]) and poll["busy"]
    await two.post(f"/api/conversations/{name}/stop")
    await one.until(name, lambda it: not (it["busy"] or it["drafts"]))
    await two.say(name, "Again.")
    await one.until(name, lambda it: texts(it, "reply")[-1:] == ["Hello."])
    await one.ask("PATCH", f"/api/conversations/{name}", {"title": "Thoughts"})
    await two.until(name, lambda it: it["title"] == "Thoughts")
    await two.say(name, "More.")
    await one.until(name, lambda it: it["drafts"])
    assert (await one.ask("DELETE", f"/api/conversations/{name}")).status < 300
    while (await two.get(f"/api/conversations/{name}")).status != 404:
        await asyncio.sleep(0.02)


async def test_timers_answers_and_stored_results_are_shared(rig, servers):
    one, two = servers
    pay = noting("pay", idempotency_key="'order-1'")
    rig.workflow(engine("wait", "rest", "ask", seconds=1.2), human("ask", "pay"), pay)
    names = [run["conversation_id"] for run in await asyncio.gather(started(one), started(two))]
    polls = [await two.until(name, lambda it: it["session_data"]["workflow"]["requests"]) for name in names]
    for name, poll in zip(names, polls, strict=True):
        answered = await one.post(address(poll["session_data"]["workflow"]), approve=True)
        if name == names[1]:
            assert (answered.status, answered.body["error"]["code"]) == (409, "asked_again")
            await one.post(f"/api/requests/{name}.q2", approve=True)
        await two.until(name, lambda it: it["session_data"]["workflow"]["status"] == "done")
    assert notes(rig) == ["pay"]


async def test_one_key_on_two_servers_is_one_request(servers):
    made = await asyncio.gather(*(it.post("/api/conversations", {"Idempotency-Key": "k"}) for it in servers * 2))
    assert len({it["conversation_id"] for it in made}) == 1


async def test_a_workers_refusal_reaches_the_client(rig, servers):
    one, two = servers
    rig.script(stall(say("Half a thought")))
    await one.say(name := await one.new(), "Think.")
    await two.until(name, lambda it: it["drafts"])
    assert (await two.say(name, "/to nobody Hello.")).refusal == (409, "conflict")


async def test_work_waits_for_a_worker_and_a_server_has_one_of_its_own(rig, shared):
    rig.workflow(stage("a"))
    rig.script(report())
    async with served(rig, works=False) as api:
        run = await api.post("/api/runs", workflow="job")
        assert run["busy"] and not rig.model.requests
        async with served(rig):
            assert (await api.settled(run["conversation_id"]))["status"] == "done"


async def test_an_outage_is_a_503_and_stores_nothing(rig, monkeypatch, caplog):
    rig.script(say("Hello."))
    with running_postgres() as server:
        monkeypatch.setenv("HANDRAIL_DATABASE_URL", server.new_database())
        async with served(rig) as api:
            await api.until(name := await api.new())
            await asyncio.to_thread(server.stop)
            refused = await api.say(name, "Lost?")
            assert refused.refusal == (503, "store") and "can't reach its database" in refused.message
            await eventually(lambda: api.handrail.store.cluster.leases.heartbeat.outage)
            assert (await api.get(f"/api/conversations/{name}")).status == 503
            health = await api.with_token(None).get("/healthz")
            assert health.status == 503 and str(server.port) not in health.message + refused.message
            await asyncio.sleep(2.5)
            await asyncio.to_thread(server.start)
            while (await api.say(name, "Hi.")).status == 503:
                await asyncio.sleep(0.1)
            assert texts(await api.until(name)) == ["Hi."]
            await eventually(lambda: "The database answers again." in caplog.messages)
            reports = [it for it in caplog.messages if it.startswith("Can't look for work")]
            assert len(reports) == len(set(reports)) > 0 and "error connecting" not in caplog.text


async def test_a_data_folder_that_is_not_the_shared_one_is_refused(rig, shared, monkeypatch, tmp_path):
    async with served(rig, works=False):
        monkeypatch.setenv("HANDRAIL_HOME", str(tmp_path / "other"))
        with pytest.raises(StoreError, match="mount the shared volume"):
            await rig.open().__aenter__()
    assert not (tmp_path / "other").exists()


async def test_a_worker_that_does_not_see_the_workspace_does_not_start(rig, shared):
    async with served(rig, works=False), rig.open() as handrail:
        shutil.rmtree(rig.workspace / ".handrail")
        with pytest.raises(StoreError, match=f"{rig.workspace}, which process .* must be on a shared volume"):
            await QueueWorker(handrail).running().__aenter__()


async def test_a_database_from_a_newer_version_is_left_alone(rig, shared):
    async with rig.open():
        query(shared, "UPDATE handrail_version SET number = 99")
    with pytest.raises(StoreError, match="newer Handrail"):
        await rig.open().__aenter__()
    assert query(shared, "SELECT number FROM handrail_version") == [(99,)]
