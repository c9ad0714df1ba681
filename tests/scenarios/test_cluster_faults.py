"""Two workers on PostgreSQL, while one is killed, one is paused past its lease, and the database crashes.

A trigger of the test's own notes who wrote each event. `FAULT_SEED` picks the order and the moments, and `FAULT_RUNS`
is how many runs are started for each fault.
"""

import asyncio
import os
import random
import signal
from collections import Counter
from contextlib import ExitStack
from functools import partial

from tests.support.engine import agent, command, engine
from tests.support.postgres import query, running_postgres
from tests.support.rig import report
from tests.support.served import served, worker_process

RUNS, LEASE = int(os.environ.get("FAULT_RUNS", "10")), 2
WITNESS = """
CREATE TABLE writers (conversation_id TEXT, seq INTEGER, type TEXT, writer TEXT);
CREATE FUNCTION witness() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO writers VALUES (NEW.conversation_id, NEW.seq, NEW.type, current_setting('application_name'));
    RETURN NULL;
END $$;
CREATE TRIGGER witness AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION witness()
"""


class Faults:
    def __init__(self, rig, api, server, url, stack):
        self.rig, self.api, self.server, self.url, self.stack = rig, api, server, url, stack
        self.workers, self.started, self.cut_off = {}, 0, Counter()
        self.orders = []
        """The conversation of each order's run."""

    async def start_runs(self, count):
        for _ in range(count):
            number = len(self.orders)
            self.orders.append(None)
            given = {"headers": {"Idempotency-Key": f"order-{number}"}, "workflow": "job", "inputs": {"order": number}}
            self.orders[number] = (await insist(partial(self.api.post, "/api/runs", **given)))["conversation_id"]

    def add_worker(self):
        name, self.started = f"worker{self.started}", self.started + 1
        env = {"HANDRAIL_DATABASE_URL": f"{self.url}?application_name={name}"}
        self.workers[name] = self.stack.enter_context(worker_process(self.rig, **env))

    def leases_of(self, process):
        held = "SELECT count(*) FROM leases JOIN processes p ON p.id = process WHERE p.name LIKE %s"
        return query(self.url, held, f"process {process.pid} on %")[0][0]

    def busiest(self):
        return max(self.workers, key=lambda name: self.leases_of(self.workers[name]))

    async def freeze_at_work(self):
        """Stops a worker while it holds a lease, and gives its name."""
        while True:
            process = self.workers[name := self.busiest()]
            process.send_signal(signal.SIGSTOP)
            await asyncio.sleep(0.05)
            if self.leases_of(process):
                return name
            process.send_signal(signal.SIGCONT)
            await self.start_runs(1)
            await asyncio.sleep(0.05)

    async def kill(self):
        process = self.workers.pop(await self.freeze_at_work())
        process.kill()
        self.cut_off["kill"] = self.leases_of(process)
        await asyncio.to_thread(self.add_worker)

    async def pause(self):
        process = self.workers[await self.freeze_at_work()]
        self.cut_off["pause"] = self.leases_of(process)
        while self.leases_of(process):
            await asyncio.sleep(0.2)
        await asyncio.sleep(0.5)
        process.send_signal(signal.SIGCONT)

    async def restart(self):
        process = self.workers[await self.freeze_at_work()]
        self.cut_off["restart"] = self.leases_of(process)
        process.send_signal(signal.SIGCONT)
        await asyncio.to_thread(self.server.stop, "immediate")
        refused = asyncio.create_task(self.start_runs(1))
        await asyncio.sleep(1)
        await asyncio.to_thread(self.server.start)
        await refused

    async def when(self, condition, wanted):
        while query(self.url, f"SELECT count(*) FROM {condition}")[0][0] < wanted:
            await asyncio.sleep(0.1)


async def insist(ask):
    """As a careful client does."""
    while (answer := await ask()).status == 503:
        await asyncio.sleep(0.2)
    assert answer.status < 300, answer.body
    return answer


async def settle(api, name, order, ledger):
    """Where an effect is in doubt, a person looks at the ledger."""
    while (snapshot := await api.settled(name))["status"] in ("running", "waiting"):
        for request in snapshot["requests"]:
            text = "done" if str(order) in ledger.read_text().split() else "retry"
            await insist(lambda it=request, text=text: api.post(f"/api/requests/{it['id']}", text=text))
        await asyncio.sleep(0.05)
    return snapshot


async def test_every_run_ends_with_one_writer_at_a_time_and_no_effect_repeated(rig, monkeypatch):
    dice, ledger = random.Random(int(os.environ.get("FAULT_SEED", "1"))), rig.workspace / "ledger"
    rig.workflow(
        agent("think", "pay"),
        command("pay", "sleep 0.1; echo $INPUT_ORDER >> ledger", "rest"),
        engine("wait", "rest", seconds=0.1),
        inputs={"order": "integer"},
    )
    rig.model.script = lambda seen: report()
    with running_postgres() as server, ExitStack() as stack:
        for name, value in {"DATABASE_URL": (url := server.new_database()), "LEASE_SECONDS": LEASE}.items():
            monkeypatch.setenv(f"HANDRAIL_{name}", str(value))
        async with asyncio.timeout(400), served(rig, works=False) as api:
            faults = Faults(rig, api, server, url, stack)
            query(url, WITNESS)
            await asyncio.gather(*(asyncio.to_thread(faults.add_worker) for _ in range(2)))
            for fault in dice.sample([faults.kill, faults.pause, faults.restart], 3):
                ended = query(url, "SELECT count(*) FROM runs WHERE status = 'done'")[0][0]
                starting = asyncio.create_task(faults.start_runs(RUNS))
                await faults.when("runs WHERE status = 'done'", ended + dice.randint(1, RUNS // 4))
                await fault()
                await starting
            names = faults.orders
            snapshots = [await settle(api, name, order, ledger) for order, name in enumerate(names)]
            assert all(worker.poll() is None for worker in faults.workers.values())
        written = query(url, "SELECT * FROM writers ORDER BY conversation_id, seq")

    assert len(+faults.cut_off) == 3, "Each fault must hit work that is under way."
    assert {(it["status"], *(done["stage"] for done in it["history"])) for it in snapshots} == {
        ("done", "think", "pay", "rest")
    }
    assert sorted(map(int, ledger.read_text().split())) == list(range(len(names)))
    heads, holders = Counter(), {}
    for name, seq, kind, writer in written:
        heads[name] += 1
        if kind == "claimed":
            holders[name] = writer
        assert (seq, writer) == (heads[name], holders[name])
    assert set(heads) == set(names) and len(heads) == len(names) > 3 * RUNS
