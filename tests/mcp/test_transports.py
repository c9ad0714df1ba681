"""The command itself, with the official Python and TypeScript clients."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from tests.support.needs import need
from tests.support.rig import COMMAND, stage

HERE = Path(__file__).parent
REPORT = "report_workflow_stage", {"summary": "Done."}


async def approve(context, params):
    return types.ElicitResult(action="accept", content={"approve": True})


async def said(client, *call):
    return (await client.call_tool(*call)).content[0].text


def bearer():
    return {"Authorization": f"Bearer {os.environ['HANDRAIL_TOKEN']}"}


@asynccontextmanager
async def over_http(url, mode):
    async with (
        httpx2.AsyncClient(headers=bearer(), trust_env=False, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode, elicitation_callback=approve) as client,
    ):
        yield client


async def test_a_run_outlives_a_kill_at_the_gate_and_a_change_of_protocol(rig):
    rig.workflow(
        stage("a", "b", approve=True, checks=["test -e again || { touch again; sleep 5; }"]), stage("b", approve=True)
    )
    arguments = ["-c", 'echo $$ > ../pid; exec "$@"', "sh", *COMMAND, "mcp", "--conversation", "c1"]
    command = StdioServerParameters(command="sh", args=arguments, env=dict(os.environ), cwd=rig.workspace)
    async with Client(command, mode="legacy") as client:
        await client.get_prompt("job", {"task": "Do it."})
        call = asyncio.create_task(client.call_tool(*REPORT))
        while not (rig.workspace / "again").exists():
            await asyncio.sleep(0.02)
        os.kill(int((rig.workspace.parent / "pid").read_text()), signal.SIGKILL)
        with pytest.raises(MCPError):
            await call
    async with Client(command, elicitation_callback=approve) as client:
        assert client.protocol_version == "2026-07-28"
        assert "The goal of b." in await said(client, "read_workflow")
        assert "is done" in await said(client, *REPORT)


def test_on_stdio_it_names_the_conversation_on_stderr_and_ends_at_ctrl_c(rig):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "mcp"], cwd=rig.workspace, text=True, **pipes) as process:
        try:
            assert "Conversation: c" in process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert (process.wait(30), process.stdout.read(), process.stderr.read()) == (0, "", "")
        finally:
            process.kill()


async def test_http_is_guarded_and_each_url_has_its_own_run(rig, url):
    rig.workflow(stage("a", approve=True))
    async with httpx2.AsyncClient(trust_env=False, timeout=60) as http:
        for path, headers, status, hint in [
            ("/one", {}, 401, "token"),
            ("/one", {"Authorization": "Bearer wrong"}, 401, "token"),
            ("/one", bearer() | {"Host": "other.example"}, 403, "Host"),
            ("/one", bearer() | {"Origin": "http://other.example"}, 403, "Origin"),
            ("", bearer(), 400, "/mcp/ID"),
            ("/a.b", bearer(), 400, "/mcp/ID"),
        ]:
            response = await http.post(url + path, headers=headers, json={})
            assert response.status_code == status and hint in response.text
    for mode in ("legacy", "2026-07-28"):
        async with over_http(f"{url}/one-{mode}", mode) as one, over_http(f"{url}/two-{mode}", mode) as two:
            assert f"conversation: one-{mode}" in await said(one, "activate_workflow", {"name": "job"})
            assert (await two.call_tool(*REPORT)).is_error
            assert "is done" in await said(one, *REPORT)


def test_the_typescript_client(rig, url):
    need(shutil.which("node") and (HERE / "node_modules").exists(), "Node.js and `npm --prefix tests/mcp ci`")
    rig.workflow(stage("a", approve=True, checks=["true"]))
    command = ["node", HERE / "client.mjs", url, *COMMAND, "mcp"]
    ran = subprocess.run(command, cwd=rig.workspace, capture_output=True, text=True, timeout=120)
    assert ran.returncode == 0, ran.stderr
    runs = [json.loads(line) for line in ran.stdout.splitlines()]
    assert [run["protocol"] for run in runs] == ["2025-11-25", "2025-11-25", "2026-07-28"]
    for run in runs:
        assert "report_workflow_stage" in run["tools"] and "job" in run["prompts"]
        assert "The goal of a." in run["brief"] and "Check passed: true" in run["progress"]
        assert "My report." in run["dialog"] and "is done" in run["result"]
