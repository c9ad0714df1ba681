"""`handrail chat` in a real pseudo-terminal."""

import signal
import subprocess
import termios

import pexpect
import pytest

from tests.support.engine import notes, noting
from tests.support.rig import COMMAND, passes, report, stage
from tests.support.scripted import call, say, stall
from tests.support.terminal import terminal, type_at_prompt

UP, ALT_ENTER = "\x1b[A", "\x1b\r"


def test_from_the_menu_through_inputs_and_a_sign_off_to_done(rig):
    rig.workflow(stage("draft", review=True, approve=True), inputs={"size": "integer"})
    listing = call("run_command", command="seq 100 103")
    rig.script(listing, report("The whole plan."), say("It is **done**, for `List<T>`."), reviewer=[passes()])
    with terminal(rig, "chat") as child:
        type_at_prompt(child, "/workflow jo")
        child.expect_exact("Does the job.")
        child.send("\t")
        child.expect_exact("b")
        child.send(" tidy up\r")
        type_at_prompt(child, "big\r")
        child.expect_exact("must be a whole number")
        type_at_prompt(child, "3\r")
        child.expect_exact("job › draft · round 0/20")
        child.expect_exact("run_command seq 100 103 → 4 lines")
        child.expect_exact("Sign off draft")
        type_at_prompt(child, "y\r")
        child.expect_exact("Workflow done")
        child.expect_exact("\x1b[1mdone")
        type_at_prompt(child, "/unfold 3\r")
        child.expect_exact("102")
        type_at_prompt(child, "\x04")
        child.expect_exact("handrail chat --conversation")
    assert all(text in rig.model.requests[0].last for text in ("> tidy up", '{"size": 3}'))


def test_ctrl_c_keeps_what_was_streamed_and_history_outlives_the_chat(rig):
    rig.script(stall(say("Half a thought")), say("The rest."))
    with terminal(rig, "chat") as child:
        type_at_prompt(child, f"line one{ALT_ENTER}line two\r")
        child.expect_exact("Half a thought")
        child.sendintr()
        child.expect_exact("Stopped.")
        type_at_prompt(child, "\x04")
        child.expect(pexpect.EOF)
    with terminal(rig, "chat", "--continue") as child:
        child.expect_exact("Half a thought")
        type_at_prompt(child, UP)
        child.expect_exact("line two")
        child.send("\r")
        child.expect_exact("The rest.")
    typed = "line one\nline two"
    assert [message.text for message in rig.model.requests[1].messages] == [typed, "Half a thought", typed]


@pytest.mark.parametrize("ending", ["ctrl-d", "sigterm"])
def test_ctrl_c_keeps_what_was_typed_meanwhile_unsent_and_the_terminal_is_put_back(rig, ending):
    rig.script(stall(say("Half a thought")), say("The rest."))
    with terminal(rig, "chat") as child:
        before = termios.tcgetattr(child.child_fd)
        type_at_prompt(child, "Begin.\r")
        child.expect_exact("Half a thought")
        child.send("second queued words\rmore half")
        child.sendintr()
        child.expect_exact("kept below, unsent")
        type_at_prompt(child, " and whole\r")
        child.expect_exact("The rest.")
        type_at_prompt(child, "\x04" if ending == "ctrl-d" else "")
        if ending == "sigterm":
            child.kill(signal.SIGTERM)
        child.expect(pexpect.EOF)
        assert termios.tcgetattr(child.child_fd) == before
    assert [it.last for it in rig.model.requests] == ["Begin.", "second queued words\nmore half and whole"]


def test_run_asks_at_a_terminal_instead_of_exiting(rig):
    rig.workflow(stage("a"))
    rig.script(call("ask_user", question="Which?", options=["red", "blue"]), report())
    with terminal(rig, "run", "job") as child:
        type_at_prompt(child, "2\r")
        child.expect_exact("job: done")
    assert "blue" in rig.model.requests[1].last


@pytest.mark.parametrize("command", ["chat", "run"])
def test_what_was_typed_before_a_sign_off_was_shown_does_not_answer_it(rig, command):
    def type_early(seen):
        child.send("y\r")
        return report()

    rig.workflow(stage("draft", approve=True))
    rig.script(type_early, call("run_command", command="echo boom; exit 3"), report("Again."))
    with terminal(rig, *(["chat"] if command == "chat" else ["run", "job"])) as child:
        if command == "chat":
            type_at_prompt(child, "/workflow job\r")
        child.expect_exact("Sign off draft")
        type_at_prompt(child, "n\r")
        type_at_prompt(child, "Not yet.\r")
        child.expect_exact("sent back by a person")
        child.expect_exact("→ exit 3, boom")


@pytest.mark.parametrize("command", ["chat", "run"])
def test_a_second_or_a_held_y_does_not_answer_the_next_request(rig, command):
    rig.workflow(noting("a", "b", confirm=True), noting("b", "c", confirm=True), noting("c", confirm=True))
    with terminal(rig, *(["chat"] if command == "chat" else ["run", "job"])) as child:
        child.delaybeforesend = None
        if command == "chat":
            type_at_prompt(child, "/workflow job\r")
        child.expect_exact("Run a with")
        type_at_prompt(child, "y\ry\r")
        child.expect_exact("Run b with")
        type_at_prompt(child, "y\r")
        # The keys repeat until the next request has been shown, and once more after that.
        while child.expect_exact(["Run c with", pexpect.TIMEOUT], timeout=0.03):
            child.send("y\r")
        child.send("y\r")
        child.expect_exact("came too early")
        type_at_prompt(child, "n\r")
        type_at_prompt(child, "\r")
        child.expect_exact("Workflow stopped")
    assert notes(rig) == ["a", "b"]


def test_a_pass_that_is_typed_twice_passes_one_stage(rig):
    rig.workflow(noting("a", "b", then="false"), noting("b", "c", then="false"), noting("c"))
    with terminal(rig, "chat") as child:
        type_at_prompt(child, "/workflow job\r")
        child.expect_exact("Workflow failed")
        type_at_prompt(child, "/workflow pass\r/workflow pass\r")
        child.expect_exact("kept below, unsent. The run is now: job › b")
        child.expect_exact("\x1b[?2004h")
    assert notes(rig) == ["a", "b"]


@pytest.mark.parametrize(
    ("early", "late"), [("/workflow pass\r", ""), ("/workflow pass", "\r"), ("/work", "flow restart\r")]
)
def test_a_steering_command_that_was_begun_before_the_prompt_is_put_back(rig, early, late):
    def type_early(seen):
        child.send(early)
        return report()

    rig.workflow(stage("a", "b"), noting("b", "c", then="false"), noting("c"))
    rig.script(type_early, stall(say("Anew")) if "restart" in late else say("Finished."))
    with terminal(rig, "chat") as child:
        type_at_prompt(child, "/workflow job\r")
        child.expect_exact("Workflow failed")
        if late:
            type_at_prompt(child, late)
        child.expect_exact("kept below, unsent. The run is now: job › b")
        assert notes(rig) == ["b"] and len(rig.model.requests) == 1
        type_at_prompt(child, "\r")
        if "restart" in late:
            child.expect_exact("notes (deleted) -1")
            type_at_prompt(child, "y\r")
        child.expect_exact("Anew" if "restart" in late else "Workflow done")


def test_piped_lines_answer_one_request_after_another(rig):
    rig.workflow(noting("a", "b", confirm=True), noting("b", confirm=True))
    subprocess.run([*COMMAND, "chat"], cwd=rig.workspace, input=b"/workflow job\ny\ny\n", capture_output=True)
    assert notes(rig) == ["a", "b"]


def test_lines_can_be_piped_in(rig):
    rig.script(say("Hello to you."))
    ran = subprocess.run(
        [*COMMAND, "chat"], cwd=rig.workspace, input="Hi.\n/hlep\n/help\n", capture_output=True, text=True
    )
    assert ran.returncode == 0 and "Hello to you." in ran.stdout and "/workflow resume" in ran.stdout
    assert "no command /hlep" in ran.stderr
