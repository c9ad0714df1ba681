"""Runs by their own ids, and their streams."""

import asyncio
import json
import signal
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
import pytest

from handrail_server.http import runs
from tests.support.rig import stage
from tests.support.scripted import hang
from tests.support.served import client_of, served, server_process
from tests.support.team import address, eventually, give_workflow, human, started, team_of

END = {"id": "end", "kind": "end"}
NOTE = {"kind": "wait", "seconds": 0}


@asynccontextmanager
async def stream(api, run, last=None):
    headers = {"Authorization": f"Bearer {api.token}"} | ({} if last is None else {"Last-Event-ID": str(last)})
    async with (
        asyncio.timeout(60),
        api.session.get(f"{api.url}/api/runs/{run['run_id']}/events", headers=headers) as it,
    ):
        yield it


async def read(response, until=None):
    events, name = [], None
    async for line in response.content:
        field, _, value = line.decode().partition(": ")
        if field == "id":
            name = int(value)
        elif field == "data":
            events.append(json.loads(value))
            assert events[-1]["seq"] == name
            if events[-1]["type"] == until:
                break
    return events


async def listed(api, **query):
    return [(it["run_id"], it["status"]) for it in (await api.get("/api/runs", **query))["runs"]]


async def test_a_refused_start_leaves_nothing_behind(rig, api):
    rig.workflow(END, inputs={"amount": "number", "note": "string"})
    rig.workflow(END, name="needy", requires=["no_such_tool"])
    refused = await api.post("/api/runs", workflow="job", inputs={"amount": "much", "other": 1})
    assert refused.status == 400 and set(refused.body["error"]["fields"]) == {"amount", "note", "other"}
    assert "no_such_tool" in (await api.post("/api/runs", workflow="needy")).message
    assert (await api.post("/api/runs", workflow="missing")).status == 404
    assert (await api.get("/api/conversations"))["conversations"] == await listed(api) == []


async def test_a_key_starts_one_run_even_if_its_answer_was_lost(rig, api, monkeypatch):
    rig.workflow(human())
    key = {"Idempotency-Key": "ticket-1"}
    with monkeypatch.context() as patch:
        patch.setattr(api.handrail.store.responses, "keep", lambda *_: asyncio.sleep(0))
        first = await api.post("/api/runs", key, workflow="job")
    again = await asyncio.gather(*(api.post("/api/runs", key, workflow="job") for _ in range(3)))
    assert {(it.status, it["run_id"]) for it in again} == {(201, first["run_id"])} and len(await listed(api)) == 1
    assert (await api.post("/api/runs", key, workflow="job", task="Another.")).status == 409


async def test_a_key_finds_its_own_run_in_a_conversation_that_has_several(rig, api, monkeypatch):
    monkeypatch.setattr(api.handrail.store.responses, "keep", lambda *_: asyncio.sleep(0))
    rig.workflow(END, name="quick")
    rig.workflow(human())
    name = (await started(api, "quick"))["conversation_id"]

    async def start(workflow):
        answer = await api.post("/api/runs", {"Idempotency-Key": workflow}, workflow=workflow, conversation_id=name)
        await api.settled(name)
        return answer.status, answer["run_id"]

    first = [await start("quick"), await start("job")]
    assert [await start("quick"), await start("job")] == first and first[0] != first[1]


async def test_earlier_runs_and_revisions_are_listed_and_read(rig, api):
    rig.workflow({**END, "with": {"task": "input.task"}}, name="quick")
    rig.workflow(human(prompt="One?"))
    done = await started(api, "quick", task="First.")
    name = done["conversation_id"]
    amended = await started(api, conversation_id=name)
    assert (await api.post("/api/runs", workflow="job", conversation_id=name)).refusal == (409, "conflict")
    await asyncio.to_thread(rig.cli, "amend", name, str(rig.workflow(human(prompt="Two?"))))
    revision = await api.until(name, lambda it: it["session_data"]["workflow"]["revision"] == 2 and not it["busy"])
    revision = revision["session_data"]["workflow"]
    rig.workflow(stage("a"), name="slow")
    rig.script(hang())
    running = await api.post("/api/runs", workflow="slow")
    await eventually(lambda: rig.model.requests)
    every = [(running, "running"), (revision, "waiting"), (amended, "stopped"), (done, "done")]
    every = [(run["run_id"], status) for run, status in every]
    assert await listed(api) == every
    for entry in every:
        assert await listed(api, status=entry[1]) == [entry]
        assert (await api.get(f"/api/runs/{entry[0]}"))["status"] == entry[1]
    assert await listed(api, workflow="job") == every[1:3] and await listed(api, conversation_id=name) == every[1:]
    page = await api.get("/api/runs", offset=1, limit=1)
    assert page["more"] and [(it["revision"], it["parent"]) for it in page["runs"]] == [(2, amended["run_id"])]
    earlier = await api.get(f"/api/runs/{done['run_id']}")
    assert (earlier["result"], earlier["requests"]) == ({"task": "First."}, [])
    assert (await api.get("/api/runs", status="lost")).status == 400


async def test_a_stream_has_its_own_run_from_any_point(rig, api):
    rig.workflow(END)
    name = (await started(api))["conversation_id"]
    run, _ = await started(api, conversation_id=name), await started(api, conversation_id=name)
    async with stream(api, run) as response:
        events = await read(response)
    assert (events[0]["data"]["step"], events[-1]["type"]) == ("started", "workflow_completed")
    assert {event["run_id"] for event in events} <= {None, run["run_id"]}
    assert events == (await api.until(name))["events"][events[0]["seq"] - 1 : events[-1]["seq"]]
    for index, event in enumerate(events, 1):
        async with stream(api, run, event["seq"]) as response:
            assert await read(response) == events[index:] and response.status == (200 if events[index:] else 204)
    for wrong in ("x", -1, 10**6, "9" * 5000):
        async with stream(api, run, wrong) as response:
            assert response.status == 400


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
async def test_a_stream_resumes_across_a_restart(rig, how):
    loop = {"id": "each", "kind": "loop", "body": "note", "for_each": str(list(range(30))), "next": ["end"]}
    rig.workflow(human("ask", "each"), loop, {"id": "note", **NOTE}, END)
    with server_process(rig) as server:
        async with client_of(server.url, server.token) as api:
            run = await started(api)
            async with stream(api, run) as response:
                events = await read(response, until="request")
                server.send_signal(how)
                if how == signal.SIGTERM:
                    events += await read(response)
                else:
                    with pytest.raises(aiohttp.ClientError):
                        await read(response)
            assert await asyncio.to_thread(server.wait, 20) == (0 if how == signal.SIGTERM else -how)
    with server_process(rig) as server:
        async with client_of(server.url, server.token) as api, stream(api, run, events[-1]["seq"]) as response:
            await api.post(address(run), approve=True)
            events += await read(response)
            log = (await api.until(run["conversation_id"]))["events"]
    assert events[-1]["type"] == "workflow_completed" and len(events) > 100
    assert events == log[events[0]["seq"] - 1 : events[-1]["seq"]]


async def test_streams_are_kept_alive_bounded_and_end_with_their_user(rig, monkeypatch):
    monkeypatch.setattr(runs, "KEEP_ALIVE_SECONDS", 0.02)
    monkeypatch.setattr(runs, "MAX_STREAMS", 2)
    give_workflow(rig, human())
    async with team_of(rig) as team, AsyncExitStack() as open_streams:
        run = await started(team.clerk)
        first, second, third = [await open_streams.enter_async_context(stream(team.clerk, run)) for _ in range(3)]
        assert (first.status, second.status, third.status) == (200, 200, 429)
        await first.content.readuntil(b": alive")
        second.close()
        while (await open_streams.enter_async_context(stream(team.clerk, run))).status != 200:
            await asyncio.sleep(0.02)
        await asyncio.to_thread(rig.cli, "user", "remove", "clerk")
        with pytest.raises(aiohttp.ClientError):
            await read(first)


async def test_the_log_is_not_read_ahead_of_a_reader_who_has_stalled(rig, monkeypatch):
    monkeypatch.setattr(runs, "STALL_SECONDS", 0.3)
    loop = {"id": "each", "kind": "loop", "body": "note", "for_each": "input.items"}
    note = {"id": "note", **NOTE, "with": {"text": "input.text"}}
    rig.workflow(loop, note, inputs={"text": "string", "items": "list"}, budget={"steps": 1000})
    async with served(rig) as api:
        run = await api.post("/api/runs", workflow="job", inputs={"text": "x" * 60_000, "items": list(range(400))})
        name = run["conversation_id"]
        while (run := await api.get(f"/api/runs/{run['run_id']}"))["busy"]:
            await asyncio.sleep(0.1)
        assert run["status"] == "done"
        reads, events = [], api.handrail.store.events
        monkeypatch.setattr(api.handrail.store, "events", lambda *asked: reads.append(asked) or events(*asked))
        async with stream(api, run) as response:
            # It has stalled when the count stays the same for longer than the server's patience.
            seen = None
            while seen != (seen := len(reads)):
                await asyncio.sleep(1)
            assert {asked[0] for asked in reads} == {name} and sum(asked[2] for asked in reads) < run["seq"]
            with pytest.raises(aiohttp.ClientError):
                await response.read()
