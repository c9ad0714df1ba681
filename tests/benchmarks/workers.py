"""Two workers beside one, and how soon a dead worker's runs move. Run it with `make bench`.

The model is only slow. PostgreSQL is the benchmark's own, on loopback, and syncs its writes.
"""

import asyncio
import os
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.engine import agent
from tests.support.postgres import query, running_postgres
from tests.support.rig import Rig, report
from tests.support.scripted import ScriptedModel, hang
from tests.support.served import client_of, server_process, worker_process
from tests.support.team import eventually

DELAY, CAP, RUNS = 2, 8, 64


def slowly(seen):
    time.sleep(DELAY)
    return report()


async def start(api, count):
    return [(await api.post("/api/runs", workflow="job"))["conversation_id"] for _ in range(count)]


async def finish(api, names):
    assert [(await api.settled(name))["status"] for name in names] == ["done"] * len(names)


async def rate(rig, api, url, workers):
    """Runs a second, and transactions a run."""
    with ExitStack() as stack:
        for _ in range(workers):
            stack.enter_context(worker_process(rig, HANDRAIL_WORKER_RUNS=str(CAP)))
        await finish(api, await start(api, CAP * workers))  # A worker's first run imports the SDK.
        began, [(first,)] = time.perf_counter(), query(url, "SELECT txid_current()")
        await finish(api, await start(api, RUNS))
        return RUNS / (time.perf_counter() - began), (query(url, "SELECT txid_current()")[0][0] - first) / RUNS


async def takeover(rig, api):
    rig.model.script, rig.model.requests = lambda seen: hang(), []
    with worker_process(rig) as doomed:
        names = await start(api, CAP)
        await eventually(lambda: len(rig.model.requests) == CAP)
        with worker_process(rig):
            rig.model.script, began = lambda seen: report(), time.perf_counter()
            doomed.kill()
            await finish(api, names)
            return time.perf_counter() - began


async def main(scratch):
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_", "HANDRAIL_", "PG"))]:
        del os.environ[name]
    with ScriptedModel(slowly) as model, running_postgres(durable=True) as postgres:
        rig, url = Rig(model, scratch / "home", scratch / "workspace"), postgres.new_database()
        os.environ.update(model.env, HANDRAIL_HOME=str(rig.home), HANDRAIL_DATABASE_URL=url)
        rig.workflow(agent("first", "second"), agent("second"))
        with server_process(rig, "--no-worker") as server:
            async with client_of(server.url, server.token) as api:
                (one, _), (two, writes) = [await rate(rig, api, url, workers) for workers in (1, 2)]
                print("| Runs a second, one worker | Two | Ratio | Commits a run | A dead worker's runs end after |")
                print("|---" * 5 + "|")
                print(f"| {one:.2f} | {two:.2f} | {two / one:.2f} | {writes:.0f} | {await takeover(rig, api):.1f} s |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
