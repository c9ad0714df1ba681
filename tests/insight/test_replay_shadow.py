"""`--stage` and `--against`: real model calls, and nothing else."""

import asyncio
import socket
import sqlite3
import subprocess
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from typer.testing import CliRunner

from handrail.authoring.library import Library
from handrail.authoring.versions import Versions
from handrail.base.errors import UsageError
from handrail.base.settings import McpServer
from handrail.insight.replay.replaying import replay
from handrail.runtime.commands import Resume
from handrail.tools.mcp.tools import McpTools, RemoteTool
from handrail.tracing.otel.tracer import Tracer
from handrail.workflow.folder import File
from handrail_server.cli.main import app
from tests.support.engine import agent, command, engine, notes, noting, script, seen_at, stage_of
from tests.support.rig import passes, rejects, report, stage, workflow_text
from tests.support.scripted import call


def everything(rig):
    with closing(sqlite3.connect(rig.home / "handrail.db")) as db:
        rows = list(db.iterdump())
    paths = (path for folder in (rig.home, rig.workspace) for path in folder.rglob("*"))
    return rows, {it: it.is_file() and it.read_bytes() for it in paths if not it.name.startswith("handrail.db")}


@pytest.fixture
def shadow(rig):
    """Replays, and holds that to its promise: nothing is changed, no process starts, and only the model is called."""

    async def run(**mode):
        before, reached, started, connect = everything(rig), set(), [], socket.socket.connect
        rig.model.requests.clear()

        def connecting(self, address):
            reached.add(address[1])
            return connect(self, address)

        def starting(self, *arguments, **_):
            started.append(arguments)
            raise OSError("No process may start.")

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Tracer, "follow", lambda *_: started.append("a trace"))
            patch.setattr(socket.socket, "connect", connecting)
            patch.setattr(subprocess.Popen, "_execute_child", starting)
            async with rig.open() as handrail:
                found = await replay(handrail, "c1", **mode)
        assert everything(rig) == before and started == [] and not rig.model.refused
        assert reached == ({urlsplit(rig.model.env["OPENAI_BASE_URL"]).port} if rig.model.requests else set())
        return found

    return run


def publish(rig, *stages, **fields):
    versions = Versions(Library(rig.home, rig.workspace).history("job", "workspace"))
    versions.add({"WORKFLOW.md": File(workflow_text(list(stages), **fields).encode())}, None)
    return f"job@{versions.all()[0].number}"


def told(rig, name):
    return "\n".join(message.text for message in seen_at(rig, name)[-1].messages)


def lacked(found):
    return [(it.kind, it.what) for it in found.missing]


def refund(limit=100, **pay):
    paying = {"with_": {"n": "steps.read.output.n"}, "idempotency_key": "'order-1'", **pay}
    return [
        stage("read", "choose", output={"n": "integer"}, checks=["echo check >> checked"], approve=True),
        engine("switch", "choose", cases=[{"if": f"steps.read.output.n > {limit}", "to": "refer"}], default="ask"),
        engine("human", "ask", "pay", form={"note": "string"}),
        noting("pay", then="echo '{\"paid\": 1}'", **paying),
        noting("refer"),
    ]


async def test_another_version_gets_the_recorded_inputs_answers_and_effects_and_no_others(rig, shadow):
    inputs = {"inputs": {"who": "string"}}
    rig.grant_all = True
    rig.workflow(*refund(), **inputs)
    script(rig, agent=[call("run_command", command="echo own >> notes; echo fifty"), report(output={"n": 50})])
    signed = await rig.answer(await rig.start("Refund it.", inputs={"who": "a buyer"}), True)
    assert (await rig.answer(signed, True, fields={"note": "Fine"})).status == "done"
    assert (await shadow()).same and not rig.model.requests

    script(rig, agent=[call("run_command", command="echo own >> notes; echo fifty"), report("Else.", output={"n": 50})])
    slower = refund()
    slower[2]["next"] = ["cool"]
    found = await shadow(against=publish(rig, *slower, engine("wait", "cool", "pay", seconds=86400), **inputs))
    assert found.shadow.path == ["read", "choose", "ask", "cool", "pay"] and not (found.same or found.missing)
    assert {it.stage: it.shadow.output for it in found.stages if it.same} == {
        "read": {"n": 50},
        "choose": {},
        "pay": {"paid": 1},
    }
    assert found.stages[2].shadow.output == {"note": "Fine"} and found.usage.tokens
    assert all(words in told(rig, "agent") for words in ("Refund it.", "a buyer", "fifty\n[exit status 0]"))

    script(rig, agent=[report(output={"n": 50})])
    assert (await shadow(against="job")).same

    script(rig, agent=[report(output={"n": 51})])
    found = await shadow(against="job")
    assert [it.arguments for it in found.missing] == [{"n": 51}] and found.shadow.status == "failed"

    script(rig, agent=[report(output={"n": 50})])
    version = publish(rig, *refund(limit=10), **inputs)
    ran = await asyncio.to_thread(CliRunner().invoke, app, ["replay", "c1", "--against", version])
    assert ran.exit_code == 1 and "recorded: read → choose → ask → pay, then done." in ran.stdout
    assert "shadow:   read → choose, then failed." in ran.stdout
    assert "not performed (a stage's effect): echo refer >> notes; true" in ran.stdout
    assert notes(rig) == ["own", "pay"] and (rig.workspace / "checked").read_text() == "check\n"


async def test_a_shadow_may_write_anew_what_the_recorded_run_left_in_its_folder(rig, shadow):
    def steps(text):
        return [report(), call("write_file", path="$RUN_DIR/NOTES.md", content=text), report()]

    rig.workflow(stage("plan", "write", approve=True), stage("write"))
    script(rig, agent=steps("One."))
    await rig.answer(await rig.start(), True)
    script(rig, agent=[*steps("Two.")[:1], call("read_file", path="$RUN_DIR/NOTES.md"), *steps("Two.")[1:]])
    assert (await shadow(against="job")).same


async def test_whatever_the_agent_tries_stays_in_the_scratch_copy(rig, shadow):
    (rig.workspace / "order").write_text("then")
    (rig.workspace / "link").symlink_to(rig.workspace / "order")
    (rig.workspace / "out").symlink_to(rig.home)
    (rig.workspace / "key").write_text("a-secret-input")
    rig.workflow(stage("work"), inputs={"key": {"type": "string", "secret": True}})
    script(rig, agent=[call("read_file", path="order"), report()])
    await rig.start(inputs={"key": "a-secret-input"})
    (rig.workspace / "order").write_text("now")
    with socket.create_server(("127.0.0.1", 0)) as site:
        url = f"http://127.0.0.1:{site.getsockname()[1]}/"
        settings = f'otel_endpoint = "{url}"\nfetch_allow = ["127.0.0.1"]\n[mcp.shop]\ncommand = "true"\n'
        (rig.home / "config.toml").write_text(settings)
        tries = [
            call("read_file", path="order"),
            call("write_file", path="link", content="linked"),
            call("write_file", path="out/file", content="x"),
            call("write_file", path=str(rig.workspace / "new"), content="absolute"),
            call("write_file", path="$RUN_DIR/new", content="x"),
            call("read_file", path="new"),
            call("run_command", command="touch made"),
            call("fetch_url", url=url),
            call("read_file", path="key"),
        ]
        for mode in ({"stage": "work"}, {"against": "job"}):
            script(rig, agent=[*tries, report()])
            found = await shadow(**mode)
            assert lacked(found) == [("call", "run_command"), ("call", "fetch_url")] and not found.same
            results = [it.text for it in seen_at(rig, "agent")[len(tries)].messages if it.role == "tool"]
            assert "then" in results[0] and "absolute" in results[5] and "Not performed" in results[6]
            assert "[secret:" in results[8] and "a-secret-input" not in told(rig, "agent")


async def test_a_servers_tools_and_a_resume_come_from_the_record(rig, shadow, monkeypatch):
    ordered = []

    async def offered(self, *, confined):
        async def take(name, arguments):
            ordered.append(arguments)
            return "Ordered." if len(ordered) != 2 else "Sold out.", len(ordered) == 2, None

        server = SimpleNamespace(name="shop", settings=McpServer(command="x", allow=("*",)), fault=None, call=take)
        listed = SimpleNamespace(name="order", description="", annotations=None, input_schema={})
        return [RemoteTool(server, listed)]

    monkeypatch.setattr(McpTools, "tools", offered)
    rig.workflow(stage("work", "more"), engine("tool", "more", tool="mcp__shop__order", idempotent=True))
    script(rig, agent=[call("mcp__shop__order", item="tea"), report()])
    assert (await rig.start()).status == "failed" and (await rig.send(Resume())).status == "done"
    script(rig, agent=[call("mcp__shop__order", item="tea"), call("mcp__shop__order", item="tea"), report()])
    found = await shadow(against="job")
    assert (lacked(found), found.shadow, len(ordered)) == ([("call", "mcp__shop__order")], found.recorded, 3)
    assert "Ordered." in told(rig, "agent")


@pytest.mark.parametrize(
    ("added", "missing", "status"),
    [
        (engine("tool", "new", tool="mcp__shop__order"), ("stage", "mcp__shop__order"), "failed"),
        (command("new", "touch made", unsandboxed=True, secrets=["UNSET"]), ("stage", "touch made"), "failed"),
        (stage("new", checks=["touch made"]), ("check", "touch made"), "failed"),
        (engine("human", "new", prompt="Well?", quorum=2), ("answer", "Well?"), "waiting"),
    ],
)
async def test_what_the_record_lacks_is_named_and_not_performed(rig, shadow, added, missing, status):
    rig.workflow(engine("set", "old", vars={"n": "1"}))
    await rig.start()
    script(rig, agent=[report()])
    found = await shadow(against=publish(rig, added))
    assert (lacked(found), found.shadow.status, found.same) == ([missing], status, False)


async def test_one_stage_is_redone_on_its_recorded_input_and_nothing_beside_or_after_it(rig, shadow):
    (rig.workspace / "untouched").touch()
    rig.workflow(
        agent("first", "both", output={"n": "integer"}),
        engine("parallel", "both", "audit", branches=["left", "right"], timeout=600),
        agent("left", output={"word": "string"}, with_={"given": "steps.first.output.n"}),
        agent("right"),
        engine("review", "audit"),
    )
    first, left = [report(output={"n": 4242})], [report(output={"word": "old"})]
    script(rig, first=first, left=left, right=[report()], reviewer=[passes()])
    assert (await rig.start()).status == "done"

    script(rig, left=[report(output={"word": "new"})])
    found = await shadow(stage="left")
    assert [(it.recorded.output, it.shadow.output) for it in found.stages] == [({"word": "old"}, {"word": "new"})]
    assert [stage_of(it) for it in rig.model.requests] == ["left"] and "4242" in told(rig, "left") and not found.same

    script(rig, reviewer=[passes("Good.")])
    assert (await shadow(stage="audit")).same and "untouched" not in told(rig, "reviewer")
    script(rig, reviewer=[rejects("Bad.")])
    found = await shadow(stage="audit")
    assert not found.same and "Bad." in found.shadow.detail

    needy = publish(rig, stage("a"), inputs={"who": "string"})
    for mode, words in (
        ({"stage": "lefty"}, "Did you mean"),
        ({"stage": "both"}, "Only a model's work"),
        ({"against": "job@9"}, "no version"),
        ({"against": needy}, "inputs do not fit"),
        ({"against": "job", "stage": "left"}, "either"),
    ):
        with pytest.raises(UsageError, match=words):
            await shadow(**mode)


async def test_a_shadow_has_the_projects_instructions_as_the_recorded_run_had_them(rig, shadow):
    (rig.workspace / "AGENTS.md").write_text("Old rule.")
    rig.workflow(stage("a"))
    script(rig, agent=[report()])
    await rig.start()
    (rig.workspace / "AGENTS.md").write_text("New rule.")
    script(rig, agent=[report()])
    assert (await shadow(against="job")).same
    assert "Old rule." in rig.model.requests[0].system and "New rule." not in rig.model.requests[0].text
