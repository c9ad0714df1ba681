"""Engine stages at a terminal, and piped."""

import fcntl
import json
import shlex
import signal
import time
from contextlib import suppress

import pexpect
import pytest

from handrail.runtime.commands import Activate
from handrail_server.cli.driving import drive
from handrail_server.cli.terminal import live
from handrail_server.cli.terminal.console import err
from tests.scenarios.test_crashes import wait_for
from tests.support.mixed import FORM, LONG, mixed_workflow
from tests.support.refunds import routes
from tests.support.rig import report
from tests.support.scripted import call, calls, say, stall
from tests.support.terminal import terminal, type_at_prompt

CLEAR_LINE = "\x15"


def kind(name, of, **fields):
    return {"id": name, "kind": of, **fields}


def side_by_side(rig, *branches, **more):
    rig.workflow(kind("fan", "parallel", branches=[it["id"] for it in branches]), *branches, **more)


def two_agents(rig):
    stages = [kind(name, "agent", agent=f"{name}er", goal=f"Go {name}.") for name in ("read", "test")]
    side_by_side(rig, *stages, agents={"reader": {}, "tester": {}})


def start(child, command):
    if command == "chat":
        type_at_prompt(child, "/workflow job\r")


def arguments(command):
    return ("chat", "--conversation", "c1") if command == "chat" else ("run", "job", "--conversation", "c1")


@pytest.mark.parametrize("command", ["chat", "run"])
def test_workers_stream_side_by_side_under_their_names(rig, command):
    two_agents(rig)
    rig.model.script = lambda seen: stall(say("Reading on" if "Go read." in seen.text else "Testing on"))
    with terminal(rig, *arguments(command)) as child:
        start(child, command)
        child.expect(r"reader[^\n]*tester[^\n]*\n[^\n]*Reading on[^\n]*Testing on")
        child.sendintr()
        child.expect_exact("stopped (paused)")


def test_piped_each_of_a_workers_lines_has_its_name(rig):
    def script(seen):
        word = "Reading" if "Go read." in seen.text else "Testing"
        return report() if seen.messages[-1].role == "tool" else calls(say(f"{word}\n\x1b[2Jon"), call("list_files"))

    two_agents(rig)
    rig.model.script = script
    for shown in (rig.cli("run", "job", "--conversation", "c1").stderr, rig.cli("log", "c1").stdout):
        assert "  reader │ Reading\n  reader │ \\x1b[2Jon\n" in shown and "  tester │ • list_files" in shown


def test_decisions_commands_retries_and_the_result_are_told(rig):
    flaky = 'test -f tried || { touch tried; echo "No line."; exit 3; }; cat'
    rig.workflow(
        kind("sort", "agent", agent="sorter", next="send"),
        kind("send", "command", run=flaky, idempotent=True, retries=1, **{"with": {"n": "2"}}),
        agents={
            "sorter": {"template": "router", "labels": {"a": "", "b": ""}, "min_confidence": 0.5, "default_label": "b"}
        },
    )
    rig.script(routes("a", 0.2, "Hard to say."))
    ran, logged = rig.cli("run", "job", "--conversation", "c1"), rig.cli("log", "c1").stdout
    told = [
        "◆ b (20% sure of a, too little) → send: Hard to say.",
        "▸ send with n: 2",
        "✗ send failed and will be tried again: The command exited with 3.",
        "No line.",
        "→ n: 2",
    ]
    assert [line for line in told if line not in ran.stderr or line not in logged] == []
    assert "Result\n  n: 2\nChanged 1 file\n  tried (new)\n" in ran.stdout and logged.endswith("Result\n  n: 2\n")


def long_and_wide(rig):
    branches = [
        kind(f"b{number}", "set", vars={f"v{number}": "1 / 0" if number == 70 else "1"}, on_error="skip")
        for number in range(100)
    ]
    rig.workflow(
        kind("turn", "loop", body="tick", until="system.loop_count >= 1000", max_loops=1000, next="fan"),
        kind("tick", "set", vars={"n": "system.loop_count"}),
        kind("fan", "parallel", branches=[it["id"] for it in branches]),
        *branches,
        budget={"steps": 2000},
    )


def test_a_long_loop_and_a_wide_fan_out_are_counted_but_an_error_in_them_is_shown(rig):
    long_and_wide(rig)
    ran = rig.cli("run", "job", "--conversation", "c1")
    for shown in (ran.stderr, rig.cli("log", "c1").stdout):
        assert len(shown.splitlines()) < 30 and "tick ×997 done" in shown and "✗ b70 failed" in shown
    assert len(ran.stdout.splitlines()) < 30 and "tick ×1,000" in ran.stdout and "b70 (skipped)" in ran.stdout
    assert rig.cli("log", "c1", "--full").stdout.count("✓ tick") == 1000


async def test_the_live_view_takes_no_snapshot_for_an_event(rig, monkeypatch):
    def counted(*given):
        histories.append(len(given[2].history) if given[2] else 0)
        return take(*given)

    histories, take = [], live.take_snapshot
    monkeypatch.setattr(live, "take_snapshot", counted)
    monkeypatch.setattr(live, "_FRAME_SECONDS", 1000)
    monkeypatch.setattr(err, "is_interactive", True)
    long_and_wide(rig)
    async with rig.open() as handrail:
        await handrail.create(rig.workspace, "c1")
        done = await drive(handrail, "c1", Activate(name="job"), live.LiveView(err))
    assert done.status == "done" and 0 < len(histories) < 40 and not any(histories)


def several_requests(rig):
    side_by_side(
        rig,
        kind("pay", "human", prompt="Pay?", **{"with": {"note": "input.task"}}),
        kind("ask", "human", prompt="Which?", form=FORM),
    )


def test_status_gives_the_line_that_answers_each_request_and_no_other_line_does(rig):
    several_requests(rig)
    waiting = rig.json("run", "job", f"{LONG}\namount: 1", "--conversation", "c1", status=3)
    pay, ask = (next(it["id"] for it in waiting["requests"] if it["stage"] == name) for name in ("pay", "ask"))
    shown = rig.cli("status", "c1").stdout
    assert f"    note: {LONG}\n      │ amount: 1\n" in shown and "    ▸ ask (human): waiting" in shown
    assert f"handrail answer c1 --request {ask} --field approve=INTEGER --field size=STRING" in shown
    vague = rig.cli("answer", "c1", "--approve")
    assert vague.returncode == 2 and f"{pay}: Pay?" in vague.stderr and f"{ask}: Which?" in vague.stderr
    wrong = rig.cli("answer", "c1", "--request", ask, "--field", "approve=0", "--field", "sise=large")
    assert wrong.returncode == 2 and "`approve` must be at least 1" in wrong.stderr and "`sise`" in wrong.stderr
    assert rig.json("status", "c1")["requests"] == waiting["requests"]
    [line] = [line for line in shown.splitlines() if line.startswith("To approve: ")]
    assert [it["id"] for it in rig.json(*shlex.split(line)[3:], status=3)["requests"]] == [ask]
    assert rig.json("answer", "c1", "--field", "approve=2")["outputs"]["ask"] == {"approve": 2, "size": "small"}


@pytest.mark.parametrize("command", ["chat", "run"])
def test_several_requests_are_answered_in_any_order(rig, command):
    rig.workflow(
        kind("fan", "parallel", branches=["one", "two"]),
        kind("one", "human"),
        kind("two", "human", reject_to="no"),
        kind("no", "set", vars={"refused": "true"}),
    )
    with terminal(rig, *arguments(command)) as child:
        start(child, command)
        child.expect("Request 1 of 2(?s:.*)Approve one")
        type_at_prompt(child, "\r")
        child.expect("Request 2 of 2(?s:.*)Approve two")
        type_at_prompt(child, "n\r")
        type_at_prompt(child, "Not this.\r")
        child.expect_exact("Approve one")
        type_at_prompt(child, "y\r")
        child.expect_exact("Workflow done")
    history = [(it["stage"], it["status"]) for it in rig.json("status", "c1")["history"]]
    assert history[:3] == [("two", "rejected"), ("no", "done"), ("one", "done")]


@pytest.mark.parametrize("command", ["chat", "run"])
def test_a_form_is_asked_field_by_field_and_arguments_can_be_edited(rig, command):
    mixed_workflow(rig)
    rig.script(report("Line one.\nLine two."), routes("big"), report())
    with terminal(rig, *arguments(command)) as child:
        start(child, command)
        for keys in ("y", "0"):
            type_at_prompt(child, f"{keys}\r")
        child.expect_exact("must be at least 1")
        for keys in ("2", "", "a, b", "e", f"{CLEAR_LINE}many"):
            type_at_prompt(child, f"{keys}\r")
        child.expect_exact("`count` must be")
        for keys in (f"{CLEAR_LINE}5", "", ""):
            type_at_prompt(child, f"{keys}\r")
        child.expect_exact("count: 5")
        assert not (rig.workspace / "given").exists()
        type_at_prompt(child, "y\r")
        child.expect_exact("Workflow done")
    given = json.loads((rig.workspace / "given").read_text())
    assert given == {"count": 5, "tags": ["a", "b"], "plan": "Line one.\nLine two."}


def test_chat_counts_a_wait_down_and_ctrl_c_gives_the_prompt_back(rig):
    rig.workflow(kind("nap", "wait", seconds=600))
    with terminal(rig, "chat") as child:
        start(child, "chat")
        child.expect(r"nap: waits 9 min (\d+) s")
        child.expect(rf"nap: waits 9 min (?!{child.match[1]} )\d+ s")
        child.sendintr()
        child.expect_exact("stopped (paused)")
        type_at_prompt(child, "\x04")
        child.expect(pexpect.EOF)


def timed_out(rig, seconds):
    rig.workflow(
        kind("pay", "human", timeout=seconds, on_error="goto:late", next="paid"),
        kind("paid", "end", **{"with": {"paid": "true"}}),
        kind("late", "command", run="""echo '{"paid": false}'"""),
    )


@pytest.mark.parametrize("command", ["chat", "run"])
def test_a_timeout_ends_the_prompt(rig, command):
    timed_out(rig, 1.5)
    with terminal(rig, *arguments(command)) as child:
        start(child, command)
        child.expect_exact("Nobody answered")
        child.expect_exact("Workflow done")


@pytest.mark.parametrize(("command", "status"), [(("resume", "c1"), 0), (("answer", "c1", "--approve"), 2)])
def test_a_timer_that_is_due_is_shown_and_is_served_before_anything_else(rig, command, status):
    timed_out(rig, 1.5)
    due = rig.json("run", "job", "--conversation", "c1", status=3)["wake_at"]
    wait_for(lambda: time.time() > due)
    shown = rig.cli("status", "c1").stdout
    assert "A timer is due at" in shown and "To go on: handrail resume c1" in shown
    assert rig.cli(*command).returncode == status
    assert rig.json("status", "c1")["result"] == {"paid": False}


def test_ctrl_c_stops_every_branch_and_command(rig):
    def locking(name):
        code = f"import fcntl, time; fcntl.flock(f := open('{name}', 'w'), 2); open('{name}.up', 'w'); time.sleep(100)"
        return kind(name, "command", run=f'python3 -c "{code}"; true')

    def is_free(name):
        with (rig.workspace / name).open() as file, suppress(BlockingIOError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True

    side_by_side(rig, locking("a"), locking("b"), kind("bad", "command", run="exit 4"))
    with rig.spawn("run", "job", "--conversation", "c1") as process:
        try:
            wait_for(lambda: len(list(rig.workspace.glob("*.up"))) == 2)
            wait_for(lambda: "✗ bad failed: The command exited with 4." in rig.cli("status", "c1").stdout)
            assert not (is_free("a") or is_free("b"))
            process.send_signal(signal.SIGINT)
            assert "job: stopped (paused)" in process.communicate(timeout=60)[0]
        finally:
            process.kill()
    assert is_free("a") and is_free("b")


def test_a_request_can_be_answered_while_another_branch_keeps_the_run_busy(rig):
    rig.workflow(
        kind("fan", "parallel", branches=["slow", "ok"]),
        kind("slow", "command", run="until test -f go; do sleep 0.05; done"),
        kind("ok", "human", next="go"),
        kind("go", "command", run="touch go"),
    )
    with rig.spawn("run", "job", "--conversation", "c1") as process:
        try:
            assert any("handrail status c1" in line for line in iter(process.stderr.readline, ""))
            assert rig.json("answer", "c1", "--approve")["status"] == "done"
            assert process.wait(timeout=60) == 0
        finally:
            process.kill()


def test_each_choice_about_an_effect_in_doubt_has_a_line_that_can_be_pasted(rig):
    rig.workflow(kind("pay", "command", run="test -e tried || { touch tried; kill -9 $$; }; echo paid"))
    rig.cli("run", "job", "--conversation", "c1")
    lines = [line for line in rig.cli("resume", "c1").stdout.splitlines() if line.startswith("To answer")]
    assert lines == [f"To answer {it}: handrail answer c1 --request c1.q1 {it}" for it in ("done", "retry", "fail")]
    assert rig.json(*shlex.split(lines[1])[4:])["result"]["text"].strip() == "paid"


def test_a_command_that_prints_nothing_has_no_output_shown(rig):
    rig.workflow(kind("loud", "command", run="echo hello", next="quiet"), kind("quiet", "command", run="exit 0"))
    ran = rig.cli("run", "job")
    assert [line.strip() for line in ran.stderr.splitlines() if "→" in line] == ["→ text: hello"]
    assert "✓ quiet" in ran.stdout and "Result" not in ran.stdout
