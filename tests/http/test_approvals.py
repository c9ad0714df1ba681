"""Approvers on a multi-user server: their inbox, and their answers."""

import asyncio

import pytest

from handrail.runtime.commands import Activate, Respond
from tests.support.scripted import hang
from tests.support.team import FORM, add_users, address, eventually, give_workflow, human, started, team_of


@pytest.fixture
async def team(rig):
    async with team_of(rig) as users:
        yield users


async def inbox(user, **query):
    return (await user.get("/api/requests", **query))["requests"]


async def test_an_approver_sees_the_request_and_not_the_conversation(rig, team):
    ask = human(approvers=["Lead"], prompt="Pay?", **{"with": {"amount": "input.amount"}})
    give_workflow(rig, ask, inputs={"amount": "number"})
    run = await started(team.clerk, task="A private task.", inputs={"amount": 1299})
    [entry] = await inbox(team.lead)
    assert entry["request"] == run["requests"][0] and entry["request"]["values"] == {"amount": 1299}
    assert (entry["workflow"], entry["started_by"], entry["conversation_id"]) == ("job", "clerk", None)
    assert await inbox(team.clerk) == await inbox(team.finance) == []
    assert (await team.finance.post(address(run), approve=True)).refusal == (404, "not_found")
    assert (await team.clerk.post(address(run), approve=True)).refusal == (403, "forbidden")
    state = {
        "request_id": entry["request"]["id"],
        "state": "approved",
        "approved_by": ["lead"],
        "quorum": 1,
        "settled_by": "lead",
    }
    for _ in range(2):
        assert (await team.lead.post(address(run), approve=True, text="Checked.")).body == state
    assert (await team.lead.post(address(run), approve=False)).refusal == (409, "conflict")
    for path in (f"/api/conversations/{run['conversation_id']}", f"/api/runs/{run['run_id']}"):
        assert (await team.lead.get(path)).status == 404
    poll = await team.clerk.until(run["conversation_id"])
    [answer] = [event for event in poll["events"] if event["type"] == "answer"]
    assert (answer["data"]["by"], answer["data"]["approve"], answer["data"]["text"]) == ("lead", True, "Checked.")
    assert answer["at"] >= entry["asked_at"] and poll["session_data"]["workflow"]["status"] == "done"
    assert await inbox(team.lead) == []


async def test_what_is_asked_of_the_owner_is_nobody_elses(rig, team):
    give_workflow(rig, human(form=FORM))
    run = await started(team.clerk)
    assert await inbox(team.lead) == []
    assert (await team.lead.post(address(run), approve=False)).status == 404
    assert (await team.clerk.post(address(run), fields={"amount": 1, "why": "late"}))["run_id"] == run["run_id"]


async def test_with_allow_self_the_starter_finds_it_in_their_inbox(rig, team):
    give_workflow(rig, human(approvers=["lead"], allow_self=True))
    run = await started(team.clerk)
    assert [it["conversation_id"] for it in await inbox(team.clerk)] == [run["conversation_id"]]
    await team.clerk.post(address(run), approve=True)
    assert (await team.clerk.settled(run["conversation_id"]))["status"] == "done"


async def test_a_quorum_needs_two_people_however_often_one_answers(rig, team):
    give_workflow(rig, human(quorum=2))
    yes = {"approve": True}
    run = await started(team.clerk)
    answers = await asyncio.gather(*(team.lead.post(address(run), **yes) for _ in range(3)))
    answers.append(await team.lead.post(address(run), **yes))
    assert [(it["state"], it["approved_by"]) for it in answers] == [("open", ["lead"])] * 4
    assert (await inbox(team.finance))[0]["request"]["approved_by"] == ["lead"]
    assert (await team.finance.post(address(run), **yes))["approved_by"] == ["lead", "finance"]
    assert (await team.clerk.settled(run["conversation_id"]))["status"] == "done"


async def test_a_wrong_form_is_refused_by_field(rig, team):
    give_workflow(rig, human(approvers=["lead"], form=FORM))
    run = await started(team.clerk)
    refused = await team.lead.post(address(run), fields={"amount": 101, "other": 1})
    assert refused.status == 400 and set(refused.body["error"]["fields"]) == {"amount", "why", "other"}
    assert len(await inbox(team.lead)) == 1


async def test_people_who_race_give_one_outcome(rig, team):
    give_workflow(rig, human())
    for _ in range(5):
        run = await started(team.clerk)
        votes = [(team.lead, True), (team.finance, False), (team.intern, True)]
        answers = await asyncio.gather(*(user.post(address(run), approve=vote) for user, vote in votes))
        assert sorted(answer.status for answer in answers) == [200, 409, 409]
        [won] = [answer["state"] for answer in answers if answer.status == 200]
        poll = await team.clerk.until(run["conversation_id"])
        assert poll["session_data"]["workflow"]["status"] == {"approved": "done", "rejected": "stopped"}[won]
        assert sum(event["type"] == "answer" for event in poll["events"]) == 1


async def test_the_owners_limits_do_not_stop_an_approver(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_USER_RUNS", "1")
    give_workflow(rig, human())
    rig.model.script = lambda seen: hang()
    async with team_of(rig) as team:
        capped, queued = await started(team.clerk), await started(team.clerk)
        await team.clerk.say(queued["conversation_id"], "Work.")
        await eventually(lambda: rig.model.requests)
        while (await team.clerk.say(queued["conversation_id"], "More.")).status == 202:
            pass
        assert (await team.clerk.post("/api/runs", workflow="job")).status == 429
        for run in (capped, queued):
            assert (await team.lead.post(address(run), approve=True))["state"] == "approved"
        assert len((await team.clerk.get(f"/api/conversations/{queued['conversation_id']}"))["queued"]) == 20


async def test_a_removed_user_neither_answers_nor_has_their_run_approved(rig, team):
    give_workflow(rig, human())
    run = await started(team.clerk)
    assert await inbox(team.lead)
    await team.api.handrail.store.users.remove("lead")
    assert (await team.lead.post(address(run), approve=True)).status in (401, 404)
    await team.api.handrail.store.users.remove("clerk")
    assert await inbox(team.finance) == []
    assert (await team.finance.post(address(run), approve=True)).status == 404
    assert await rig.events("answer", run["conversation_id"]) == []


async def test_an_answer_after_the_timeout_is_refused_though_no_timer_has_fired(rig, clock):
    tokens = await add_users(rig)
    give_workflow(rig, human(timeout=600))
    workspace = rig.home / "users/clerk/workspace"
    workspace.mkdir()
    async with rig.open() as handrail:
        await handrail.create(workspace, "c1", "clerk")
    run = await rig.send(Activate(name="job", user="clerk"))
    clock.skip(600)
    async with team_of(rig, tokens) as team:
        assert (await team.lead.post(f"/api/requests/{run.requests[0].id}", approve=True)).status == 409
        assert (await team.clerk.settled("c1"))["status"] == "failed"
        assert await inbox(team.lead) == []


async def test_the_inbox_follows_other_processes_and_outlives_the_server(rig):
    give_workflow(rig, human())
    async with team_of(rig) as team:
        first, name = await started(team.clerk), await team.clerk.new()
        tag = {"If-None-Match": (await team.lead.get("/api/requests")).headers["ETag"]}
        assert (await team.lead.get("/api/requests", tag)).status == 304
        second = await rig.send(Activate(name="job", user="clerk"), name)
        assert len((await team.lead.get("/api/requests", tag))["requests"]) == 2
    async with team_of(rig, team.tokens) as team:
        page = await team.lead.get("/api/requests", limit=1)
        assert page["more"] and page["requests"][0]["request"] == first["requests"][0]
        assert (await inbox(team.lead, offset=1))[0]["request"]["id"] == second.requests[0].id
        await rig.send(Respond(request_id=second.requests[0].id, approve=True, user="finance"), name)
        await team.clerk.ask("DELETE", f"/api/conversations/{first['conversation_id']}")
        assert await inbox(team.lead) == []


async def test_the_starter_cannot_steer_round_an_approval(rig, team):
    give_workflow(rig, human(approvers=["lead"]))
    run = await started(team.clerk)
    name = run["conversation_id"]
    for _ in ("waiting", "stopped"):
        assert (await team.clerk.steer("pass", name)).status == 403
        assert (await team.clerk.say(name, "/workflow pass")).status == 403
        await team.clerk.steer("deactivate", name)
    assert await inbox(team.lead) == []
    assert (await team.lead.post(address(run), approve=True)).status == 409
    await team.clerk.steer("resume", name)
    again = await team.clerk.settled(name)
    assert again["status"] == "waiting" and [it["request"] for it in await inbox(team.lead)] == again["requests"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"approvers": ["auditor"]}, "no user `auditor`"),
        ({"approvers": ["lead", "auditor"], "quorum": 2}, "no user `auditor`"),
        ({"approvers": ["Clerk"]}, "clerk started the run"),
        ({"quorum": 4}, "needs 4 to approve, and 3 can"),
    ],
)
async def test_an_approval_that_too_few_can_give_fails_with_the_cause(rig, team, keys, cause):
    give_workflow(rig, human(**keys))
    run = await started(team.clerk)
    assert run["status"] == "failed" and cause in run["detail"]
    await team.api.handrail.store.users.add("auditor")
    await team.clerk.steer("resume", run["conversation_id"])
    again = await team.clerk.settled(run["conversation_id"])
    assert again["status"] == ("failed" if "Clerk" in keys.get("approvers", ()) else "waiting")
