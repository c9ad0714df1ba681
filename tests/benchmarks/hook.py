"""What `handrail hook` costs, beside `python -c pass` on the same interpreter. Run it with `make bench`.

Each is a process of its own, timed on the wall clock from its start to its exit, and the two take turns.
"""

import argparse
import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import handrail
from tests.support.claude_code import CONVERSATION, HOOK, SESSION, event_text
from tests.support.rig import stage, workflow_text

READ = {"tool_name": "Read", "tool_input": {"file_path": "a.txt"}}
WRITE = {"tool_name": "Write", "tool_input": {"file_path": "a.txt", "content": "x" * 4000}}
OWN = {"tool_name": "mcp__handrail__report_workflow_stage", "tool_input": {"summary": "Done."}}
EACH_CALL = [
    ("`PreToolUse`, no run", "PreToolUse", "another", READ, ""),
    ("`PreToolUse`, allowed", "PreToolUse", SESSION, READ, ""),
    ("`PreToolUse`, refused", "PreToolUse", SESSION, WRITE, "read-only"),
    ("`PreToolUse`, a workflow tool", "PreToolUse", SESSION, OWN, ""),
    ("`PostToolUse`, a 4 KB result", "PostToolUse", SESSION, READ | {"tool_response": "x" * 4000}, ""),
    ("`Stop`, no run", "Stop", "another", {}, ""),
]
EACH_TURN = [
    ("`SessionStart`, the brief", "SessionStart", SESSION, {"source": "compact"}, "The goal of a."),
    ("`UserPromptSubmit`, in a run", "UserPromptSubmit", SESSION, {"prompt": "Go on."}, ""),
    ("`Stop`, a reminder", "Stop", SESSION, {}, "not been reported"),
]


async def start_run(work):
    folder = work / ".handrail/workflows/job"
    folder.mkdir(parents=True)
    (folder / "WORKFLOW.md").write_text(workflow_text([stage("a", read_only=True)]))
    async with handrail.Workflows(work, conversation_id=CONVERSATION) as workflows:
        await workflows.activate("job", "Do it.")


def timed(command, given, expected=""):
    began = time.perf_counter()
    ran = subprocess.run(command, input=given, capture_output=True, text=True, check=True)
    elapsed = time.perf_counter() - began
    assert expected in ran.stdout if expected else not ran.stdout, ran
    return elapsed * 1000


def measure(work, case, repeats):
    label, name, session, fields, expected = case
    given, pairs = event_text(name, work, session, **fields), []
    for _ in range(repeats):
        pairs.append((timed(HOOK, given, expected), timed([sys.executable, "-c", "pass"], given)))
        if name == "Stop":  # A call in between, or the third stop would end the run.
            timed(HOOK, event_text("PostToolUse", work, session, **READ, tool_response="x"))
    ours, bare = map(statistics.median, zip(*pairs, strict=True))
    print(f"| {label} | {ours:.0f} ms | {bare:.0f} ms | {ours / bare:.1f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=50)
    repeats = parser.parse_args().repeats
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC", "OPENAI", "HANDRAIL", "CLAUDE"))]:
        del os.environ[name]
    print("| Event | Hook | `python -c pass` | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HANDRAIL_HOME"], work = str(Path(scratch, "home")), Path(scratch, "work")
        asyncio.run(start_run(work))
        for case in EACH_CALL:
            measure(work, case, repeats)
        for case in EACH_TURN:
            measure(work, case, 5)


if __name__ == "__main__":
    main()
