"""Seeing and taking back a run's file changes: from a script, at a terminal, and as messages to a server."""

import asyncio
import json
import re

import pexpect
import pytest

from tests.support.rig import report, stage, standing
from tests.support.scripted import call, hang, say
from tests.support.served import served
from tests.support.team import eventually
from tests.support.terminal import terminal, type_at_prompt

EDIT = call("edit_file", path="shop.py", old="total = 2", new="total = 3")
PLAN = call("write_file", path="$RUN_DIR/plan.md", content="Raise the total.\n")
COMMAND = call("run_command", command="seq 3 > made; rm old")


@pytest.fixture(autouse=True)
def shop(rig):
    (rig.workspace / "old").write_text("one\ntwo\n")
    (shop := rig.workspace / "shop.py").write_text("total = 2\n")
    return shop


def names(rig):
    return sorted(it.name for it in rig.workspace.iterdir() if it.name != ".handrail")


def script_two_stages(rig, **last):
    rig.workflow(stage("a", "b"), stage("b", **last))
    rig.script(EDIT, report(), PLAN, COMMAND, report())


def test_a_run_shows_its_edits_and_ends_with_what_changed_and_what_to_do_next(rig):
    script_two_stages(rig)
    ran = rig.cli("run", "job", "--conversation", "c1")
    run = rig.json("status", "c1")["run_id"]
    assert "      -total = 2\n      +total = 3\n" in ran.stderr
    assert "changed: made (new) +3, old (deleted) -2\n" in ran.stderr
    assert ran.stdout.endswith(
        "plan.md\nChanged 3 files, +4 -3\n  made (new) +3\n  old (deleted) -2\n  shop.py +1 -1\n"
        f"To see the changes: handrail diff {run}\nTo take them back: handrail undo {run}\n"
    )
    assert "+total = 3" in rig.cli("log", "c1").stdout


async def test_diff_takes_a_stage_and_either_id_and_keeps_stdout_for_the_patch(rig):
    script_two_stages(rig)
    run = (await rig.start()).run_id
    whole = rig.cli("diff", run)
    assert re.findall("(?m)^diff --git a/(\\S+)", whole.stdout) == ["made", "old", "shop.py"] and not whole.stderr
    assert rig.cli("diff", "c1").stdout == whole.stdout
    assert rig.cli("diff", "c1", "--stage", "a", "--stat").stdout == "  shop.py +1 -1\n1 file, +1 -1\n"
    assert [it["path"] for it in rig.json("diff", run, "--stage", "b")["files"]] == ["made", "old"]
    wrong = rig.cli("diff", "c1", "--stage", "c")
    assert (wrong.returncode, wrong.stdout) == (2, "")


async def test_a_files_control_characters_reach_a_pipe_and_never_a_terminal(rig):
    rig.script(call("run_command", command=r"printf 'a\033]0;title\a\rb\n' > $'n\033[2J'"))
    await rig.send("Go.")
    assert "+a\x1b]0;title\a" in rig.cli("diff", "c1").stdout
    for command in ("diff", "log"):
        with terminal(rig, command, "c1") as child:
            child.expect(pexpect.EOF)
        assert "\x1b]" not in child.before and "\x1b[2J" not in child.before
        assert ("\x1b[32m+a\\x1b]0;title\\x07\\rb" if command == "diff" else "n\\x1b[2J") in child.before


def test_a_long_edit_is_cut_and_the_full_log_has_all_of_it(rig):
    rig.workflow(stage("a"))
    rig.script(call("write_file", path="long", content="".join(f"line {n}\n" for n in range(100))), report())
    shown = rig.cli("run", "job", "--conversation", "c1").stderr
    assert "+line 18\n      … 81 more lines\n" in shown and "+line 99" in rig.cli("log", "c1", "--full").stdout


async def test_undo_previews_goes_back_to_a_stage_and_is_redone(rig, shop):
    script_two_stages(rig)
    await rig.start()
    preview = rig.cli("undo", "c1", "--to", "b", "--dry-run")
    assert "  made (deleted) -3\n  old (new) +2\n" in preview.stdout and names(rig) == ["made", "shop.py"]
    assert {"made", "old"} <= set(rig.json("undo", "c1", "--to", "b")["files"])
    assert (names(rig), shop.read_text()) == (["old", "shop.py"], "total = 3\n")
    assert "made" in rig.cli("undo", "c1", "--redo").stdout and names(rig) == ["made", "shop.py"]
    assert rig.cli("undo", "c1", "--redo", "--to", "b").returncode == 2


@pytest.mark.parametrize("flags", [(), ("--dry-run",), ("--json",)])
async def test_an_overlap_changes_nothing_names_the_file_and_exits_1(rig, shop, flags):
    script_two_stages(rig)
    await rig.start()
    shop.write_text("total = 4\n")
    refused = rig.cli("undo", "c1", *flags)
    assert refused.returncode == 1 and "shop.py" in refused.stderr and "--keep" in refused.stderr
    assert (names(rig), shop.read_text()) == (["made", "shop.py"], "total = 4\n")
    assert rig.cli("undo", "c1", "--keep", str(shop)).returncode == 0
    assert (names(rig), shop.read_text()) == (["old", "shop.py"], "total = 4\n")


@pytest.mark.parametrize("holder", ["process", "server"])
async def test_undo_stops_a_run_that_another_holds_and_reports_the_outcome(rig, shop, holder):
    rig.workflow(stage("a"))
    rig.script(EDIT, hang())

    async def undo(conversation):
        await eventually(lambda: len(rig.model.requests) == 2)
        shop.write_text("total = 4\n")
        refused = await asyncio.to_thread(rig.cli, "undo", conversation)
        assert refused.returncode == 1 and "shop.py" in refused.stderr
        assert not [it for it in await rig.events("notice", conversation) if it.data["level"] == "error"]
        shop.write_text("total = 3\n")
        undone = await asyncio.to_thread(rig.cli, "undo", conversation)
        assert undone.returncode == 0 and "shop.py" in undone.stdout and shop.read_text() == "total = 2\n"
        assert rig.json("status", conversation)["status"] == "stopped"

    if holder == "server":
        async with served(rig) as api:
            await undo((await api.post("/api/runs", workflow="job"))["conversation_id"])
        return
    with rig.spawn("run", "job", "--conversation", "c1", "--json") as process:
        try:
            await undo("c1")
            assert json.loads(process.stdout.read())["status"] == "stopped"
        finally:
            process.kill()


async def test_a_sign_off_shows_the_plan_and_the_diff_and_how_to_read_on(rig):
    rig.workflow(stage("a", approve=True))
    rig.script(PLAN, EDIT, call("run_command", command="seq 600 > long"), report())
    await rig.start()
    shown = rig.cli("status", "c1").stdout
    assert re.search(r"(?s)Sign off.*\$RUN_DIR/plan.md.*\+Raise the total.*\+300\n.*\+total = 3.*To approve", shown)
    assert "  +600\n" not in shown
    whole = rig.cli(*re.search("To read on: handrail (.*)", shown)[1].split()).stdout
    assert "\n+600\n" in whole and "+Raise the total." in whole


def test_the_terminal_chat_shows_a_diff_and_asks_before_it_undoes(rig, shop):
    rig.script(EDIT, say("Raised."))
    with terminal(rig, "chat") as child:
        type_at_prompt(child, "Raise it.\r")
        child.expect_exact("\x1b[32m+total = 3")
        child.expect_exact("Raised.")
        type_at_prompt(child, "/diff\r")
        child.expect_exact("\x1b[31m-total = 2")
        for command, answer, total in (("/undo", "n", 3), ("/undo", "y", 2), ("/redo", "y", 3)):
            type_at_prompt(child, f"{command}\r")
            child.expect_exact("shop.py +1 -1")
            type_at_prompt(child, f"{answer}\r")
            child.expect_exact("shop.py" if answer == "y" else "Nothing was changed.")
            assert shop.read_text() == f"total = {total}\n"


async def test_the_slash_commands_work_as_messages_to_a_server(rig, shop):
    script_two_stages(rig)
    async with served(rig) as api:
        conversation = await api.new()

        async def answer_to(text):
            assert (await api.say(conversation, text)).status == 202
            await api.settled(conversation)
            return [it.data["text"] for it in await rig.events("notice", conversation)]

        await answer_to("/workflow job Do it.")
        diff = (await answer_to("/diff a"))[-1]
        assert "-total = 2\n+total = 3" in diff and "made" not in diff
        await answer_to("/undo --to b")
        assert (names(rig), shop.read_text()) == (["old", "shop.py"], "total = 3\n")
        await answer_to("/redo")
        assert names(rig) == ["made", "shop.py"]
        assert (await api.say(conversation, "/undo all of that")).refusal == (400, "invalid")
        assert "/undo [STAGE]" in (await answer_to("/help"))[-1]


async def test_feedback_and_restart_list_the_files_that_go_back(rig):
    script_two_stages(rig)
    done = await rig.start()
    preview = rig.cli("feedback", "c1", "b", "Again.", "--dry-run").stderr
    assert "made" in preview and "old" in preview and "shop.py" not in preview
    with terminal(rig, "chat", "--conversation", "c1") as child:
        type_at_prompt(child, "/workflow restart\r")
        child.expect_exact("would change 3 files")
        type_at_prompt(child, "n\r")
        child.expect_exact("Nothing was changed.")
    assert standing(await rig.send(None)) == standing(done) and names(rig) == ["made", "shop.py"]


async def test_an_earlier_runs_id_shows_and_undoes_that_run_alone(rig, shop):
    rig.workflow(stage("a"))
    rig.script(EDIT, report(), say("Done."), COMMAND, report())
    earlier, _ = await rig.start(), await rig.start()
    assert [[it["path"] for it in rig.json("diff", name)["files"]] for name in (earlier.run_id, "c1")] == [
        ["shop.py"],
        ["made", "old"],
    ]
    assert rig.json("undo", earlier.run_id)["files"] == ["shop.py"]
    assert (names(rig), shop.read_text()) == (["made", "shop.py"], "total = 2\n")


async def test_a_run_that_was_done_and_is_undone_says_so_and_can_be_resumed(rig, shop):
    script_two_stages(rig)
    await rig.start()
    assert rig.cli("undo", "c1", "--keep", "shop.p").returncode == 2 and shop.read_text() == "total = 3\n"
    rig.cli("undo", "c1", "--to", "b")
    assert "The work of b has been undone." in rig.cli("status", "c1").stdout
    rig.script(COMMAND, report())
    assert rig.json("resume", "c1")["revision"] == 2 and names(rig) == ["made", "shop.py"]


async def test_an_undo_sent_as_a_message_is_refused_without_disturbing_the_live_run(rig, shop):
    rig.workflow(stage("a"))
    rig.script(EDIT, hang())
    async with served(rig) as api:
        conversation = (await api.post("/api/runs", workflow="job"))["conversation_id"]
        await eventually(lambda: len(rig.model.requests) == 2)
        shop.write_text("total = 4\n")
        refused = await api.say(conversation, "/undo")
        assert refused.refusal == (409, "conflict") and "shop.py" in refused.message
        assert not await rig.events("notice", conversation)


def test_a_sign_off_and_the_log_show_no_secret_of_a_changed_file(rig):
    (rig.workspace / ".env").write_text("SHOP_KEY=planted-old-value-123\n")
    rig.workflow(stage("a", approve=True))
    rig.script(call("run_command", command="echo A=1 >> .env; cat .env > copy"), report())
    ran = rig.cli("run", "job", "--conversation", "c1")
    shown = ran.stdout + ran.stderr + rig.cli("log", "c1", "--full").stdout
    assert "may hold secrets" in ran.stdout and "+SHOP_KEY=[secret:" in ran.stdout and "planted" not in shown


async def test_a_removed_folder_does_not_push_an_edit_out_of_a_sign_off(rig):
    (rig.workspace / "gone").mkdir()
    for number in range(120):
        (rig.workspace / f"gone/{number}").write_text("text\n")
    rig.workflow(stage("a", approve=True))
    rig.script(EDIT, call("run_command", command="rm -r gone"), report())
    await rig.start()
    shown = rig.cli("status", "c1").stdout
    assert "+total = 3" in shown and "… and 21 files, -21" in shown and "To read on" in shown
