import asyncio
import json
import socket
import sys
from collections import Counter

import pytest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from handrail.base.errors import UsageError
from handrail.base.settings import load_settings
from handrail.runtime.commands import Activate, Resume
from tests.support.collector import collector
from tests.support.engine import command, engine
from tests.support.rig import passes, report, stage
from tests.support.scripted import call

WORDS = "zebra"


@pytest.fixture
def received(monkeypatch):
    with collector() as seen:
        monkeypatch.setenv("HANDRAIL_OTEL_ENDPOINT", seen.url)
        # A busy machine must not lose the last batch.
        monkeypatch.setattr("handrail.tracing.otel.sender._LAST_SECONDS", 30)
        yield seen


def work(rig):
    writing = stage("write", "ship", checks=[f"echo {WORDS}"], review=True, approve=True)
    rig.workflow(writing, command("ship", f"echo {WORDS}; test -e go", idempotent=True))
    rig.script(call("write_file", path=WORDS, content=WORDS), report(WORDS), reviewer=[passes(WORDS)])
    rig.grant_all = True


async def test_a_run_that_three_writers_share_is_one_trace_with_no_content(rig, received, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-key=dummy")
    work(rig)
    assert (await rig.answer(await rig.start(WORDS), approve=True, text=WORDS)).status == "failed"
    (rig.workspace / "go").touch()
    done = await rig.send(Resume())

    spans = {it.id: it for it in received.spans}
    assert len(spans) == len(received.spans) and len({it.trace for it in received.spans}) == 1

    def path(span):
        return f"{path(spans[span.parent])} > {span.name}" if span.parent else "run"

    chat = f"chat {rig.model.name.partition(':')[2]}"
    assert Counter(path(it) for it in received.spans if it.name != "wait permission") == {
        "run": 1,
        "run > visit write": 1,
        f"run > visit write > {chat}": 2,
        "run > visit write > execute_tool write_file": 1,
        "run > visit write > execute_tool report_workflow_stage": 1,
        "run > visit write > check": 1,
        "run > visit write > invoke_agent reviewer": 1,
        f"run > visit write > invoke_agent reviewer > {chat}": 1,
        "run > visit write > invoke_agent reviewer > execute_tool report_workflow_stage_status": 1,
        "run > visit write > wait approval": 1,
        "run > visit ship": 1,
        "run > visit ship > execute_tool command": 1,
        "run > invoke_workflow job": 1,
        "run > invoke_workflow job > visit ship": 1,
        "run > invoke_workflow job > visit ship > execute_tool command": 1,
    }
    assert {path(it) for it in received.spans if it.failed} == {
        "run",
        "run > visit ship",
        "run > visit ship > execute_tool command",
    }
    calls = [it.attributes for it in received.spans if it.name == chat]
    assert sum(it["gen_ai.usage.input_tokens"] for it in calls) == done.usage.input_tokens
    assert {it["gen_ai.provider.name"] for it in calls} == {"openai"}
    assert sorted(Counter(it["handrail.prompt.version"] for it in calls).values()) == [1, 2]
    used = {name for it in received.spans for name in it.attributes if name.startswith("gen_ai.")}
    assert used <= {it for it in vars(gen_ai_attributes).values() if isinstance(it, str)}
    assert all(it.began <= it.ended and it.service == "handrail" for it in received.spans)
    assert WORDS.encode() not in b"".join(received.bodies) and received.headers[0]["x-key"] == "dummy"


async def test_content_is_sent_when_asked_for(rig, received, monkeypatch):
    monkeypatch.setenv("HANDRAIL_OTEL_CONTENT", "true")
    monkeypatch.setenv("HANDRAIL_OTEL_ENDPOINT", f"{received.url}/v1/traces")
    work(rig)
    await rig.start(f"Draw a {WORDS}.")
    first = next(it.attributes for it in received.spans if it.name.startswith("chat"))
    assert f"Draw a {WORDS}." in first["gen_ai.input.messages"]
    assert json.loads(first["gen_ai.output.messages"])[0]["parts"][-1]["name"] == "write_file"
    tool = next(it.attributes for it in received.spans if it.name == "execute_tool write_file")
    assert json.loads(tool["gen_ai.tool.call.arguments"]) == {"path": WORDS, "content": WORDS}
    assert WORDS in tool["gen_ai.tool.call.result"]


async def test_a_collector_that_hangs_holds_up_neither_a_run_nor_the_end(rig, received, monkeypatch):
    monkeypatch.setattr("handrail.tracing.otel.sender._LAST_SECONDS", 0.05)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "600")
    rig.workflow(engine("end", "finish"))
    received.answering.clear()
    async with asyncio.timeout(25), rig.open() as handrail:
        for _ in range(2):
            async with handrail.hold(await handrail.create(rig.workspace)) as held:
                await held.handle(Activate(name="job", task="Do it."))
                await held.work()
            assert held.state.runs.current.status == "done"
            assert await asyncio.to_thread(received.asked.wait, 20)
    assert received.spans == []


async def test_a_collector_that_is_down_fails_nothing(rig, monkeypatch):
    monkeypatch.setattr("handrail.tracing.otel.sender._LAST_SECONDS", 30)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "0.1")
    rig.workflow(engine("end", "finish"))
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HANDRAIL_OTEL_ENDPOINT", f"http://127.0.0.1:{refusing.getsockname()[1]}")
        assert (await rig.start()).status == "done"


async def test_nothing_is_imported_or_sent_without_the_setting(rig, monkeypatch):
    for name in ("opentelemetry", "handrail.tracing.otel"):
        for loaded in [name, *(it for it in sys.modules if it.startswith(f"{name}."))]:
            monkeypatch.setitem(sys.modules, loaded, None)
    rig.workflow(engine("end", "finish"))
    with collector() as seen:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", seen.url)
        assert (await rig.start()).status == "done" and not seen.asked.is_set()


def test_a_wrong_address_or_a_missing_extra_is_named(rig, received, monkeypatch):
    with pytest.raises(UsageError, match="must be an address"):
        load_settings(otel_endpoint="collector:4318")
    monkeypatch.setitem(sys.modules, "opentelemetry.sdk.version", None)
    with pytest.raises(UsageError, match=r"handrail\[otel\]"):
        rig.open()
