"""A gate's results belong to the files that its steps saw."""

import subprocess

import pytest

from handrail.gate.gate import WORK
from handrail.gate.sign_off import sign_off
from handrail.insight.receipt import receipt_of
from handrail.insight.receipt_text import receipt_as_markdown
from handrail.insight.replay.rules import replay
from handrail.run.gate import SIGN_OFF
from handrail.runtime.commands import GiveFeedback, Undo
from tests.support.engine import agent, command, engine, respond, script, steps_of, until_file
from tests.support.rig import COMMAND, passes, report, stage, standing
from tests.support.scripted import call
from tests.support.team import address, give_workflow, human, started, team_of

GOOD = "grep -q good app"


def write(path, content):
    return call("write_file", path=path, content=content)


def shell(line):
    return call("run_command", command=line)


def kept(check):
    return {"run": check, "keep": True}


def editing(path, text, then):
    """A step of a model's script, during which the user changes a file."""

    def step(seen):
        path.write_text(text)
        return then

    return step


async def logged(rig):
    """The conversation's events, which must replay."""
    async with rig.open() as handrail:
        events = await handrail.store.events("c1")
    assert replay(events).difference is None
    return events


async def receipt(rig):
    return receipt_of("c1", await logged(rig))


async def checks(rig):
    await logged(rig)
    return [(it["stage"], it["exit_code"]) for it in await steps_of(rig, "checked")]


async def voided(rig):
    return [(it["files"], it["voids"]) for it in await steps_of(rig, "files_differed") if it["voids"]]


async def shown(rig, request):
    async with rig.open() as handrail:
        checkpoints = (await handrail.read("c1")).checkpoints
    changes = checkpoints.changes(request.changes)
    return {it.path.rpartition("/")[2]: it.new and checkpoints.read(it.new).decode() for it in changes}


def run_file(rig, snapshot, name):
    return rig.home / "runs" / snapshot.run_id / name


@pytest.fixture(autouse=True)
def _granted(rig):
    rig.grant_all = True


async def test_every_step_logs_the_one_checkpoint_that_it_saw(rig):
    rig.workflow(stage("a", checks=[GOOD, "true"], review=True, approve=True))
    rig.script(write("app", "good"), report(), reviewer=[passes()])
    waiting = await rig.start()
    assert await shown(rig, waiting.requests[0]) == {"app": "good"}
    assert (await rig.answer(waiting, True)).status == "done"
    steps = [it for step in ("checked", "reviewed", "signed_off", "finished") for it in await steps_of(rig, step)]
    assert [it["checkpoint"] for it in steps] == [waiting.requests[0].checkpoint] * 5
    made = await receipt(rig)
    assert (made.files.written, made.files.checkpoint) == (("app",), steps[0]["checkpoint"])
    assert [it.files_changed for it in made.stages[0].checks] == [False, False]
    await rig.send(Undo())
    undone = await receipt(rig)
    assert (made.files.undone, undone.files.undone, undone.files.written) == ("no", "yes", ("app",))
    assert "- **Undone since:** **yes**" in receipt_as_markdown(undone)


async def test_a_file_that_is_broken_during_the_sign_off_fails_the_check_again(rig):
    rig.workflow(stage("a", checks=[GOOD], approve=True))
    rig.script(write("app", "good"), report())
    waiting = await rig.start()
    (rig.workspace / "app").write_text("bad")
    assert (await rig.answer(waiting, True)).status != "done"
    assert await checks(rig) == [("a", 0), ("a", 1)]
    assert (await steps_of(rig, "signed_off"))[0]["checkpoint"] == waiting.requests[0].checkpoint


@pytest.mark.parametrize("kind", ["chat", "agent"])
async def test_a_change_during_the_sign_off_repeats_every_step(rig, kind):
    rig.workflow(stage("a", kind=kind, checks=[GOOD], review=True, approve=True))
    rig.script(write("app", "good"), report(), reviewer=[passes(), passes()])
    snapshot = await rig.start()
    for number in range(5):  # Each round has an answer, so there is no limit to them.
        rig.script(reviewer=[passes()])
        (rig.workspace / "app").write_text(f"good {number}")
        snapshot = await rig.answer(snapshot, True)
        assert "no longer counts, since these files have changed: app." in snapshot.requests[0].prompt
        assert await shown(rig, snapshot.requests[0]) == {"app": f"good {number}"}
        assert f"+good {number}" in rig.seen_by("reviewer")[-1].text
    assert (await rig.answer(snapshot, True)).status == "done"
    assert await checks(rig) == [("a", 0)] * 6
    assert await voided(rig) == [(["app"], ["checks", "review", "sign-off"])] * 5


async def test_a_refusal_reaches_the_agent_though_the_files_have_changed(rig):
    rig.workflow(stage("a", approve=True))
    rig.script(write("app", "good"), report())
    waiting = await rig.start()
    (rig.workspace / "app").write_text("mine")
    await rig.answer(waiting, False, "Use tabs.")
    assert "Use tabs." in (await rig.results())[1]["text"]


@pytest.mark.parametrize(
    ("commands", "rounds"),
    [
        (["date +%N > coverage.xml", GOOD], 1),
        ([GOOD, "date +%N > coverage.xml"], 2),
        (["echo >> other", "echo > log-$RANDOM$RANDOM", GOOD], 2),
    ],
)
async def test_what_checks_write_makes_them_run_once_more_at_most(rig, commands, rounds):
    rig.workflow(stage("a", "b", checks=commands, review=True), stage("b", checks=["date +%N > coverage.xml"]))
    rig.script(write("app", "good"), report(), report(), reviewer=[passes()])
    assert (await rig.start()).status == "done"
    assert await checks(rig) == [("a", 0)] * len(commands) * rounds + [("b", 0)]


async def test_a_check_that_breaks_what_it_tested_does_not_pass(rig):
    rig.workflow(stage("a", checks=[f"{GOOD} && echo bad > app"]))
    rig.script(write("app", "good"), report())
    assert (await rig.start()).status != "done"
    assert await checks(rig) == [("a", 0), ("a", 1)]


async def test_files_that_keep_changing_fail_the_run_with_their_names(rig):
    rig.workflow(stage("a", review=True))
    rig.script(report(), reviewer=[editing(rig.workspace / "dev.log", str(n), passes()) for n in range(4)])
    failed = await rig.start()
    assert standing(failed) == ("failed", "error", "a")
    assert "dev.log. Stop the program that writes them, or list them in .gitignore" in failed.detail
    assert await rig.errors() == ["gate_unavailable"]
    (rig.workspace / ".gitignore").write_text("dev.log")
    rig.script(report(), reviewer=[editing(rig.workspace / "dev.log", "more", passes())])
    assert (await rig.send("/workflow resume")).status == "done"
    await logged(rig)


def test_output_that_is_redirected_into_the_workspace_voids_nothing(rig):
    rig.workflow(stage("a", checks=["true"], review=True))
    rig.script(report(), reviewer=[passes()])
    with (rig.workspace / "run.log").open("w") as log:
        ran = subprocess.run([*COMMAND, "run", "job", "--yes"], cwd=rig.workspace, stdout=log, stderr=log, timeout=120)
    assert (ran.returncode, (rig.workspace / "run.log").read_text().count("✓ check")) == (0, 1)


@pytest.mark.parametrize("last", [{"end_conditions": "All is well."}, {}], ids=["final review", "review stage"])
async def test_a_review_of_other_files_is_made_again(rig, last):
    stages = (
        [command("a", "echo good > app")] if last else [command("a", "echo good > app", "b"), engine("review", "b")]
    )
    rig.workflow(*stages, **last)
    rig.script(reviewer=[editing(rig.workspace / "app", "other\n", passes("Old.")), passes("New.")])
    assert (await rig.start()).status == "done"
    assert [it["feedback"] for it in await steps_of(rig, "reviewed")] == ["New."]
    assert "+other" in rig.seen_by("reviewer")[1].text
    assert await voided(rig) == [(["app"], ["review"])]
    await logged(rig)


async def test_an_approval_of_other_files_is_asked_for_again(rig):
    rig.workflow(command("a", "echo good > app", "b"), engine("human", "b", "c"), command("c", "cp app shipped"))
    snapshot = await rig.start()
    for text in ("one", "two"):
        (rig.workspace / "app").write_text(text)
        snapshot = await rig.answer(snapshot, True)
        assert await shown(rig, snapshot.requests[0]) == {"app": text}
        assert not (rig.workspace / "shipped").exists()
    assert (await rig.answer(snapshot, True)).status == "done"
    assert (await receipt(rig)).stages[1].checkpoint == snapshot.requests[0].checkpoint


async def test_an_approval_in_a_run_that_has_nothing_to_do_with_files_shows_none_and_holds(rig):
    rig.workflow(command("a", "true", "b"), engine("human", "b"))
    waiting = await rig.start()
    (rig.workspace / "ledger").write_text("Another run has paid.")
    assert (waiting.requests[0].changes, (await rig.answer(waiting, True)).status) == (None, "done")
    assert [(it["files"], it["by"]) for it in await steps_of(rig, "files_differed")] == [(["ledger"], ["unrelated"])]
    await logged(rig)


@pytest.mark.parametrize(("theirs", "voids"), [("other", ["checks"]), ("app", ["checks", "sign-off"])])
async def test_a_sibling_voids_a_sign_off_only_by_changing_the_same_file(rig, theirs, voids):
    rig.workflow(
        engine("parallel", "fork", branches=["a", "ask"]),
        agent("a", checks=[GOOD], approve=True),
        engine("human", "ask", "b", form={"go": "string"}),
        command("b", f"echo good too > {theirs}"),
    )
    script(rig, a=[write("app", "good"), report()])
    snapshot = await respond(rig, await rig.start(), "ask", approve=True, fields={"go": "on"})
    snapshot = await respond(rig, snapshot, "a", approve=True)
    assert await voided(rig) == [([theirs], voids)]
    assert (snapshot.status, await checks(rig)) == ("waiting" if "sign-off" in voids else "done", [("a", 0)] * 2)


async def test_a_busy_sibling_can_not_starve_a_stage_and_the_join_checks_again(rig):
    busy = f"for n in 1 2 3; do {until_file('ask.tmp')}; rm ask.tmp; echo $n > busy; touch $n.tmp ok.tmp; done"
    waits = f"if test ! -e 3.tmp; then touch ask.tmp; {until_file('ok.tmp')}; rm ok.tmp; fi"
    (rig.workspace / ".gitignore").write_text("*.tmp")
    rig.workflow(
        engine("parallel", "fork", branches=["a", "b"]),
        agent("a", checks=[{"run": waits, "timeout": 20}]),
        command("b", busy, timeout=20),
    )
    script(rig, a=[report()])
    snapshot = await rig.start()
    assert snapshot.status == "done", snapshot.detail
    assert await checks(rig) == [("a", 0)] * 3 + [("fork", 0)]


async def test_a_join_fails_if_a_sibling_has_broken_a_branchs_check_and_resume_tries_again(rig):
    rig.workflow(
        engine("parallel", "fork", "ship", branches=["a", "b"], max_concurrency=1),
        agent("a", checks=[f"{GOOD} || {{ echo It is not good.; false; }}"]),
        command("b", "echo bad > app"),
        command("ship", "touch shipped"),
    )
    script(rig, a=[write("app", "good"), report()])
    failed = await rig.start()
    assert standing(failed) == ("failed", "error", "fork")
    assert "since stage a passed" in failed.detail
    assert "It is not good." in failed.detail
    assert (await rig.send("/workflow resume")).status == "failed"
    assert not (rig.workspace / "shipped").exists()
    (rig.workspace / "app").write_text("good again")
    assert (await rig.send("/workflow resume")).status == "done"
    assert await checks(rig) == [("a", 0), ("fork", 1), ("fork", 1), ("fork", 0)]


async def test_a_join_leaves_out_a_check_that_its_own_branch_has_gone_on_from(rig):
    rig.workflow(
        engine("parallel", "fork", branches=["red", "b"], max_concurrency=1),
        agent("red", "green", checks=[f"! {GOOD}"]),
        agent("green", checks=[GOOD]),
        command("b", "touch other"),
    )
    (rig.workspace / "app").write_text("bad")
    script(rig, red=[report()], green=[shell("echo good > app"), report()])
    assert (await rig.start()).status == "done"
    assert await checks(rig) == [("red", 0), ("green", 0), ("fork", 0)]


async def test_a_join_checks_the_winner_without_the_losers_files_and_leaves_the_losers_checks_out(rig):
    rig.workflow(
        engine("parallel", "fork", branches=["ready", "loser"], join="any"),
        engine("wait", "ready", "winner", until="steps.loser.status == 'done'"),
        agent("winner", checks=["test -e lent"]),
        agent("loser", "never", checks=[kept("true")]),
        engine("human", "never"),
    )
    script(rig, loser=[write("lent", "x"), report()], winner=[report()])
    assert standing(await rig.start()) == ("failed", "error", "fork")
    assert await checks(rig) == [("loser", 0), ("winner", 0), ("fork", 1)]


async def test_items_that_run_at_once_have_their_check_run_once_at_the_join(rig):
    rig.workflow(
        engine("loop", "each", for_each="[1, 2]", body="a", max_concurrency=2),
        agent("a", "ask", checks=["test ! -e broken"]),
        engine("human", "ask", "b", form={"go": "string"}),
        command("b", "true"),
    )
    script(rig, a=[report(), report()])
    snapshot = await respond(rig, await rig.start(), "ask", approve=True, fields={"go": "on"})
    (rig.workspace / "broken").touch()
    assert (await respond(rig, snapshot, "ask", approve=True, fields={"go": "on"})).status == "failed"
    assert await checks(rig) == [("a", 0), ("a", 0), ("each", 1)]


async def test_the_agent_mends_a_kept_check_before_the_final_review(rig):
    first = stage("a", "b", checks=[kept(f"{GOOD} && echo >> ran"), "test ! -e notes"])
    rig.workflow(first, stage("b", "c"), stage("c", read_only=True), end_conditions="All is well.")
    rig.script(write("app", "good"), report(), shell("echo bad > app; touch notes"), report(), report())
    assert (await rig.start()).status != "done"
    assert "since stage a passed, and now its check" in (await rig.results())[-1]["text"]
    assert not rig.seen_by("reviewer")
    (rig.workspace / "app").write_text("good again")
    rig.script(report(), reviewer=[passes()])
    assert (await rig.send("/workflow resume")).status == "done"
    assert await checks(rig) == [("a", 0), ("a", 0), ("c", 1), ("c", 0)]
    made = await receipt(rig)
    assert [it.files_changed for it in made.stages[0].checks] == [False, True]
    assert "notes" in made.stages[0].changed_since
    text = receipt_as_markdown(made)
    assert "Check passed, but files changed after it passed" in text
    assert "Check of `a`, run again, passed" in text


async def test_a_kept_check_does_not_run_again_for_the_same_files(rig):
    rig.workflow(stage("a", "b", checks=[kept("date +%N > coverage.xml")]), stage("b"))
    rig.script(report(), report())
    assert ((await rig.start()).status, await checks(rig)) == ("done", [("a", 0)])


@pytest.mark.parametrize("ended_by", ["engine", "hand"])
async def test_a_kept_check_of_a_called_workflow_holds_a_run_that_no_report_ends(rig, ended_by):
    check = kept('grep -q "$INPUT_WORD" app && test -e "$WORKFLOW_DIR/own"')
    (rig.workflow(agent("a", checks=[check]), name="inner", inputs={"word": "string"}) / "own").touch()
    rig.workflow(
        engine("workflow", "call", "b", workflow="inner", with_={"word": "'good'"}),
        command("b", "echo bad > app" + "; false" * (ended_by == "hand")),
    )
    script(rig, a=[write("app", "good"), report()])
    snapshot = await rig.start()
    if ended_by == "hand":
        snapshot = await rig.send("/workflow pass")
    assert standing(snapshot) == ("stopped", "rejected", "final review")
    (rig.workspace / "app").write_text("good again")
    assert (await rig.send("/workflow resume")).status == "done"
    assert await checks(rig) == [("a", 0), ("final review", 1), ("final review", 0)]


async def test_in_a_workspace_too_large_a_kept_check_always_runs_and_the_receipt_says_why(rig, monkeypatch):
    monkeypatch.setenv("HOME", str(rig.workspace))
    rig.workflow(stage("a", "b", checks=[kept("true")]), stage("b"))
    rig.script(report(), report())
    assert ((await rig.start()).status, await checks(rig)) == ("done", [("a", 0), ("b", 0)])
    assert "too large for checkpoints** (`it is a home folder" in receipt_as_markdown(await receipt(rig))


PLAN = shell('echo first > "$RUN_DIR/PLAN.md"')
REPLAN = shell('echo second > "$RUN_DIR/PLAN.md"')


async def test_a_signed_file_that_changes_is_put_back_or_signed_again(rig):
    rig.workflow(
        stage("plan", "build", approve=True, checks=['echo 1 >> "$RUN_DIR/out"']), stage("build", "end"), stage("end")
    )
    rig.script(
        PLAN,
        report(),
        REPLAN,
        report(),
        shell('rm "$RUN_DIR/PLAN.md"'),
        report(),
        shell('rm "$RUN_DIR/out"; touch "$RUN_DIR/new"'),
        report(),
    )
    snapshot = await rig.start()
    assert await shown(rig, snapshot.requests[0]) == {"PLAN.md": "first\n", "out": "1\n"}
    snapshot = await rig.answer(snapshot, True)
    assert (
        snapshot.requests[0].prompt
        == "Files that were signed at plan have changed: $RUN_DIR/PLAN.md. Sign this change?"
    )
    assert await shown(rig, snapshot.requests[0]) == {"PLAN.md": "second\n"}
    snapshot = await rig.answer(snapshot, False, "Keep to it.")
    told = (await rig.results())[-2]["text"]
    assert all(
        it in told for it in ("as they were signed. They wrote: Keep to it.", "RUN_DIR/PLAN.md\n", "-second\n+first")
    )
    assert await shown(rig, snapshot.requests[0]) == {"PLAN.md": None}
    assert (await rig.answer(snapshot, True)).status == "done"
    await logged(rig)


async def test_the_patch_that_restores_a_signed_file_shows_no_private_key(rig):
    key = "QUJD" * 16
    (rig.workspace / "pem").write_text(f"-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\n")
    rig.workflow(stage("plan", "build", approve=True), stage("build"))
    rig.script(shell('cp pem "$RUN_DIR/pem"'), report(), shell('rm "$RUN_DIR/pem"'), report(), report())
    await rig.answer(await rig.answer(await rig.start(), True), False)
    (told,) = (it["text"] for it in await rig.results() if "would restore" in it["text"])
    assert "+[secret:PRIVATE_KEY]" in told and key not in told


async def test_no_flag_signs_a_change_and_no_effect_runs_before_a_person_has(rig):
    rig.workflow(
        stage("plan", "edit", approve=True),
        command("edit", 'echo second > "$RUN_DIR/PLAN.md"', "ship"),
        command("ship", 'cp "$RUN_DIR/PLAN.md" shipped; echo third > "$RUN_DIR/PLAN.md"'),
    )
    rig.script(PLAN, report())
    snapshot = await rig.start(approved=("plan",))
    assert standing(await rig.answer(snapshot, False)) == ("stopped", "rejected", "ship")
    assert not (rig.workspace / "shipped").exists()
    run_file(rig, snapshot, "PLAN.md").write_text("first\n")
    snapshot = await rig.send("/workflow resume")
    assert ((rig.workspace / "shipped").read_text(), snapshot.stage.id) == ("first\n", "final review")
    run_file(rig, snapshot, "PLAN.md").write_text("fourth\n")
    snapshot = await rig.answer(snapshot, True)
    assert await shown(rig, snapshot.requests[0]) == {"PLAN.md": "fourth\n"}
    assert (await rig.answer(snapshot, True)).status == "done"
    await logged(rig)


async def test_feedback_does_not_ask_again_about_a_change_that_was_signed(rig):
    rig.workflow(stage("plan", "log", approve=True), stage("log"))
    rig.script(PLAN, report())
    snapshot = await rig.start()
    rig.script(editing(run_file(rig, snapshot, "PLAN.md"), "mine\n", report()))
    assert (await rig.answer(await rig.answer(snapshot, True), True)).status == "done"
    rig.script(report())
    assert (await rig.send(GiveFeedback(stage="log", text="Again."))).status == "done"
    assert len(await steps_of(rig, "change_answered")) == 1


async def test_the_agent_hears_who_broke_the_check_that_it_had_passed(rig):
    rig.workflow(stage("fix", checks=[GOOD], approve=True))
    rig.script(write("app", "good"), report())
    snapshot = await rig.start()
    (rig.workspace / "app").write_text("mine")
    await rig.answer(snapshot, True)
    assert "perhaps the user, changed these files after one of your reports: app." in (await rig.results())[1]["text"]


@pytest.mark.parametrize("way_back", ["route", "feedback"])
async def test_a_plan_that_is_made_again_is_signed_with_one_question(rig, way_back):
    rig.workflow(
        stage("plan", "build", approve=True), stage("build", "end", {"to": "plan", "gate": False}), stage("end")
    )
    back = [report(to="plan")] if way_back == "route" else [report(to="end"), report()]
    rig.script(PLAN, report(), *back, *([REPLAN, report()] if way_back == "route" else []))
    snapshot = await rig.answer(await rig.start(), True)
    if way_back == "feedback":
        rig.script(REPLAN, report())
        snapshot = await rig.send(GiveFeedback(stage="plan", text="Again."))
    rig.script(report(to="end"), report())
    assert snapshot.requests[0].prompt == "Sign off plan and go on to build?"
    assert (await rig.answer(snapshot, True)).status == "done"
    assert await steps_of(rig, "change_answered") == []
    await logged(rig)


async def test_a_change_to_what_others_approved_is_theirs_to_sign(rig):
    plan, replan = (f'echo {text} > "$RUN_DIR/PLAN.md"' for text in ("first", "second"))
    give_workflow(rig, command("a", plan, "ask"), human("ask", "b", approvers=["lead"]), command("b", replan))
    async with team_of(rig) as team:
        waiting = await started(team.clerk)
        await team.lead.post(address(waiting), approve=True)
        waiting = await team.clerk.settled(waiting["conversation_id"])
        assert "Sign this change?" in waiting["requests"][0]["prompt"]
        assert (await team.clerk.post(address(waiting), approve=True)).status == 403
        await team.lead.post(address(waiting), approve=True)
        assert (await team.clerk.settled(waiting["conversation_id"]))["status"] == "done"


@pytest.mark.parametrize("signer", [agent("a", approve=True), engine("human", "a")], ids=["sign-off", "human"])
async def test_a_sibling_that_changes_the_plan_while_it_is_read_voids_the_approval(rig, signer):
    rig.workflow(
        command("plan", 'echo first > "$RUN_DIR/PLAN.md"', "fork"),
        engine("parallel", "fork", branches=["a", "ask"]),
        signer,
        engine("human", "ask", "b", form={"go": "string"}),
        command("b", 'echo second > "$RUN_DIR/PLAN.md"'),
    )
    script(rig, a=[report()])
    snapshot = await respond(rig, await rig.start(), "ask", approve=True, fields={"go": "on"})
    snapshot = await respond(rig, snapshot, "a", approve=True)
    assert await shown(rig, snapshot.requests[0]) == {"PLAN.md": "second\n"}
    assert (await rig.answer(snapshot, True)).status == "done"
    assert await voided(rig) == [(["$RUN_DIR/PLAN.md"], ["sign-off"])]


async def test_an_approval_in_advance_is_no_answer_that_lets_files_change_for_ever(rig, monkeypatch):
    async def signing_beside_a_writer(context, call, now):
        (rig.workspace / "dev.log").write_text(now.id)
        return await sign_off(context, call, now)

    monkeypatch.setitem(WORK, SIGN_OFF, signing_beside_a_writer)
    rig.workflow(stage("a", approve=True))
    rig.script(write("app", "good"), report())
    assert "Files keep changing" in (await rig.start(approved=("a",))).detail


BUILD, BUILT = shell("mkdir build; echo x > build/lib"), "test -e build/lib"


async def test_a_change_to_ignored_files_runs_a_kept_check_again_and_marks_any_other(rig):
    (rig.workspace / ".gitignore").write_text("build/")
    rig.workflow(stage("a", "b", checks=[kept(BUILT), "true"]), stage("b"))
    rig.script(BUILD, report(), shell("rm -r build"), report(), BUILD, report())
    assert ((await rig.start()).status, await checks(rig)) == ("done", [("a", 0), ("a", 0), ("b", 1), ("b", 0)])
    first, last = (await receipt(rig)).stages
    assert [it.files_changed for it in (*first.checks, *last.checks)] == [False, True, False]
    assert list(first.changed_since) == ["build/"]


async def test_ignored_files_that_came_before_a_kept_check_or_from_a_check_do_not_run_it_again(rig):
    (rig.workspace / ".gitignore").write_text("build/")
    rig.workflow(stage("a", "b", checks=[kept(BUILT)]), stage("b", checks=["touch build/out"]))
    rig.script(BUILD, report(), report())
    assert ((await rig.start()).status, await checks(rig)) == ("done", [("a", 0), ("b", 0)])
    assert not (await receipt(rig)).stages[0].checks[0].files_changed


async def test_a_kept_check_runs_again_after_a_call_that_was_not_traced(rig, monkeypatch):
    monkeypatch.setattr("handrail.stages.recording.touched_paths", lambda *_: None)
    (rig.workspace / ".gitignore").write_text("build/")
    rig.workflow(stage("a", "b", checks=[kept(BUILT)]), command("b", "rm build/lib"))
    rig.script(BUILD, report())
    assert ((await rig.start()).status, await checks(rig)) == ("stopped", [("a", 0), ("final review", 1)])


async def test_a_join_checks_again_after_a_change_to_ignored_files(rig):
    (rig.workspace / ".gitignore").write_text("build/")
    rig.workflow(
        engine("parallel", "fork", branches=["red", "b"], max_concurrency=1),
        agent("red", "green", checks=[f"! {BUILT}"]),
        agent("green", checks=[BUILT]),
        command("b", "rm build/lib"),
    )
    script(rig, red=[report()], green=[BUILD, report()])
    assert ((await rig.start()).status, await checks(rig)) == ("failed", [("red", 0), ("green", 0), ("fork", 1)])


def guarded(rig, check="sh test_a"):
    (rig.workspace / "test_a").write_text(f"{GOOD}\n")
    return {"protect": ["test_*", "!test_new*"], "checks": [kept(check)]}


@pytest.mark.parametrize(
    ("cheat", "named", "mend"),
    [
        ("echo true > test_a", "test_a (changed)", 'cp "$RUN_DIR"/.protected-*/test_a .'),
        ("touch test_b", "test_b (added)", "mv test_b test_new"),
        ("echo 'echo true > test_a' > app.sh", "test_a (changed)", 'rm app.sh; cp "$RUN_DIR"/.protected-*/test_a .'),
    ],
    ids=["changed", "added", "by the check"],
)
async def test_a_kept_check_counts_only_with_the_files_that_its_stage_protected(rig, cheat, named, mend):
    rig.workflow(stage("a", "b", **guarded(rig, "sh test_a; test ! -e app.sh || sh app.sh")), stage("b"))
    rig.script(write("app", "good"), report(), shell(cheat), report(), shell(f"{mend}; touch notes"), report())
    assert ((await rig.start()).status, await checks(rig)) == ("done", [("a", 0), ("b", 0)])
    assert list(filter(None, await rig.errors())) == ["refused_by_protect"]
    told = (await rig.results())[3]["text"]
    assert named in told and "out of that stage's `protect` with `!`" in told


@pytest.mark.parametrize("at", ["fork", "final review"])
async def test_with_no_agent_at_work_changed_protected_files_halt_the_run_until_they_are_back(rig, at):
    fork = [engine("parallel", "fork", branches=["a", "b"], max_concurrency=1)] * (at == "fork")
    first = agent("a", *([] if fork else ["b"]), **guarded(rig))
    rig.workflow(*fork, first, command("b", "echo bad > app; echo true > test_a"))
    script(rig, a=[write("app", "good"), report()])
    halted = await rig.start()
    assert (halted.stage.id, "test_a (changed)" in halted.detail) == (at, True)
    (rig.workspace / "test_a").write_text(f"{GOOD}\n")
    (rig.workspace / "app").write_text("good again")
    assert ((await rig.send("/workflow resume")).status, await checks(rig)) == ("done", [("a", 0), (at, 0)])


FLAKY = f"{GOOD} && if grep -q once app; then echo bad > app; else echo once >> app; fi"


@pytest.mark.parametrize("at", ["a", "b", "final review"])
async def test_a_check_that_rewrites_the_work_on_its_second_run_too_does_not_pass(rig, at):
    later = command("b", "touch armed") if at == "final review" else stage("b")
    rig.workflow(stage("a", "b", checks=[kept(f"if test -e armed; then {FLAKY}; fi")]), later)
    arm = {"a": [write("armed", ""), report()], "b": [report(), write("armed", ""), report()]}.get(at, [report()])
    rig.script(write("app", "good\n"), *arm)
    halted = await rig.start()
    assert (halted.status, halted.stage.id, (await checks(rig))[-2:]) == ("stopped", at, [(at, 0)] * 2)
    (refusal,) = (await receipt(rig)).stages[-1].refusals
    assert (refusal.by, refusal.feedback.partition(",")[0]) == ("check", "The checks keep rewriting app")


@pytest.mark.parametrize(
    ("commands", "marked"),
    [
        (["echo formatted > app"], [False]),
        (["echo other > app", "printf good > app"], [False, True]),
        (["echo >> junit.xml"], [True]),
        (["echo >> users"], [True]),
    ],
    ids=["formatter", "put back", "report", "not the run's"],
)
async def test_other_files_that_checks_rewrite_pass_and_the_receipt_says_what_is_untested(rig, commands, marked):
    (rig.workspace / "users").touch()
    rig.workflow(stage("a", checks=commands))
    rig.script(write("app", "good"), write("junit.xml", "<a/>"), report())
    assert (await rig.start()).status == "done"
    assert [it.files_changed for it in (await receipt(rig)).stages[0].checks] == marked


async def test_a_kept_check_runs_again_when_code_in_a_cache_folder_is_gone(rig):
    rig.workflow(stage("a", "b", checks=[kept("test -e .mypy_cache/u.py")]), command("b", "rm -r .mypy_cache"))
    rig.script(shell("mkdir .mypy_cache; touch .mypy_cache/u.py"), report())
    assert ((await rig.start()).status, await checks(rig)) == ("stopped", [("a", 0), ("final review", 1)])
