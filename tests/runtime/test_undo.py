"""Seeing and taking back what a conversation did to the files."""

import asyncio
import os
import subprocess
import sys

import pytest

from handrail.base.errors import ConflictError
from handrail.runtime.changes import changes_of, patch_of, preview_feedback_files, preview_undo
from handrail.runtime.commands import GiveFeedback, Restart, Resume, Undo
from handrail.workspace import scanning
from tests.support.rig import report, stage, standing
from tests.support.scripted import call, say

LINES = "".join(f"line {number}\n" for number in range(30))
traced = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells which files a command wrote")


def sh(command, **more):
    return call("run_command", command=command, **more)


def edit(path, old, new):
    return call("edit_file", path=path, old=old, new=new)


def command(name, run, *routes):
    return {"id": name, "kind": "command", "run": run, "idempotent": True, "next": list(routes)}


def tree(rig):
    paths = (it for it in rig.workspace.rglob("*") if ".handrail" not in it.parts and ".git" not in it.parts)
    return {str(it.relative_to(rig.workspace)): it.read_text() if it.is_file() else None for it in paths}


async def ask(rig, function, *arguments):
    async with rig.open() as handrail:
        return await function(await handrail.read("c1"), *arguments)


async def changed(rig, run_id=None, stage=None):
    return {it.path: it.status for it in (await ask(rig, changes_of, run_id, stage)).files}


async def notices(rig):
    return [it.data["text"] for it in await rig.events("notice")]


async def appears(path):
    async with asyncio.timeout(60):
        while not path.exists():
            await asyncio.sleep(0.01)


@pytest.fixture
def project(rig):
    (rig.workspace / "a.txt").write_text(LINES)
    rig.grant_all = True
    return rig


async def test_undo_takes_back_a_turn_at_a_time_and_redo_returns_them(project):
    rig, start = project, tree(project)
    rig.script(edit("a.txt", "line 2\n", "two\n"), say("Ok."), sh("mkdir d; mv a.txt d/b.txt"), say("Ok."))
    await rig.send("Edit.")
    first = tree(rig)
    await rig.send("Move.")
    second = tree(rig)
    assert await changed(rig) == {"a.txt": "deleted", "d/b.txt": "added"}
    for undo, wanted in ((Undo(), first), (Undo(), start), (Undo(), start), (Undo(redo=True), first)):
        await rig.send(undo)
        assert tree(rig) == wanted
    await rig.send(Undo(redo=True))
    assert tree(rig) == second
    assert "There is nothing to undo." in await notices(rig)


async def test_the_agent_is_told_what_was_undone(project):
    project.script(sh("echo x > new.txt"), say("Ok."))
    await project.send("Write.")
    await project.send(Undo())
    await project.send("And now?")
    told = [it.data["text"] for it in await project.events("message") if it.data["origin"] == "handrail"]
    assert "undone" in told[-1] and "new.txt" in told[-1]


async def test_the_users_edits_stay_and_are_not_in_the_patch(project, tmp_path):
    rig, file = project, project.workspace / "a.txt"
    rig.script(edit("a.txt", "line 2\n", "two\n"), say("Ok."), edit("a.txt", "line 27\n", "late\n"), say("Ok."))
    await rig.send("One.")
    file.write_text(file.read_text().replace("line 15", "mine"))
    await rig.send("Two.")
    (tmp_path / "a.txt").write_text(LINES)
    subprocess.run(["git", "apply"], input=await ask(rig, patch_of, None), cwd=tmp_path, check=True)
    assert (tmp_path / "a.txt").read_text() == LINES.replace("line 2\n", "two\n").replace("line 27", "late")
    await rig.send(Undo())
    await rig.send(Undo())
    assert file.read_text() == LINES.replace("line 15", "mine")


async def test_the_diff_shows_that_the_agent_removed_what_the_user_had_added(project):
    rig, file = project, project.workspace / "a.txt"
    rig.script(edit("a.txt", "line 2\n", "two\n"), say("Ok."), sh("sed -i /precious/d a.txt"), say("Ok."))
    await rig.send("One.")
    file.write_text(f"{file.read_text()}precious\n")
    await rig.send("Two.")
    [shown] = (await ask(rig, changes_of, None)).files
    assert (shown.added, shown.removed) == (1, 2) and "-precious" in shown.patch


async def test_the_diff_shows_that_the_agent_reversed_the_users_chmod(project):
    project.script(edit("a.txt", "line 2\n", "two\n"), say("Ok."), sh("chmod 644 a.txt"), say("Ok."))
    (project.workspace / "a.txt").chmod(0o644)
    await project.send("One.")
    (project.workspace / "a.txt").chmod(0o755)
    await project.send("Two.")
    assert b"old mode 100755\nnew mode 100644" in await ask(project, patch_of, None)


async def test_git_applies_the_patch_of_an_empty_file_in_a_folder_that_ends_in_a_space(project, tmp_path):
    project.script(sh("mkdir 'd '; touch 'd /e'; echo x > 'd /f'"), say("Ok."))
    await project.send("Go.")
    subprocess.run(["git", "apply"], input=await ask(project, patch_of, None), cwd=tmp_path, check=True)
    assert [(tmp_path / "d " / name).read_text() for name in "ef"] == ["", "x\n"]


async def test_git_applies_the_patch_of_a_link_that_moved_out_of_a_folders_way(project, tmp_path):
    for folder in (project.workspace, tmp_path):
        (folder / "old").symlink_to("a.txt")
    project.script(sh("mv old new; mkdir old; echo x > old/f"), say("Ok."))
    await project.send("Go.")
    subprocess.run(["git", "apply"], input=await ask(project, patch_of, None), cwd=tmp_path, check=True)
    assert (os.readlink(tmp_path / "new"), (tmp_path / "old/f").read_text()) == ("a.txt", "x\n")


async def test_a_turn_that_only_made_folders_is_undone_by_itself(project):
    project.script(sh("echo x > one"), say("Ok."), sh("mkdir -p d/e"), say("Ok."))
    await project.send("One.")
    await project.send("Two.")
    await project.send(Undo())
    assert tree(project) == {"a.txt": LINES, "one": "x\n"}


async def test_an_overlap_changes_nothing_until_the_file_is_kept(project):
    rig, file = project, project.workspace / "a.txt"
    rig.script(sh("sed -i 's/line 2$/two/' a.txt; echo x > new.txt"), say("Ok."))
    await rig.send("Go.")
    file.write_text(file.read_text().replace("two", "mine"))
    before = tree(rig)
    with pytest.raises(ConflictError, match=r"a\.txt"):
        await rig.send(Undo())
    assert tree(rig) == before
    await rig.send(Undo(keep=("a.txt",)))
    assert tree(rig) == {"a.txt": before["a.txt"]}
    assert await changed(rig) == {"a.txt": "changed"}


async def test_a_file_that_the_agent_unignores_is_not_taken_for_its_own(project):
    rig = project
    (rig.workspace / ".gitignore").write_text("mine.log\nbuild/\n")
    (rig.workspace / "mine.log").write_text("mine")
    start = tree(rig)
    rig.script(sh("printf 'a.txt\\nbuild/\\n' > .gitignore; echo x >> a.txt; mkdir build; touch build/o"), say("Ok."))
    await rig.send("Go.")
    assert await changed(rig) == {".gitignore": "changed", "a.txt": "changed"}
    assert (await ask(rig, preview_undo, Undo())).uncovered == ["build/"]
    await rig.send(Undo())
    assert tree(rig) == start | {"build": None, "build/o": ""}


async def test_a_file_that_the_agent_ignores_and_then_overwrites_comes_back(project):
    start = tree(project)
    project.script(sh("echo a.txt > .gitignore"), edit("a.txt", "line 2\n", ""), sh("echo gone >> a.txt"), say("Ok."))
    await project.send("Go.")
    assert await changed(project) == {".gitignore": "added", "a.txt": "changed"}
    await project.send(Undo())
    assert tree(project) == start


@pytest.mark.parametrize(("move", "to"), [("build out", "out/o"), ("build/o a.txt", "a.txt"), ("my.log kept", "kept")])
async def test_undo_does_not_delete_the_only_copy_of_an_ignored_file(project, move, to):
    rig = project
    if sys.platform != "linux" and "/" in move:
        pytest.skip("Only Linux tells what a command did within an ignored folder")
    (rig.workspace / "build").mkdir()
    for name, text in {".gitignore": "build/\n*.log\n", "build/o": "mine", "my.log": "mine"}.items():
        (rig.workspace / name).write_text(text)
    rig.script(sh(f"mv {move}; echo x > new.txt"), say("Ok."))
    await rig.send("Go.")
    with pytest.raises(ConflictError, match="only copy") as refusal:
        await rig.send(Undo())
    assert list(refusal.value.fields) == [to]
    await rig.send(Undo(keep=(to,)))
    assert tree(rig)[to] == "mine" and "new.txt" not in tree(rig)


async def test_a_private_file_comes_back_private(project):
    (project.workspace / "a.txt").chmod(0o600)
    project.script(sh("rm a.txt"), say("Ok."))
    await project.send("Go.")
    await project.send(Undo())
    assert os.stat(project.workspace / "a.txt").st_mode & 0o777 == 0o600


async def test_two_changes_to_a_files_mode_overlap(project):
    project.script(sh("chmod 755 a.txt"))
    await project.send("Go.")
    (project.workspace / "a.txt").chmod(0o700)
    with pytest.raises(ConflictError, match=r"a\.txt"):
        await project.send(Undo())


async def test_a_command_that_never_started_is_blamed_for_nothing(project, monkeypatch):
    reached = asyncio.Event()

    async def never(*_, **__):
        reached.set()
        await asyncio.Event().wait()

    monkeypatch.setattr("handrail.tools.shell.run_job", never)
    monkeypatch.setattr("handrail.stages.recording._SECONDS_TO_DIE", 0)
    project.script(sh("true"))
    turn = asyncio.create_task(project.send("Go."))
    await reached.wait()
    turn.cancel()
    await asyncio.wait([turn])
    (project.workspace / "mine").write_text("mine")
    await project.send(Undo())
    assert tree(project)["mine"] == "mine" and await changed(project) == {}


async def test_a_preview_that_is_out_of_date_undoes_nothing(project):
    project.script(sh("echo 1 > one"), say("Ok."), sh("echo 2 > two"), say("Ok."))
    await project.send("One.")
    token = (await ask(project, preview_undo, Undo())).token
    await project.send("Two.")
    with pytest.raises(ConflictError, match="since the preview"):
        await project.send(Undo(token=token))
    assert {"one", "two"} <= tree(project).keys()


async def test_a_turn_that_only_reads_takes_no_checkpoint(project):
    project.script(call("read_file", path="a.txt"), call("list_files"), sh("grep -n line a.txt | head"), say("Ok."))
    await project.send("Look.")
    assert not list(project.home.glob("checkpoints/*"))


async def test_a_run_that_only_reads_and_has_no_gate_takes_no_checkpoint(project):
    project.workflow(stage("look", "tell"), stage("tell"))
    project.script(call("read_file", path="a.txt"), report(), report())
    assert (await project.start()).status == "done"
    assert not list(project.home.glob("checkpoints/*"))


async def test_undo_to_a_stage_stops_the_run_and_resume_does_that_stage_again(project):
    rig = project
    rig.workflow(stage("one", "two"), stage("two", "three"), stage("three", approve=True))
    rig.script(sh("echo 1 >> log"), report(), sh("echo 2 >> log"), report(), sh("echo 3 >> log"), report())
    run = (await rig.start()).run_id
    assert await changed(rig, run, "two") == {"log": "changed"}
    assert (await ask(rig, preview_undo, Undo(to="two"))).stops_run
    stopped = await rig.send(Undo(to="two"))
    assert (stopped.status, stopped.requests, tree(rig)["log"]) == ("stopped", (), "1\n")
    with pytest.raises(Exception, match="stage two have been undone"):
        await rig.send("/workflow pass")
    rig.script(sh("echo B >> log"), report(), sh("echo C >> log"), report())
    assert standing(await rig.send(Resume())) == ("waiting", None, "three")
    assert tree(rig)["log"] == "1\nB\nC\n"
    await rig.send(Undo(run_id=run))
    assert "log" not in tree(rig)


async def test_after_a_redo_the_run_resumes_where_it_was(project):
    rig = project
    rig.workflow(stage("one", "two"), stage("two", approve=True))
    rig.script(sh("echo 1 >> log"), report(), report())
    run = (await rig.start()).run_id
    await rig.send(Undo())
    await rig.send(Undo(redo=True))
    rig.script(report())
    resumed = await rig.send(Resume())
    assert (resumed.run_id, standing(resumed), tree(rig)["log"]) == (run, ("waiting", None, "two"), "1\n")


@pytest.mark.parametrize("again", [GiveFeedback(stage="note", text="Shorter."), Restart()], ids=["feedback", "restart"])
async def test_work_that_is_done_again_is_not_doubled(project, again):
    rig, file = project, project.workspace / "a.txt"
    rig.workflow(stage("note"))
    rig.script(sh("echo '- a long entry' >> a.txt"), report())
    await rig.start()
    file.write_text(f"mine\n{file.read_text()}")
    if isinstance(again, GiveFeedback):
        assert [it.path for it in (await ask(rig, preview_feedback_files, again)).files] == ["a.txt"]
    rig.script(sh("echo '- entry' >> a.txt"), report())
    assert (await rig.send(again)).status == "done"
    assert file.read_text() == f"mine\n{LINES}- entry\n"


async def test_feedback_goes_on_around_a_file_that_the_user_changed_in_the_same_place(project):
    rig = project
    rig.workflow(stage("note"))
    rig.script(sh("echo x > one; echo x > two"), report())
    await rig.start()
    (rig.workspace / "one").write_text("mine")
    rig.script(report())
    await rig.send(GiveFeedback(stage="note", text="Nothing, please."))
    assert tree(rig) == {"a.txt": LINES, "one": "mine"}
    assert "nothing of yours is lost: one." in (await notices(rig))[-1]


@pytest.mark.parametrize("answer", ["done", "retry"])
async def test_a_commands_files_are_there_once_whether_or_not_a_restart_runs_it_again(project, answer):
    rig = project
    rig.workflow(command("note", "echo x >> log", "end") | {"idempotent": False}, stage("end", approve=True))
    rig.script(report(), report())
    await rig.start()
    asked = await rig.send(Restart())
    assert "log" not in tree(rig) and "Its changes to log have been taken back" in asked.requests[0].prompt
    assert standing(await rig.answer(asked, text=answer)) == ("waiting", None, "end")
    assert tree(rig)["log"] == "x\n"
    await rig.send(Undo())
    assert "log" not in tree(rig)


async def test_an_effect_with_a_key_keeps_its_files_through_a_restart_and_gets_them_back_after_an_undo(project):
    rig = project
    rig.workflow(command("pay", "echo x >> ledger") | {"idempotent": False, "idempotency_key": "'one'"})
    await rig.start()
    await rig.send(Restart())
    assert tree(rig)["ledger"] == "x\n" and not await rig.events("files_undone")
    await rig.send(Undo())
    assert "ledger" not in tree(rig)
    assert (await rig.send(Restart())).status == "done"
    assert tree(rig)["ledger"] == "x\n"


@traced
async def test_what_a_test_run_leaves_in_an_environment_is_not_taken_for_its_packages(project):
    (project.workspace / "node_modules/left").mkdir(parents=True)
    (project.workspace / ".venv/bin").mkdir(parents=True)
    line = "mkdir -p node_modules/.cache/nyc; echo | tee node_modules/.cache/nyc/a.js .venv/.lock a.txt"
    project.script(sh(line), say("Ok."))
    await project.send("Go.")
    assert (await ask(project, preview_undo, Undo())).uncovered == ["node_modules/.cache/"]


@traced
async def test_a_nested_repository_that_a_command_removed_is_said_to_be_lost(project):
    subprocess.run(["git", "init", "-q", project.workspace / "inner"], check=True)
    project.script(sh("rm -r inner/.git/hooks a.txt"), say("Ok."))
    await project.send("Go.")
    assert (await ask(project, preview_undo, Undo())).uncovered == ["inner/.git/"]


@traced
async def test_a_branch_that_lost_takes_its_files_back_before_the_next_stage(project):
    rig = project
    race = {"id": "race", "kind": "parallel", "branches": ["early", "quick"], "join": "any", "next": ["look"]}
    rig.workflow(
        race,
        command("early", "echo 1 > early.txt", "slow"),
        command("slow", "echo 2 > slow.txt; sleep 600"),
        command("quick", "until test -e slow.txt; do sleep 0.02; done; echo 3 > quick.txt"),
        command("look", "ls *.txt > seen"),
    )
    assert (await rig.start()).status == "done"
    assert tree(rig) == {"a.txt": LINES, "quick.txt": "3\n", "seen": "a.txt\nquick.txt\n"}


@traced
async def test_what_the_user_saves_while_a_command_runs_stays(project):
    rig = project
    rig.script(sh("touch began; until test -e mine; do sleep 0.02; done; echo x >> a.txt"), say("Ok."))
    turn = asyncio.create_task(rig.send("Go."))
    await appears(rig.workspace / "began")
    (rig.workspace / "mine").write_text("mine")
    await turn
    await rig.send(Undo())
    assert tree(rig) == {"a.txt": LINES, "mine": "mine"}


async def test_effects_outside_the_workspace_are_in_the_preview(project):
    project.script(sh("echo x > new.txt", network=True), say("Ok."))
    await project.send("Go.")
    assert (await ask(project, preview_undo, Undo())).standing == ["A command ran with the network: echo x > new.txt"]


async def test_a_workspace_that_is_too_large_is_told_once_and_edits_can_still_be_undone(project, monkeypatch):
    rig = project
    monkeypatch.setattr(scanning, "MAX_FILES", 3)
    for name in "bcde":
        (rig.workspace / name).touch()
    rig.script(sh("echo x > b"), sh("echo x > c"), edit("a.txt", "line 2\n", "two\n"), say("Ok."))
    await rig.send("Go.")
    assert ["too large for checkpoints" in it for it in await notices(rig)] == [True]
    assert "not known" in (await ask(rig, changes_of, None)).notes[0]
    await rig.send(Undo())
    assert (tree(rig)["a.txt"], tree(rig)["b"]) == (LINES, "x\n")


async def test_people_are_shown_no_private_key_and_no_secret_that_only_an_old_version_had(project):
    rig, old, key = project, "sk-planted-0123456789abcdefghij", "QUJD" * 16
    (rig.workspace / "app.env").write_text(f"API_KEY={old}\n")
    (rig.workspace / "copy.py").write_text(f"key = '{old}'\n")
    (rig.workspace / "server.pem").write_text(f"-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\n")
    rig.script(sh("rm app.env copy.py server.pem"), say("Ok."))
    await rig.send("Go.")
    env, copy, pem = (await ask(rig, changes_of, None)).files
    assert env.withheld == "secret" and old not in env.patch
    assert "-key = '[secret:API_KEY]'" in copy.patch and "-[secret:PRIVATE_KEY]" in pem.patch


async def test_one_nul_does_not_hide_a_files_lines_from_people(project):
    project.script(sh("printf '// \\0\nhidden\n' >> a.txt"), say("Ok."))
    await project.send("Go.")
    assert "+hidden" in (await ask(project, changes_of, None)).files[0].patch


async def test_people_are_shown_no_secret_in_a_diff(project):
    rig, key = project, "sk-planted-0123456789abcdefghij"
    (rig.workspace / ".env").write_text(f"API_KEY={key}\nOLD_KEY={key[::-1]}\n")
    rig.script(sh("cp .env copy; sed -i /OLD_KEY/d .env copy"), say("Ok."))
    await rig.send("Go.")
    shown = await ask(rig, changes_of, None)
    assert [it.path for it in shown.files] == [".env", "copy"]
    assert key not in shown.model_dump_json() and key[::-1] not in shown.model_dump_json()
