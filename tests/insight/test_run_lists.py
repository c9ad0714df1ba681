"""The lists that are read from indexes say what the logs say."""

from handrail.runtime.commands import Activate, Amend, Deactivate
from handrail.runtime.projection import timestamp
from handrail.store.migration import upgrade
from tests.support.engine import engine
from tests.support.rig import stage, workflow_text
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
        assert {it[1] for it in await api.handrail.store.runs.of_unknown_state(None)} == {"c1", "c3"}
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
        assert sorted(it.id for it in await catalogue.not_at_rest()) == ["c1", "c2", "c3"]


async def tickets(rig):
    rig.workflow(engine("human", "a"), inputs={"order": "string", "count": {"type": "integer", "required": False}})
    await rig.start("Refund the\n  broken \0 kettle", inputs={"order": "A1"}, conversation="c1")
    await rig.start("", inputs={"order": "退款水壶", "count": 2}, conversation="c2")
    await rig.start("Refund it all. " * 400, inputs={"order": "é" * 5000, "count": 3}, conversation="c3")
    await rig.send(Deactivate(), "c3")
    for name in ("c2", "c3"):
        await rig.send(Amend(edits=({"op": "set_field", "stage": "a", "field": "name", "value": "Ask"},)), name)


async def test_runs_are_told_apart_by_task_and_inputs_and_found_by_their_words(either_store, rig):
    await tickets(rig)
    async with served(rig) as api:

        async def listed(**query):
            return [f"{it['conversation_id']}.{it['revision']}" for it in (await api.get("/api/runs", **query))["runs"]]

        *_, long, untasked, first = (await api.get("/api/runs"))["runs"]
        assert (first["task"][:18], first["inputs_summary"]) == ("Refund the broken ", "order: A1")
        assert (untasked["task"], untasked["inputs_summary"]) == ("", "order: 退款水壶 · count: 2")
        assert (len(long["task"]), long["inputs_summary"]) == (200, f"order: {'é' * 79}…")
        assert await listed(q="KETT refund") == await listed(q="a1") == await listed(q=first["run_id"]) == ["c1.1"]
        assert await listed(q="水壶") == ["c2.2", "c2.1"]
        assert await listed(q="refund", state="stopped") == await listed(state="stopped") == ["c3.1"]
        assert await listed(state="amended") == await listed(state="amended", status="stopped") == ["c2.1"]
        assert await listed(status="stopped") == ["c3.1", "c2.1"]
        assert await listed(state="done", status="waiting") == await listed(q="teapot") == []
        assert [await listed(q="refund", limit=1, offset=n) for n in range(4)] == [["c3.2"], ["c3.1"], ["c1.1"], []]
        assert (await api.get("/api/runs", q="a" * 201)).status == 400
    assert "order: 退款水壶 · count: 2" in rig.cli("runs", COLUMNS="200").stdout
    assert rig.json("runs")[-1]["task"] == first["task"]


async def test_a_search_looks_further_back_until_the_other_filters_are_met(either_store, rig):
    rig.workflow(engine("end", "a"))
    rig.workflow(engine("human", "a"), name="ask")
    runs = [("Refund.", "ask"), *[("Refund.", "job"), ("Resend.", "ask")] * 9, ("Replace.", "ask")]
    for number, (task, name) in enumerate(runs):
        await rig.start(task, name, f"c{number}")
    await rig.send(Deactivate(), "c19")
    async with served(rig) as api:

        async def found(**query):
            return [it["conversation_id"] for it in (await api.get("/api/runs", limit=1, **query))["runs"]]

        assert await found(q="refund", state="waiting") == ["c0"]
        assert await found(q="refund", state="stopped") == []
        await rig.send(Deactivate(), "c0")
        assert await found(q="refund", state="stopped") == ["c0"]


async def test_stored_runs_get_the_task_inputs_and_state_that_new_ones_get(either_store, rig):
    await tickets(rig)
    async with rig.open() as handrail:
        new = await handrail.store.runs.page(None, {}, {}, 0, 10)
        await handrail.store.db.change(
            "UPDATE runs SET task = NULL, inputs = NULL, standing = coalesce(status, standing)"
        )
        await handrail.store.db.write(lambda db: upgrade(db, handrail.store.db.dialect))
        assert await handrail.store.runs.page(None, {}, {}, 0, 10) == new


async def test_a_user_gets_neither_the_runs_nor_the_figures_of_another(rig):
    async with served(rig, multi_user=True) as api:
        one, two = [api.with_token(await api.handrail.store.users.add(name)) for name in ("one", "two")]
        await one.ask("PUT", "/api/workflows/job", {"source": workflow_text([engine("human", "a")])})
        await one.post("/api/workflows/job/versions")
        run = (await one.post("/api/runs", workflow="job", task="A kettle."))["run_id"]
        for user, count in ((one, 1), (two, 0)):
            assert len((await user.get("/api/runs", q="kettle"))["runs"]) == count
            assert len((await user.get("/api/metrics/runs", ids=f"{run},none"))["runs"]) == count
        assert (await one.get("/api/metrics/runs", ids="a b")).status == 400
