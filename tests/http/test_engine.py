"""Engine stages on a server: timers, stopping and steering."""

import asyncio
import json
import time

import psutil
import pytest

from handrail.tools.sandbox.choice import confinement_fault
from tests.support.needs import need
from tests.support.served import client_of, server_process
from tests.support.team import add_users, address, eventually, give_workflow, human, started, team_at


def command(name, run, *routes, **fields):
    return {"id": name, "kind": "command", "run": run, "next": list(routes), **fields}


async def ended(rig, run):
    """Watches the snapshot's file, so that the server is asked nothing."""
    path = rig.home / "workflow_states" / f"{run['conversation_id']}.json"
    await eventually(lambda: json.loads(path.read_text())["status"] not in ("running", "waiting"))
    return json.loads(path.read_text())


@pytest.mark.parametrize("restart", ["never", "before they are due", "after they are due"])
async def test_timers_fire_with_nobody_polling(rig, restart):
    seconds = 6 if restart == "before they are due" else 2
    rig.workflow({"id": "pause", "kind": "wait", "seconds": seconds}, name="pause")
    rig.workflow(human("ask", "pay", timeout=seconds), command("pay", "touch paid"))
    with server_process(rig) as server:
        async with client_of(server.url, server.token) as api:
            runs = [await started(api, "pause"), await started(api)]
        if restart == "never":
            [await ended(rig, run) for run in runs]
    if restart == "after they are due":
        await asyncio.sleep(runs[1]["wake_at"] - time.time())
    with server_process(rig) as server:
        assert [(await ended(rig, run))["status"] for run in runs] == ["done", "failed"]
        async with client_of(server.url, server.token) as api:
            late = f"/api/requests/{runs[1]['conversation_id']}.q1"
            assert (await api.post(late, approve=True)).status == 409
    assert not (rig.workspace / "paid").exists()


async def test_a_waiting_run_holds_no_task_and_no_lease(rig, api):
    rig.workflow({"id": "pause", "kind": "wait", "seconds": 3600}, name="pause")
    rig.workflow(human(timeout=3600))

    def workers():
        files = [task.get_coro().cr_code.co_filename for task in asyncio.all_tasks()]
        return [file for file in files if "modules/handrail" in file or "handrail_server" in file]

    await asyncio.sleep(0)
    idle = len(workers())
    runs = [await started(api, name) for name in ("pause", "job") * 5]
    assert {run["status"] for run in runs} == {"waiting"}
    await eventually(lambda: len(workers()) <= idle)
    assert not any([await api.handrail.store.leases.is_held(run["conversation_id"]) for run in runs])


@pytest.mark.parametrize(("how", "reason"), [("stop", "paused"), ("deactivate", "cancelled")])
async def test_stopping_ends_every_branch_and_command(rig, how, reason):
    fork = {"id": "fork", "kind": "parallel", "branches": ["a", "b", "ask", "pause"]}
    pause = {"id": "pause", "kind": "wait", "seconds": 3600}
    rig.workflow(fork, command("a", "sleep 600; true"), command("b", "setsid sleep 600 & wait"), human(), pause)
    with server_process(rig) as server:

        def sleepers():
            try:
                found = [it for it in psutil.Process(server.pid).children(recursive=True) if it.name() == "sleep"]
            except psutil.NoSuchProcess:
                return None
            return found if len(found) == 2 else None

        async with client_of(server.url, server.token) as api:
            name = (await api.post("/api/runs", workflow="job"))["conversation_id"]
            commands = await eventually(sleepers)
            run = await (api.post(f"/api/conversations/{name}/stop") if how == "stop" else api.steer(how, name))
            assert (run["status"], run["reason"], run["requests"], run["wake_at"]) == ("stopped", reason, [], None)
            await eventually(lambda: not any(it.is_running() for it in commands))
            await api.settled(name)


async def test_a_run_that_only_waits_is_stopped_resumed_and_passed(rig):
    pause = {"id": "pause", "kind": "wait", "seconds": 3600, "next": ["check"]}
    rig.workflow(pause, command("check", "test -e ready", "ask", idempotent=True), human())
    with server_process(rig) as server:
        async with client_of(server.url, server.token) as api:

            async def after(verb):
                assert (await api.steer(verb, name)).status == 200
                run = await api.settled(name)
                return run["status"], run["stage"] and run["stage"]["id"]

            name = (await started(api))["conversation_id"]
            assert await after("resume") == ("waiting", "pause")
            assert (await api.post(f"/api/conversations/{name}/stop"))["reason"] == "paused"
            assert await after("resume") == ("waiting", "pause")
            assert await after("pass") == await after("resume") == ("failed", "check")
            (rig.workspace / "ready").touch()
            assert await after("resume") == ("waiting", "ask")
            assert await after("pass") == await after("resume") == ("done", None)
            run = await api.settled(name)
    assert [it["verdict"] for it in run["history"]] == ["override", None, "override"] and run["requests"] == []


async def test_a_users_command_stage_is_confined(rig):
    need(not confinement_fault("auto"), "bubblewrap")
    tokens, private = await add_users(rig), rig.home / "users/lead/workspace/a.txt"
    private.parent.mkdir(parents=True)
    private.write_text("Of another user.")
    probe = f'test ! -e {private} -a ! -e {__file__} -a -z "$ORDINARY" && echo Alone'
    give_workflow(rig, human("ask", "look"), command("look", probe))
    give_workflow(rig, command("out", "true", unsandboxed=True), name="out")
    with server_process(rig, "--multi-user", ORDINARY="1") as server:
        async with client_of(server.url, None) as api:
            team = team_at(api, tokens)
            run = await started(team.clerk)
            assert (await team.clerk.steer("pass", run["conversation_id"])).status == 403
            await team.lead.post(address(run), approve=True)
            assert (await team.clerk.settled(run["conversation_id"]))["outputs"]["look"]["text"].strip() == "Alone"
            assert "sandbox" in (await team.clerk.post("/api/runs", workflow="out")).message
