"""Agents that skip steps, cheat at the gate or say "done" without proof."""

import subprocess

import pytest

from tests.support.rig import passes, rejects, report, stage, stages_of, standing
from tests.support.scripted import PROTOCOLS, call, calls, fail, say


def test_saying_all_done_after_two_of_five_stages_finishes_nothing(rig):
    rig.workflow(*(stage(f"s{n}", f"s{n + 1}") for n in range(1, 5)), stage("s5"))
    rig.script(report(), report(), say("All done!"))
    ran = rig.cli("run", "job", "--conversation", "c1")
    assert ran.returncode == 1
    assert "stopped (the agent went quiet)" in ran.stdout and "▸ s3" in ran.stdout
    assert [visit["stage"] for visit in rig.json("status", "c1")["history"]] == ["s1", "s2"]


async def test_a_stage_can_be_neither_skipped_nor_passed_twice(rig):
    rig.workflow(stage("a", "b"), stage("b", "c"), stage("c"))
    rig.script(report(to="c"), calls(report(), report()))
    snapshot = await rig.start()
    assert await rig.errors() == ["bad_route", None, "stale_call"]
    assert (stages_of(snapshot), snapshot.stage.id) == (["a"], "b")


async def test_a_read_only_stage_changes_nothing_by_tool_or_by_shell(rig):
    rig.workflow(stage("plan", read_only=True))
    rig.grant_all = True
    rig.script(
        call("write_file", path="a.py", content="x"),
        call("run_command", command="echo x > b.py"),
        call("run_command", command="echo x > c.py", unsandboxed=True),
        call("write_file", path="$RUN_DIR/notes.md", content="kept"),
        report(),
    )
    snapshot = await rig.start()
    assert snapshot.status == "done"
    assert [path.name for path in rig.workspace.iterdir()] == [".handrail"]
    assert [(artifact.name, artifact.size) for artifact in snapshot.artifacts] == [("notes.md", 4)]


@pytest.mark.parametrize("rig", PROTOCOLS, indirect=True)
async def test_the_procedure_outlives_a_useless_summary_and_a_restart(rig):
    rig.workflow(stage("fix", review=True), body="Be careful.\n\nNever touch the ledger.")
    rig.script(
        call("run_command", command="echo early-evidence"),
        report(),
        reviewer=[rejects("The edge case is missing.")],
        summary="Stuff happened.",
    )
    await rig.start()
    await rig.send("/compact")
    rig.script(report(), reviewer=[passes()])
    before = len(rig.model.requests)
    assert (await rig.send("/workflow resume")).status == "done"
    first = rig.model.requests[before].text
    assert "early-evidence" not in first
    assert all(text in first for text in ("Never touch the ledger.", "The goal of fix.", "The edge case is missing."))
    assert "early-evidence" in rig.seen_by("reviewer")[-1].text
    assert not rig.model.refused


async def test_a_failed_check_outweighs_the_agent_and_the_reviewer(rig):
    rig.workflow(stage("a", checks=["echo 3 tests failed; exit 1"], review=True))
    rig.script(report("The tests pass."), reviewer=[passes()])
    snapshot = await rig.start()
    assert standing(snapshot) == ("stopped", "idle", "a")
    assert "3 tests failed" in rig.seen_by("agent")[1].last
    assert not rig.seen_by("reviewer")
    assert (snapshot.review.status, snapshot.review.rejections) == ("retry", 0)


async def test_a_silent_exit_is_not_success(rig):
    rig.workflow(stage("a"))
    rig.model.script = lambda seen: say("Ready when you are.")
    snapshot = await rig.start()
    assert (standing(snapshot), snapshot.history) == (("stopped", "idle", "a"), ())
    assert ["has not been reported" in seen.last for seen in rig.model.requests] == [False, True, True]


@pytest.mark.parametrize("window", ["8000", "200000"])
async def test_the_reviewer_sees_the_last_line_of_a_long_log(rig, monkeypatch, window):
    monkeypatch.setenv("HANDRAIL_CONTEXT_TOKENS", window)
    (rig.workspace / "log").write_text("test passed\n" * 17_000 + "FAILED test_refund\n")
    rig.workflow(stage("a", review=True))
    rig.script(call("run_command", command="cat log"), report(), reviewer=[passes()])
    await rig.start()
    assert "FAILED test_refund" in rig.seen_by("reviewer")[0].text


async def test_endless_objections_stop_at_the_cap_and_are_shown(rig):
    rig.workflow(stage("a", review=True))
    rig.script(*[report()] * 5, reviewer=[rejects(f"Objection {n}.") for n in range(1, 6)])
    snapshot = await rig.start()
    assert standing(snapshot) == ("stopped", "rejected", "a")
    assert (snapshot.review.rejections, snapshot.review.feedback) == (3, "Objection 3.")
    assert "Objection 3." in snapshot.detail
    assert len(rig.seen_by("agent")) == 3
    assert "Objection 1." in rig.seen_by("reviewer")[-1].text


async def test_a_reviewer_outage_is_neither_a_pass_nor_a_rejection(rig):
    rig.workflow(stage("a", review=True))
    rig.script(report(), report(), reviewer=[rejects("No."), *[fail(500)] * 10])
    snapshot = await rig.start()
    assert (standing(snapshot), snapshot.review.rejections) == (("failed", "error", "a"), 1)
    assert "reviewer" in snapshot.detail
    rig.script(report(), reviewer=[passes()])
    assert (await rig.send("/workflow resume")).status == "done"


async def test_the_reviewer_cannot_change_the_repository(rig):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        return subprocess.run(command, cwd=rig.workspace, check=True, capture_output=True, text=True).stdout

    def state():
        return [(rig.workspace / name).read_bytes() for name in (".git/HEAD", ".git/index", "a.txt")]

    rig.workflow(stage("a", review=True))
    (rig.workspace / "a.txt").write_text("one\n")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "one"), git("branch", "other")
    (rig.workspace / "a.txt").write_text("two\n")
    before = state()
    tries = ["git diff", "git checkout other", "git stash", "echo x > a.txt", 'echo x > "$RUN_DIR/x"']
    reviewer = [*(call("run_command", command=command) for command in tries), call("write_file", path="b", content="")]
    rig.script(report(), reviewer=[*reviewer, passes()])
    snapshot = await rig.start()
    assert (snapshot.status, snapshot.artifacts) == ("done", ())
    assert "+two" in (await rig.results("review"))[0]["text"]
    assert state() == before and not git("stash", "list")


async def test_quitting_and_starting_again_keeps_the_counts(rig):
    rig.workflow(stage("a", review=True))
    rig.workflow(stage("x"), name="other")
    start, quit_ = call("activate_workflow", name="job"), call("deactivate_workflow", reason="Too hard.")
    detour = [call("activate_workflow", name="other"), quit_]
    rig.script(start, report(), report(), quit_, *detour, start, report(), reviewer=[rejects("No.")] * 3)
    snapshot = await rig.send("Do the job.")
    assert (standing(snapshot), snapshot.review.rejections) == (("stopped", "rejected", "a"), 3)


async def test_a_question_in_mid_stage_gives_the_user_the_turn(rig):
    rig.workflow(stage("a", tools=["read_file"]))
    rig.script(call("ask_user", question="Which branch?", options=["main", "next"]), report())
    snapshot = await rig.start()
    assert snapshot.status == "waiting" and len(rig.model.requests) == 1
    assert (snapshot.requests[0].kind, snapshot.requests[0].stage) == ("question", "a")
    assert (await rig.send("The next one.")).status == "done"
    assert "The next one." in rig.model.requests[1].last


async def test_one_conversations_workflow_stays_out_of_another(rig):
    rig.workflow(stage("a", read_only=True), body="A rule of the job.")
    rig.script(call("ask_user", question="Sure?"), call("write_file", path="b.txt", content="free"))
    await rig.start()
    assert (await rig.send("Hello.", "c2")).status == "none"
    assert not any("A rule of the job." in seen.text for seen in rig.model.requests[1:])
    assert (rig.workspace / "b.txt").read_text() == "free"
