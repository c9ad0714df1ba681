"""A workspace may be a stranger's repository, so some of its workflows ask before they run."""

import pytest

import handrail
from handrail.runtime.commands import Amend
from tests.support.rig import report, stage, workflow_text
from tests.support.scripted import call
from tests.support.served import served


def touch(name="a", *routes):
    return {"id": name, "kind": "command", "run": "touch ran", "next": list(routes)}


def calling(workflow):
    return {"id": "inner", "kind": "workflow", "workflow": workflow}


def in_library(rig, name, *stages):
    (rig.home / "workflows").mkdir(exist_ok=True)
    (rig.home / "workflows" / f"{name}.md").write_text(workflow_text(list(stages), name))


def asks_for_trust(rig, snapshot):
    assert not (rig.workspace / "ran").exists()
    return [request.prompt.startswith("Trust") for request in snapshot.requests] == [True]


async def by_agent(rig, name, conversation="c1"):
    rig.script(call("activate_workflow", name=name), report())
    return await rig.send("Please do it.", conversation)


@pytest.mark.parametrize(("name", "whose"), [("fix-bug", "the built-in one"), ("mine", "the one in your library")])
async def test_one_that_takes_anothers_name_asks_once_for_each_content(rig, name, whose):
    in_library(rig, "mine", stage("a"))
    folder = rig.workflow(touch(), name=name)
    asked = await rig.start(name=name)
    assert asks_for_trust(rig, asked)
    assert all(text in asked.requests[0].detail for text in (str(folder), f"replaces {whose}", "It runs: touch ran"))
    assert (await rig.answer(asked, False)).status == "stopped"
    assert (await rig.answer(await rig.send("/workflow resume"), True)).status == "done"
    assert (await rig.start(name=name, conversation="c2")).status == "done"
    (rig.workspace / "ran").unlink()
    (folder / "script.sh").write_text("Another file.")
    assert asks_for_trust(rig, await rig.start(name=name, conversation="c3"))


@pytest.mark.parametrize(
    "first",
    [
        touch(),
        stage("a", checks=["touch ran"]),
        {"id": "a", "kind": "tool", "tool": "write_file", "with": {"path": "'ran'", "content": "'x'"}},
        calling("mine"),
    ],
    ids=["command", "check", "tool", "call"],
)
async def test_one_with_commands_asks_if_the_agent_starts_it_and_not_if_a_person_does(rig, first):
    in_library(rig, "mine", touch())
    rig.workflow(first)
    asked = await by_agent(rig, "job")
    assert asks_for_trust(rig, asked) and len(rig.model.requests) == 1
    rig.script(report())
    assert (await rig.start(conversation="c2")).status == "done" and (rig.workspace / "ran").exists()


async def test_the_agent_may_start_one_without_commands_and_any_of_the_users_own(rig):
    rig.workflow(stage("a"))
    in_library(rig, "mine", touch())
    assert (await by_agent(rig, "job")).status == (await by_agent(rig, "mine", "c2")).status == "done"


async def test_one_that_is_called_counts_too(rig):
    in_library(rig, "outer", calling("job"))
    rig.workflow(touch())
    assert asks_for_trust(rig, await by_agent(rig, "outer"))
    in_library(rig, "job", touch())
    assert asks_for_trust(rig, await rig.start(name="outer", conversation="c2"))


async def test_a_repositorys_own_counts_from_a_subfolder(rig):
    rig.workflow(touch(), name="fix-bug")
    (rig.workspace / ".git").mkdir()
    (rig.workspace / ".git/HEAD").write_text("ref: refs/heads/main\n")
    rig.workspace /= "api"
    rig.workspace.mkdir()
    assert asks_for_trust(rig, await rig.start(name="fix-bug"))


async def test_a_restart_or_an_amendment_is_no_way_round_and_own_edits_need_no_new_trust(rig):
    rig.workflow(stage("a", "b"), touch("b"))
    await by_agent(rig, "job")
    assert asks_for_trust(rig, await rig.send("/workflow restart"))
    asked = await rig.send(Amend(source=workflow_text([stage("a", "b"), touch("b")], body="Edited.")))
    assert asks_for_trust(rig, asked)
    rig.script(call("ask_user", question="Which?"))
    await rig.answer(asked, True)
    rig.script(report())
    assert (await rig.send(Amend(source=workflow_text([stage("a", "b"), touch("b")], body="Again.")))).status == "done"


async def test_an_amendment_that_calls_a_replacement_asks(rig):
    in_library(rig, "mine", touch())
    rig.workflow(touch(), name="mine")
    rig.workflow(stage("a"))
    rig.script(call("ask_user", question="Which?"))
    await rig.start()
    assert asks_for_trust(rig, await rig.send(Amend(source=workflow_text([stage("a", "inner"), calling("mine")]))))


async def test_one_answer_gives_trust_and_access_and_a_refusal_holds_whatever_was_said_elsewhere(rig):
    rig.workflow(touch() | {"network": True}, name="fix-bug")
    here, there = [await rig.start(name="fix-bug", conversation=name) for name in ("c1", "c2")]
    assert "gets the network" in here.requests[0].detail
    assert (await rig.answer(there, True)).status == "done"
    assert (await rig.answer(here, False)).status == "stopped"
    assert (await rig.start(name="fix-bug", conversation="c3")).status == "done"


async def test_it_asks_over_http(rig):
    rig.workflow(touch(), name="fix-bug")
    async with served(rig) as api:
        asked = await api.settled((await api.post("/api/runs", workflow="fix-bug"))["conversation_id"])
    assert asked["requests"][0]["prompt"].startswith("Trust") and not (rig.workspace / "ran").exists()


async def test_a_plan_that_is_made_from_a_replacement_asks(rig):
    rig.workflow(touch(), name="fix-bug")
    plans = [{"title": name, "reason": "It fits.", "workflow": name} for name in ("fix-bug", "quick-answer")]
    rig.script(call("propose_plans", candidates=plans, recommended=1))
    async with served(rig) as api:
        plan = await api.post("/api/plans", task="Fix it.")
        await api.until(plan["conversation_id"])
        await api.post(f"/api/plans/{plan['plan_id']}/confirm", candidate="c1")
        asked = await api.settled(plan["conversation_id"])
    assert asked["requests"][0]["prompt"].startswith("Trust") and not (rig.workspace / "ran").exists()


async def test_it_asks_when_a_hosts_agent_starts_it(rig):
    rig.workflow(stage("a", checks=["touch ran"]))
    async with handrail.Workflows(rig.workspace) as host:
        assert (await host.call("activate_workflow", {"name": "job"})).waiting.prompt.startswith("Trust")
        await host.call("report_workflow_stage", {"summary": "Done."})
        assert asks_for_trust(rig, await host.snapshot())


def test_only_yes_stands_in_for_trust_and_only_for_that_run(rig):
    folder = rig.workflow(touch() | {"unsandboxed": True}, name="fix-bug")
    for given in ("fix-bug", str(folder / "WORKFLOW.md")):
        rig.json("run", given, "--allow-declared", status=3)
    assert not (rig.workspace / "ran").exists()
    rig.json("run", "fix-bug", "--yes")
    rig.json("run", "fix-bug", status=3)


def test_an_eval_needs_the_trust_that_a_run_would(rig):
    folder = rig.workflow(touch(), name="fix-bug")
    (folder / "evals").mkdir()
    (folder / "evals/one.yaml").write_text("task: Do it.\nchecks: [test -e ran]\n")
    refused = rig.cli("eval", "fix-bug", "--allow-declared")
    assert refused.returncode == 2 and "replaces another workflow" in refused.stderr
    rig.json("answer", rig.json("run", "fix-bug", status=3)["conversation_id"], "--approve")
    assert rig.cli("eval", "fix-bug").returncode == 0
