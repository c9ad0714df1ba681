import subprocess
import sys

import pytest

from tests.support.rig import report, stage
from tests.support.scripted import call, say


def test_a_run_waits_is_answered_and_is_listed(rig):
    rig.workflow(stage("a", output={"n": "integer"}), inputs={"limit": "integer"})
    rig.script(call("ask_user", question="How many?"), report(output={"n": 3}))
    waiting = rig.json("run", "job", "Count them.", "--input", "limit=10", "--yes", status=3)
    name = waiting["conversation_id"]
    assert [run["conversation_id"] for run in rig.json("runs", "--waiting")] == [name]
    assert f"handrail answer {name} --request {name}.q1 TEXT" in rig.cli("status", name).stdout
    done = rig.json("answer", name, "Three.", "--request", waiting["requests"][0]["id"])
    assert (done["result"], done["stage"], done["busy"]) == ({"n": 3}, None, False)
    assert rig.json("run", "job", "--conversation", name) == done
    assert rig.json("runs", "--waiting") == []
    events = rig.json("log", name)
    assert [event["seq"] for event in events] == list(range(1, done["seq"] + 1))
    assert {"workflow_progress", "workflow_review_progress", "workflow_completed"} <= {e["type"] for e in events}
    assert {event["conversation_id"] for event in events} == {name}


def test_pass_goes_on_and_control_characters_stay_text(rig):
    rig.workflow(stage("a", "b", checks=["false"]), stage("b"))
    rig.script(report("\x1b[2J[bold]Tried."), say("\x1b]0;title\x07"))
    stopped = rig.cli("run", "job", "--conversation", "c1")
    rig.script(report())
    assert rig.json("pass", "c1")["history"][0]["verdict"] == "override"
    shown = stopped.stdout + stopped.stderr + rig.cli("log", "c1", "--full").stdout
    assert "\x1b" not in shown and "\\x1b[2J[bold]Tried." in shown and "passed by hand" in shown


def test_a_wrong_key_is_one_sentence_and_can_be_put_right(rig):
    rig.workflow(stage("a"))
    rig.script(report())
    failed = rig.json("run", "job", "--conversation", "c1", status=1, OPENAI_API_KEY="sk-the-wrong-key")
    assert "OPENAI_API_KEY" in failed["detail"] and "sk-the-wrong-key" not in failed["detail"]
    assert rig.json("resume", "c1")["status"] == "done"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "broken"], "WORKFLOW.md:"),
        (["run", "job", "--input", "n"], "NAME=VALUE"),
        (["run", "job"], "`n` is missing"),
        (["run", "job", "--conversation", "../up"], "id"),
        (["run", "job", "--input", "n=1", "--model", "gpt"], "does not name a model"),
        (["status", "nobody"], "nobody"),
        (["answer", "nobody", "--approve", "--reject"], "not both"),
    ],
)
def test_bad_usage_exits_2_with_the_cause(rig, arguments, cause):
    rig.workflow(stage("a"), inputs={"n": "integer"})
    rig.workflow(stage("a", "nowhere"), name="broken")
    ran = rig.cli(*arguments)
    assert (ran.returncode, ran.stdout) == (2, "") and cause in ran.stderr
    assert not rig.model.requests


def test_doctor_tries_the_model_and_the_sandbox(rig):
    rig.model.script = [say("Yes.")]
    levels = {finding["name"]: finding["level"] for finding in rig.json("doctor")}
    assert (levels["model"], levels["data folder"]) == ("ok", "ok") and levels["sandbox"] != "error"
    findings = rig.json("doctor", status=1, OPENAI_API_KEY="sk-the-wrong-key")
    assert [finding["name"] for finding in findings if finding["level"] == "error"] == ["model"]


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["validate", "hello"], ["runs"]])
def test_commands_that_need_no_model_import_no_sdk(workspace, arguments):
    command = [sys.executable, "-X", "importtime", "-m", "handrail_server.cli", *arguments]
    ran = subprocess.run(command, cwd=workspace, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
    assert "typer" in imported and not imported & {"anthropic", "openai", "xllamacpp", "aiohttp"}


def test_a_conversation_that_holds_another_workflow_is_no_pass(rig):
    rig.workflow(stage("a"))
    rig.script(call("ask_user", question="Which?"), report())
    assert rig.cli("run", "job", "--conversation", "c1").returncode == 3
    assert "ask_user Which? → " in rig.cli("answer", "c1", "Blue.").stderr
    ran = rig.cli("run", "hello", "--conversation", "c1")
    assert ran.returncode == 2 and "holds a run of job" in ran.stderr


@pytest.mark.parametrize(("options", "meant"), [(["red", "blue"], "blue"), (["2", "4"], "2")])
def test_a_number_answers_with_the_option_that_was_shown_beside_it(rig, options, meant):
    rig.workflow(stage("a"))
    rig.script(call("ask_user", question="Which?", options=options), report())
    rig.cli("run", "job", "--conversation", "c1")
    assert rig.cli("answer", "c1", "2").returncode == 0
    assert [event["data"]["text"] for event in rig.json("log", "c1") if event["type"] == "answer"] == [meant]


def test_a_file_that_is_no_database_is_not_blamed_on_the_disk(rig):
    (rig.home / "handrail.db").write_text("junk" * 100)
    assert "restore it from a backup" in rig.cli("runs").stderr


async def test_a_refused_run_leaves_no_conversation_behind(rig):
    rig.workflow({"id": "a", "kind": "agent", "agent": "nobody"}, inputs={"n": "integer"})
    for arguments, cause in [([], "`n` is missing"), (["--input", "n=1"], "agents that are not defined")]:
        ran = rig.cli("run", "job", *arguments)
        assert ran.returncode == 2 and cause in ran.stderr and "Conversation" not in ran.stderr
    assert rig.cli("run", "job", "--conversation", "named").returncode == 2
    async with rig.open() as handrail:
        assert [it.id for it in await handrail.store.catalogue.conversations()] == ["named"]


def test_a_run_names_its_conversation_first_and_once(rig):
    rig.workflow({"id": "a", "kind": "set", "vars": {"n": "1"}})
    lines = rig.cli("run", "job", "--conversation", "named").stderr.splitlines()
    assert lines[0] == "Conversation named" and lines.count(lines[0]) == 1


def test_piped_blocks_are_neither_padded_nor_wrapped(rig):
    long = " ".join(["word"] * 40)
    rig.workflow(
        stage("a", checks=[f"test -e seen || {{ touch seen; echo {long}; echo Short.; false; }}"], approve=True)
    )
    rig.script(report(), report(f"{long}\n\nBrief."))
    ran = rig.cli("run", "job", "--yes")
    lines = (ran.stderr + ran.stdout).splitlines()
    assert {f"      {long}", "      Short.", f"    {long}", "    Brief."} <= set(lines)
    assert [line for line in lines if line != line.rstrip()] == []
