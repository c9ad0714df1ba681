import asyncio

import pytest

from tests.support.rig import report, stage
from tests.support.scripted import call, fail, hang
from tests.support.served import texts


async def waiting(rig, api):
    rig.workflow(stage("a", approve=True))
    rig.script(report(), hang())
    name = await api.new()
    await api.say(name, "/workflow job")
    return name, "/api/requests/" + (await api.settled(name))["requests"][0]["id"]


async def test_a_request_is_answered_once(rig, api):
    name, path = await waiting(rig, api)
    assert (await api.post(path, text="yes")).refusal == (400, "invalid")
    assert (await api.post(path, approve="false")).refusal == (400, "invalid")
    assert (await api.post(path, approve=True)).status == (await api.post(path, approve=True)).status == 200
    assert (await api.post(path, approve=False)).refusal == (409, "conflict")
    assert (await api.post(path + "9", approve=True)).refusal == (404, "not_found")
    await api.until(name, lambda poll: poll["session_data"]["workflow"]["status"] == "done")


async def test_of_two_answers_at_once_one_is_told_that_it_lost(rig, api):
    name, path = await waiting(rig, api)
    answers = await asyncio.gather(api.post(path, approve=False, text="One."), api.post(path, approve=False, text="2"))
    assert sorted(answer.status for answer in answers) == [200, 409]
    assert len(await rig.events("answer", name)) == 1


async def test_an_answer_to_a_stopped_run_is_stale(rig, api):
    name, path = await waiting(rig, api)
    assert (await api.steer("resume", name))["status"] == "waiting"
    assert (await api.steer("deactivate", name))["reason"] == "cancelled"
    assert "no longer" in (await api.post(path, approve=True)).message


async def test_stop_resume_pass_and_restart(rig, api):
    rig.workflow(stage("a", "b", "c"), stage("b"), stage("c"))
    rig.model.script = lambda seen: hang()
    name = await api.new()
    first = (await api.steer("activate", name, name="job"))["run_id"]
    assert (await api.steer("activate", name, name="job"))["run_id"] == first
    assert (await api.steer("activate", name, name="hello")).refusal == (409, "run_live")
    assert (await api.post(f"/api/conversations/{name}/stop"))["reason"] == "paused"
    assert (await api.steer("resume", name))["status"] == "running"
    assert (await api.steer("pass", name, route="z")).refusal == (409, "bad_route")
    assert (await api.steer("pass", name, route="c"))["history"][0]["verdict"] == "override"
    again = await api.steer("restart", name)
    assert again["run_id"] != first and again["stage"]["id"] == "a"


async def test_inputs_are_refused_by_field_and_secret_ones_are_not_stored(rig, api):
    rig.workflow(stage("a"), inputs={"size": "integer", "pin": {"secret": True}})
    rig.script(report())
    name = await api.new()
    refused = await api.steer("activate", name, name="job", inputs={"size": "big"})
    assert (refused.status, set(refused.body["error"]["fields"])) == (400, {"size", "pin"})
    await api.steer("activate", name, name="job", inputs={"size": "3", "pin": "very-secret-pin"})
    assert (await api.settled(name))["status"] == "done"
    assert not any(b"very-secret-pin" in path.read_bytes() for path in rig.home.glob("handrail.db*"))


async def test_the_library_lists_a_broken_workflow_with_its_line(rig, api):
    rig.workflow(stage("a", "nowhere"), name="broken")
    listed = {it["name"]: it for it in (await api.get("/api/workflows"))["workflows"]}
    assert not listed["broken"]["ok"] and listed["broken"]["problems"][0]["line"] > 1
    assert [it["id"] for it in listed["hello"]["stages"]] == ["read", "write"]
    assert (await api.steer("activate", await api.new(), name="broken")).refusal == (400, "invalid_workflow")


async def test_a_path_is_no_workflows_name(rig, api):
    folder = rig.workflow(stage("a"))
    assert (await api.steer("activate", await api.new(), name=str(folder))).status == 404


async def test_a_key_makes_a_repeated_post_harmless(rig, api):
    rig.script()
    key = {"Idempotency-Key": "same"}
    made = await asyncio.gather(*(api.post("/api/conversations", key) for _ in range(3)))
    [name] = {answer["conversation_id"] for answer in made}
    assert (await api.say(name, "Hi.", key)).refusal == (409, "conflict")
    await asyncio.gather(*(api.say(name, "Hi.", {"Idempotency-Key": "other"}) for _ in range(3)))
    # As after a crash between the message and its receipt.
    await api.handrail.store.db.change("DELETE FROM receipts")
    assert (await api.say(name, "Hi.", {"Idempotency-Key": "other"})).status == 202
    assert texts(await api.until(name)) == ["Hi."]


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        (" ", (400, "invalid")),
        ("/hlep", (400, "invalid")),
        ("/workflow no", (404, "not_found")),
        ("x " * 10**5, (413, "too_large")),
    ],
    ids=["empty", "command", "workflow", "long"],
)
async def test_a_bad_message_is_refused_at_once_even_while_it_works(rig, api, text, refusal):
    rig.script(hang())
    name = await api.new()
    assert (await api.say(name, text)).refusal == refusal
    await api.say(name, "Work.")
    assert (await api.say(name, text)).refusal == refusal


async def test_a_model_failure_ends_the_turn_with_its_cause(rig, api):
    rig.script(call("list_files"), fail(401))
    name = await api.new()
    await api.say(name, "Go.")
    assert "did not accept the key" in (await api.until(name))["events"][-1]["data"]["detail"]
