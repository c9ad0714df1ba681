"""With no run, with something broken, and as the installed command."""

import json
import subprocess
import sys

import pytest

from handrail.base import settings
from handrail_server.hooks.events import respond
from handrail_server.hooks.session import data_folder
from tests.support.claude_code import CONVERSATION, HOOK, ClaudeCode, event_text
from tests.support.rig import stage

WRITE = {"tool_name": "Write", "tool_input": {"file_path": "a.txt", "content": "你好"}}
EVENTS = {
    "SessionStart": {"source": "compact"},
    "UserPromptSubmit": {"prompt": "Hello."},
    "PreToolUse": WRITE,
    "PostToolUse": WRITE | {"tool_response": {}},
    "Stop": {"stop_hook_active": False},
    "SessionEnd": {"reason": "other"},
    "AnEventOfTheFuture": {},
}


@pytest.mark.parametrize("broken", [None, "handrail.db", "config.toml", "sessions"])
async def test_with_no_run_it_says_nothing_and_leaves_no_file(home, workspace, broken):
    if broken:
        (home / broken).write_text("Not what it should be. " * 99)
    for name, fields in EVENTS.items():
        assert await ClaudeCode(workspace, None).raw(name, **fields) == (0, "", "")
    assert [path.name for path in home.rglob("*") if path.is_file()] == ([broken] if broken else [])


@pytest.mark.parametrize("damage", ["garbage", "deleted"])
async def test_an_error_in_a_live_run_blocks_but_traps_nobody(rig, session, damage):
    rig.workflow(stage("a"))
    async with session() as claude:
        await claude.start()
    for path in rig.home.glob("handrail.db*"):
        path.unlink()
    if damage == "garbage":
        (rig.home / "handrail.db").write_text("Not a database. " * 99)
    for name in ("PreToolUse", "PostToolUse", "Stop"):
        status, out, err = await claude.raw(name, **EVENTS[name])
        assert (status, out) == (2, "") and CONVERSATION in err and "handrail doctor" in err
    assert (await claude.raw("PreToolUse", tool_name="mcp__x__y", tool_input={"stop_hook_active": True}))[0] == 2
    assert "can't check" in (await claude.fire("Stop", stop_hook_active=True))["systemMessage"]
    assert "can't check" in (await claude.fire("UserPromptSubmit", prompt="What is wrong?"))["systemMessage"]
    assert await ClaudeCode(rig.workspace, None, "after-clear").refusal("Write") is None


async def test_an_unreadable_event_or_setting_blocks_only_while_the_run_lives(rig, session):
    rig.workflow(stage("a"))
    cut = event_text("PreToolUse", rig.workspace, **WRITE)[:-9]
    async with session() as claude:
        await claude.start()
        assert respond(cut)[0] == (await claude.raw("PreToolUse"))[0] == 2
        (rig.home / "config.toml").write_text("modle = 1")
        status, _, err = await claude.raw("Stop", stop_hook_active=False)
        assert status == 2 and "modle is not a setting" in err
        await claude.report()
        assert respond(cut) == await claude.raw("Stop", stop_hook_active=False) == (0, "", "")


@pytest.mark.parametrize("text", ["", "hello", "[]", "{}", '{"session_id": 1, "hook_event_name": "Stop"}'])
def test_what_is_no_event_gets_a_message(text):
    status, out, err = respond(text)
    assert (status, out) == (1, "") and "this is not one" in err


async def test_the_command_answers_a_call_without_loading_the_engine(rig, session):
    rig.workflow(stage("a", read_only=True))
    async with session() as claude:
        await claude.start()
    answers = []
    for name in ("PreToolUse", "PostToolUse"):
        given = (event_text(name, rig.workspace, **EVENTS[name]) + "\r\n").encode("utf-8-sig")
        ran = subprocess.run([sys.executable, "-X", "importtime", *HOOK], input=given, capture_output=True, check=True)
        loaded = {line.split("|")[-1].strip() for line in ran.stderr.decode().splitlines()}
        assert "sqlite3" in loaded and not loaded & {"pydantic", "typer", "asyncio", "anthropic", "openai"}
        answers.append(ran.stdout)
    assert json.loads(answers[0])["hookSpecificOutput"]["permissionDecision"] == "deny" and answers[1] == b""


@pytest.mark.parametrize("own", ["", "~/mine", "relative"])
@pytest.mark.parametrize("shared", ["", " ", "/srv/data", "relative"])
def test_hooks_and_settings_agree_on_the_data_folder(monkeypatch, own, shared):
    monkeypatch.setenv("HANDRAIL_HOME", own)
    monkeypatch.setenv("XDG_DATA_HOME", shared)
    assert data_folder() == str(settings.data_folder())
