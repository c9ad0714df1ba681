"""A run's id in place of a conversation's, and commands that name what they answer."""

import json
import shlex

import pytest
import typer

from handrail_server.cli.main import app
from tests.support.engine import engine
from tests.support.rig import report, stage, workflow_text
from tests.support.scripted import call

CHANGING = {
    "resume": ["resume", "ID"],
    "answer": ["answer", "ID", "--approve"],
    "stop": ["stop", "ID"],
    "pass": ["pass", "ID"],
    "amend": ["amend", "ID", "edited.md"],
    "feedback": ["feedback", "ID", "a", "Shorter."],
    "run --conversation": ["run", "job", "--conversation", "ID"],
    "plan --redirect": ["plan", "Do it another way.", "--redirect", "ID"],
}
STAGES = [stage("a", "b"), stage("b", approve=True)]


async def waiting(rig):
    rig.workflow(*STAGES)
    (rig.workspace / "edited.md").write_text(workflow_text(STAGES, body="Be brief."))
    rig.script(call("write_file", path="$RUN_DIR/plan.md", content="A plan."), report(), report())
    return await rig.start()


def with_id(arguments, name):
    return [name if it == "ID" else it for it in arguments]


def test_every_command_with_an_id_is_tested_here():
    taking = {
        f"{name} {it.opts[0]}" if it.param_type_name == "option" else name
        for name, command in typer.main.get_command(app).commands.items()
        for it in command.params
        if (it.metavar or "").startswith("ID")
    }
    looking = {"status", "log", "replay", "diff", "undo", "run --from", "chat --conversation", "mcp --conversation"}
    assert taking == {*CHANGING, *looking, "receipt"}


async def test_a_runs_id_gives_the_receipt_that_its_conversations_does(rig):
    run = (await waiting(rig)).run_id
    assert run in rig.cli("receipt", run).stdout == rig.cli("receipt", "c1").stdout


@pytest.mark.parametrize(
    ("command", "status", "revision"),
    [
        ("resume", "waiting", 1),
        ("answer", "done", 1),
        ("stop", "stopped", 1),
        ("pass", "done", 1),
        ("amend", "waiting", 2),
        ("feedback", "waiting", 2),
        ("run --conversation", "waiting", 1),
    ],
)
async def test_a_runs_id_moves_its_run(rig, command, status, revision):
    run = (await waiting(rig)).run_id
    rig.script(report(), report())
    moved = json.loads(rig.cli(*with_id(CHANGING[command], run), "--json").stdout)
    assert (moved["conversation_id"], moved["status"], moved["revision"]) == ("c1", status, revision)


async def test_a_runs_id_is_redirected(rig):
    run = (await waiting(rig)).run_id
    candidates = [{"title": name, "reason": "It fits.", "workflow": name} for name in ("hello", "job")]
    rig.script(call("propose_plans", candidates=candidates, recommended=1))
    assert rig.json(*with_id(CHANGING["plan --redirect"], run))["conversation_id"] == "c1"


async def test_a_runs_id_shows_and_opens_what_its_conversations_does(rig):
    run = (await waiting(rig)).run_id
    for arguments in (["status"], ["status", "--json"], ["log"], ["log", "--json"], ["log", "--audit"], ["replay"]):
        ran = rig.cli(*arguments, run)
        assert (ran.returncode, ran.stdout) == (0, rig.cli(*arguments, "c1").stdout)
    assert "handrail chat --conversation c1" in rig.cli("chat", "--conversation", run).stdout
    assert "Conversation: c1" in rig.cli("mcp", "--conversation", run).stderr
    rig.script(report(), report())
    rig.json("run", "job", "--from", f"{run}:plan.md", "--conversation", "c2", status=3)
    assert (rig.workspace / ".handrail/attachments/c2/plan.md").read_text() == "A plan."
    assert [it["conversation_id"] for it in rig.json("runs", "--all")] == ["c2", "c1"]


async def test_an_earlier_runs_id_shows_that_run_and_moves_no_other(rig):
    earlier = (await waiting(rig)).run_id
    await rig.send("/workflow stop")
    later = await waiting(rig)
    for arguments in CHANGING.values():
        ran = rig.cli(*with_id(arguments, earlier))
        assert ran.returncode == 2 and f"has gone on to run {later.run_id}" in ran.stderr
    assert rig.json("status", later.run_id)["seq"] == later.seq
    shown = rig.json("status", earlier)
    assert (shown["run_id"], shown["status"], shown["requests"]) == (earlier, "stopped", [])
    assert rig.cli("status", earlier).stdout.endswith(f"To see it: handrail status {later.run_id}\n")


async def test_the_id_of_an_amended_run_moves_its_revision(rig):
    first = (await waiting(rig)).run_id
    rig.script(report())
    revision = rig.json("amend", first, "edited.md", status=3)["run_id"]
    done = rig.json("answer", first, "--approve")
    assert (done["run_id"], done["status"]) == (revision, "done") and revision != first


@pytest.mark.parametrize("way", ["To approve: ", "To refuse: "])
@pytest.mark.parametrize("printer", [["status", "c1"], ["run", "job", "--conversation", "c1"], ["resume", "c1"]])
async def test_a_printed_answer_that_is_run_twice_leaves_the_next_request_open(rig, printer, way):
    first = engine("human", "ask", "again", prompt="Pay?", reject_to="again")
    rig.workflow(first, engine("human", "again", prompt="More?"))
    await rig.start()
    [line] = [it for it in rig.cli(*printer).stdout.splitlines() if it.startswith(way)]
    command = shlex.split(line.removeprefix(way))[1:]
    once, twice = rig.json(*command, status=3), rig.json(*command, status=3)
    assert [it["prompt"] for it in once["requests"]] == ["More?"] and twice == once
