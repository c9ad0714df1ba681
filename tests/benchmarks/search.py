"""What a search by words costs with many conversations, against the same with few. Run it with `make bench`.

Each conversation has about 120 words, English and Chinese, drawn so that a few are common and most are rare.
"""

import itertools
import json
import random
import string
import time

from tests.benchmarks.growth import main

PAGE, BEGAN = 50, 1.7e9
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
               VALUES ($1, '.', $2, $3, 1, $4, TRUE)""",
            ((f"c{n}", BEGAN + n, digest, BEGAN + n) for n in range(count)),
        )
        db.executemany(
            "INSERT INTO events VALUES ($1, 1, $2, 'message_added', 1, $3, 0)",
            ((f"c{n}", BEGAN + n, json.dumps({"message": {"text": text}})) for n, text in enumerate(texts(count))),
        )

    await handrail.store.db.write(work)


async def prepare(handrail, count, scratch):
    await fill(handrail, count, scratch)
    began = time.perf_counter()
    await handrail.store.search.catch_up()
    print(f"Indexed {count:,} conversations in {time.perf_counter() - began:.1f} s.")
    return {title: ("/api/conversations", {"q": words, "limit": PAGE}, n) for title, (words, n) in SEARCHES.items()}


if __name__ == "__main__":
    main(prepare, __doc__)
