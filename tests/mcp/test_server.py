import asyncio

import pytest
from mcp import MCPError, types

from handrail_server.hooks import notes
from handrail_server.mcp import asking, conversations
from tests.support.rig import passes, stage, stages_of, standing
from tests.support.served import served
from tests.support.shown_tests import cart

START = "activate_workflow", {"name": "job", "task": "Do it."}
REPORT = "report_workflow_stage", {"summary": "Done."}


def text(result):
    return result.content[0].text


def accept(**content):
    return types.ElicitResult(action="accept", content=content)


def person(*answers):
    async def answer(context, params):
        answer.shown.append(params.message)
        return answers[len(answer.shown) - 1]

    answer.shown = []
    return answer


async def snapshot(rig, conversation="c1"):
    async with rig.open() as handrail:
        return await handrail.snapshot(conversation)


async def answer_on_the_web(rig, **answer):
    async with served(rig) as api:
        posted = await api.post(f"/api/requests/{(await snapshot(rig)).requests[0].id}", **answer)
        assert posted.status < 300
        await api.settled("c1")


async def test_dialogs_settle_a_permission_and_a_sign_off_and_show_the_whole_report(rig, connect, mode):
    rig.workflow(stage("a", "b", approve=True, network=True), stage("b"))
    user = person(accept(approve=True), accept(approve=False, feedback="Redo it."), accept(approve=True))
    summary = "All of it. " * 300 + "The end."
    async with connect(mode, elicitation_callback=user) as client:
        assert "The goal of a." in (await client.get_prompt("job")).messages[0].content.text
        assert "Redo it." in text(await client.call_tool(*REPORT))
        assert "The goal of b." in text(await client.call_tool(REPORT[0], {"summary": summary}))
    assert "the network" in user.shown[0] and summary in user.shown[2]
    assert standing(await snapshot(rig)) == ("running", None, "b")


async def test_a_call_that_meets_an_open_request_says_that_it_was_not_run(rig, connect, mode):
    rig.workflow(stage("a", "b", approve=True), stage("b"))
    user = person(types.ElicitResult(action="cancel"), accept(approve=True))
    async with connect(mode, elicitation_callback=user) as client:
        await client.call_tool(*START)
        assert "not run" not in text(await client.call_tool(*REPORT))
        said = text(await client.call_tool("run_command", {"command": "touch x"}))
    assert said.count("This call was not run") == 1 and "The goal of b." in said
    assert not (rig.workspace / "x").exists()


async def test_the_lent_shell_asks_before_it_leaves_the_sandbox(rig, connect, mode):
    leave = "run_command", {"command": "echo once >> ../outside", "unsandboxed": True}
    user = person(accept(approve=False), accept(approve=True))
    async with connect(mode, elicitation_callback=user) as client:
        assert (await client.call_tool(*leave)).is_error
        assert not (await client.call_tool(*leave)).is_error
    assert "../outside" in user.shown[0] and (rig.workspace.parent / "outside").read_text() == "once\n"


async def test_a_dialog_can_grant_a_prefix_for_the_conversation(rig, connect):
    offers = []

    async def user(context, params):
        offers.append(params.requested_schema["properties"]["remember"]["title"])
        return accept(approve=True, remember=True)

    async with connect(elicitation_callback=user) as client:
        for command in ("mkdir -p a", "mkdir -p b", "rmdir ./a"):
            assert not (await client.call_tool("run_command", {"command": command, "network": True})).is_error
    assert offers == [f"For the rest of this conversation, allow the network for `{it}`" for it in ("mkdir", "rmdir")]


async def test_with_no_model_for_the_reviewer_the_gate_says_so_and_stays_shut(rig, connect, monkeypatch):
    monkeypatch.delenv("HANDRAIL_MODEL")
    for name in [name for name in rig.model.env if name.endswith("_KEY")]:
        monkeypatch.delenv(name)
    rig.workflow(stage("a", review=True))
    async with connect() as client:
        assert "No model is set" in text(await client.call_tool(*START))
        result = await client.call_tool(*REPORT)
    assert result.is_error and "HANDRAIL_REVIEW_MODEL" in text(result)
    assert standing(await snapshot(rig)) == ("failed", "error", "a") and not rig.model.requests


async def test_only_an_accepted_yes_approves(rig, connect, mode):
    rig.workflow(stage("a", approve=True))
    evasions = [types.ElicitResult(action=action, content={"approve": True}) for action in ("decline", "cancel")]
    evasions += [accept(), accept(approve="false")]
    async with connect(mode, elicitation_callback=person(*evasions, accept(approve=True))) as client:
        await client.call_tool(*START)
        for _ in evasions:
            assert "handrail answer c1" in text(await client.call_tool(*REPORT))
            assert (await snapshot(rig)).status == "waiting"
        assert "is done" in text(await client.call_tool("read_workflow"))


async def test_an_answer_counts_only_with_the_ticket_of_its_dialog(rig, connect):
    rig.workflow(stage("a", approve=True))
    forged = {"input_responses": {"answer": accept(approve=True)}, "allow_input_required": True}
    ticket = asking.Ticket(address=("c1", str(rig.workspace)), request_id="r1").model_dump_json()
    async with connect("2026-07-28", elicitation_callback=person()) as client:
        await client.call_tool(*START)
        for _ in range(2):
            assert isinstance(await client.session.call_tool(*REPORT, **forged), types.InputRequiredResult)
        with pytest.raises(MCPError, match="requestState"):
            await client.session.call_tool(*REPORT, request_state=ticket, **forged)
    assert (await snapshot(rig)).status == "waiting"


async def test_an_answer_on_the_web_beats_an_open_dialog(rig, connect, mode):
    async def slow(context, params):
        await asyncio.shield(asyncio.create_task(answer_on_the_web(rig, approve=False, text="Not so.")))
        if mode == "legacy":
            await asyncio.Event().wait()
        return accept(approve=True)

    rig.workflow(stage("a", approve=True))
    async with connect(mode, elicitation_callback=slow) as client:
        await client.call_tool(*START)
        assert "Not so." in text(await client.call_tool(*REPORT))
    assert standing(await snapshot(rig)) == ("running", None, "a")


async def test_with_no_dialogs_a_call_waits_and_then_says_how_to_answer(rig, connect, mode, monkeypatch):
    async def on_progress(number, total, message):
        if "handrail answer c1" in message:
            waiting.set()

    waiting = asyncio.Event()
    rig.workflow(stage("a", approve=True))
    async with connect(mode) as client:
        await client.call_tool(*START)
        with monkeypatch.context() as patch:
            patch.setattr(asking, "WAIT_SECONDS", 0.05)
            assert "handrail answer c1" in text(await client.call_tool(*REPORT))
        call = asyncio.create_task(client.call_tool("read_workflow", progress_callback=on_progress))
        await asyncio.wait_for(waiting.wait(), 30)
        await answer_on_the_web(rig, approve=True)
        assert "is done" in text(await call)


async def test_a_long_gate_sends_its_events_and_a_heartbeat(rig, connect, mode, monkeypatch):
    async def on_progress(number, total, message):
        heard.append(message)
        if heard.count("At the gate of a") == 3:
            (rig.workspace / "go").touch()

    heard = []
    monkeypatch.setattr(conversations, "HEARTBEAT_SECONDS", 0.02)
    rig.script(reviewer=[passes()])
    rig.workflow(stage("a", review=True, checks=["until test -e go; do sleep 0.02; done"]))
    rig.keep_in_library()
    async with connect(mode) as client:
        await client.call_tool(*START)
        assert "is done" in text(await client.call_tool(*REPORT, progress_callback=on_progress))
    assert {"Check passed: until test -e go; do sleep 0.02; done", "The reviewer is at work"} <= set(heard)


async def test_a_cancelled_report_is_finished_once(rig, connect, mode):
    rig.workflow(stage("a", "b", checks=["test -e again || { touch again; sleep 600; }"]), stage("b"))
    rig.keep_in_library()
    async with connect(mode) as client:
        await client.call_tool(*START)
        call = asyncio.create_task(client.call_tool(*REPORT))
        while not (rig.workspace / "again").exists():
            await asyncio.sleep(0.02)
        call.cancel()
        await asyncio.wait([call])
        assert "The goal of b." in text(await client.call_tool(*REPORT))
    assert stages_of(await snapshot(rig)) == ["a"]


async def test_prompts_follow_the_library_and_start_what_the_model_may_not(rig, connect, mode):
    async with connect(mode) as client:
        await client.list_prompts()
        inputs = {"tone": {"default": "dry"}, "count": "integer"}
        rig.workflow(stage("a", read_only=True), auto_activate=False, inputs=inputs)
        [prompt] = [prompt for prompt in (await client.list_prompts()).prompts if prompt.name == "job"]
        assert [argument.name for argument in prompt.arguments] == ["count", "task", "tone"]
        assert (await client.call_tool(START[0], {"name": "job", "inputs": {"count": 1}})).is_error
        for name, arguments, complaint in [("job", {"count": "many"}, "count"), ("jib", {}, "no workflow")]:
            with pytest.raises(MCPError, match=complaint):
                await client.get_prompt(name, arguments)
        started = await client.get_prompt("job", {"count": "3", "task": "Do it.", "tone": ""})
        assert "conversation: c1" in started.messages[0].content.text
        assert "ran" in text(await client.call_tool("run_command", {"command": "touch x; echo ran"}))
        assert (await client.call_tool("answer", {"approve": True})).is_error
    run = (await rig.events("workflow_progress"))[0].data
    assert (run["task"], run["inputs"], run["started_by"]) == ("Do it.", {"count": 3, "tone": "dry"}, "person")
    assert not (rig.workspace / "x").exists()


async def test_instructions_fit_what_hosts_keep(rig, connect):
    for number in range(20):
        rig.workflow(stage("a"), name=f"job-{number}", description="长" * 200)
    async with connect() as client:
        assert len(client.instructions.encode()) <= 2000 and "read_workflow with no name" in client.instructions


@pytest.mark.parametrize(("follow", "used", "task"), [(True, "claude-1", "My words."), (False, "c1", "Do it.")])
async def test_a_hooks_note_chooses_the_conversation_and_the_task(rig, connect, follow, used, task):
    rig.workflow(stage("a", network=True))
    notes.leave(str(rig.home), *START, "claude-1", str(rig.workspace), "My words.")
    async with connect("2026-07-28", follow, elicitation_callback=person(accept(approve=True))) as client:
        assert "The goal of a." in text(await client.call_tool(*START))
    assert (await rig.events("workflow_progress", used))[0].data["task"] == task


@pytest.mark.parametrize("has_hooks", [True, False])
async def test_a_call_that_lost_its_note_stays_in_the_hosts_conversation(rig, connect, has_hooks):
    rig.workflow(stage("a", read_only=True))
    async with connect("legacy", True) as client:
        if not has_hooks:
            await client.call_tool("read_workflow")
        notes.leave(str(rig.home), *START, "claude-1", str(rig.workspace), None)
        await client.call_tool(*START)
        await client.call_tool("run_command", {"command": "touch x"})
    assert (rig.workspace / "x").exists() != has_hooks


async def test_in_claude_code_a_prompt_starts_once_and_in_the_hooked_conversation(rig, connect):
    rig.workflow(stage("a"), auto_activate=False)
    async with connect("legacy", True, client_info=types.Implementation(name="claude-code", version="1")) as client:
        assert "activate_workflow" in (await client.get_prompt("job", {"task": "Fix"})).messages[0].content.text
        notes.leave(str(rig.home), *START, "claude-1", str(rig.workspace), "/mcp__handrail__job Fix the bug")
        assert "The goal of a." in text(await client.call_tool(*START))
        assert "is done" in text(await client.call_tool(*REPORT))
        assert (await client.call_tool(*START)).is_error
    run = (await rig.events("workflow_progress", "claude-1"))[0].data
    assert (run["task"], run["started_by"]) == ("/mcp__handrail__job Fix the bug", "person")


async def test_a_sign_offs_dialog_shows_the_plan_and_the_diff(rig, connect, mode):
    rig.workflow(stage("a", approve=True))
    async with connect(mode, elicitation_callback=(user := person(accept(approve=True)))) as client:
        await client.call_tool(*START)
        await client.call_tool("run_command", {"command": "echo new > made; echo 'The plan.' > $RUN_DIR/plan.md"})
        await client.call_tool(*REPORT)
    assert "+The plan.\nmade (new) +1\n@@ -0,0 +1 @@\n+new" in user.shown[0]


async def test_a_waivers_dialog_says_what_depends_on_the_change_and_what_an_answer_does(rig, connect):
    cart(rig)
    rig.workflow(stage("a", tests=True))
    rig.keep_in_library()
    async with connect("legacy", elicitation_callback=(user := person(accept(approve=False)))) as client:
        await client.call_tool(*START)
        await client.call_tool("run_command", {"command": "sed -i s/test_empty/test_none/ tests/test_cart.py"})
        await client.call_tool(*REPORT)
    assert "Tests that depend on this change:\n  tests.test_cart.Cart.test_empty" in user.shown[0]
    assert "+    def test_none(self):" in user.shown[0] and "If you refuse, the gate stays shut" in user.shown[0]
