"""The webhook that delivers approval links, against a receiver of the test's own."""

import asyncio
import base64
import json
import re
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from handrail.base.errors import UsageError
from handrail.base.settings import load_settings
from handrail_server.serving import webhook
from tests.support.served import client_of, served, server_process
from tests.support.team import address, eventually, give_workflow, human, started, team_of

SECRET = "whsec_" + base64.b64encode(bytes(range(32))).decode()
PUBLIC = "https://handrail.example"


class Receiver:
    def __init__(self):
        self.calls, self.statuses = [], []
        self.hangs = False

    async def handle(self, request):
        self.calls.append((request.path, request.headers, await request.read()))
        if self.hangs:
            await asyncio.Event().wait()
        return web.Response(status=self.statuses.pop(0) if self.statuses else 204, headers={"Location": "/elsewhere"})

    async def got(self, count):
        await eventually(lambda: len(self.calls) >= count)
        return [json.loads(body)["data"] for _, _, body in self.calls]


@pytest.fixture
async def receiver(monkeypatch):
    receiver, app = Receiver(), web.Application()
    app.router.add_route("*", "/{path}", receiver.handle)
    async with TestServer(app, host="127.0.0.1") as server:
        monkeypatch.setenv("HANDRAIL_WEBHOOK_URL", str(server.make_url("/secret-path")))
        monkeypatch.setenv("HANDRAIL_WEBHOOK_SECRET", SECRET)
        monkeypatch.setenv("HANDRAIL_PUBLIC_URL", PUBLIC)
        monkeypatch.setattr(webhook, "PAUSES", (0.01, 0.01))
        yield receiver


async def drained(api, *, multi_user=False):
    store = api.handrail.store
    async with asyncio.timeout(60):
        while await store.requests.unannounced(multi_user=multi_user, limit=1) or await store.deliveries.next(
            1, (), multi_user=multi_user
        ):
            await asyncio.sleep(0.02)


async def use(api, sent):
    return await api.with_token(None).ask("POST", sent["url"].removeprefix(PUBLIC), data={"answer": "approve"})


def documented_check():
    page = (Path(__file__).parents[2] / "docs/approvals.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], found := {})
    return found["is_genuine"]


async def test_each_person_who_may_answer_is_sent_a_signed_link_of_their_own(rig, receiver):
    give_workflow(rig, human(quorum=2, prompt="Pay?", **{"with": {"task": "input.task"}}))
    async with team_of(rig) as team:
        run = await started(team.clerk, task=f"Private, with {SECRET} in it.")
        await drained(team.api, multi_user=True)
        sent = await receiver.got(3)
        assert sorted(it["user"] for it in sent) == ["finance", "intern", "lead"]
        assert {(it["workflow"], it["started_by"], it["prompt"]) for it in sent} == {("job", "clerk", "Pay?")}
        is_genuine = documented_check()
        for _, headers, body in receiver.calls:
            assert is_genuine(SECRET, headers, body) and not is_genuine(SECRET, headers, body + b" ")
            assert b"Private" not in body
        assert [(await use(team.api, it)).status for it in sent] == [200, 200, 410]
        poll = await team.clerk.until(run["conversation_id"])
    assert poll["session_data"]["workflow"]["status"] == "done" and SECRET not in json.dumps(poll["events"])


async def test_failures_are_retried_a_few_times_and_redirects_are_not_followed(rig, receiver, caplog):
    receiver.statuses = [500, 307, 302, 500]
    rig.workflow(human())
    async with served(rig) as api:
        await started(api)
        await drained(api)
        assert [path for path, _, _ in receiver.calls] == ["/secret-path"] * 3
        assert len({headers["webhook-id"] for _, headers, _ in receiver.calls}) == 1
        assert [(await use(api, it)).status for it in await receiver.got(3)] == [200, 410, 410]
    ours = " ".join(record.getMessage() for record in caplog.records if record.name.startswith("handrail"))
    assert "answered 302" in ours and "last try" in ours
    assert not any(word in ours for word in (SECRET[6:], "secret-path", "/approve/"))


async def test_a_silent_receiver_is_given_up_on(rig, receiver, monkeypatch, caplog):
    monkeypatch.setattr(webhook, "TIMEOUT_SECONDS", 0.05)
    receiver.hangs = True
    rig.workflow(human())
    async with served(rig) as api:
        await started(api)
        await drained(api)
    assert caplog.text.count("gave no answer") == 3


async def test_a_link_on_its_way_holds_up_no_run_and_is_sent_again_after_a_crash(rig, receiver):
    receiver.hangs = True
    rig.workflow(human())
    with server_process(rig) as server:
        async with client_of(server.url, server.token) as api:
            answered, waiting = await started(api), await started(api)
            await receiver.got(2)
            await api.post(address(answered), approve=True)
            assert (await api.settled(answered["conversation_id"]))["status"] == "done"
    receiver.hangs = False
    for _ in range(2):
        async with served(rig) as api:
            await drained(api)
    assert [it["request_id"] for it in (await receiver.got(3))[2:]] == [waiting["requests"][0]["id"]]


async def test_a_request_from_another_process_is_sent_too(rig, receiver):
    rig.workflow(human())
    async with served(rig) as api:
        run = await asyncio.to_thread(rig.json, "run", "job", status=3)
        assert (await use(api, (await receiver.got(1))[0])).status == 200
        assert (await api.settled(run["conversation_id"]))["status"] == "done"


@pytest.mark.parametrize(
    ("changed", "words"),
    [
        ({"webhook_secret": ""}, "webhook_secret must be set"),
        ({"public_url": ""}, "public_url must be set"),
        ({"webhook_secret": "a-password-of-my-own-choosing-123456"}, "must be whsec_"),
        ({"webhook_secret": "whsec_c2hvcnQ="}, "must be whsec_"),
        ({"webhook_url": "hooks.example/a-password"}, "starts with https://"),
        ({"webhook_url": "https://hooks.example:port/"}, "starts with https://"),
        ({"public_url": f"{PUBLIC}/handrail"}, "only a scheme"),
    ],
)
def test_wrong_settings_are_named_and_not_repeated(home, changed, words):
    settings = {"webhook_url": "https://hooks.example/", "webhook_secret": SECRET, "public_url": PUBLIC} | changed
    (home / "config.toml").write_text("".join(f'{name} = "{it}"\n' for name, it in settings.items() if it))
    with pytest.raises(UsageError, match=words) as refused:
        load_settings()
    assert "a-password" not in f"{refused.value} {refused.value.__cause__}"
