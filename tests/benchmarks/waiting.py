"""What waiting runs cost a server. Run it with `make bench`.

Each run waits for a person, with a timeout of a day. They are started through the server's own service; then a second
service takes the data folder up, as after a restart.
"""

import argparse
import asyncio
import gc
import os
import tempfile
import time
from pathlib import Path

import psutil

from handrail.base.settings import load_settings
from handrail.runtime.commands import Activate
from handrail.runtime.handrail import Handrail
from handrail_server.serving.service import Service
from tests.support.engine import engine
from tests.support.rig import workflow_text


def row(title):
    gc.collect()
    process = psutil.Process()
    figures = (
        len(asyncio.all_tasks()),
        process.num_threads(),
        process.num_fds(),
        f"{process.memory_info().rss / 1e6:.0f} MB",
    )
    print(f"| {title} | {' | '.join(map(str, figures))} |", flush=True)


async def start(service, file):
    view = await service.view(await service.handrail.create(file.parent), None)
    await service.submit(view, Activate(name="job", path=str(file)))
    assert await view.until(lambda: not view.working, 60) and view.summary.runs.live.status == "waiting"


async def main(count, scratch):
    os.environ["HANDRAIL_HOME"], file = str(scratch / "home"), scratch / "job.md"
    file.write_text(workflow_text([engine("human", "ask", timeout=86_400)]))
    print("| Waiting runs | Tasks | Threads | Open files | Memory |\n" + "|---" * 5 + "|")
    async with Handrail(load_settings()) as handrail, (service := Service(handrail, multi_user=False)).running():
        for done in range(10, count + 1, 10):
            await asyncio.gather(*(start(service, file) for _ in range(10)))
            if done in (10, count // 2, count):
                row(f"{done:,}")
    began = time.perf_counter()
    async with Handrail(load_settings()) as handrail, Service(handrail, multi_user=False).running():
        print(f"\nTaking them up after a restart: {time.perf_counter() - began:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(parser.parse_args().runs, Path(folder)))
