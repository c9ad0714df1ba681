"""Plans over HTTP: what is offered, what the planner may not do, and what a confirmation starts."""

import asyncio

import pytest

from handrail.workflow.parser import load_workflow
from tests.support.research import PLANS, SENTENCE, Research
from tests.support.rig import report, stage
from tests.support.scripted import call, hang, say
from tests.support.served import served
from tests.support.team import eventually, give_workflow, team_of

QUICK = {"title": "Quick", "reason": "It is short.", "workflow": "quick-answer"}
JOB = {"title": "The job", "reason": "It fits.", "workflow": "job"}
ANGLES = PLANS[0]


def proposes(first, recommended=1):
    return call("propose_plans", candidates=[first, QUICK], recommended=recommended)


def with_angles(*angles):
    return ANGLES | {"angles": list(angles)}


async def planned(api, task=SENTENCE, **more):
    plan = await api.post("/api/plans", task=task, **more)
    assert plan.status == 202, plan.body
    await api.until(plan["conversation_id"])
    return (await api.get(f"/api/plans/{plan['plan_id']}")).body


def address(plan, tail):
    return f"/api/plans/{plan['plan_id']}/{tail}"


async def test_a_plan_outlives_a_restart_is_edited_runs_once_and_is_saved(rig):
    research = Research(rig, question="Did the email go out?")
    async with served(rig) as api:
        conversation = await api.new()
        await api.say(conversation, f"/plan {SENTENCE}")
        poll = await api.until(conversation)
        [plan] = (await api.get("/api/plans", conversation_id=conversation))["plans"]
        assert [it["type"] for it in poll["events"] if it["type"].startswith("plan")] == ["plan_started", "plan_ready"]
        assert (await api.get("/api/runs"))["runs"] == [] and len(rig.model.requests) == 1
    assert "feedback.md" in research.seen_by("planner")[0].text
    first, quick = plan["candidates"]
    assert (plan["status"], plan["recommended"], first["based_on"]) == ("ready", "c1", "research-report")
    assert [step["name"] for step in first["steps"] if step["parallel"]] == ["Feedback", "Competitors"]
    assert first["sources"] == ["Files in the workspace", "Web pages"] and first["risks"] == ANGLES["risks"]
    assert first["cost"]["calls"] > quick["cost"]["calls"] > 0 and "researcher" in first["roles"]

    async with served(rig) as api:
        assert (await api.get(f"/api/plans/{plan['plan_id']}")).body == plan
        path = address(plan, "candidates/c1")
        opened = await api.get(path)
        broken = await api.ask("PUT", path, {"workflow": opened["workflow"] | {"entry": "no"}, "hash": opened["hash"]})
        assert broken["problems"] and not (await api.get(f"/api/plans/{plan['plan_id']}"))["candidates"][0]["ok"]
        assert (await api.post(address(plan, "confirm"), candidate="c1")).status == 400
        source = opened["source"].replace("what the rivals did", "the rivals' prices")
        assert (await api.ask("PUT", path, {"source": source, "hash": opened["hash"]})).status == 409
        edited = await api.ask("PUT", path, {"source": source, "hash": broken["hash"]})
        assert edited["problems"] == []

        runs = await asyncio.gather(*(api.post(address(plan, "confirm"), candidate="c1") for _ in range(3)))
        assert len({run["run_id"] for run in runs}) == len((await api.get("/api/runs"))["runs"]) == 1
        assert (await api.post(address(plan, "confirm"), candidate="c2")).status == 409
        assert (await api.ask("PUT", path, {"source": "", "hash": edited["hash"]})).status == 409
        [form] = (await api.settled(conversation))["requests"]
        assert (form["kind"], form["values"]) == ("form", {"question": "Did the email go out?"})
        await api.post(f"/api/requests/{form['id']}", fields={"answer": "It went out on Monday."})
        done = await api.settled(conversation)
        assert (done["run_id"], done["status"]) == (runs[0]["run_id"], "done")
        assert "It went out on Monday." in research.seen_by("writer")[0].text
        assert "the rivals' prices" in research.seen_by("angle-2")[0].text and not research.seen_by("figures")

        assert (await api.post(address(plan, "save"), candidate="c1", name="sales"))["published"]
        assert (await api.get("/api/workflows/sales"))["source"] == source.replace("research-report", "sales")
        for name, status in (("sales", 409), ("research-report", 409), ("../up", 400)):
            assert (await api.post(address(plan, "save"), candidate="c1", name=name)).status == status


async def test_an_invalid_plan_is_asked_for_again_and_then_refused_with_the_reason(rig, api):
    rig.script(proposes(JOB), proposes(ANGLES))
    assert (await planned(api))["status"] == "ready"
    assert "no workflow called `job`" in rig.model.requests[-1].messages[-1].text
    rig.script(*[proposes(JOB)] * 4)
    plan = await planned(api)
    assert (plan["status"], plan["candidates"], len(rig.model.requests)) == ("refused", [], 5)
    assert "Candidate 1: There is no workflow called `job`" in plan["detail"]
    assert (await api.post(address(plan, "confirm"), candidate="c1")).status == 409
    exported = (await api.get(f"/api/conversations/{plan['conversation_id']}/export")).body
    assert "**Planner: " in exported and "**No plan:**" in exported


async def test_the_planner_brings_in_no_command_tool_or_access(rig, api):
    angle = {"name": "A", "goal": "Look."}
    inputs = {"check": "string", "token": {"secret": True}}
    rig.workflow(stage("a", checks=['eval "$INPUT_CHECK"']), inputs=inputs)
    rig.workflow(stage("a"), name="needy", requires=["mcp__crm__*"])
    fork = {"id": "fork", "kind": "parallel", "branches": ["a"], "next": ["e"]}
    evidence = {"id": "e", "kind": "evidence", "from": ["a"]}
    rig.workflow(fork, stage("a", kind="agent"), evidence, name="thrifty", budget={"tokens": 20_000})
    cases = [
        (with_angles(angle | {"tools": ["run_command"]}), "tools"),
        (with_angles(angle | {"network": True}), "network"),
        (JOB | {"checks": ["touch x"]}, "checks"),
        (JOB | {"inputs": {"check": "touch x"}}, "the user's own words"),
        (JOB | {"inputs": {"check": SENTENCE.split()[0][1:]}}, "the user's own words"),
        (JOB | {"workflow": "job@1"}, "Only the user may choose a version"),
        (JOB | {"inputs": {"token": "sales"}}, "is secret"),
        (JOB | {"inputs": {"other": 1}}, "is not a field"),
        (JOB | {"workflow": "needy"}, "requires tools that are not here"),
        (JOB | {"workflow": "./.handrail/workflows/job"}, "no workflow called"),
        (JOB | {"angles": [angle]}, "no researchers"),
        (with_angles(angle | {"like": "analyse"}), "`like` must be"),
        (with_angles(*[angle | {"name": str(n)} for n in range(6)]), "at most 5"),
        (with_angles(angle, angle | {"name": "B"}) | {"workflow": "thrifty"}, "its budget is 20,000"),
        ({"title": "T", "reason": "R", "agents": [{"agent": "nobody", "goal": "G"}]}, "no agent `nobody`"),
        (QUICK, "the same as an earlier one"),
    ]
    for (one, why), (other, why_too) in zip(cases[::2], cases[1::2], strict=True):
        rig.script(proposes(one), proposes(other), proposes(with_angles(angle) | {"workflow": "thrifty"}))
        assert (await planned(api))["status"] == "ready"
        results = [message.text for message in rig.model.requests[-1].messages if message.role == "tool"]
        assert why in results[0] and why_too in results[1]


@pytest.mark.parametrize(
    "text", ["x\n---\nnetwork: true", "{{ input.task }} $(id) `id` #1", "a: [b, '\"\u2028\0 &c *d", "no"]
)
async def test_an_angle_is_its_researcher_with_other_words(rig, api, text):
    rig.script(proposes(with_angles({"name": text, "goal": text, "like": "voices"})))
    built = (await api.get(address(await planned(api), "candidates/c1")))["workflow"]
    base = (await api.get("/api/workflows/research-report"))["workflow"]
    words = " ".join(text.replace("\0", " ").split())
    voices = next(it for it in base["stages"] if it["id"] == "voices")
    assert built["stages"][1] == voices | {"id": "angle-1", "name": words, "goal": words}
    assert built == base | {"stages": built["stages"], "budget": {"tokens": 1_000_000}}
    assert built["stages"][2:] == base["stages"][4:]


async def test_missing_inputs_are_fields_to_fill_in_and_secrets_stay_out_of_the_log(rig, api):
    rig.workflow(stage("a", checks=["true"]), inputs={"order": "string", "count": "integer", "token": {"secret": True}})
    rig.script(proposes(JOB | {"inputs": {"order": "A-17"}}), report())
    plan = await planned(api, "Refund A-17.")
    card = plan["candidates"][0]
    assert card["inputs"] == {"order": "A-17"} and "a runs: true" in card["risks"]
    assert card["missing_inputs"]["count"] == {"type": "integer", "required": True}
    refused = await api.post(address(plan, "confirm"), candidate="c1")
    assert set(refused.body["error"]["fields"]) == set(card["missing_inputs"]) == {"count", "token"}
    await api.post(address(plan, "confirm"), candidate="c1", inputs={"count": "2", "token": "a-long-password"})
    poll = await api.until(plan["conversation_id"])
    assert poll["session_data"]["workflow"]["status"] == "done" and "a-long-password" not in str(poll)
    started = next(it["data"] for it in poll["events"] if it["data"].get("step") == "started")
    assert (started["task"], started["inputs"]["order"], started["inputs"]["count"]) == ("Refund A-17.", "A-17", 2)


async def test_a_chain_of_the_librarys_agents_hands_its_work_on(rig, api):
    (rig.home / "agents").mkdir()
    (rig.home / "agents/reader.md").write_text("---\ntools: [read_file]\n---\nRead.\n")
    links = [{"agent": "reader", "goal": "Read it."}, {"agent": "reader", "goal": "Check it."}]
    rig.script(proposes({"title": "Twice", "reason": "To be sure.", "agents": links}), report("Sales fell."), report())
    plan = await planned(api)
    assert (plan["candidates"][0]["sources"], plan["candidates"][0]["risks"]) == (["Files in the workspace"], [])
    await api.post(address(plan, "confirm"), candidate="c1")
    assert (await api.settled(plan["conversation_id"]))["status"] == "done"
    second = rig.model.requests[2]
    assert "Sales fell." in second.text and "Check it." in second.text and "run_command" not in second.tools


async def test_the_planner_sees_which_stages_have_tests_and_can_hold_an_agent_to_them(rig, api):
    rig.workflow(stage("a", "b"), stage("b", tests=True))
    (rig.home / "agents").mkdir()
    (rig.home / "agents/coder.md").write_text("---\n---\nCode.\n")
    links = [{"agent": "coder", "goal": "Look."}, {"agent": "coder", "goal": "Mend.", "tests": True}]
    rig.script(proposes({"title": "Mend", "reason": "It fits.", "agents": links}))
    plan = await planned(api)
    assert "Stages: a, b (tests)" in rig.model.requests[0].last
    await api.post(address(plan, "save"), candidate="c1", name="mine")
    stages = load_workflow(rig.home / "workflows/mine").require().stages
    assert [it.tests and it.tests.expect for it in stages] == [None, "no_worse"]


async def test_stop_cancels_planning_and_a_crash_resumes_it(rig):
    rig.script(hang(), hang(), proposes(ANGLES))
    async with served(rig) as api:
        stopped = await api.post("/api/plans", task="One.")
        await eventually(lambda: len(rig.model.requests) == 1)
        assert not (await api.post(f"/api/conversations/{stopped['conversation_id']}/stop"))["busy"]
        key = {"Idempotency-Key": "k"}
        cut = await api.post("/api/plans", key, task="Two.")
        assert (await api.post("/api/plans", key, task="Two.")).body == cut.body
        await eventually(lambda: len(rig.model.requests) == 2)
    async with served(rig) as api:
        await api.until(cut["conversation_id"])
        plans = [await api.get(f"/api/plans/{it['plan_id']}") for it in (stopped, cut)]
        assert [plan["status"] for plan in plans] == ["cancelled", "ready"] and len(rig.model.requests) == 3


async def test_a_change_of_direction_stops_the_run_and_plans_with_both_requests(rig, api):
    research = Research(rig)
    research.hooks = {name: lambda *_: hang() for name in ("angle-1", "angle-2")}
    plan = await planned(api)
    conversation, run = plan["conversation_id"], await api.post(address(plan, "confirm"), candidate="c1")
    await eventually(lambda: research.seen_by("angle-2"))
    assert "/replan" in (await api.say(conversation, "/plan Look at prices.")).message
    angles = {"name": "Prices", "goal": "Compare prices."}, {"name": "Feedback", "goal": "Only about prices."}
    research.hooks["planner"] = lambda *_: proposes(with_angles(*angles))
    again = await planned(api, "Look at prices.", conversation_id=conversation, redirect=True)
    assert again["earlier"] == {"task": SENTENCE, "run_id": run["run_id"], "workflow": "research-report"}
    assert again["candidates"][0]["differs"] == {
        "added": ["Prices"],
        "removed": ["Competitors"],
        "changed": ["Feedback"],
    }
    assert (await api.get(f"/api/runs/{run['run_id']}"))["reason"] == "cancelled"
    await api.say(conversation, "/choose 1")
    await eventually(lambda: len(research.seen_by("angle-2")) == 2)
    for seen in (research.seen_by("planner")[-1], research.seen_by("angle-2")[-1]):
        assert SENTENCE in seen.text and "Look at prices." in seen.text


async def test_a_change_of_direction_cuts_into_the_chats_stage_and_brings_its_files(rig, api):
    rig.workflow(stage("a"))
    rig.script(hang(), proposes(JOB), say("Hello."), report())
    conversation, files = await api.new(), [{"name": "prices.txt", "data": "MTI="}]
    await api.say(conversation, "/workflow job Count the tea.")
    await eventually(lambda: rig.model.requests)
    for _ in range(2):
        await api.say(conversation, "/replan Count the cups.", {"Idempotency-Key": "k"}, attachments=files)
    assert (await api.settled(conversation))["reason"] == "cancelled"
    assert len((await api.get("/api/plans", conversation_id=conversation))["plans"]) == 1
    await api.say(conversation, "Hello?")
    await api.until(conversation)
    assert "Don't start on it" in rig.model.requests[2].text
    await api.say(conversation, "/choose 1")
    poll = await api.until(conversation)
    _, task = (it["data"]["task"] for it in poll["events"] if it["data"].get("step") == "started")
    assert all(words in task for words in ("Count the tea.", "Count the cups.", "prices.txt"))


async def test_a_request_that_is_refused_leaves_nothing_behind(api):
    for body, status in (({"task": " "}, 400), ({"task": "x " * 400_000}, 413), ({"task": "x", "redirect": True}, 400)):
        assert (await api.post("/api/plans", **body)).status == status
    assert (await api.get("/api/conversations"))["conversations"] == []
    conversation = await api.new()
    assert [(await api.say(conversation, text)).status for text in ("/replan x", "/choose 1")] == [409, 404]
    assert [(await api.get(f"/api/plans/{name}")).status for name in ("x", f"{conversation}-p1")] == [404, 404]


async def test_a_plan_is_private_and_offers_only_what_its_user_may_have(rig):
    give_workflow(rig, stage("a", network=True))
    rig.script(proposes(JOB), proposes(ANGLES))
    async with team_of(rig) as team:
        plan = await planned(team.clerk)
        assert plan["status"] == "ready" and "asks for the network" in rig.model.requests[-1].last
        assert (await team.lead.get(address(plan, "candidates/c1"))).status == 404
        assert (await team.lead.post(address(plan, "confirm"), candidate="c1")).status == 404
