import asyncio
import gc
import time
import zlib
from contextlib import aclosing
from unittest.mock import Mock

import pytest

from handrail.base.errors import BusyError, ConflictError, NotFoundError, StoreError, UsageError
from handrail.base.events import Claimed, Notice
from handrail.base.requests import Request, Requested
from handrail.chat.events import CallStarted, MessageAdded
from handrail.llm.messages import UserMessage
from handrail.store.codec import encode
from handrail.store.effects import Effect
from handrail.store.journal import Journal
from handrail.store.requests import StoredLink
from handrail.store.store import Store
from handrail.store.users import StoredResponse
from tests.support.postgres import query
from tests.support.team import eventually


@pytest.fixture
async def store(home, workspace, either_store):
    async with aclosing(Store(home, either_store)) as store:
        await store.catalogue.create("c1", workspace)
        yield store


@pytest.fixture
async def other(store, home, either_store):
    """As another process has it."""
    async with aclosing(Store(home, either_store)) as store:
        yield store


def writer(store, seq=0, folded=None, conversation="c1"):
    return Journal(store, conversation, seq, lambda events, _: ([] if folded is None else folded).extend(events))


async def texts(store, conversation="c1"):
    return [event.fact.text for event in await store.events(conversation) if isinstance(event.fact, Notice)]


async def test_a_former_writer_is_shut_out_and_takes_nothing_with_it(store, workspace):
    await store.catalogue.create("c2", workspace)
    await store.post("c1", "item")
    old = writer(store)
    await old.commit(Notice(text="first"))
    await writer(store, 1).commit(Claimed(owner="new"))
    late, other = await asyncio.gather(
        old.commit(Notice(text="late"), Notice(text="later"), taken=1),
        writer(store, conversation="c2").commit(Notice(text="other")),
        return_exceptions=True,
    )
    assert isinstance(late, BusyError) and other is None
    assert (await texts(store), await texts(store, "c2")) == (["first"], ["other"])
    assert await store.inbox("c1") == [(1, "item")]


async def test_a_commit_is_folded_even_if_its_caller_is_cancelled(store):
    folded = []
    journal = writer(store, folded=folded)
    task = asyncio.create_task(journal.commit(Notice(text="kept")))
    await asyncio.sleep(0)
    task.cancel()
    await journal.settled()
    assert folded == await store.events("c1") and await texts(store) == ["kept"]


@pytest.mark.parametrize("error", [ConflictError, KeyError])
async def test_only_a_bug_is_logged_of_a_commit_whose_caller_is_cancelled(store, caplog, error):
    journal = writer(store)
    busy = asyncio.create_task(journal.commit(Notice(text="first")))
    task = asyncio.create_task(journal.decide(Mock(side_effect=error)))
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([busy, task])
    await journal.settled()
    del task
    gc.collect()
    assert [record.exc_info[0] for record in caplog.records] == [KeyError] * (error is KeyError)


async def test_decisions_see_every_commit_before_them(store):
    folded = []
    journal = writer(store, folded=folded)
    await asyncio.gather(*(journal.decide(lambda: [Notice(text=str(len(folded)))]) for _ in range(20)))
    assert await texts(store) == [str(n) for n in range(20)]


async def test_a_secret_is_masked_however_json_would_spell_it(store):
    journal = writer(store)
    journal.secrets["KEY"] = 'a"b\\c\n密码'
    await journal.commit(Notice(text='use a"b\\c\n密码 here'))
    assert await texts(store) == ["use [secret:KEY] here"]


async def test_a_lease_is_held_until_it_is_released(store, other):
    lease = await store.leases.take("c1")
    assert await other.leases.is_held("c1") and not await other.leases.is_held("c2")
    assert await other.leases.held_among(["c2", "c1"]) == {"c1"} and not await other.leases.held_among([])
    for taker in (store, other):
        with pytest.raises(BusyError, match="held by process"):
            await taker.leases.take("c1")
    await lease.release()
    assert not await other.leases.is_held("c1")


@pytest.mark.parametrize("either_store", ["postgres"], indirect=True)
async def test_a_holder_that_was_given_up_for_dead_starts_no_effect(store, other, either_store):
    lease = await store.leases.take("c1")
    await lease.schedule(1.0, 0)
    query(either_store, "DELETE FROM processes")
    await other.leases.take("c1")
    await eventually(lambda: lease.lost)
    with pytest.raises(BusyError, match="away for too long"):
        await writer(store).commit(CallStarted(key="1.0"))
    await lease.schedule(None, 1)
    await lease.release()
    assert await store.leases.is_held("c1") and await store.cluster.schedule.at_work(None) == ["c1"]


async def test_mail_from_another_process_rings_the_bell(store, other):
    with store.notifications.listening("c1") as subscription:
        await other.post("c1", "item")
        await asyncio.wait_for(subscription.wait(), 30)
    assert await store.nonempty_inboxes() == {"c1"}
    with pytest.raises(NotFoundError):
        await other.post("gone", "item")


async def test_one_process_at_a_time_works_on_an_effect(store, other):
    async def once(it):
        async with it.effects.held("key") as found:
            await asyncio.sleep(0.02)
            if found is None:
                await it.effects.put("key", Effect("first", None))
                await it.effects.put("key", Effect("first", {"paid": True}))
            return found

    assert {str(it) for it in await asyncio.gather(once(store), once(other))} == {
        "None",
        str(Effect("first", {"paid": True})),
    }


async def test_a_commit_that_is_tried_again_is_stored_once(store):
    rows = [encode(1, 12.3456789012345, Notice(text="once"), {})[1]]
    await store.append("c1", rows)
    await store.append("c1", rows)
    assert await texts(store) == ["once"]


async def test_any_text_is_kept(store):
    message = MessageAdded(message=UserMessage(text="Straße \0 审核 100% \\u0000"))
    await writer(store).commit(message)
    assert [it.fact for it in await store.events("c1")] == [message]


async def test_requests_links_and_deliveries_go_with_their_conversation(store, workspace):
    for name in ("owner", "Approver"):
        await store.users.add(name)
    with pytest.raises(ConflictError):
        await store.users.add("approver")
    await store.catalogue.create("c2", workspace, "owner")
    request = Request(id="c2.q1", kind="approval", prompt="Pay?", approvers=("approver",))
    await writer(store, conversation="c2").commit(Requested(key="k", request=request))
    assert [it.request for it in await store.requests.for_approver("APPROVER", 0, 10)] == [request]
    await store.deliveries.plan({request.id: ["Approver"]}, multi_user=True)
    [delivery] = await store.deliveries.next(5, ["other"], multi_user=True)
    assert [await store.deliveries.claim(delivery, 60) for _ in range(2)] == [True, False]
    token = await store.links.add(link := StoredLink("c2", request.id, "Approver", time.time() + 60), sent=False)
    assert await store.links.find(token) == link and not await store.requests.unannounced(multi_user=True, limit=5)
    await store.catalogue.delete("c2")
    assert not (await store.links.find(token) or await store.deliveries.next(5, [], multi_user=True))


async def test_blobs_and_stored_responses_keep_their_bytes(store):
    data = bytes(range(256))
    await store.responses.keep(None, "key", StoredResponse("print", 200, data))
    assert await store.responses.find(None, "key") == ("print", 200, data)
    assert await store.blob("c1", await store.put_blob("c1", data)) == data


@pytest.mark.parametrize("name", ["", "../x", "a b", "x" * 65, "c1\n", "审核"])
async def test_ids_are_safe_as_file_names(store, workspace, name):
    with pytest.raises(UsageError):
        await store.catalogue.create(name, workspace)


async def test_an_event_from_before_the_first_release_is_refused_by_name(store):
    row = encode(1, 12.0, Notice(text="old"), {})[1]
    await store.append("c1", [row._replace(checksum=zlib.crc32((row.type + row.data).encode()))])
    with pytest.raises(StoreError, match=r"at event 1: it was written before Handrail 0\.1\.0"):
        await texts(store)
