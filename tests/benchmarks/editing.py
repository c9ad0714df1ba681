"""What opening, validating and saving a workflow cost as it grows. Run it with `make bench`.

Each size has a `handrail serve` of its own, and they take turns. The time is what the client waits.
"""

import asyncio
import os
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from pathlib import Path

from tests.support.rig import Rig, stage, workflow_text
from tests.support.served import client_of, server_process

SIZES, TURNS, AT = (50, 500), 9, "/api/workflows/job"


def source(size):
    """A chain in which each stage has a gate, reads the one before and can go back to it."""
    stages = [stage(f"s{n}", output={"n": "integer"}, review=True, position={"x": 0, "y": n}) for n in range(size)]
    for n in range(1, size):
        stages[n - 1]["next"].append(f"s{n}")
        stages[n]["with"] = {"n": f"steps.s{n - 1}.output.n"}
        stages[n]["next"] += [{"to": f"s{n - 1}", "gate": False}] * (n < size - 1)
    return workflow_text(stages)


async def edit(api, times):
    async def timed(name, request):
        began = time.perf_counter()
        answer = await request
        times[name].append(time.perf_counter() - began)
        return answer

    opened = await timed("Open", api.get(AT))
    moved = opened["workflow"]
    moved["stages"][20]["position"]["x"] += 1
    checked = await timed(
        "Validate a move", api.post("/api/workflow/validate", name="job", source=opened["source"], workflow=moved)
    )
    saved = await timed("Save it", api.ask("PUT", AT, {"workflow": moved, "hash": opened["hash"], "draft": True}))
    assert checked["ok"] and saved["source"] == checked["source"] != opened["source"]


async def main(scratch):
    clients, times = {}, {size: defaultdict(list) for size in SIZES}
    async with AsyncExitStack() as stack:
        for size in SIZES:
            rig = Rig(None, scratch / str(size), scratch)
            server = stack.enter_context(server_process(rig, HANDRAIL_HOME=str(rig.home)))
            clients[size] = await stack.enter_async_context(client_of(server.url, server.token))
            assert (await clients[size].ask("PUT", AT, {"source": source(size)}))["published"]
        for _ in range(TURNS):
            for size in SIZES:
                await edit(clients[size], times[size])
    print(f"| Request | {SIZES[0]} stages | {SIZES[1]} stages | Ratio |\n" + "|---" * 4 + "|")
    for name in times[SIZES[0]]:
        small, large = (statistics.median(times[size][name]) for size in SIZES)
        print(f"| {name} | {small * 1000:.0f} ms | {large * 1000:.0f} ms | {large / small:.1f} |")


if __name__ == "__main__":
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_", "HANDRAIL_"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder)))
