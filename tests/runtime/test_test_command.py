"""`--tests`: who can give a run its test command, and that it lasts."""

import shlex

import pytest

import handrail
from handrail.base.errors import ConflictError, UsageError
from handrail.runtime.commands import Amend, GiveFeedback, parse
from tests.support.rig import report, stage
from tests.support.scripted import call
from tests.support.served import served

COMMAND = "make test ARGS='-k \"a b\"' # all"


async def commands(rig, conversation="c1"):
    events = await rig.events("workflow_progress", conversation)
    return [it.data["tests"] for it in events if it.data["step"] == "started"]


@pytest.mark.parametrize(
    ("words", "tests", "task"),
    [
        ('--tests "make test" Don\'t "crash"', "make test", 'Don\'t "crash"'),
        ("--tests='t -k \"a#b\"'\nFix it", 't -k "a#b"', "Fix it"),
        ("--tests ./check", "./check", ""),
        ('Mend gradle --tests "Foo"', None, 'Mend gradle --tests "Foo"'),
        ("--testsuite is ignored", None, "--testsuite is ignored"),
    ],
)
def test_a_chat_takes_it_only_before_the_task(words, tests, task):
    command = parse(f"/workflow job {words}")
    assert (command.tests, command.task) == (tests, task)
    assert parse(command.text) == command


@pytest.mark.parametrize("words", ["--tests", '--tests "make test Fix it', '--tests "" Fix it'])
def test_a_chat_refuses_half_a_command(words):
    with pytest.raises(UsageError, match="Put the test command in quotes"):
        parse(f"/workflow job {words}")


async def test_a_restart_an_amendment_and_feedback_keep_it(rig):
    rig.workflow(stage("a", "b"), stage("b", approve=True))
    rig.script(*[report()] * 9)
    await rig.start(tests=COMMAND)
    with pytest.raises(ConflictError, match="with another test command"):
        await rig.start(tests="true")
    await rig.send(Amend(edits=[{"op": "set_field", "stage": "b", "field": "goal", "value": "More."}]))
    await rig.send("/workflow stop")
    await rig.send(GiveFeedback(stage="a", text="Again."))
    await rig.send("/workflow restart")
    assert await commands(rig) == [COMMAND] * 4


async def test_an_agent_can_neither_give_it_nor_shed_it(rig):
    rig.workflow(stage("a", approve=True))
    rig.keep_in_library()
    rig.script(report(), call("activate_workflow", name="job", tests="true"), call("activate_workflow", name="job"))
    await rig.start(tests=COMMAND)
    await rig.send("/workflow stop")
    await rig.send("--tests true Try again.")
    assert await commands(rig) == [COMMAND] * 2


async def test_a_host_gives_it_and_its_model_does_not(rig):
    rig.workflow(stage("a"))
    rig.keep_in_library()
    async with handrail.Workflows(rig.workspace, conversation_id="c1") as host:
        await host.call("activate_workflow", {"name": "job", "task": "--tests true", "tests": "true"})
        await host.call("activate_workflow", {"name": "job", "task": "--tests true"})
        await host.call("report_workflow_stage", {"summary": "Done."})
        await host.activate("job", "Do it.", tests=COMMAND)
    assert await commands(rig) == [None, COMMAND]


async def test_the_http_api_takes_it(rig):
    rig.workflow({"id": "end", "kind": "end"})
    async with served(rig) as client:
        first = (await client.post("/api/runs", workflow="job", tests=COMMAND))["conversation_id"]
        await client.settled(first)
        await client.steer("activate", first, name="job", tests="  ")
        await client.settled(first)
        await client.steer("activate", first, name="job", tests="true")
        await client.settled(first)
        assert "must be text" in (await client.post("/api/runs", workflow="job", tests="a\0b")).message
    assert await commands(rig, first) == [COMMAND, None, "true"]


def test_a_plan_hands_it_on_to_its_confirmation(rig):
    rig.workflow(stage("a"))
    candidates = [{"title": name, "reason": "It fits.", "workflow": name} for name in ("hello", "job")]
    rig.script(call("propose_plans", candidates=candidates, recommended=2), report())
    confirm = rig.cli("plan", "Do it.", "--tests", COMMAND).stdout.rpartition("To run one: handrail ")[2]
    events = rig.json("log", rig.json(*shlex.split(confirm))["conversation_id"])
    assert [it["data"]["tests"] for it in events if it["data"].get("step") == "started"] == [COMMAND]


def test_an_evals_case_gives_it(rig):
    (evals := rig.workflow(stage("a", tests=True)) / "evals").mkdir()
    (evals / "one.yaml").write_text("task: Do it.\ntests: echo fine\nchecks: [test -d .]\n")
    rig.script(report())
    assert rig.cli("eval", "job").returncode == 0 and "echo fine" in rig.model.requests[0].text


def test_the_command_line_says_when_no_gate_would_run_it(rig):
    rig.workflow({"id": "end", "kind": "end"})
    ran = rig.cli("run", "job", "--tests", COMMAND)
    assert ran.returncode == 0 and "job has no `tests` gate, so the test command will not be run." in ran.stderr
