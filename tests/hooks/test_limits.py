"""PreToolUse."""

import pytest

from handrail.runtime.commands import parse
from handrail_server.hooks.session import Session
from tests.runtime.test_hidden_tests import OWN, TEST, with_exam
from tests.support.claude_code import CONVERSATION, SESSION
from tests.support.rig import stage

TOOLS = [
    "Read",
    "Glob",
    "Grep",
    "Write",
    "Edit",
    "NotebookEdit",
    "Bash",
    "WebFetch",
    "WebSearch",
    "Agent",
    "mcp__db__drop",
]
ALWAYS = ["AskUserQuestion", "TodoWrite", "ToolSearch", "mcp__handrail__report_workflow_stage"]


@pytest.mark.parametrize(
    ("limits", "allowed"),
    [
        ({}, TOOLS),
        ({"read_only": True}, ["Read", "Glob", "Grep", "WebFetch", "WebSearch", "Agent"]),
        ({"tools": []}, []),
        ({"tools": ["read_file", "edit_file"]}, ["Read", "Edit", "NotebookEdit"]),
        ({"tools": ["*_files", "write_file", "run_command"]}, ["Glob", "Grep", "Write", "Bash"]),
        ({"tools": ["WebFetch", "mcp__db__*"]}, ["WebFetch", "mcp__db__drop"]),
        ({"tools": ["read_file", "write_file", "run_command"], "read_only": True}, ["Read"]),
    ],
)
async def test_a_stage_limits_tools_by_either_name(rig, session, limits, allowed):
    rig.workflow(stage("a", **limits))
    async with session() as claude:
        await claude.start()
        assert [tool for tool in TOOLS + ALWAYS if await claude.refusal(tool) is None] == allowed + ALWAYS


async def test_a_read_only_stage_may_list_and_show_but_not_set_work_going_elsewhere(rig, session):
    rig.workflow(stage("a", read_only=True))
    harmless = ["ListAgents", "ReportFindings", "ReadMcpResourceDirTool"]
    tools = [*harmless, "SendMessage", "EnterWorktree", "CronCreate"]
    async with session() as claude:
        await claude.start()
        assert [tool for tool in tools if await claude.refusal(tool) is None] == harmless


async def test_the_limits_move_with_the_run_and_end_with_it(rig, session):
    rig.workflow(stage("a", "b", read_only=True), stage("b", tools=["write_file"]))
    async with session() as claude:
        await claude.start()
        assert "Stage a is read-only" in await claude.refusal("Write", file_path="a.txt")
        assert "mcp__handrail__run_command" in await claude.refusal("Bash", command="ls")
        await claude.report()
        assert await claude.refusal("Write", file_path="a.txt") is None
        assert "Stage b does not allow Bash" in await claude.refusal("Bash", command="ls")
        await claude.report()
        assert await claude.refusal("Bash", command="ls") is None


async def test_a_move_made_elsewhere_is_told_before_any_call_runs(rig, session):
    rig.workflow(stage("a", "b"), stage("b", read_only=True))
    async with session() as claude:
        await claude.start()
        await rig.send(parse("/workflow pass"), CONVERSATION)
        assert "The goal of b." in await claude.refusal("Read", file_path="a.txt")
        assert await claude.refusal("Read", file_path="a.txt") is None
        assert "read-only" in await claude.refusal("Write", file_path="a.txt")


async def test_only_the_runs_own_part_of_the_data_folder_is_open(rig, session):
    rig.workflow(stage("a", "b", read_only=True), stage("b"))
    (rig.workspace / "link").symlink_to(rig.home)
    async with session() as claude:
        await claude.start()
        run_dir = rig.home / Session(SESSION, "").look_up()[1]["run_dir"]
        assert await claude.refusal("Write", file_path=f"{run_dir}/plan.md") is None
        assert await claude.refusal("Read", file_path=f"{rig.home}/pins/x/notes.md") is None
        await claude.report()
        for path in (f"{rig.home}/config.toml", "link/config.toml", f"{run_dir}/../x", f"{rig.home}/pins/x/check.py"):
            assert "data folder" in await claude.refusal("Write", file_path=path)
        assert "data folder" in await claude.refusal("Bash", command='cat "$HANDRAIL_HOME"/token')
        assert await claude.refusal("Bash", command=f"cat {run_dir}/plan.md {rig.home}work/a") is None


async def test_an_earlier_runs_folder_may_be_read_but_not_written(rig, session):
    rig.workflow(stage("a"))
    async with session() as claude:
        await claude.start()
        earlier = rig.home / Session(SESSION, "").look_up()[1]["run_dir"]
        await claude.report()
        await claude.start()
        assert await claude.refusal("Read", file_path=f"{earlier}/report.md") is None
        assert "data folder" in await claude.refusal("Write", file_path=f"{earlier}/report.md")
        assert "data folder" in await claude.refusal("Read", file_path=f"{rig.home}/runs/r0/report.md")


async def test_the_shell_is_refused_the_commands_that_are_a_persons(rig, session):
    rig.workflow(stage("a"))
    async with session() as claude:
        await claude.start()
        for command in ("handrail answer c1 --approve", "cd x && .venv/bin/handrail pass c1"):
            assert "Only a person" in await claude.refusal("Bash", command=command)
        for command in ("handrail status", "handrail validate job", "ls handrail run.py"):
            assert await claude.refusal("Bash", command=command) is None


async def test_hidden_tests_are_closed_to_calls_that_name_them_and_the_user_is_told_of_the_rest(rig, session):
    with_exam(rig.home / "workflows/job")
    folder = with_exam(rig.workspace / OWN, name="other")
    async with session() as claude:
        await claude.start()
        [pin] = (rig.home / "pins").iterdir()
        for place in (folder, pin):
            assert "hidden tests" in await claude.refusal("Read", file_path=str(place / TEST))
            assert await claude.refusal("Read", file_path=str(place / "notes.md")) is None
        assert "hidden tests" in await claude.refusal("Bash", command=f"wc -l <'{OWN}/{TEST}'")
    assert any("can't be kept from this agent" in it.data["text"] for it in await rig.events("notice", CONVERSATION))
