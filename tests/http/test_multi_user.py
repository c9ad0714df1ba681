import asyncio
import re

import pytest

from handrail_server.http.api import ROUTES
from tests.support.rig import report, stage, workflow_text
from tests.support.scripted import call, hang
from tests.support.served import served


@pytest.fixture
async def users(rig):
    async with served(rig, multi_user=True) as api:
        clients = [api.with_token(await api.handrail.store.users.add(name)) for name in ("one", "two")]
        folder = rig.home / "users/one/workflows/private-job"
        folder.mkdir(parents=True)
        (folder / "WORKFLOW.md").write_text(workflow_text([stage("a", approve=True)], "private-job"))
        yield clients


async def test_no_route_shows_or_changes_another_users_things(rig, users):
    one, two = users
    offered = "private-job", "quick-answer"
    candidates = [{"title": "A private plan", "reason": "It fits.", "workflow": it} for it in offered]
    rig.script(call("propose_plans", candidates=candidates, recommended=1), report("A private summary."))
    name = await one.new()
    plan = await one.post("/api/plans", task="A private task.", conversation_id=name)
    await one.until(name)
    await one.say(name, "/workflow private-job")
    before = await one.until(name)
    request = before["session_data"]["workflow"]["requests"][0]["id"]
    values = {"conversation_id": name, "request_id": request, "name": "private-job", "before": 99}
    values |= {"text": "Hi.", "title": "Mine", "approve": True, "token": two.token, "provider": "local", "q": "private"}
    values |= {"run_id": before["session_data"]["workflow"]["run_id"], "workflow": "private-job", "link": request}
    values |= {"hash": (await one.get("/api/workflows/private-job"))["hash"], "number": "1", "path": "WORKFLOW.md"}
    values |= {"seq": 1, "stage": "a", "source": workflow_text([stage("a")])}
    values |= {"plan_id": plan["plan_id"], "candidate": "c1", "task": "Mine."}
    special = {"/api/workflows": {"name": "fresh"}, "/api/runs/{run_id}/path": {"workflow": "true"}}
    special["/api/plans/{plan_id}/candidates/{candidate}"] = {"workflow": None}
    for route in ROUTES:
        given = values | special.get(route.path, {})
        body, query = (
            {k: v for k, v in given.items() if model and k in model.model_fields} for model in (route.body, route.query)
        )
        path = re.sub(r"{(\w+)}", lambda found: str(values[found[1]]), route.path)
        answer = await two.ask(route.method, path, body or None, params=query)
        if route.method == "PUT" and "{name}" in route.path:
            assert answer.status in (400, 409), route.path
        elif path != route.path or "conversation_id" in body | query:
            assert answer.refusal == (404, "not_found"), route.path
        else:
            said = str(answer.body).replace("`private-job`", "") if "name" in body else str(answer.body)
            assert answer.status < 500 and "private" not in said and name not in said, route.path
    assert await one.until(name) == before
    assert "private-job" not in str((await two.get("/api/workflows")).body)
    assert (await two.steer("activate", await two.new(), name="private-job")).status == 404
    assert (await two.ask("PUT", "/api/model", {"provider": "local"})).status == 403


async def test_the_operators_conversations_and_keys_are_not_theirs(rig, users):
    rig.script()
    await rig.send("The operator's own.", "c1")
    assert (await users[0].get("/api/conversations/c1")).status == 404
    made = [await user.post("/api/conversations", {"Idempotency-Key": "same"}) for user in users]
    assert made[0]["conversation_id"] != made[1]["conversation_id"]
    assert len({(await user.get("/api/session"))["workspace"] for user in users}) == 2
    async with served(rig) as own:
        assert [it["conversation_id"] for it in (await own.get("/api/conversations"))["conversations"]] == ["c1"]


async def test_a_user_has_a_cap_on_conversations_at_work(rig, users):
    one, two = users
    rig.model.script = lambda seen: hang()
    names = [await one.new() for _ in range(6)]
    answers = await asyncio.gather(*(one.say(name, "Go.") for name in names))
    assert sorted(answer.status for answer in answers) == [202] * 4 + [429] * 2
    assert (await two.say(await two.new(), "Go.")).status == 202
    status = {answer.status: name for name, answer in zip(names, answers, strict=True)}
    await one.post(f"/api/conversations/{status[202]}/stop")
    assert (await one.say(status[429], "Go.")).status == 202


async def test_the_command_adds_and_removes_users_of_a_running_server(rig, users):
    rig.model.script = lambda seen: hang()
    token = (await asyncio.to_thread(rig.json, "user", "add", "three"))["token"]
    three = users[0].with_token(token)
    name = await three.new()
    await three.say(name, "Go.")
    assert (await asyncio.to_thread(rig.cli, "user", "add", "Three")).returncode == 2
    assert (await asyncio.to_thread(rig.cli, "user", "remove", "three")).returncode == 0
    assert [it["name"] for it in await asyncio.to_thread(rig.json, "user", "list")] == ["one", "two"]
    # The server hears of another process's change at its next look at the database.
    async with asyncio.timeout(60):
        while not (ended := await rig.events("turn_ended", name)):
            await asyncio.sleep(0.01)
    assert ended[0].data["reason"] == "interrupted"
    assert (await three.get("/api/session")).status == 401
    # Last, since closing these files ends this process's locks on them.
    assert not any(token.encode() in path.read_bytes() for path in rig.home.glob("handrail.db*"))
