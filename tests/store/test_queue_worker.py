import asyncio
from contextlib import suppress

from handrail.base.settings import load_settings
from handrail.runtime.handrail import Handrail
from handrail.store.postgres.queue import Queue
from handrail_server.serving import shared as sharing


async def test_a_worker_ends_even_if_its_first_cancellation_is_swallowed(shared, monkeypatch):
    async def run(_):
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(60)
        await asyncio.sleep(60)

    monkeypatch.setattr(Queue, "run", run)
    monkeypatch.setattr(sharing, "_ENDING_SECONDS", 0.01)
    async with Handrail(load_settings()) as handrail, sharing.QueueWorker(handrail).running() as queue:
        await asyncio.sleep(0)
    assert queue.cancelled()
