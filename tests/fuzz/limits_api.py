"""Requests of a given size, to a real server. Each function gives the refusal, or nothing if there was none."""

import base64
import io
import json
from contextlib import AsyncExitStack
from functools import wraps

from tests.fuzz.keeping import held
from tests.fuzz.limits_files import SMALL
from tests.support.engine import engine, eventually
from tests.support.rig import report, stage
from tests.support.scripted import hang
from tests.support.served import served


def last_request(prepare):
    """`prepare` gives a request's method, path and body. If that is refused, nothing may have changed."""

    @wraps(prepare)
    async def attempt(rig, n):
        rig.script(report())
        async with served(rig) as api:
            method, path, body, *headers = await prepare(rig, api, n)
            before, data = held(rig), body if isinstance(body, bytes) else json.dumps(body).encode()
            answer = await api.ask(method, path, None, *headers, data=io.BytesIO(data))
            if answer.status < 300:
                return None
            assert answer.status < 500 and held(rig) == before and (await api.get("/healthz")).status == 200
            return answer.message

    return attempt


async def _messages(api):
    return f"/api/conversations/{await api.new()}/messages"


@last_request
async def body(rig, api, n):
    return "POST", "/api/conversations", b"{}".ljust(n)


@last_request
async def edit_body(rig, api, n):
    return "PUT", "/api/workflows/job", json.dumps({"source": SMALL}).encode().ljust(n)


@last_request
async def saved_workflow(rig, api, n):
    saved = await api.ask("PUT", "/api/workflows/job", {"source": SMALL})
    return "PUT", "/api/workflows/job", {"source": SMALL.ljust(n, "x"), "hash": saved["hash"]}


@last_request
async def saved_agent(rig, api, n):
    saved = await api.ask("PUT", "/api/agents/helper", {"source": "Be brief.", "hash": None})
    return "PUT", "/api/agents/helper", {"source": "x" * n, "hash": saved["hash"]}


@last_request
async def agent_name(rig, api, n):
    return "PUT", f"/api/agents/{'a' * n}", {"source": "Be brief.", "hash": None}


@last_request
async def version_note(rig, api, n):
    saved = await api.ask("PUT", "/api/workflows/job", {"source": SMALL, "draft": True})
    return "POST", "/api/workflows/job/versions", {"hash": saved["hash"], "note": "x" * n}


def _attached(*files):
    attachments = [{"name": name, "data": base64.b64encode(b"x" * size).decode()} for name, size in files]
    return {"text": "Read these.", "attachments": attachments}


@last_request
async def attachments(rig, api, n):
    return "POST", await _messages(api), _attached(*[("a.txt", 1)] * n)


@last_request
async def attached_bytes(rig, api, n):
    return "POST", await _messages(api), _attached(("a.txt", n - 1), ("b.txt", 1))


@last_request
async def attachment_name(rig, api, n):
    return "POST", await _messages(api), _attached(("a" * n, 1))


@last_request
async def queued(rig, api, n):
    rig.model.script = lambda _: hang()
    await api.post(path := await _messages(api), text="Begin.")
    await eventually(lambda: rig.model.requests)
    for at in range(n - 1):
        await api.post(path, text=f"And {at}.")
    return "POST", path, {"text": "And this."}


@last_request
async def title(rig, api, n):
    return "PATCH", f"/api/conversations/{await api.new()}", {"title": "x" * n}


@last_request
async def idempotency_key(rig, api, n):
    return "POST", "/api/conversations", {}, {"Idempotency-Key": "k" * n}


@last_request
async def run_input(rig, api, n):
    rig.workflow(engine("end", "a"), inputs={"text": "string"})
    return "POST", "/api/runs", {"workflow": "job", "inputs": {"text": "x" * n}}


async def _run(rig, api, *stages):
    rig.workflow(*stages)
    run = await api.post("/api/runs", workflow="job", task="Do it.")
    await api.until(run["conversation_id"])
    return run


@last_request
async def feedback(rig, api, n):
    run = await _run(rig, api, stage("a"))
    return "POST", f"/api/runs/{run['run_id']}/feedback", {"stage": "a", "text": "x" * n}


@last_request
async def edits(rig, api, n):
    run = await _run(rig, api, engine("human", "a", "b", prompt="Go on?"), stage("b"))
    listed = [{"op": "set_field", "stage": "b", "field": "goal", "value": f"Goal {at}."} for at in range(n)]
    return "POST", "/api/workflow/amend", {"conversation_id": run["conversation_id"], "edits": listed}


def query(path, name):
    async def prepare(rig, api, n):
        return "GET", f"{path.format(await api.new())}?{name}={n}", b""

    return last_request(prepare)


async def streams(rig, n):
    async with served(rig) as api, AsyncExitStack() as opened:
        run = await _run(rig, api, engine("human", "a", prompt="Go on?"))
        address, headers = f"{api.url}/api/runs/{run['run_id']}/events", {"Authorization": f"Bearer {api.token}"}
        for _ in range(n):
            if not (response := await opened.enter_async_context(api.session.get(address, headers=headers))).ok:
                return (await response.json())["error"]["message"]
    return None
