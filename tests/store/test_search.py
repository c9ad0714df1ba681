"""Finding conversations and runs by their words, in both databases."""

import asyncio
import random
from contextlib import aclosing

import pytest

from handrail.base.events import Claimed
from handrail.chat.events import MessageAdded, Replied
from handrail.llm.messages import AssistantMessage, UserMessage
from handrail.store.journal import Journal
from handrail.store.search import terms_of, terms_sought
from handrail.store.store import Store

TEXT = (
    "Straße \0 的退款已经审核通过了iPhone订单 100% café ORD-1043 refreshToken ￥1,240.50 ＡＢＣ 🚀 환불을 हिन्दी "
    + "x" * 99
)


@pytest.fixture
async def store(home, either_store):
    async with aclosing(Store(home, either_store)) as store:
        yield store


async def write(store, workspace, name, *said, owner=None):
    await store.catalogue.create(name, workspace, owner)
    facts = [MessageAdded(message=UserMessage(text=it)) if isinstance(it, str) else it for it in said]
    head = (await store.catalogue.heads([name]))[name]
    await Journal(store, name, head, lambda *_: None).commit(Claimed(owner="test"), *facts)


async def found(store, words, owner=None, limit=10):
    return await store.search.find("conversation", owner, words, limit)


@pytest.mark.parametrize(
    "words",
    [
        *("STRASSE", "stra", "Cafe", "cafe\u0301", "abc", "100%", "x" * 99, "🚀", "환불", "हिन्दी"),
        *("退款", "审", "已经审核通过", "订单 退款", "iphone订单", "phone"),
        *("ord-1043", "1043", "token", "refreshtoken", "1,240.50", "1240.5"),
    ],
)
def test_a_text_is_found_by_its_words_and_their_beginnings(words):
    assert set() < terms_sought(words) <= terms_of(TEXT)


@pytest.mark.parametrize("words", ["款退", "退款通过", "rasse", "ord-1044", "1,240.6", "cafe tea", "हिन्दू"])
def test_a_text_is_not_found_by_other_words(words):
    assert not terms_sought(words) <= terms_of(TEXT)


async def test_a_query_is_only_words_and_finds_only_its_owners(store, workspace):
    await write(store, workspace, "mine", TEXT)
    await write(store, workspace, "theirs", TEXT, owner="Ünal")
    for words in ("strasse", '"审核" (café*) -🚀', "1,240.50", "환불", "x" * 99):
        assert (await found(store, words), await found(store, words, "Ünal")) == (["mine"], ["theirs"])
    for words in ("%_", "'; --?:id", "café OR tea", "NOT", "#conversation", "\0", "\ud800", "terms:café"):
        assert await found(store, words) == []
    assert await found(store, "café", "someone") == await store.search.find("run", None, "café", 10) == []


async def test_words_from_any_messages_count_but_not_what_handrail_told_the_model(store, workspace):
    await write(
        store,
        workspace,
        "c1",
        "apples",
        Replied(message=AssistantMessage(text="pears")),
        Replied(message=AssistantMessage(text="reviewer"), thread="review"),
        MessageAdded(message=UserMessage(text="brief", origin="handrail")),
        MessageAdded(message=UserMessage(text="plums, with a list of attachments"), typed="plums"),
    )
    assert await found(store, "plums pears apples") == ["c1"]
    assert [await found(store, it) for it in ("reviewer", "brief", "attachments")] == [[], [], []]


async def test_a_conversation_with_a_huge_vocabulary_is_found(store, workspace):
    chance = random.Random(1)
    pastes = [" ".join(f"{chance.getrandbits(80):x}" for _ in range(3000)) for _ in range(2)]
    await write(store, workspace, "c1", *pastes, *map(str, range(450)))
    assert await found(store, f"{pastes[0].split()[0]} {pastes[1].split()[-1]} 449") == ["c1"]


async def test_the_last_word_of_a_long_message_is_found(store, workspace):
    await write(store, workspace, "c1", "a line of a pasted log\n" * 20_000 + "segfault")
    assert await found(store, "segfault") == ["c1"]


async def test_a_rare_old_word_is_found_behind_thousands_of_others(store):
    def work(db):
        db.executemany(
            "INSERT INTO conversations (id, workspace, created_at, title) VALUES ($1, '.', $2, $3)",
            [(f"c{n}", float(n), f"all {'rare' * (n < 2)} {'some' * (n % 200 == 0)}") for n in range(4400)],
        )

    await store.db.write(work)
    assert await found(store, "all", limit=3) == ["c4399", "c4398", "c4397"]
    assert await found(store, "some", limit=5) == ["c4200", "c4000", "c3800", "c3600", "c3400"]
    assert await found(store, "rare all") == ["c1", "c0"]


async def test_the_index_follows_writes_renames_and_deletions_by_two_processes(store, home, either_store, workspace):
    chance, said, titles = random.Random(7), {}, {}
    vocabulary = ["refund", "invoice", "login", "退款", "发票", "登录", "deploy", "tea"]
    async with aclosing(Store(home, either_store)) as other:
        for _ in range(120):
            name, word, writer = f"c{chance.randrange(6)}", chance.choice(vocabulary), chance.choice([store, other])
            step = chance.choice(["write", "write", "rename", "delete", "search", "search"])
            if step == "write":
                await write(writer, workspace, name, word)
                said[name] = {*said.pop(name, ()), word}
            elif step == "rename" and name in said:
                await writer.catalogue.rename(name, word)
                titles[name] = word
            elif step == "delete":
                await writer.catalogue.delete(name)
                said.pop(name, None), titles.pop(name, None)
            else:
                expected = [it for it in reversed(said) if word in said[it] or titles.get(it) == word]
                assert await asyncio.gather(found(store, word), found(other, word)) == [expected, expected]
