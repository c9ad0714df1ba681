"""The loops in docs/hosts.md, run as they stand."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.rig import passes, rejects, report, stage, stages_of
from tests.support.scripted import call, calls, say

EXAMPLES = re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/hosts.md").read_text("utf-8"), re.S)
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOLS = {
    "anthropic": [{"name": "note", "description": "Writes a note.", "input_schema": SCHEMA}],
    "openai": [{"type": "function", "name": "note", "parameters": SCHEMA, "strict": False}],
}

pytestmark = pytest.mark.parametrize("rig", TOOLS, indirect=True)


@pytest.fixture
def chat(rig, monkeypatch):
    monkeypatch.chdir(rig.workspace)
    rig.model.thinking = False
    names = {
        "MY_TOOLS": TOOLS[rig.model.protocol],
        "run_my_tool": lambda name, given: f"Noted {(rig.workspace / 'note').write_text(given['text'])} letters.",
    }
    exec(next(code for code in EXAMPLES if f"import {rig.model.protocol}" in code), names)
    return names["chat"]


async def test_the_loop_is_held_to_the_procedure(rig, chat):
    rig.workflow(stage("look", "write", read_only=True), stage("write", checks=["grep good note"], review=True))
    rig.keep_in_library()
    rig.script(
        call("activate_workflow", name="job", task="Something else."),
        call("note", text="early"),
        say("All done."),
        calls(report(), report(), call("note", text="stale")),
        report(),
        call("note", text="good"),
        report(),
        report(),
        reviewer=[rejects("Say more."), passes()],
    )
    snapshot = await chat("Write the note.")
    assert (snapshot.status, stages_of(snapshot), snapshot.host) == ("done", ["look", "write"], "python")
    told = rig.seen_by("agent")[-1].text
    assert all(
        it in told for it in ("is read-only", "has not been reported", "first report", "moved after", "Say more.")
    )
    assert told.count("End of brief") == 2
    review = rig.seen_by("reviewer")[0].text
    assert "Noted 4 letters." in review and "Write the note." in review and "Something else" not in review
    assert rig.json("status", snapshot.conversation_id)["status"] == "done"


async def test_saying_done_finishes_nothing(rig, chat):
    rig.workflow(stage("a"))
    rig.script()
    snapshot = await chat("/workflow job now")
    assert (snapshot.status, snapshot.reason, len(rig.model.requests)) == ("stopped", "idle", 3)


async def test_a_report_in_the_last_round_counts_and_a_stop_cannot_be_restarted_away(rig, chat):
    rig.workflow(stage("a", "b"), stage("b"), max_stage_rounds=2)
    note = call("note", text="x")
    rig.script(
        note, calls(note, report()), note, note, call("note", text="late"), call("activate_workflow", name="job")
    )
    snapshot = await chat("/workflow job")
    assert (snapshot.reason, stages_of(snapshot)) == ("max_rounds", ["a"])
    assert (rig.workspace / "note").read_text() == "x"


async def test_a_chat_with_no_workflow_leaves_no_trace(rig, chat):
    rig.script(call("note", text="x"))
    assert (await chat("Just a note.")).status == "none"
    assert rig.json("runs", "--all") == []


def test_importing_loads_no_sdk(rig):
    code = "import sys, handrail; assert 'pydantic' not in sys.modules; handrail.Workflows; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"anthropic", "openai"} & set(loaded)
