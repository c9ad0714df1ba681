"""Asks a server with a small store and one with a large store the same over HTTP, in turn. Each figure is a median."""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from handrail.base.settings import load_settings
from handrail.runtime.handrail import Handrail
from handrail_server.http.serve import serving
from tests.support.postgres import query, running_postgres
from tests.support.served import client_of

FEW, LIMIT = 1_000, 2.0


@asynccontextmanager
async def store_of(prepare, count, scratch, url):
    (scratch := scratch / f"{count}-{bool(url)}").mkdir()
    os.environ.pop("HANDRAIL_DATABASE_URL", None)
    os.environ.update({"HANDRAIL_HOME": str(scratch / "home")} | ({"HANDRAIL_DATABASE_URL": url} if url else {}))
    async with Handrail(load_settings()) as handrail:
        questions = await prepare(handrail, count, scratch)
        if url:
            # Autovacuum would have done this while the rows came in.
            query(url, "VACUUM ANALYZE")
        began = time.perf_counter()
        async with (
            serving(handrail, scratch, "owner", host="127.0.0.1", port=0, multi_user=False) as server,
            client_of(server.url, server.token) as client,
        ):
            client.start, client.questions = time.perf_counter() - began, questions
            yield client


async def timed(client, title):
    path, values, count = client.questions[title]
    began = time.perf_counter()
    answer = await client.get(path, **values)
    took = time.perf_counter() - began
    assert answer.status == 200 and (count is None or len(answer[path.rpartition("/")[2]]) == count), (
        title,
        answer.body,
    )
    return took * 1000


async def compare(prepare, name, sizes, repeats, scratch, postgres=None):
    async with AsyncExitStack() as stack:
        stores = (store_of(prepare, size, scratch, postgres and postgres.new_database()) for size in sizes)
        clients = [await stack.enter_async_context(it) for it in stores]
        print(f"\n| {name} | {sizes[0]:,} | {sizes[1]:,} | Ratio |\n" + "|---" * 4 + "|")
        ratios = []
        for title in clients[0].questions:
            times = [[await timed(client, title) for client in clients] for _ in range(repeats)]
            few, many = map(statistics.median, zip(*times, strict=True))
            ratios.append(many / few)
            print(f"| {title} | {few:.2f} ms | {many:.2f} ms | {many / few:.2f} |", flush=True)
        print(f"\nThe highest ratio is {max(ratios):.2f}, and the limit {LIMIT:g}.")
        print(f"Starting the server, once each: {' and '.join(f'{it.start * 1000:.0f} ms' for it in clients)}.")
        return max(ratios) <= LIMIT


async def compare_both(prepare, sizes, repeats, scratch):
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_", "HANDRAIL_", "PG"))]:
        del os.environ[name]
    within = await compare(prepare, "SQLite", sizes, repeats, scratch)
    with running_postgres() as postgres:
        return await compare(prepare, "PostgreSQL", sizes, repeats, scratch, postgres) and within


def main(prepare, description):
    """`prepare` fills a store, and gives its questions by title: each a path, a query, and how many it must list."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--many", type=int, default=100_000, help=f"More than {FEW:,}")
    parser.add_argument("--repeats", type=int, default=101)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        raise SystemExit(not asyncio.run(compare_both(prepare, (FEW, given.many), given.repeats, Path(folder))))
