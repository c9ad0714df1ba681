"""The server as a process: restarts, and terminals beside it."""

import asyncio
import json
import signal

import pytest

from tests.support.rig import report, stage
from tests.support.scripted import call, hang, say
from tests.support.served import client_of, served, server_process, texts


async def requested(rig, count):
    async with asyncio.timeout(60):
        while len(rig.model.requests) < count:
            await asyncio.sleep(0.02)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["SIGTERM", "SIGKILL"])
async def test_a_restarted_server_takes_up_what_was_running(rig, how):
    rig.workflow(stage("a", "b"), stage("b"))
    rig.script(call("run_command", command="echo once >> lines"), report(), hang(), report())
    with server_process(rig) as first:
        async with client_of(first.url, first.token) as api:
            name = await api.new()
            await api.steer("activate", name, name="job")
            await requested(rig, 3)
            await api.say(name, "Queued.")
            held = asyncio.create_task(api.get(f"/api/conversations/{name}", after=999, wait=50))
            await asyncio.sleep(0.2)
            first.send_signal(how)
            assert await asyncio.to_thread(first.wait, 20) == (0 if how == signal.SIGTERM else -how)
            [released] = await asyncio.gather(held, return_exceptions=True)
            assert how == signal.SIGKILL or released.status == 200
    with server_process(rig) as second:
        async with client_of(second.url, first.token) as api:
            poll = await api.until(name)
    assert [it["stage"] for it in poll["session_data"]["workflow"]["history"]] == ["a", "b"]
    assert texts(poll) == ["/workflow job", "Queued."] and (rig.workspace / "lines").read_text() == "once\n"


async def test_a_terminal_watches_and_answers_and_the_server_does_the_work(rig):
    rig.workflow(stage("a", "b", approve=True), stage("b"))
    rig.script(report(), hang(), report("By the server."))
    with server_process(rig) as server:
        async with client_of(server.url, server.token) as api:
            name = await api.new()
            await api.steer("activate", name, name="job")
            await api.settled(name)
            # Its own key is wrong, so it can only succeed by leaving the work to the server.
            with rig.spawn("answer", name, "--approve", "--json", OPENAI_API_KEY="wrong") as answering:
                await requested(rig, 2)
                with rig.spawn("log", name, "--follow") as watching:
                    while "▸ b" not in await asyncio.to_thread(watching.stdout.readline):
                        assert watching.poll() is None
                    await api.steer("pass", name)
                    assert "passed by hand" in await asyncio.to_thread(watching.stdout.read)
                assert json.loads(await asyncio.to_thread(answering.stdout.read))["status"] == "done"
    assert answering.returncode == watching.returncode == 0


async def test_the_server_shows_and_stops_a_run_that_a_terminal_holds(rig, api):
    rig.workflow(stage("a"))
    rig.script(hang())
    with rig.spawn("run", "job", "--conversation", "c1") as terminal:
        await requested(rig, 1)
        assert (await api.get("/api/conversations/c1"))["busy"]
        assert (await api.ask("DELETE", "/api/conversations/c1")).refusal == (409, "busy")
        assert (await api.steer("deactivate", "c1"))["reason"] == "cancelled"
        await api.until("c1")
    assert terminal.returncode == 1


async def test_a_run_whose_terminal_was_killed_waits_to_be_resumed(rig):
    rig.workflow(stage("a"))
    rig.script(hang(), report(), say("Done."))
    with rig.spawn("run", "job", "--conversation", "c1") as terminal:
        await requested(rig, 1)
        terminal.kill()
    async with served(rig) as api:
        poll = await api.get("/api/conversations/c1")
        assert (poll["busy"], poll["unfinished"]) == (False, True)
        await api.steer("resume", "c1")
        assert (await api.settled("c1"))["status"] == "done"


def test_a_taken_port_is_one_sentence(rig):
    with server_process(rig, HANDRAIL_TOKEN="my-own") as server:
        ran = rig.cli("serve", "--port", str(server.port))
    assert server.token == "my-own" and ran.returncode == 2 and "--port" in ran.stderr
