"""Wherever a command is judged by its status, a failure in a pipe or on any line counts."""

from handrail.base.settings import load_settings
from handrail.insight.evals.case import EvalCase
from handrail.insight.evals.judging import failed_checks
from handrail.insight.replay.replaying import replay
from handrail.tools.shell import Shell
from handrail.tools.tool import Access
from tests.support.engine import command, notes
from tests.support.rig import report, stage, standing
from tests.support.scripted import call

PIPED = "sh -c 'seq 99999; test -e fixed' | head -2\necho end"
FIX = call("write_file", path="fixed", content="")


async def test_a_check_fails_in_a_pipe_and_the_log_keeps_its_own_text(rig):
    rig.workflow(stage("a", checks=[PIPED]))
    rig.script(report(), FIX, report())
    assert (await rig.start()).status == "done"
    assert await rig.errors() == ["refused_by_check", None, None]
    assert "1\n2\nLine 1 failed with status 1: sh -c 'seq 99999; test -e fixed' | head -2" in rig.model.requests[1].last
    assert "__handrail" not in str(await rig.events())
    rig.script(report(), report())
    async with rig.open() as handrail:
        replayed = await replay(handrail, "c1", stage="a")
    assert replayed.same and not replayed.missing


async def test_a_permission_is_asked_for_the_checks_own_text(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_SANDBOX", "none")
    rig.workflow(stage("a", checks=[PIPED]))
    rig.script(report())
    assert (await rig.start()).requests[0].detail == PIPED


async def test_a_command_stage_stops_at_the_line_that_failed(rig):
    rig.workflow(command("a", "printf '\\033[31mred\\033[0m\\n'\nfalse | cat\necho paid >> notes"))
    snapshot = await rig.start()
    assert snapshot.status == "failed" and notes(rig) == []
    assert "red\nLine 2 failed with status 1: false | cat" in snapshot.detail


async def test_a_command_stage_still_gets_its_input_and_gives_its_data(rig):
    run = """cat | grep -q seven; false; echo "{\\"status\\": $?}" """
    rig.workflow(command("a", run, with_={"n": "'seven'"}, output={"status": "integer"}))
    assert (await rig.start()).result == {"status": 1}


async def test_a_check_that_cannot_be_read_is_not_run_and_does_not_pass(rig):
    rig.workflow(stage("a", checks=["echo ran >> notes\necho 'unclosed"]))
    rig.script(report())
    snapshot = await rig.start()
    assert standing(snapshot)[0] == "failed" and "can't read line 2" in snapshot.detail and notes(rig) == []


async def test_an_evals_check_fails_in_a_pipe(rig):
    case = EvalCase(checks=("yes | head -1", PIPED))
    (fault,) = await failed_checks(case, Shell(load_settings()), Access(rig.workspace))
    assert "Line 1 failed with status 1" in fault


async def test_a_command_stages_data_stays_as_printed(rig):
    rig.workflow(command("a", r"printf 'a\r\nb\rc'"))
    assert (await rig.start()).result == {"text": "a\r\nb\rc"}
