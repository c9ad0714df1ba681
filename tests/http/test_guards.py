import json
import re
from pathlib import Path

import jsonschema
import pytest

from handrail_server.http.api import ROUTES, openapi
from tests.support.served import served

BODIES = [b"{", b"[]", b"null", b"\xff\xfe", b'{"text": "\\ud800"}', b'{"nope": 1}', b"[" * 5000, b'{"text": NaN}']


def path_of(route, name):
    return re.sub(r"{\w+}", name, route.path)


def needed_by(model):
    """Its required fields, and those that an edit has to have."""
    fields = model.model_fields if model else {}
    needed = {name: field for name, field in fields.items() if field.is_required() or name in ("source", "hash")}
    return {name: 1 if field.annotation is int else "1" for name, field in needed.items()}


@pytest.mark.parametrize("token", [None, "wrong", "é"])
async def test_every_route_but_these_needs_the_token(api, token):
    assert {(route.method, route.path) for route in ROUTES if route.public} == {
        ("GET", "/healthz"),
        ("GET", "/approve/{link}"),
        ("POST", "/approve/{link}"),
    }
    for route in ROUTES:
        if not route.public:
            answer = await api.with_token(token).ask(route.method, path_of(route, "x"))
            assert answer.refusal == (401, "unauthorized"), route.path
    assert (await api.with_token(None).get("/healthz")).status == 200


async def test_the_web_clients_header_counts_beside_a_proxys_password_and_a_cookie_never_does(api):
    stranger, proxy = api.with_token(None), {"Authorization": "Basic YTpi"}
    assert (await stranger.get("/api/session", proxy | {"Handrail-Token": api.token}))["user"] == "owner"
    assert (await stranger.get("/api/session", {"Handrail-Token": "wrong"})).status == 401
    cookie = f"handrail-{api.url.rpartition(':')[2]}={api.token}"
    assert (await stranger.get("/api/session", {"Cookie": cookie})).status == 401


@pytest.mark.parametrize("path", ["/", "/healthz", "/api/conversations"])
async def test_a_foreign_host_or_origin_is_refused(api, path):
    for host in ("rebound.example", "localhost.example", "localhost@rebound.example", "[", "192.0.2.1"):
        assert "Host" in (await api.get(path, {"Host": host})).message
    for origin in ("http://other.example", "null", "http://127.0.0.1:1"):
        assert "Origin" in (await api.get(path, {"Origin": origin})).message
    assert (await api.get(path, {"Host": "LOCALHOST:1", "Origin": "http://localhost:1"})).status != 403


async def test_a_named_host_is_served(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_ALLOWED_HOSTS", '["chat.example"]')
    async with served(rig) as api:
        assert (await api.get("/healthz", {"Host": "chat.example", "Origin": "https://chat.example"})).status == 200


async def test_bad_input_is_a_4xx_with_its_cause_on_every_route(api):
    name = await api.new()
    for route in ROUTES:
        for body in BODIES if route.body else ():
            answer = await api.ask(route.method, path_of(route, name), data=body, params=needed_by(route.query))
            assert answer.status == 400 and "body" in answer.message, (route.path, body)
        for odd in ("nope", "%00", "%ff", "%2e%2e%2f", "x" * 4000) if "{" in route.path else ():
            given, query = needed_by(route.body) if route.body else None, needed_by(route.query)
            answer = await api.ask(route.method, path_of(route, odd), given, params=query)
            # A user chooses these names, so a name may be refused as invalid, and an edit as stale.
            if "{name}" in route.path and (route.method != "GET" or odd != "nope"):
                assert answer.status in (400, 404, 409), (route.path, odd)
            else:
                assert answer.refusal == (404, "not_found"), (route.path, odd)
    for query in ({"after": "x"}, {"after": -1}, {"wait": "nan"}, {"limit": 0}):
        assert next(iter(query)) in (await api.get(f"/api/conversations/{name}", **query)).message
    assert (await api.get("/api/workflow/status")).status == 400
    assert (await api.get("/api/nothing")).refusal == (404, "not_found")
    assert (await api.ask("PUT", "/api/conversations")).headers["Allow"] == "GET, POST"


async def test_a_large_body_is_refused_with_or_without_a_length(api):
    async def chunks():
        for _ in range(11):
            yield b" " * 100_000

    assert (await api.ask("POST", "/api/conversations", data=b" " * 1_000_000)).status == 201
    for data in (b" " * 1_000_001, chunks()):
        assert (await api.ask("POST", "/api/conversations", data=data)).refusal == (413, "too_large")


async def test_too_many_requests_are_refused_but_strangers_do_not_count_against_the_user(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_RATE_LIMIT", "0.1")
    async with served(rig) as api:
        assert 429 in [(await api.with_token("wrong").get("/api/session")).status for _ in range(400)]
        answers = [await api.get("/api/session") for _ in range(4)]
    assert [answer.status for answer in answers[:2]] == [200, 200]
    assert answers[-1].refusal == (429, "too_many") and answers[-1].headers["Retry-After"]


async def test_the_openapi_file_is_served_and_the_stored_one_is_current(api):
    assert "/api/workflow/activate" in (await api.get("/api/openapi.json"))["paths"]
    stored = (Path(__file__).parents[2] / "docs/openapi.json").read_text("utf-8")
    assert stored.strip() == openapi(), "Run `make generated`."


async def test_a_refusal_is_as_the_openapi_file_describes_it(api):
    document = json.loads(openapi())
    for path, name in (("/api/runs/{run_id}", "run_id"), ("/approve/{link}", "link")):
        answer = await api.get(path.format(**{name: "none"}))
        described = document["paths"][path]["get"]["responses"]["default"]["content"]
        schema = described[answer.headers["Content-Type"].partition(";")[0]].get("schema", {})
        jsonschema.validate(answer.body, schema | {"components": document["components"]})
        assert answer.status == 404
