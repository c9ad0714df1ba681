import asyncio

import pytest

import handrail
from handrail.runtime.commands import Respond
from tests.support.rig import passes, stage, stages_of, standing
from tests.support.served import served

REPORT = "report_workflow_stage", {"summary": "Done."}


@pytest.fixture
async def host(rig):
    rig.script(reviewer=[passes()])
    async with handrail.Workflows(rig.workspace, conversation_id="c1") as workflows:
        yield workflows


async def test_the_brief_comes_back_when_it_drops_out_of_view(rig, host):
    rig.workflow(stage("a"), body="The last rule.")
    messages = [{"content": (await host.activate("job", "Do it.")).text}]
    assert await host.before_model(messages) is None
    assert "The last rule." in await host.before_model([{"content": "A useless summary."}])


async def test_a_sign_off_given_elsewhere_reaches_the_model_and_a_repeated_report_skips_nothing(rig, host):
    rig.workflow(stage("a", "b", approve=True, review=True), stage("b"))
    await host.activate("job")
    assert (await host.call(*REPORT)).waiting.kind == "approval"
    assert "waits for a person" in await host.vet("edit") and (await host.call(*REPORT)).waiting
    assert await host.before_stop() is None and await host.wait(0.05) is None
    assert (await asyncio.to_thread(rig.json, "answer", "c1", "--approve", status=1))["stage"]["id"] == "b"
    assert "The goal of b." in (await host.call(*REPORT)).text
    assert standing(await host.snapshot()) == ("running", None, "b")
    assert len(rig.model.requests) == 1


async def test_what_a_host_writes_while_its_sign_off_waits_is_shown_in_a_new_one(rig, host):
    rig.workflow(stage("a", approve=True))
    await host.activate("job")
    first = (await host.call(*REPORT)).waiting
    (rig.workspace / "late").touch()
    [second] = (await rig.send(Respond(request_id=first.id, approve=True))).requests
    assert (first.changes, bool(second.changes)) == (None, True) and second.prompt.endswith("have changed: late.")


async def test_the_web_can_answer_and_steer_but_never_sets_its_own_agent_to_work(rig, host):
    rig.workflow(stage("a", "b", approve=True), stage("b", protect=["kept"]))
    await host.activate("job")
    request = (await host.call(*REPORT)).waiting
    async with served(rig) as api:
        waiting = asyncio.create_task(host.wait(30))
        await api.post(f"/api/requests/{request.id}", approve=False, text="Not like this.")
        assert "Not like this." in (await waiting).text
        assert (await api.say("c1", "Hello.")).refusal == (409, "conflict")
        await api.steer("pass", "c1")
        assert (await api.settled("c1"))["host"] == "python"
    assert "The goal of b." in await host.vet("edit") and await host.vet("edit") is None
    (rig.workspace / "kept").touch()
    assert "Protected" in (await host.call(*REPORT)).text
    assert not rig.model.requests


async def test_ask_settles_the_permission_to_start_and_a_sign_off(rig):
    async def ask(request):
        asked.append(request.kind)
        return answers.pop(0)

    asked, answers = [], [True, "Redo it.", True]
    rig.workflow(stage("a", approve=True, network=True))
    async with handrail.Workflows(rig.workspace, ask=ask) as host:
        assert "The goal of a." in (await host.call("activate_workflow", '{"name": "job"}')).text
        assert "Redo it." in (await host.call(*REPORT)).text
        await host.call(*REPORT)
        assert (await host.snapshot()).status == "done"
    assert asked == ["permission", "approval", "approval"]


async def test_no_check_runs_before_the_permission_to_start(rig, host):
    rig.workflow(stage("a", network=True, checks=["touch ran"]))
    await host.activate("job")
    assert (await host.call(*REPORT)).waiting.kind == "permission"
    assert not (rig.workspace / "ran").exists()


async def test_with_no_model_for_the_reviewer_the_gate_says_so_and_stays_shut(rig, monkeypatch):
    for name in rig.model.env:
        monkeypatch.delenv(name)
    rig.workflow(stage("a", review=True))
    async with handrail.Workflows(rig.workspace) as host:
        assert "No model is set" in (await host.activate("job")).text
        reply = await host.call(*REPORT)
        assert reply.is_error and "HANDRAIL_REVIEW_MODEL" in reply.text
        assert standing(await host.snapshot()) == ("failed", "error", "a")


async def test_two_reports_at_once_move_the_run_once(rig, host):
    rig.workflow(stage("a", "b"), stage("b"))
    await host.activate("job")
    await asyncio.gather(host.call(*REPORT), host.call(*REPORT))
    assert stages_of(await host.snapshot()) == ["a"]


async def test_a_call_that_was_cancelled_at_the_gate_is_finished_later(rig, host):
    rig.workflow(stage("a", checks=["test -e again || { touch again; sleep 60; }"]))
    await host.activate("job")
    reporting = asyncio.create_task(host.call(*REPORT))
    while not (rig.workspace / "again").exists():
        await asyncio.sleep(0.02)
    reporting.cancel()
    await asyncio.wait([reporting])
    assert "has not finished" in await host.vet("edit")
    async with handrail.Workflows(rig.workspace, conversation_id="c1") as restarted:
        assert "is done" in (await restarted.call("read_workflow", {})).text


async def test_asking_the_user_ends_the_turn_and_work_resets_the_reminders(rig, host):
    rig.workflow(stage("a"))
    await host.activate("job")
    await host.call("ask_user", {"question": "Which?"})
    assert await host.before_stop("Which?") is None
    await host.user_message("The blue one.")
    for _ in range(4):
        assert "has not been reported" in await host.before_stop()
        await host.record("edit", {}, {"bytes": b"\xff"})
    assert (await host.snapshot()).status == "running"


async def test_stage_limits_go_by_either_name(rig):
    rig.workflow(stage("a", tools=["read_file", "grep", "sh", "run_command"], read_only=True), requires=["read_f*"])
    mine = {"view": "read_file", "grep": None, "sh": None, "mail": None}
    async with handrail.Workflows(
        rig.workspace, tools=mine, read_only_tools=["grep", "mail"], lend=["run_command"]
    ) as host:
        await host.activate("job")
        assert [name for name in mine if await host.vet(name)] == ["sh", "mail"]
        assert "ran" in (await host.call("run_command", {"command": "touch x; echo ran"})).text
        assert not (rig.workspace / "x").exists()
    async with handrail.Workflows(rig.workspace, tools={"sh": None}) as host:
        with pytest.raises(handrail.HandrailError, match="requires"):
            await host.activate("job")


async def test_handrails_own_conversation_cannot_be_taken_over(rig, host):
    await rig.send("Hello.")
    with pytest.raises(handrail.HandrailError, match="own agent"):
        await host.activate("hello")


async def test_the_list_of_runs_names_the_host_and_does_not_call_the_run_abandoned(rig, host):
    rig.workflow(stage("a"))
    await host.activate("job")
    assert "running (in python)" in rig.cli("runs").stdout


async def test_a_lent_tool_cannot_change_signed_work_while_the_engine_has_the_run(rig):
    rig.workflow(stage("a", "pause"), {"id": "pause", "kind": "wait", "seconds": 3600})
    async with handrail.Workflows(rig.workspace, lend=["write_file"]) as host:
        await host.activate("job")
        await host.call(*REPORT)
        assert (await host.call("write_file", {"path": "app", "content": "bad"})).is_error
    assert not (rig.workspace / "app").exists()


async def test_a_lent_tool_is_refused_from_a_limits_stop_until_the_user_ends_the_run(rig):
    rig.workflow(stage("a", read_only=True, max_rounds=2))
    async with handrail.Workflows(rig.workspace, lend=["write_file"]) as host:
        await host.activate("job")
        for number in range(4):
            await host.call("write_file", {"path": f"{number}.txt", "content": "x"})
        assert (await host.snapshot()).reason == "max_rounds"
        await host.user_message("Write it anyway.")
        await host.call("write_file", {"path": "anyway.txt", "content": "x"})
        await host.user_message("/workflow stop")
        await host.call("write_file", {"path": "asked.txt", "content": "x"})
    assert [path.name for path in rig.workspace.glob("*.txt")] == ["asked.txt"]


async def test_the_task_of_a_refused_start_is_not_taken_for_the_next_ones(rig, host):
    rig.workflow(stage("a"), name="needy", inputs={"n": "integer"})
    rig.workflow(stage("a"))
    assert (await host.call("activate_workflow", {"name": "needy", "task": "The first task."})).is_error
    brief = (await host.call("activate_workflow", {"name": "job", "task": "The second task."})).text
    assert "The second task." in brief and "The first task." not in brief


async def test_the_users_own_words_are_the_request_of_every_run_in_their_turn(rig, host):
    rig.workflow(stage("a"))
    rig.workflow(stage("a"), name="other")
    await host.user_message("What the user wants.")
    for name, arguments in (("activate_workflow", {"name": "job"}), REPORT):
        await host.before_model()
        await host.call(name, arguments)
    await host.before_model()
    brief = (await host.call("activate_workflow", {"name": "other", "task": "What the model says."})).text
    assert "What the user wants." in brief and "What the model says." not in brief


async def test_an_answer_given_elsewhere_while_ask_waits_stands(rig):
    async def ask(request):
        await rig.send(Respond(request_id=request.id, approve=True))
        return "No."

    rig.workflow(stage("a", "b", approve=True), stage("b"))
    async with handrail.Workflows(rig.workspace, conversation_id="c1", ask=ask) as host:
        await host.activate("job")
        assert "The goal of b." in (await host.call(*REPORT)).text


async def test_ask_gets_a_request_that_opened_between_two_turns_and_gets_it_once(rig):
    async def ask(request):
        asked.append(request.stage)
        return request.stage == "allow" or None

    asked = []
    rig.workflow(stage("a", "allow", approve=True), {"id": "allow", "kind": "human", "next": "b"}, stage("b"))
    async with handrail.Workflows(rig.workspace, conversation_id="c1", ask=ask) as host:
        await host.activate("job")
        await host.call(*REPORT)
        assert await host.before_model() is None
        await rig.answer(await host.snapshot(), True)
        assert "The goal of b." in await host.before_model()
    assert asked == ["a", "allow"]
