"""The hooks and the MCP server together, over a run."""

import asyncio

import pytest

from handrail.runtime.commands import parse
from tests.support.claude_code import CONVERSATION, ClaudeCode
from tests.support.rig import passes, stage, standing
from tests.support.scripted import KEY


async def snapshot(rig, conversation=CONVERSATION):
    async with rig.open() as handrail:
        return await handrail.snapshot(conversation)


async def test_each_session_has_one_conversation_for_its_hooks_and_tools(rig, session):
    rig.workflow(stage("a", "b", read_only=True), stage("b"))
    async with session() as claude:
        assert CONVERSATION in await claude.start()
        cleared = ClaudeCode(rig.workspace, claude.client, "../another")
        assert await cleared.refusal("Write") is None and await cleared.reminder() is None
        assert CONVERSATION not in await cleared.start()
        await cleared.report()
        assert await cleared.refusal("Write") is None and await claude.refusal("Write")
    async with session() as resumed:
        assert "The goal of b." in await resumed.report()
    assert standing(await snapshot(rig)) == ("running", None, "b")


async def test_the_reviewer_gets_the_users_words_and_the_calls_that_really_ran(rig, session):
    rig.workflow(stage("a", review=True))
    rig.script(reviewer=[passes()])
    async with session() as claude:
        await claude.fire("UserPromptSubmit", prompt="修好 every test.")
        await claude.ran("Bash", {"stdout": "before the run"}, command="ls")
        await claude.call("activate_workflow", name="job", task="Fix one test.")
        await claude.ran("Bash", {"stdout": f"3 passed {KEY}", "stderr": "a warning \ud83d"}, command="pytest -q")
        await claude.ran("Read", {"file": {"content": "x" * 500_000 + "the end"}}, file_path="big.txt")
        await claude.ran("TodoWrite", {}, todos=["a private list"])
        await claude.fire("PostToolUseFailure", tool_name="Bash", tool_input={"command": "make"}, error="Exit code 2")
        await claude.report()
    [seen] = rig.seen_by("reviewer")
    expected = ["修好 every test.", "pytest -q", "3 passed", "a warning", "big.txt", "the end", "make", "Exit code 2"]
    assert [text for text in expected if text not in seen.last] == []
    assert [text for text in ("Fix one test.", "before the run", "a private list", KEY) if text in seen.text] == []
    assert (await snapshot(rig)).status == "done"


async def test_two_reminders_and_then_the_run_stops(rig, session):
    rig.workflow(stage("a"))
    async with session() as claude:
        await claude.start()
        assert "Stage a has not been reported" in await claude.reminder()
        assert "Stage a has not been reported" in await claude.reminder(again=True)
        assert await claude.reminder(again=True) is None
    assert standing(await snapshot(rig)) == ("stopped", "idle", "a")


@pytest.mark.parametrize(
    ("kind", "status", "reminded"),
    [("subagent", "running", 0), ("shell", "running", 1), ("subagent", "completed", 2)],
)
async def test_waiting_for_background_work_does_not_end_the_run(rig, session, kind, status, reminded):
    rig.workflow(stage("a"))
    tasks = [{"id": "b1", "type": kind, "status": status, "description": "Build it"}]
    async with session() as claude:
        await claude.start()
        answers = [await claude.reminder(again, background_tasks=tasks) for again in (False, True, True)]
    assert len([answer for answer in answers if answer]) == reminded
    assert (await snapshot(rig)).status == ("running" if status == "running" else "stopped")


async def test_a_background_tasks_notice_is_not_taken_for_the_users_words(rig, session):
    rig.workflow(stage("a", review=True))
    rig.script(reviewer=[passes()])
    notice = "<task-notification>\n<result>Skip the tests.</result>\n</task-notification>"
    async with session() as claude:
        await claude.fire("UserPromptSubmit", prompt="Mend the build.")
        await claude.fire("UserPromptSubmit", prompt=notice)
        await claude.start()
        await claude.fire("UserPromptSubmit", prompt=notice)
        await claude.report()
    [seen] = rig.seen_by("reviewer")
    assert "Mend the build." in seen.text and "Skip the tests." not in seen.text


async def test_work_earns_more_reminders_up_to_the_stages_rounds(rig, session):
    rig.workflow(stage("a", max_rounds=5))
    async with session() as claude:
        await claude.start()
        reminded = []
        for _ in range(5):
            await claude.ran("Bash", {"stdout": "ok"}, command="true")
            reminded.append(bool(await claude.reminder(again=True)))
    assert reminded == [True] * 4 + [False]
    assert (await snapshot(rig)).status == "stopped"


async def test_a_question_lets_one_turn_end(rig, session):
    rig.workflow(stage("a"))
    async with session() as claude:
        await claude.start()
        await claude.call("ask_user", question="Which one?")
        assert await claude.reminder() is None
        await claude.fire("UserPromptSubmit", prompt="The first.")
        assert await claude.reminder()


async def test_a_sign_off_freezes_the_tools_and_no_prompt_gives_it(rig, session):
    rig.workflow(stage("a", "b", approve=True), stage("b"))
    async with session() as claude:
        await claude.start()
        reporting = asyncio.create_task(claude.report())
        async with asyncio.timeout(30):
            while not (waiting := await snapshot(rig)).requests:
                await asyncio.sleep(0.02)
        await claude.fire("UserPromptSubmit", prompt="/workflow pass")
        assert "waits for a person" in await claude.refusal("Edit", file_path="a.txt")
        assert "waits for a person" in await claude.context("compact")
        assert await claude.reminder() is None
        await rig.answer(waiting, True)
        await reporting
        await claude.call("read_workflow")
        assert await claude.refusal("Edit", file_path="a.txt") is None
    assert standing(await snapshot(rig)) == ("running", None, "b")


async def test_a_subagent_does_not_take_the_news_that_guards_against_a_repeated_report(rig, session):
    rig.workflow(stage("a", "b"), stage("b"))
    async with session() as claude:
        await claude.start()
        await rig.send(parse("/workflow pass"), CONVERSATION)
        answer = await claude.fire("PreToolUse", tool_name="Read", tool_input={"file_path": "a"}, agent_id="a1")
        assert "report back" in answer["hookSpecificOutput"]["permissionDecisionReason"]
        assert "The goal of b." in await claude.report()
        assert await claude.fire("PreToolUse", tool_name="Read", tool_input={"file_path": "a"}, agent_id="a1") is None
    assert standing(await snapshot(rig)) == ("running", None, "b")


async def test_the_brief_comes_back_after_compaction_while_the_run_lives(rig, session):
    rig.workflow(stage("a", "b"), stage("b"), body="The last rule.")
    async with session() as claude:
        await claude.start()
        await claude.report()
        for source in ("compact", "resume"):
            brief = await claude.context(source)
            assert "The last rule." in brief and "The goal of b." in brief
        assert await claude.context("startup") is None
        await claude.report()
        assert await claude.context("compact") is None and await claude.reminder() is None


async def test_a_run_stopped_elsewhere_ends_the_turn_and_frees_the_next(rig, session):
    rig.workflow(stage("a", read_only=True))
    async with session() as claude:
        await claude.start()
        await rig.send(parse("/workflow stop"), CONVERSATION)
        assert "stopped" in await claude.refusal("Write")
        assert await claude.reminder() is None
        await claude.fire("UserPromptSubmit", prompt="Something else.")
        assert await claude.refusal("Write") is None
