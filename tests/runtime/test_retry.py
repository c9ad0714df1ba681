"""Asking again after a reply that failed, was empty or was cut off."""

import pytest

from handrail.base.errors import ConflictError
from tests.support.rig import report, stage
from tests.support.scripted import cut_off, fail, say
from tests.support.served import served


@pytest.mark.parametrize("rig", ["anthropic", "openai", "openai-chat"], indirect=True)
async def test_each_flaw_is_named_and_is_retried_once(rig):
    rig.model.script = [fail(400), say(""), cut_off(say("One, two, ")), say("three.")]
    async with served(rig) as api:
        name = await api.new()
        await api.say(name, "Count.")
        for cause in ("failed", "empty", "cut_off"):
            unanswered = (await api.until(name))["unanswered"]
            assert unanswered["cause"] == cause
            path, seq = f"/api/conversations/{name}/retry", unanswered["seq"]
            assert (await api.ask("POST", path, {"seq": seq})).status == 202
            assert (await api.ask("POST", path, {"seq": seq})).refusal == (409, "conflict")
        assert (await api.until(name))["unanswered"] is None
    first, second, _, last = rig.model.requests
    assert second.history == first.history and "cut off" in last.last


async def test_a_retry_resumes_the_run_that_the_model_failed(rig):
    rig.workflow(stage("a"))
    rig.script(fail(400), report())
    assert (await rig.start()).status == "failed"
    assert (await rig.send("/retry")).status == "done"
    with pytest.raises(ConflictError, match="nothing to try again"):
        await rig.send("/retry")


async def test_the_terminal_marks_flawed_replies(rig):
    rig.script(say(""), cut_off(say("One, two, ")))
    await rig.send("Count.")
    await rig.send("/retry")
    printed = rig.cli("chat", "--conversation", "c1").stdout
    assert "reply was empty" in printed and "reply was cut off" in printed
