import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import tomlkit
from aiohttp import test_utils, web
from mcp import types

from handrail.base.errors import UsageError
from handrail.base.settings import McpServer, load_settings
from handrail.tools.mcp.tools import McpTools, RemoteTool, ServerConnection
from tests.support.rig import report, stage, standing
from tests.support.scripted import ScriptedModel, call, say
from tests.support.scripted_client import ask, model_at

SHOP = str(Path(__file__).parent.parent / "support" / "mcp_shop.py")


def configure(rig, **servers):
    (rig.home / "config.toml").write_text(tomlkit.dumps({"mcp": servers}))


def shop(rig, **more):
    return {"command": sys.executable, "args": [SHOP], "env": {"ORDERS": str(rig.workspace / "orders")}, **more}


async def test_a_call_waits_for_permission_and_gets_only_the_variables_named(rig, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "a-long-shop-token")
    monkeypatch.setenv("OTHER_TOKEN", "not-for-the-shop")
    configure(rig, shop=shop(rig, pass_env=["SHOP_TOKEN"]))
    rig.script(call("mcp__shop__order", item="tea"))
    waiting = await rig.send("Order tea.")
    assert '"item": "tea"' in waiting.requests[0].detail
    assert not (rig.workspace / "orders").exists()
    await rig.answer(waiting, True)
    assert (rig.workspace / "orders").read_text() == "tea\n"
    assert (await rig.results())[0]["text"] == "Ordered tea with [secret:SHOP_TOKEN] and None."
    assert not [child for child in psutil.Process().children() if SHOP in child.cmdline()]


async def test_a_stage_limits_the_tools_of_a_server(rig):
    configure(rig, shop=shop(rig, allow=["*"]))
    look, buy = stage("look", "buy", read_only=True), stage("buy", tools=["mcp__shop__o*"])
    rig.workflow(look, buy, requires=["mcp__shop__order"])
    order, price = call("mcp__shop__order", item="tea"), call("mcp__shop__price", item="tea")
    rig.script(order, price, call("mcp__shop__price", item="gin"), report(), price, order, report())
    assert standing(await rig.start())[0] == "done"
    assert await rig.errors() == ["read_only", None, "tool_failed", None, "tool_not_allowed", None, None]
    assert "We have no gin." in (await rig.results())[2]["text"]
    assert (rig.workspace / "orders").read_text() == "tea\n"


async def test_servers_that_are_down_or_hang_cost_only_their_own_tools(rig):
    mute = {"command": "sleep 60", "start_timeout": 0.3}
    configure(rig, shop=shop(rig, allow=["*"], timeout=2), gone={"command": "no-such-program"}, mute=mute)

    def hang(seen):
        return call(next(name for name in seen.tools if "hang" in name))

    rig.script(hang, call("mcp__shop__die"), call("mcp__shop__price", item="tea"), say("350."))
    await rig.send("What does tea cost?")
    assert await rig.errors() == ["timeout", "connection_lost", None]
    gone, late = (event.data["text"] for event in await rig.events("notice"))
    assert "gone is not available" in gone and "no-such-program" in gone
    assert "did not answer in 0.3 seconds" in late


async def test_a_run_does_not_start_without_the_tools_that_it_requires(rig):
    configure(rig, shop={"command": "no-such-program"})
    rig.workflow(stage("buy"), requires=["mcp__shop__*"])
    with pytest.raises(UsageError, match=r"not here: mcp__shop__\*\. The MCP server shop is not available"):
        await rig.start()
    assert rig.model.requests == []
    rig.script(say("Hello."))
    await rig.send("Hello.")
    configure(rig, shop=shop(rig))
    with pytest.raises(UsageError, match="began without"):
        await rig.start()


async def test_a_server_is_reached_by_its_url(rig):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([sys.executable, SHOP, str(port)], stderr=subprocess.PIPE, text=True) as process:
        try:
            next(line for line in process.stderr if "running on" in line)
            time.sleep(0.1)
            configure(rig, shop={"url": f"http://127.0.0.1:{port}/mcp", "allow": ["price"]})
            rig.script(call("mcp__shop__price", item="tea"))
            await rig.send("What does tea cost?")
        finally:
            process.kill()
    assert "350" in (await rig.results())[0]["text"]


async def test_users_of_a_shared_server_get_only_what_is_offered_to_them(rig):
    configure(rig, own={"command": "no-such-program"}, shared={"command": "no-such-program", "users": True})
    tools = McpTools(load_settings())
    assert await tools.tools(confined=True) == []
    assert tools.faults(confined=True) == ["The MCP server shared is not available."]


def test_a_name_or_schema_that_providers_refuse_is_mended(tmp_path):
    server = ServerConnection("s", McpServer(command="x"), tmp_path)
    schema = {"type": "object", "oneOf": [{"properties": {"a": {}}}, {"properties": {"b": {}}}]}
    names = ("a.b", "a/b", "x" * 80, "x" * 81)
    specs = [RemoteTool(server, types.Tool(name=name, input_schema=schema)).spec() for name in names]
    assert len({spec.name for spec in specs}) == 4
    assert all(spec.name.isidentifier() and len(spec.name) <= 64 for spec in specs)
    assert specs[0].parameters == {"type": "object", "properties": {"a": {}, "b": {}}, "required": []}


@pytest.mark.parametrize(
    ("table", "message"),
    [({}, "mcp.s needs either a command or a url"), ({"comand": "x"}, "mcp.s.comand is not a setting")],
)
def test_a_wrong_table_is_named(rig, table, message):
    configure(rig, s=table)
    with pytest.raises(UsageError, match=message):
        load_settings()


async def test_a_list_with_no_item_type_does_not_cost_the_whole_request(tmp_path):
    rows = {"type": "array", "items": {"anyOf": [{"type": ["array", "null"]}]}}
    schema = {"type": "object", "properties": {"rows": rows, "default": {"type": "array"}}}
    schema["properties"]["kind"] = {"type": "object", "default": {"type": "array"}}
    spec = RemoteTool(
        ServerConnection("s", McpServer(command="x"), tmp_path), types.Tool(name="t", input_schema=schema)
    ).spec()
    with ScriptedModel([say("Ok")], "openai") as server:
        async with model_at(server.env) as model:
            assert (await model.reply(ask(tools=[spec]))).message.text == "Ok"
    assert spec.parameters["properties"]["kind"]["default"] == {"type": "array"}


async def test_a_session_that_the_server_has_forgotten_is_opened_again(tmp_path):
    sessions, called = set(), []

    async def older_server(request):
        message = await request.json()
        headers, result = (
            {},
            {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in ("first", "second")]},
        )
        if message["method"] == "initialize":
            sessions.add(name := f"s{len(called)}")
            headers = {"Mcp-Session-Id": name}
            result = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": {"name": "s", "version": "1"}}
        elif "Mcp-Session-Id" not in request.headers:
            return web.Response(status=400)
        elif request.headers["Mcp-Session-Id"] not in sessions:
            return web.Response(status=404)
        elif "id" not in message:
            return web.Response(status=202)
        elif message["method"] == "tools/call":
            called.append(message["params"]["name"])
            result = {"content": [{"type": "text", "text": "Done."}]}
        return web.json_response({"jsonrpc": "2.0", "id": message["id"], "result": result}, headers=headers)

    app = web.Application()
    app.router.add_post("/mcp", older_server)
    async with test_utils.TestServer(app) as http:
        server = ServerConnection("s", McpServer(url=str(http.make_url("/mcp"))), tmp_path)
        try:
            await server.call("first", {})
            sessions.clear()
            assert (await server.call("second", {}))[0] == "Done."
        finally:
            await server.aclose()
    assert called == ["first", "second"]
