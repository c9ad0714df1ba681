"""What a search by words costs with many conversations, against the same with few. Run it with `make bench`.

Each conversation has about 120 words, English and Chinese, drawn so that a few are common and most are rare. The two
servers are asked in turn over HTTP for a page of 50, and each figure is a median.
"""

import argparse
import asyncio
import itertools
import json
import os
import random
import statistics
import string
import tempfile
import time
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from handrail.app.handrail import Handrail
from handrail.base.settings import load_settings
from handrail_server.http.serve import serving
from tests.support.postgres import query, running_postgres
from tests.support.served import client_of

FEW, PAGE, BEGAN, LIMIT = 1_000, 50, 1.7e9, 2.0
# Each with how many it must find, so that no answer is quick for being empty.
SEARCHES = {
    "A word that all have": ("refund", PAGE),
    "Its first letters": ("ref", PAGE),
    "A word that one in 10 has": ("invoice", PAGE),
    "A word of the oldest 60": ("walrus", PAGE),
    "An order's number": ("ORD-000417", 1),
    "A common and a rare word": ("refund walrus", PAGE),
    "A word that none has": ("pelican7", 0),
    "Chinese that all have": ("退款", PAGE),
    "One Chinese character": ("款", PAGE),
    "Chinese of the oldest 60": ("登录超时", PAGE),
}


def texts(count):
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(20_000)]
    characters = [chr(0x4E00 + n) for n in range(3000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))
    for number in range(count):
        english = " ".join(chance.choices(words, cum_weights=weights, k=100))
        chinese = "".join(chance.choices(characters, cum_weights=weights[: len(characters)], k=30))
        planted = " invoice" * (number % 10 == 0) + " walrus 用户登录超时了" * (number < 60)
        yield f"Refund ORD-{number:06} {english} {chinese}申请退款{planted}"


async def fill(handrail, count, scratch):
    """Copies of one real conversation's row, each with a message of its own."""
    async with handrail.hold(await handrail.create(scratch, "original"), served=True):
        pass
    [(digest,)] = await handrail.store.db.rows("SELECT digest FROM conversations")

    def work(db):
        db.executemany(
            """INSERT INTO conversations (id, workspace, created_at, digest, digest_seq, settled_at, at_rest)
               VALUES (?, '.', ?, ?, 1, ?, TRUE)""",
            ((f"c{n}", BEGAN + n, digest, BEGAN + n) for n in range(count)),
        )
        db.executemany(
            "INSERT INTO events VALUES (?, 1, ?, 'message_added', 1, ?, 0)",
            ((f"c{n}", BEGAN + n, json.dumps({"message": {"text": text}})) for n, text in enumerate(texts(count))),
        )

    await handrail.store.db.write(work)


@asynccontextmanager
async def store_of(count, scratch, url):
    (scratch := scratch / f"{count}-{bool(url)}").mkdir()
    os.environ.pop("HANDRAIL_DATABASE_URL", None)
    os.environ.update({"HANDRAIL_HOME": str(scratch / "home")} | ({"HANDRAIL_DATABASE_URL": url} if url else {}))
    async with Handrail(load_settings()) as handrail:
        await fill(handrail, count, scratch)
        began = time.perf_counter()
        await handrail.store.search.catch_up()
        indexing = time.perf_counter() - began
        if url:
            # Autovacuum would have done this while the conversations came in.
            query(url, "VACUUM ANALYZE")
        async with (
            serving(handrail, scratch, "owner", host="127.0.0.1", port=0, multi_user=False) as server,
            client_of(server.url, server.token) as client,
        ):
            client.indexing = indexing
            yield client


async def timed(client, words, count):
    began = time.perf_counter()
    answer = await client.get("/api/conversations", q=words, limit=PAGE)
    took = time.perf_counter() - began
    assert len(answer["conversations"]) == count, (words, answer.body)
    return took * 1000


async def compare(name, sizes, repeats, scratch, postgres=None):
    async with AsyncExitStack() as stack:
        stores = (store_of(size, scratch, postgres and postgres.new_database()) for size in sizes)
        clients = [await stack.enter_async_context(it) for it in stores]
        print(f"\n| {name} | {sizes[0]:,} conversations | {sizes[1]:,} | Ratio |\n" + "|---" * 4 + "|")
        ratios = []
        for title, search in SEARCHES.items():
            times = [[await timed(client, *search) for client in clients] for _ in range(repeats)]
            few, many = map(statistics.median, zip(*times, strict=True))
            ratios.append(many / few)
            print(f"| {title} | {few:.2f} ms | {many:.2f} ms | {many / few:.2f} |", flush=True)
        print(f"\nThe highest ratio is {max(ratios):.2f}, and the limit {LIMIT:g}.")
        print(f"Indexing all of them, once: {' and '.join(f'{it.indexing:.1f} s' for it in clients)}.")
        return max(ratios) <= LIMIT


async def main(sizes, repeats, scratch):
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "OPENAI_", "HANDRAIL_", "PG"))]:
        del os.environ[name]
    within = await compare("SQLite", sizes, repeats, scratch)
    with running_postgres() as postgres:
        return await compare("PostgreSQL", sizes, repeats, scratch, postgres) and within


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=101)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        raise SystemExit(not asyncio.run(main((FEW, given.conversations), given.repeats, Path(folder))))
