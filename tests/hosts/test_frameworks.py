"""The real frameworks around the scripted model, starting from the examples in docs/hosts.md."""

import asyncio
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import handrail
from handrail.base.errors import UsageError
from tests.support.rig import passes, rejects, report, stage, stages_of
from tests.support.scripted import KEY, call, calls, say

PAGE = (Path(__file__).parents[2] / "docs/hosts.md").read_text("utf-8").split("## With a framework")[1]
EXAMPLES = dict(zip(("pydantic-ai", "openai-agents"), re.findall(r"```python\n(.*?)```", PAGE, re.S), strict=True))

pytestmark = pytest.mark.parametrize("rig", ["openai"], indirect=True)
both = pytest.mark.parametrize("example", EXAMPLES, indirect=True)
pydantic_only = pytest.mark.parametrize("example", ["pydantic-ai"], indirect=True)
agents_only = pytest.mark.parametrize("example", ["openai-agents"], indirect=True)


def note(text):
    return call("write_note", text=text)


@pytest.fixture
async def example(request, rig, monkeypatch):
    from openai import AsyncOpenAI

    async def write_note(text: str) -> str:
        """Writes the note."""
        await asyncio.sleep(0.05)  # A report that did not wait for this would overtake it.
        return f"Noted {(rig.workspace / 'note').write_text(text)} letters."

    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.chdir(rig.workspace)
    monkeypatch.setenv("PYDANTIC_AI_NO_BANNER", "1")
    rig.model.thinking = False
    async with AsyncOpenAI(base_url=f"{rig.model.url}/v1", api_key=KEY, max_retries=0) as client:
        if request.param == "pydantic-ai":
            from pydantic_ai.models.openai import OpenAIResponsesModel
            from pydantic_ai.providers.openai import OpenAIProvider

            model = OpenAIResponsesModel("scripted", provider=OpenAIProvider(openai_client=client))
        else:
            import agents

            agents.set_tracing_disabled(True)
            agents.set_trace_processors([])
            model = agents.OpenAIResponsesModel("scripted", client)
        names = {"MODEL": model, "write_note": write_note}
        exec(EXAMPLES[request.param], names)
        yield SimpleNamespace(host=request.param, **names)


@both
async def test_the_agent_is_held_to_the_procedure(rig, example):
    rig.workflow(stage("look", "write", read_only=True), stage("write", checks=["grep good note"], review=True))
    rig.keep_in_library()
    rig.script(
        call("activate_workflow", name="job", task="Something else."),
        note("early"),
        say("All done."),
        calls(report(), note("stale")),
        calls(note("good"), report()),
        report(),
        reviewer=[rejects("Say more."), passes()],
    )
    snapshot = await example.chat("Write the note.")
    assert (snapshot.status, stages_of(snapshot), snapshot.host) == ("done", ["look", "write"], example.host)
    last = rig.seen_by("agent")[-1]
    assert all(it in last.text for it in ("is read-only", "has not been reported", "moved after", "Say more."))
    assert last.text.count("End of brief") == 2 and "Does the job." in last.system
    review = rig.seen_by("reviewer")[0].text
    assert "Noted 4 letters." in review and "Write the note." in review and "Noted 5" not in review


@pydantic_only
async def test_pydantic_ai_records_a_result_that_another_capability_supplied(rig, example):
    from pydantic_ai import Agent
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.exceptions import SkipToolExecution

    class Remembers(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            if call.tool_name == "write_note":
                raise SkipToolExecution("As noted before.")
            return args

    rig.workflow(stage("write"))
    rig.script(call("activate_workflow", name="job"), note("again"), report())
    agent = Agent(example.MODEL, tools=[example.write_note], capabilities=[Remembers(), example.workflows])
    await agent.run("Write the note.", conversation_id="c1")
    (seen,) = [event.data for event in await rig.events("host_call")]
    assert (seen["text"], seen["error"]) == ("As noted before.", None)


@agents_only
async def test_agents_sdk_refuses_an_agent_that_would_run_with_no_limits(rig, example):
    from agents.sandbox import SandboxAgent

    async with handrail.WorkflowRunner(".") as runner:
        with pytest.raises(UsageError, match="SandboxAgent can't be held"):
            await runner.run(SandboxAgent(name="Boxed", model=example.MODEL), "Write the note.")
    assert not rig.model.requests


@both
async def test_saying_done_finishes_nothing(rig, example):
    rig.workflow(stage("a"))
    rig.script()
    snapshot = await example.chat("/workflow job now")
    assert (snapshot.status, snapshot.reason, len(rig.model.requests)) == ("stopped", "idle", 3)


@both
async def test_a_conversation_goes_on_over_several_runs(rig, example):
    rig.workflow(stage("a"))
    rig.script(call("ask_user", question="Which?"), say("Which?"), report())
    assert (await example.chat("/workflow job now", "The red one.")).status == "done"
    assert rig.model.requests[-1].text.count("End of brief") == 1


@both
async def test_conversations_at_once_do_not_mix(rig, example):
    rig.workflow(stage("look", read_only=True))
    steps = {True: iter([note("bound"), report(), say("Done.")]), False: iter([note("free"), say("Done.")])}
    rig.model.script = lambda seen: next(steps["/workflow job" in seen.messages[0].text])
    bound, free = await asyncio.gather(example.chat("/workflow job"), example.chat("Just a note."))
    assert (bound.status, free.status, (rig.workspace / "note").read_text()) == ("done", "none", "free")
    assert not any("Noted 5" in seen.text for seen in rig.model.requests)


@pydantic_only
async def test_pydantic_ai_with_a_trimmed_history_a_typed_output_and_any_id(rig, example):
    from pydantic_ai.capabilities import ProcessHistory
    from pydantic_ai.messages import ModelRequest

    rig.workflow(stage("a"))
    answer = call("final_result", response=7)
    rig.script(note("x"), answer, report(), answer)
    forget = ProcessHistory(lambda messages: [ModelRequest.user_text_prompt("Go on.")])
    run = example.agent.run("/workflow job", conversation_id="a/b c", output_type=int, capabilities=[forget])
    assert (await run).output == 7
    assert (await example.workflows.snapshot("a/b c")).status == "done"
    assert [seen.text.count("End of brief") for seen in rig.model.requests[:3]] == [1, 1, 1]


@pydantic_only
async def test_pydantic_ai_reminds_while_streaming_events(rig, example):
    rig.workflow(stage("a"))
    rig.script(say("Done."), report())
    async with example.agent.run_stream_events("/workflow job", conversation_id="c") as events:
        assert [event async for event in events]
    assert (await example.workflows.snapshot("c")).status == "done"


@both
async def test_two_runs_in_one_conversation_are_refused(rig, example):
    rig.script()
    if example.host == "pydantic-ai":
        ended = await asyncio.gather(
            *(example.agent.run("Hi.", conversation_id="c") for _ in "ab"), return_exceptions=True
        )
    else:
        async with handrail.WorkflowRunner() as runner:
            ended = await asyncio.gather(*(runner.run(example.agent, "Hi.") for _ in "ab"), return_exceptions=True)
    assert sorted(isinstance(it, handrail.HandrailError) for it in ended) == [False, True]
    assert len(rig.model.requests) == 1


@agents_only
async def test_agents_sdk_with_a_session_and_a_brief_that_is_not_in_it(rig, example):
    from agents import SQLiteSession

    rig.workflow(stage("a"))
    rig.script(note("x"), say("Done."), report())
    session = SQLiteSession("s")
    async with handrail.WorkflowRunner() as runner:
        await runner.activate("job")
        await runner.run(example.agent, "Go on.", session=session)
        assert (await runner.snapshot()).status == "done"
    session.close()
    first, second, *_, last = rig.model.requests
    assert "End of brief" in first.last and second.history[: len(first.history)] == first.history
    assert [(seen.text.count("End of brief"), seen.text.count("Noted 1")) for seen in (second, last)] == [(1, 1)] * 2


@agents_only
async def test_agents_sdk_vets_an_approved_call_and_takes_the_work_back_after_a_handoff(rig, example):
    rig.workflow(stage("a", read_only=True))
    rig.script(note("x"), call("transfer_to_other"), say("Not mine."), report())
    example.agent.handoffs = [example.agent.clone(name="other")]
    example.agent.tools[0].needs_approval = True
    async with handrail.WorkflowRunner() as runner, handrail.WorkflowRunner() as stranger:
        paused = await runner.run(example.agent, "/workflow job")
        state = paused.to_state()
        state.approve(paused.interruptions[0])
        with pytest.raises(handrail.HandrailError, match="resumed only"):
            await stranger.run(example.agent, state)
        await runner.run(example.agent, state)
        assert (await runner.snapshot()).status == "done"
    assert "is read-only" in rig.model.requests[1].last and not (rig.workspace / "note").exists()
    assert rig.model.requests[2].tools == ["write_note"]


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [("WorkflowCapability", "pydantic_ai", "pydantic-ai-slim"), ("WorkflowRunner", "agents", "openai-agents")],
)
def test_a_missing_framework_is_named(rig, monkeypatch, name, module, package):
    for ours in ("pydantic_ai", "openai_agents"):
        monkeypatch.delitem(sys.modules, f"handrail.hosts.{ours}", raising=False)
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f"pip install {package}"):
        getattr(handrail, name)
    exec("from handrail import *", {})


def test_importing_loads_no_framework(rig):
    code = "import sys; from handrail import *; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "handrail.hosts.workflows" in loaded
    assert not {"agents", "pydantic_ai", "mcp", "anthropic", "openai"} & set(loaded)


@both
async def test_a_refusal_given_through_answer_reaches_the_model_in_its_next_run(rig, example):
    rig.workflow(stage("a", approve=True))
    rig.script(call("activate_workflow", name="job"), report(), say("It waits."), report(), say("It waits again."))

    async def refuse(workflows):
        await workflows.answer((await workflows.snapshot()).requests[0].id, False, "Mend this.")

    if example.host == "pydantic-ai":
        first = await example.agent.run("Do the job.")
        async with example.workflows.workflows(first.conversation_id) as workflows:
            await refuse(workflows)
        await example.agent.run("Go on.", message_history=first.all_messages())
    else:
        async with handrail.WorkflowRunner(".") as runner:
            first = await runner.run(example.agent, "Do the job.")
            await refuse(runner)
            await runner.run(example.agent, [*first.to_input_list(), {"role": "user", "content": "Go on."}])
    assert "Mend this." in rig.model.requests[3].text
