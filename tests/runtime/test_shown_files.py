"""What a request for an approval shows of the files."""

import subprocess

import pytest

from handrail.insight.receipt_text import receipt_as_markdown
from handrail.run.events import StageOpened
from handrail.runtime.change_text import asked_lines, joined
from handrail.runtime.commands import GiveFeedback, Undo
from handrail_server.cli.terminal.stage_lines import Visits
from tests.runtime.test_gate_files import logged, receipt, shell, shown, write
from tests.support.engine import agent, command, engine, respond, script
from tests.support.rig import passes, report, stage
from tests.support.team import address, give_workflow, human, started, team_of


@pytest.fixture(autouse=True)
def _granted(rig):
    rig.grant_all = True


async def card(rig, snapshot):
    async with rig.open() as handrail:
        return joined(await asked_lines(await handrail.read("c1"), snapshot.requests[0])).splitlines()


def prepare(folder, script):
    subprocess.run(["sh", "-ec", script], cwd=folder, check=True)


async def test_other_people_see_only_what_the_run_changed(rig):
    work = command("work", "seq 20 > app; seq 3 > both", "ask")
    check = stage("check", "work", kind="agent", checks=["true"])
    give_workflow(
        rig,
        check,
        work,
        human("ask", "more", approvers=["lead"]),
        command("more", "sed -i s/2/X/ both", "last"),
        human("last", approvers=["lead"]),
    )
    rig.script(report())
    async with team_of(rig) as team:
        run = await started(team.clerk)
        [app] = rig.home.parent.rglob("app")
        prepare(app.parent, "echo private | tee salaries .env >> app; echo 2private >> both; sed -i 2s/$/private/ both")
        await team.lead.post(address(run), approve=True)
        run = await team.clerk.settled(run["conversation_id"])
        assert run["requests"][0]["prompt"].endswith("have changed: app, both, 2 other files.")
        seen = await team.lead.get(f"{address(run)}/changes")
        assert [(it["path"], it["added"]) for it in seen["files"]] == [("app", 20), ("both", 3)]
        assert seen["notes"] == ["Changes that the run did not make are not shown. They are in 4 files."]
        await team.lead.post(address(run), approve=True)
        run = await team.clerk.settled(run["conversation_id"])
        later = await team.lead.get(f"{address(run)}/changes")
        assert [it["path"] for it in later["files"]] == ["app"] and later["notes"][0].startswith("both is not shown")
        everything = str([seen.body, later.body, run["requests"]])
        assert not any(word in everything for word in ("private", "salaries", ".env"))


@pytest.mark.parametrize("way", ["feedback", "undo"])
async def test_work_that_was_taken_back_is_not_where_a_diff_starts(rig, way):
    rig.workflow(stage("fix", "tidy"), stage("tidy", review=True, approve=True))
    hack = write("setup", "HACK")
    rig.script(hack, write("old", "x"), report(), shell("mkdir .venv; touch .venv/x"), report(), reviewer=[passes()])
    await rig.start()
    rig.script(write("new", "x"), report(), hack, report(), reviewer=[passes()])
    if way == "undo":
        await rig.send(Undo())
    snapshot = await rig.send(GiveFeedback(stage="fix", text="No.") if way == "feedback" else "/workflow resume")
    assert snapshot.status == "waiting", snapshot.detail
    assert await shown(rig, snapshot.requests[0]) == {"setup": "HACK"}
    assert (await card(rig, snapshot))[-1] == "  .venv/ (changed by an earlier try, and not taken back)"
    assert "setup (added)" in rig.seen_by("reviewer")[-1].text and "old (" not in rig.seen_by("reviewer")[-1].text


async def test_a_file_that_another_branch_took_back_is_not_shown_as_deleted(rig):
    fork = engine("parallel", "fork", branches=["side", "ask"])
    rig.workflow(fork, agent("side"), engine("human", "ask", "a", form={"go": "string"}), agent("a", approve=True))
    script(rig, side=[write("theirs", "x"), report(), report()], a=[write("own", "x"), report(), report()])
    await respond(rig, await rig.start(), "ask", approve=True, fields={"go": "on"})
    snapshot = await rig.send(GiveFeedback(stage="side", text="No."))
    (rig.workspace / "own").write_text("y")
    snapshot = await respond(rig, snapshot, "a", approve=True)
    assert not (rig.workspace / "theirs").exists() and await shown(rig, snapshot.requests[0]) == {"own": "y"}


async def test_what_feedback_could_not_take_back_is_still_shown(rig):
    rig.workflow(stage("fix", "tidy"), stage("tidy", approve=True))
    rig.script(write("old", "x"), report(), write("setup", "HACK"), report())
    await rig.start()
    (rig.workspace / "setup").write_text("HACK, and mine")
    rig.script(report(), report())
    snapshot = await rig.send(GiveFeedback(stage="fix", text="No."))
    assert await shown(rig, snapshot.requests[0]) == {"setup": "HACK, and mine"}


async def test_changes_to_ignored_things_are_named_though_there_is_no_diff(rig):
    prepare(rig.workspace, "mkdir -p .venv/bin; touch .venv/bin/a .venv/bin/b x.log; echo '*.log' > .gitignore")
    rig.workflow(stage("a", approve=True))
    rig.script(shell("echo x > .venv/fix.py; rm -r .venv/bin x.log; mkdir __pycache__; touch __pycache__/a"), report())
    assert await card(rig, await rig.start()) == [
        "Also changed, but ignored or too large to show or undo:",
        "  .venv/ (changed: 1 file written, now 1 in place of 2; git ignores it), such as .venv/fix.py",
        "  x.log (deleted; git ignores it)",
    ]


async def test_a_change_of_what_git_ignores_neither_deletes_nor_adds_files(rig):
    prepare(rig.workspace, "mkdir build notes; echo mine | tee notes/a notes/b > build/old; echo build > .gitignore")
    rig.workflow(stage("a", approve=True))
    rig.script(shell("echo notes > .gitignore"), write("build/new", "x"), report())
    snapshot = await rig.start()
    assert await shown(rig, snapshot.requests[0]) == {".gitignore": "notes\n", "new": "x"}
    assert (await card(rig, snapshot))[-2:] == [
        "  notes/ (git now ignores it, so a change to it would not be shown)",
        "  build/ (git no longer ignores it)",
    ]


async def test_a_signer_is_told_that_the_workspace_is_too_large(rig, monkeypatch):
    monkeypatch.setattr("handrail.workspace.scanning.MAX_FILES", 2)
    prepare(rig.workspace, "touch a b c")
    rig.workflow(stage("a", approve=True))
    rig.script(write("app", "x"), report())
    lines = await card(rig, await rig.start())
    assert lines[0] == "app (new) +1" and lines[-1].startswith("The workspace is too large for a checkpoint")


async def test_a_folder_of_many_new_files_pushes_no_other_file_off_the_card(rig):
    prepare(rig.workspace, "mkdir src; echo 1 > src/app; echo 2 > src/gone")
    rig.workflow(stage("a", approve=True))
    many = "mkdir docs; for n in $(seq 150); do echo doc $n > docs/$n; done"
    rig.script(shell(f"{many}; echo 3 >> src/app; rm src/gone; echo 4 > src/new"), report())
    titles = [line for line in await card(rig, await rig.start()) if line.startswith(("src/", "docs/"))]
    assert titles[:4] == ["src/app +1", "src/new (new) +1", "src/gone (deleted) -1", "docs/1 (new) +1"]


async def test_a_receipt_names_the_files_that_were_shown_and_no_review_that_did_not_happen(rig):
    rig.workflow(stage("a", "b", approve=True), command("b", "true"))
    rig.script(shell("echo x | tee app $RUN_DIR/PLAN.md; mkdir .venv; touch .venv/x"), report())
    assert (await rig.answer(await rig.start(), True)).status == "done"
    made = await receipt(rig)
    assert [it.name for it in made.stages] == ["a", "b", "final checks"]
    visits = Visits(fold=False)
    opened = [it.fact for it in await logged(rig) if isinstance(it.fact, StageOpened)]
    assert [visits.follow(it).title for it in opened] == ["", "", "final checks"]
    text = receipt_as_markdown(made)
    assert "of these files**\n\n```\n$RUN_DIR/PLAN.md\napp\n```" in text and "left out**\n\n```\n.venv/ (added" in text
