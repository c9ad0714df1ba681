import asyncio
import threading

from tests.support.rig import passes, rejects, report, stage
from tests.support.scripted import call, say, stall
from tests.support.served import texts


async def test_a_run_is_followed_from_activation_to_done(rig, api):
    rig.workflow(stage("a", "b", review=True), stage("b"))
    rig.script(report(), report(), report(), reviewer=[rejects("Thin."), passes()])
    name = await api.new()
    assert (await api.get("/api/workflow/status", conversation_id=name))["status"] == "none"
    started = await api.steer("activate", name, name="job", task="Do it.")
    assert (started["status"], started["stage"]["id"], started["busy"]) == ("running", "a", True)
    poll = await api.until(name)
    assert poll["session_data"]["workflow"]["status"] == "done"
    assert [it["id"] for it in poll["session_data"]["stages"]] == ["a", "b"]
    assert {event["conversation_id"] for event in poll["events"]} == {name}
    assert poll["events"] == [event.model_dump(mode="json") for event in await rig.events(conversation=name)]


async def test_no_news_is_a_304_and_a_held_poll_ends_with_news(rig, api):
    rig.script()
    name = await api.new()
    for path, query in ((f"/api/conversations/{name}", {}), ("/api/workflow/status", {"conversation_id": name})):
        tag = (await api.get(path, **query)).headers["ETag"]
        assert (await api.get(path, {"If-None-Match": tag}, **query)).status == 304
    held = asyncio.create_task(api.get(f"/api/conversations/{name}", wait=50))
    assert not (await asyncio.wait([held], timeout=0.2))[0]
    await api.say(name, "Hello.")
    assert (await asyncio.wait_for(held, 20))["busy"]
    assert (await api.get(path, {"If-None-Match": tag}, **query)).status == 200


async def test_a_draft_shows_and_stop_keeps_it(rig, api):
    rig.script(stall(say("Half a thought")))
    name = await api.new()
    await api.say(name, "Think.")
    await api.until(name, lambda poll: poll["drafts"] == {"main": "Half a thought"})
    assert not (await api.post(f"/api/conversations/{name}/stop"))["busy"]
    poll = await api.until(name)
    assert (poll["drafts"], texts(poll, "reply")) == ({}, ["Half a thought"])


async def test_a_message_typed_while_it_works_is_queued_for_the_next_round(rig, api):
    go = threading.Event()
    rig.script(lambda seen: go.wait(30) and call("list_files"), say("Both."))
    name = await api.new()
    assert not (await api.say(name, "One."))["queued"]
    while not rig.model.requests:
        await asyncio.sleep(0.01)
    assert (await api.say(name, "Two.", {"Idempotency-Key": "k"}))["queued"]
    assert (await api.get(f"/api/conversations/{name}"))["queued"] == [{"key": "k", "text": "Two."}]
    go.set()
    poll = await api.until(name)
    assert (texts(poll), poll["queued"]) == (["One.", "Two."], [])
    assert "Two." in rig.model.requests[1].text


async def test_pages_have_no_gap_and_no_overlap(rig, api):
    rig.script(*[call("list_files")] * 10)
    name, path = await api.new(), "/api/conversations/"
    await api.say(name, "Go.")
    events = (await api.until(name))["events"]
    last = (await api.get(path + name, tail=7))["events"]
    older = (await api.get(f"{path}{name}/events", before=last[0]["seq"], limit=1000))["events"]
    assert len(last) == 7 and older + last == events
    first = await api.get(path + name, limit=5)
    assert (first["seq"], first["more"]) == (5, True)
    assert (await api.get(path + name, after=10**30))["seq"] == len(events)


async def test_many_conversations_at_once_keep_to_themselves(rig, api):
    rig.model.script = lambda seen: say(f"Echo {seen.last}")
    names = await asyncio.gather(*(api.new() for _ in range(20)))
    await asyncio.gather(*(api.say(name, name) for name in names))
    assert [texts(await api.until(name), "reply") for name in names] == [[f"Echo {name}"] for name in names]
