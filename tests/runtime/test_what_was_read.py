"""A command acts on what its sender had been shown, and loses none of their words."""

import threading

import pytest

from handrail import Workflows
from handrail.base.errors import ConflictError, UsageError
from handrail.runtime.commands import Pass
from handrail_server.cli.terminal.status import status_line
from tests.support.engine import command, notes, noting
from tests.support.rig import passes, report, stage
from tests.support.scripted import call, say
from tests.support.served import served
from tests.support.team import eventually

WORDY = [f"/workflow {verb} the login fails" for verb in ("restart", "stop", "resume", "status", "pass", "job")]


async def test_a_command_that_would_drop_words_is_refused(rig):
    rig.workflow(stage("a", approve=True))
    rig.script(report())
    before = await rig.start()
    for line in (*WORDY, "/compact but keep the figures"):
        with pytest.raises(UsageError, match=r"takes no more words|with another task"):
            await rig.send(line)
    async with served(rig) as api:
        assert [(await api.say("c1", line)).status for line in WORDY] == [400] * 5 + [409]
    after = await rig.send("/workflow job Do it.")
    assert (after.run_id, after.requests) == (before.run_id, before.requests)


async def test_a_host_is_told_that_the_words_were_not_taken(rig):
    rig.workflow(stage("a"))
    async with Workflows(rig.workspace) as workflows:
        await workflows.user_message("/workflow job Do it.")
        before = await workflows.snapshot()
        assert "takes no more words" in await workflows.user_message(WORDY[0])
        assert (await workflows.snapshot()).run_id == before.run_id


async def test_of_two_passes_for_one_visit_the_second_is_refused(rig):
    rig.workflow(command("a", "false", "b"), command("b", "false"))
    shown = await rig.start()
    once = Pass(run_id=shown.run_id, visit=shown.stage.visit)
    await rig.send(once)
    with pytest.raises(ConflictError, match="no longer at a"):
        await rig.send(once)


def test_the_commands_that_status_prints_act_once(rig):
    rig.workflow(noting("a", "b", confirm=True), noting("b", "c", confirm=True, then="false"), command("c", "false"))
    rig.cli("run", "job", "--conversation", "c1")

    def printed(lead):
        return rig.cli("status", "c1").stdout.partition(f"{lead}: handrail ")[2].splitlines()[0].split()

    approve = printed("To approve")
    rig.cli(*approve)
    assert "c1.q1 was approved by" in rig.cli(*approve).stderr and notes(rig) == ["a"]
    rig.cli(*printed("To approve"))
    resume = printed("To go on")
    assert [rig.cli("pass", *resume[1:]).returncode for _ in range(2)] == [1, 2]
    assert "no longer at b" in rig.cli(*resume).stderr


async def test_a_message_that_was_sent_before_a_question_does_not_answer_it(rig):
    sent = threading.Event()
    rig.script(lambda _: (sent.wait(60), call("ask_user", question="Delete them all?"))[1], say("Kept."))
    async with served(rig) as api:
        name = await api.new()
        await api.say(name, "Tidy up.")
        await eventually(lambda: rig.model.requests)
        await api.say(name, "Yes")
        sent.set()
        [question] = (await api.settled(name))["requests"]
        await api.say(name, "No")
        await api.settled(name)
    [answer] = await rig.events("answer", name)
    assert (answer.data["request_id"], answer.data["text"]) == (question["id"], "No")
    assert "Yes" in rig.model.requests[-1].text


async def test_the_agent_reads_the_note_of_a_sign_off(rig):
    rig.workflow(stage("a", "b", approve=True), stage("b"))
    rig.script(report(), report())
    await rig.answer(await rig.start(), True, "Keep the old name.")
    assert "Keep the old name." in rig.model.requests[1].last


@pytest.mark.parametrize(("review", "claim"), [(False, "checks passed"), (True, "review passed")])
async def test_only_a_reviewer_passes_a_review(rig, review, claim):
    rig.workflow(stage("a", checks=["true"], approve=True, review=review))
    rig.script(report(), reviewer=[passes("")])
    assert [it for it in status_line(await rig.start()).split(" · ") if "passed" in it] == [claim]
