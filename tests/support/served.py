"""The real server, in this process or as the command, and a client for it."""

import asyncio
import re
import signal
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

import aiohttp

from handrail_server.http.serve import serving


@dataclass
class Answer:
    status: int
    body: object
    headers: object

    def __getitem__(self, name):
        assert self.status < 300, (self.status, self.body)
        return self.body[name]

    @property
    def refusal(self):
        if self.headers["Content-Type"].startswith("text/html"):
            return self.status, "not_found" if "not known here" in self.body else self.body
        return self.status, self.body["error"]["code"]

    @property
    def message(self):
        return self.body["error"]["message"]


class Client:
    def __init__(self, session, url, token):
        self.session, self.url, self.token = session, url, token

    def with_token(self, token):
        return Client(self.session, self.url, token)

    async def ask(self, method, path, json=None, headers=None, **more):
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | (headers or {})
        async with self.session.request(method, self.url + path, json=json, headers=headers, **more) as response:
            body = await (response.json() if response.content_type == "application/json" else response.text())
            return Answer(response.status, body, response.headers)

    async def get(self, path, headers=None, **query):
        return await self.ask("GET", path, headers=headers, params=query)

    async def post(self, path, headers=None, **body):
        return await self.ask("POST", path, body, headers)

    async def new(self):
        return (await self.post("/api/conversations"))["conversation_id"]

    async def say(self, conversation, text, headers=None, **more):
        return await self.post(f"/api/conversations/{conversation}/messages", headers, text=text, **more)

    async def steer(self, verb, conversation, **more):
        return await self.post(f"/api/workflow/{verb}", conversation_id=conversation, **more)

    async def until(self, conversation, done=lambda poll: not poll["busy"], seconds=60):
        """Polls as the web client does. Returns the last answer, with every event in it."""
        events, after, headers = [], 0, {"If-None-Match": '"none"'}
        async with asyncio.timeout(seconds):
            while True:
                poll = await self.get(f"/api/conversations/{conversation}", headers, after=after, wait=20)
                if poll.status != 304:
                    events, after, headers = (
                        events + poll["events"],
                        poll["seq"],
                        {"If-None-Match": poll.headers["ETag"]},
                    )
                    assert [event["seq"] for event in events] == list(range(1, after + 1))
                    if done(whole := poll.body | {"events": events}):
                        return whole

    async def settled(self, conversation):
        return (await self.until(conversation))["session_data"]["workflow"]


def texts(poll, kind="message"):
    return [
        event["data"]["text"]
        for event in poll["events"]
        if event["type"] == kind and event["data"].get("origin", "user") == "user" and event["data"]["text"]
    ]


@asynccontextmanager
async def client_of(url, token):
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
        yield Client(session, url, token)


@asynccontextmanager
async def served(rig, multi_user=False, works=True):
    async with (
        rig.open() as handrail,
        serving(
            handrail, rig.workspace, "owner", host="127.0.0.1", port=0, multi_user=multi_user, works=works
        ) as server,
        client_of(server.url, server.token) as client,
    ):
        client.handrail = handrail
        yield client


@contextmanager
def server_process(rig, *arguments, port=0, **env):
    """`handrail serve`, with `link`, `url`, `port` and `token` read from what it prints."""
    with rig.spawn("serve", "--port", str(port), *arguments, **env) as process:
        try:
            lines = [process.stdout.readline() for _ in range(2)]
            found = re.match(r"(http://[\d.]+:(\d+))/(?:#token=(\S+))?", lines[1])
            assert found, process.stderr.read()
            process.link, process.url, process.port, process.token = found[0], found[1], int(found[2]), found[3]
            yield process
        finally:
            process.send_signal(signal.SIGKILL)


@contextmanager
def worker_process(rig, **env):
    """`handrail worker`, once it has said that it is up."""
    with rig.spawn("worker", **env) as process:
        try:
            assert "is working" in process.stdout.readline(), process.stderr.read()
            yield process
        finally:
            process.send_signal(signal.SIGKILL)
