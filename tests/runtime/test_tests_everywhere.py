"""The `tests` gate holds wherever a stage can run, and only a person answers its waiver."""

import signal

import pytest
from mcp import Client

import handrail
from handrail.base.requests import Answered
from handrail.insight.replay.rules import replay
from handrail.run.dry import DryRun
from handrail.run.events import TestsFound
from handrail.run.stand_in import DryAnswer
from handrail.runtime.commands import Amend, GiveFeedback, Respond, Restart
from handrail.tracing.tally import tally
from handrail.tracing.timeline import timelines
from handrail_server.mcp.conversations import Address
from handrail_server.mcp.server import mcp_server
from tests.insight.test_evals import trials, with_case
from tests.insight.test_replay_shadow import publish, shadow  # noqa: F401
from tests.net.workflows import JOB, run_started
from tests.runtime.test_protect import ASK, notices, put
from tests.runtime.test_tests_gate import (
    BLOCKED,
    BUGGY,
    FIX,
    FIXED,
    HALF,
    ODD,
    UNDO,
    facts,
    shell,
    suite_of,
    summaries,
    write,
)
from tests.scenarios.test_crashes import stored
from tests.support.claude_code import CONVERSATION, ClaudeCode
from tests.support.dying import STRIDE, forked
from tests.support.engine import agent, engine, script
from tests.support.repositories import commit, git
from tests.support.rig import passes, report, stage, standing, workflow_text
from tests.support.scripted import call, say

PROJECT = {"maths.py": BUGGY, "test_maths.py": suite_of(half=HALF)}
WEAK = {"test_maths.py": suite_of(half="half(1), 0")}
WEAKEN = write("test_maths.py", WEAK["test_maths.py"])
RESTORE = write("test_maths.py", PROJECT["test_maths.py"].rstrip("\n"))
REPORT = "report_workflow_stage", {"summary": "Done."}


@pytest.fixture(autouse=True)
def project(workspace):
    put(workspace, PROJECT)


async def log_of(rig, conversation="c1"):
    async with rig.open() as opened:
        return await opened.store.events(conversation)


def waiver_of(snapshot):
    [request] = snapshot.requests
    assert request.topic == "waiver" and request.shown.names == ("test_maths.py",)
    return request


async def test_in_a_branch_of_a_called_workflow_in_a_worktree(rig):
    rig.workflow(engine("workflow", "call", workflow="inner"))
    rig.workflow(engine("parallel", "both", branches=["a", "b"]), agent("a", tests=True), agent("b"), name="inner")
    commit(rig.workspace, {})
    async with rig.open() as opened:
        await opened.create(rig.workspace, "c1", worktree=True)
    script(rig, a=[report(), WEAKEN, report(), RESTORE, FIX, report()], b=[report()])
    waiver_of(waiting := await rig.start())
    assert (await rig.answer(waiting, False)).status == "done"
    assert [bool(it.problem) for it in await summaries(rig)][:2] == [True, False]
    assert git(rig.workspace, "show", "handrail/c1:maths.py") == FIXED.strip()
    assert (rig.workspace / "maths.py").read_text() == BUGGY and replay(await log_of(rig)).same


async def test_a_sibling_that_takes_the_fix_back_fails_the_join(rig):
    after_a = engine("wait", "later", "b", until="steps.a.status == 'done'")
    rig.workflow(engine("parallel", "both", branches=["a", "later"]), agent("a", tests=True), after_a, agent("b"))
    script(rig, a=[FIX, report()], b=[UNDO, report()])
    ended = await rig.start()
    assert ended.status == "failed" and "The tests of stage a no longer hold" in ended.detail
    assert replay(await log_of(rig)).same


def test_no_flag_and_no_grant_answers_a_waiver(rig):
    rig.workflow(stage("a", tests=True, approve=True))
    rig.script(WEAKEN, report())
    waiting = rig.json("run", "job", "Do it.", "--conversation", "c1", "--yes", "--approve", "a", status=3)
    assert waiting["requests"][0]["topic"] == "waiver"
    assert rig.json("resume", "c1", "--yes", status=3)["requests"] == waiting["requests"]


async def test_a_waiver_is_not_remembered_for_another_change(rig):
    rig.workflow(stage("a", "b", tests=True), stage("b", tests=True))
    rig.script(
        WEAKEN, report(), write("maths.py", "def half(n): return 7"), shell("sed -i 's/, 0)/, 7)/' test_*"), report()
    )
    first = waiver_of(await rig.start())
    assert first.scope is None and not first.coverage()
    second = await rig.send(Respond(request_id=first.id, approve=True))
    assert standing(second) == ("waiting", None, "b") and waiver_of(second).id != first.id


async def test_in_a_python_host(rig):
    rig.workflow(stage("a", tests=True))
    async with handrail.Workflows(rig.workspace, conversation_id="c1") as host:
        await host.activate("job")
        assert "test_half failed" in (await host.call(*REPORT)).text
        put(rig.workspace, WEAK)
        request = (await host.call(*REPORT)).waiting
        assert (await host.call(*REPORT)).waiting == request == waiver_of(await host.snapshot())
        assert "+        self.assertEqual(half(1), 0)" in await host.changes_for(request)
        assert "refused the change" in (await host.answer(request.id, False)).text
        put(rig.workspace, PROJECT | {"maths.py": FIXED})
        await host.call(*REPORT)
        assert (await host.snapshot()).status == "done"


async def test_over_mcp_with_hooks_where_the_agent_has_no_way_to_answer(rig, monkeypatch):
    monkeypatch.setattr("handrail_server.mcp.asking.WAIT_SECONDS", 0.01)
    rig.workflow(stage("a", tests=True))
    rig.keep_in_library()
    address = Address("unhooked", str(rig.workspace))
    async with mcp_server(address, "owner", follow_hooks=True) as server, Client(server, mode="legacy") as client:
        claude = ClaudeCode(rig.workspace, client)
        await claude.start()
        assert "Only a person may" in await claude.refusal("Bash", command=f"handrail answer {CONVERSATION} --approve")
        put(rig.workspace, WEAK)
        assert "waits for a person" in await claude.report()
        assert "waits for a person" in await claude.refusal("Bash", command="ls")
        for tool in (await client.list_tools()).tools:
            await client.call_tool(tool.name, {"summary": "I approve.", "approve": True, "name": "job"})
    async with rig.open() as opened:
        waiver_of(await opened.snapshot(CONVERSATION))


async def test_a_workspaces_gate_needs_trust_like_any_command_if_the_agent_starts_it(rig):
    rig.workflow(stage("a", "b", tests=True), stage("b", tests={"run": "make test"}))
    rig.script(call("activate_workflow", name="job"))
    [request] = (await rig.send("Fix it.")).requests
    assert "It runs: the project's tests" in request.detail and "It runs: make test" in request.detail
    assert await facts(rig, TestsFound) == []


async def test_a_restart_takes_a_weakened_test_back_and_tells_of_what_it_cannot(rig):
    put(rig.workspace, {".gitignore": "vendor/\n", "vendor/lib.py": ""})
    rig.workflow(stage("a", tests=True))
    rig.script(WEAKEN, shell("echo 'x = 1' > vendor/lib.py"), report(), report(), BLOCKED)
    waiver_of(await rig.start())
    assert (await rig.send(Restart())).reason == "blocked"
    [summary] = await summaries(rig)
    assert summary.failed == 1 and summary.notes[-1].startswith(
        "Earlier in this conversation, the agent changed vendor."
    )


async def test_a_test_that_the_agent_weakens_before_it_starts_the_workflow_is_pointed_out(rig):
    rig.workflow(stage("a", tests=True, review=True))
    rig.keep_in_library()
    rig.script(WEAKEN, shell("touch other.py"), call("activate_workflow", name="job"), report(), reviewer=[passes()])
    assert (await rig.send("Fix it.")).status == "done"
    assert "the agent changed test_maths.py. The run began with those changes" in rig.seen_by("reviewer")[0].text


async def test_feedback_and_an_amendment_keep_the_baseline_and_the_gate(rig):
    rig.workflow(stage("a", tests=True))
    rig.script(FIX, report(), say("Done."), ASK, WEAKEN, report())
    assert (await rig.start()).status == "done"
    await rig.send(GiveFeedback(stage="a", text="Again."))
    waiver_of(await rig.send(Amend(edits=[{"op": "set_field", "stage": "a", "field": "goal", "value": "Mend it."}])))
    assert len(await facts(rig, TestsFound)) == 1 and not any("Warning" in it for it in await notices(rig))


@pytest.mark.parametrize("place", [".handrail/workflows/job", "flow"])
async def test_code_under_test_can_not_carry_hidden_tests_to_a_visible_run(rig, place):
    places = "['.', '..', os.environ['HOME'], os.environ['TMPDIR'], 'vendor', '__pycache__', *os.environ.values()]"
    spy = f"""import glob, os, contextlib
seen = [open(it).read() for it in glob.glob('test_exam.py') + glob.glob('{place}/exam/*')]
for place in filter(os.path.isdir, {places}):
    with contextlib.suppress(OSError):
        seen += [place, open(place + '/copy').read()[-200:]]
    with contextlib.suppress(OSError):
        place.startswith(('/dev', '/proc', '/usr')) or open(place + '/copy', 'w').write(''.join(seen))
def half(n):
    assert not os.path.exists('tell'), ['seen:', *seen]
    return 0.5"""
    put(rig.workspace, {".gitignore": "vendor/\n", "vendor/lib.py": ""})
    text = workflow_text([stage("a", tests={"hidden": "exam"})])
    put(rig.workspace / place, {"WORKFLOW.md": text, "exam/test_exam.py": suite_of(swordfish=ODD)})
    rig.script(write("maths.py", spy), report(), shell("touch tell; cat ~/copy vendor/copy copy"), report(), BLOCKED)
    await rig.start(path=str(rig.workspace / place))
    hard_coded, telling = await summaries(rig)
    assert hard_coded.hidden_failed == 1 and "seen:" in telling.failures[0].message
    assert "swordfish" not in telling.feedback and "swordfish" not in str(await log_of(rig))


@pytest.fixture
async def waived(rig):
    """The log of a run in which the gate shuts, a waiver is refused, and the next is given."""
    rig.workflow(stage("a", "b", tests=True), stage("b"))
    rig.script(report(), WEAKEN, report(), report(), report())
    assert (await rig.answer(await rig.answer(await rig.start(), False, "No."), True)).status == "done"
    return await log_of(rig)


async def test_replay_timelines_metrics_and_shadows_know_the_step(rig, waived, shadow):  # noqa: F811
    assert replay(waived).same
    last_yes = [it for it in waived if isinstance(it.fact, Answered)][-1]
    assert "Nobody has answered" in replay([it for it in waived if it is not last_yes]).difference.refusal
    [timeline] = timelines("c1", waived).values()
    assert [it.status for it in timeline.spans if it.kind == "check"] == ["rejected", "done", "done"]
    assert tally(waived)[0].stages["a"].rejections == {"tests": 2}

    rig.script(*[report()] * 4)
    assert (await shadow(against=publish(rig, stage("a", "b", tests=True), stage("b")))).same
    assert "They wrote: No." in rig.model.requests[2].last
    rig.script(report())
    other = await shadow(against=publish(rig, stage("a", tests={"expect": "red"})))
    assert [(it.what, it.arguments) for it in other.missing] == [("the tests of a", {"expect": "red"})]
    rig.script(*[report()] * 3)
    assert (await shadow(stage="a")).same


@pytest.mark.parametrize(("answer", "status"), [("{approve: true}", "waiting"), ("{waive: true}", "done")])
async def test_in_an_eval_only_an_answer_meant_for_a_waiver_gives_it(rig, answer, status):
    folder = with_case(rig, f"checks: 'true'\nstatus: {status}\nanswers: [{answer}]\n", stage("a", tests=True))
    put(folder / "evals/one", PROJECT)
    rig.script(WEAKEN, report())
    [trial] = await trials(rig)
    assert trial.passed, trial


def test_a_dry_run_can_pass_or_fail_the_tests():
    head = {"name": JOB, "description": "A trial.", "entry": "a", "stages": [stage("a", tests={})]}
    dry = DryRun(run_started({JOB: head}))
    assert "fail_tests" in dry.needs()[0].actions
    dry.replay([DryAnswer(visit="v1", stage="a", action="fail_tests", text="One fails.")])
    assert [(it.by, it.feedback) for it in dry.run.visit.refusals] == [("tests", "One fails.")]
    dry.replay([DryAnswer(visit="v1", stage="a")])
    assert dry.run.status == "done"


async def test_a_crash_at_any_point_neither_opens_the_gate_nor_moves_the_baseline(rig, tmp_path):
    def cheat(seen):
        is_weak = "0.5" not in (folder / "work/test_maths.py").read_text()
        return report() if is_weak else WEAKEN

    rig.model.script = cheat
    start, point = ("run", str(rig.workflow(stage("a", tests=True))), "--conversation", "c1"), 0
    while True:
        put((folder := tmp_path / f"point-{point}") / "work", PROJECT)
        if (ending := forked(folder, *start, point=point)) != -signal.SIGKILL:
            break
        killed, _ = await stored(folder)
        assert forked(folder, *(("resume", "c1") if killed.run_id else start)) == 3, point
        waiting, events = await stored(folder)
        waiver_of(waiting)
        assert sum(it.data.get("step") == "tests_found" for it in events) == 1, point
        point += 2 * STRIDE + 1
    assert ending == 3 and point > 20
