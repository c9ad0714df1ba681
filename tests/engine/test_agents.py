"""`agent` and `review` stages, and how they mix with the chat's."""

import time

import pytest

from handrail.base.errors import UsageError
from handrail.runtime.commands import Say
from handrail.workflow.parser import load_workflow
from tests.support.clock import TIMEOUT
from tests.support.engine import (
    agent,
    answers,
    at_work,
    command,
    engine,
    eventually,
    notes,
    noting,
    routes,
    script,
    seen_at,
    steps_of,
    until_file,
)
from tests.support.rig import passes, rejects, report, stage, stages_of, standing
from tests.support.scripted import PROTOCOLS, call, fail, hang, say


def triage(rig, **router):
    cases = [{"if": f"steps.sort.output.label == '{label}'", "to": label} for label in ("bill", "bug")]
    rig.workflow(
        agent("sort", "pick", agent="sorter"),
        engine("switch", "pick", cases=cases, default="other"),
        *(engine("end", name) for name in ("bill", "bug", "other")),
        agents={"sorter": {"template": "router", "labels": {"bill": "Money", "bug": "A fault", "other": ""}, **router}},
    )


@pytest.mark.parametrize("rig", PROTOCOLS, indirect=True)
async def test_a_routers_decision_is_logged_with_the_route_that_it_leads_to(rig):
    triage(rig)
    script(rig, sort=[routes("bug", 0.8, "It crashes.")])
    assert stages_of(await rig.start()) == ["sort", "pick", "bug"] and len(rig.model.requests) == 1
    (decision,) = await steps_of(rig, "routed")
    assert [decision[key] for key in ("label", "confidence", "reason", "route")] == ["bug", 0.8, "It crashes.", "bug"]


@pytest.mark.parametrize(
    ("policy", "replies", "last"),
    [
        ("default", [routes("bug", 0.2)], "other"),
        ("passthrough", [routes("bug", 0.2)], "bug"),
        ("fail", [routes("bug", 0.2)], None),
        ("default", [routes("spam"), routes("bill")], "bill"),
        ("default", [routes("spam"), routes("spam")], "other"),
        ("fail", [routes("spam"), routes("spam")], None),
        ("fail", [say("bug"), routes("bug", 7), routes("bug")], "bug"),
    ],
)
async def test_low_confidence_and_unknown_labels_follow_the_policy(rig, policy, replies, last):
    triage(rig, min_confidence=0.5, on_low_confidence=policy, default_label="other")
    script(rig, sort=replies)
    snapshot = await rig.start()
    assert (snapshot.status, stages_of(snapshot)[2:]) == (("done", [last]) if last else ("failed", []))
    assert len(rig.model.requests) == len(replies)


@pytest.mark.parametrize(("history", "sees"), [("none", ""), ("last_user", "c"), ("last_n:2", "bc"), ("full", "abc")])
async def test_a_router_sees_as_much_of_the_chat_as_its_history_says(rig, history, sees):
    triage(rig, history=history)
    script(rig, agent=[say("word-b")], sort=[routes("bug")])
    await rig.send("word-a")
    await rig.start("word-c")
    assert "".join(it for it in "abc" if f"word-{it}" in seen_at(rig, "sort")[0].text) == sees


async def test_the_one_call_templates_give_their_outputs(rig):
    rig.workflow(
        agent("take", "rate", agent="taker", output={"order": "integer"}),
        agent("rate", "brief", agent="rater", with_={"order": "steps.take.output.order"}),
        agent("brief", agent="briefer"),
        agents={
            "taker": {"template": "extractor"},
            "rater": {"template": "judge"},
            "briefer": {"template": "summarizer"},
        },
    )
    verdict = {"score": 4, "passed": True, "reasons": ["Fine."]}
    script(rig, take=[answers(order="x"), answers(order=77)], rate=[answers(**verdict)], brief=[answers(summary="Ok.")])
    assert (await rig.start()).outputs == {"take": {"order": 77}, "rate": verdict, "brief": {"summary": "Ok."}}
    assert '{"order": 77}' in seen_at(rig, "rate")[0].text and seen_at(rig, "rate")[0].tools == ["give_answer"]


async def test_a_worker_has_its_own_model_tools_and_context_and_passes_the_same_gate(rig):
    coder = {"instructions": "You write files.", "model": "openai-chat:small", "tools": ["write_file"]}
    rig.workflow(
        agent("work", agent="coder", checks=["test -f made"], review=True, approve=True), agents={"coder": coder}
    )
    make = call("write_file", path="made", content="")
    script(rig, work=[report(), make, report(), report()], reviewer=[rejects("Say more."), passes()])
    await rig.send("A private aside.")
    waiting = await rig.start()
    assert [it["by"] for it in await steps_of(rig, "refused")] == ["check", "reviewer"]
    assert (await rig.answer(waiting, True)).history[0].verdict == "pass"
    seen = seen_at(rig, "work")[-1]
    assert (seen.model, set(seen.tools)) == ("small", {"write_file", "ask_user", "report_workflow_stage"})
    assert "You write files." in seen.system and "private aside" not in seen.text
    assert "write_file" in seen_at(rig, "reviewer")[0].text and len(seen_at(rig, "reviewer")) == 2


async def test_an_agent_that_shares_the_chat_sees_it_and_its_answer_joins_it(rig):
    rig.workflow(agent("reply", agent="clerk", isolate_messages=False), agents={"clerk": {}})
    script(rig, reply=[report("Your parcel left today.")])
    await rig.send("My name is on the label.")
    await rig.start()
    await rig.send("Thanks.")
    assert "on the label" in seen_at(rig, "reply")[0].text and "parcel left" in rig.model.requests[-1].text
    assert [it.data["text"] for it in await rig.events("message") if it.data["speaker"]] == ["Your parcel left today."]


@pytest.mark.parametrize(("memory", "remembers"), [("run", True), ("stage", False)])
async def test_a_role_keeps_its_memory_through_a_run_if_it_says_so(rig, memory, remembers):
    rig.workflow(agent("a", "b", agent="role"), agent("b", agent="role"), agents={"role": {"memory": memory}})
    script(rig, a=[call("list_files", path="a-secret-place"), report()], b=[report()])
    assert (await rig.start()).status == "done" and not rig.model.refused
    assert ("a-secret-place" in str(seen_at(rig, "b")[0].history)) == remembers


async def test_branches_that_share_a_roles_memory_take_turns(rig):
    rig.workflow(
        engine("parallel", "both", branches=["a", "b"]),
        agent("a", agent="role"),
        agent("b", agent="role"),
        agents={"role": {"memory": "run"}},
    )
    script(rig, a=[call("list_files"), report()], b=[report()])
    assert (await rig.start()).status == "done" and not rig.model.refused


async def test_an_undefined_agent_is_refused_before_anything_runs(rig):
    rig.workflow(noting("a", "b"), agent("b", agent="ghost"))
    with pytest.raises(UsageError, match="ghost"):
        await rig.start()


@pytest.mark.parametrize(("reply", "reason"), [(say("Finished!"), "idle"), (call("list_files"), "max_rounds")])
async def test_a_worker_that_never_reports_stops_the_run(rig, reply, reason):
    rig.workflow(agent("work", max_rounds=4))
    script(rig, work=[reply] * 9)
    assert standing(await rig.start()) == ("stopped", reason, "work")
    script(rig, work=[report()])
    assert (await rig.send("/workflow resume")).status == "done"


async def test_a_worker_that_hangs_times_out_and_is_tried_again(rig, clock):
    rig.workflow(agent("work", timeout=TIMEOUT, retries=3))
    script(rig, work=[hang(), report(), report()])
    async with clock.skipping(when=lambda: rig.model.requests):
        assert (await rig.start()).status == "done"
    assert "timeout" in (await steps_of(rig, "errored"))[0]["detail"]


async def test_a_workers_question_waits_and_a_message_answers_it(rig):
    rig.workflow(agent("work"))
    script(rig, work=[call("ask_user", question="Which?"), report()])
    assert standing(await rig.start()) == ("waiting", None, "work")
    assert (await rig.send("The red one.")).status == "done" and "The red one." in seen_at(rig, "work")[-1].last


async def test_workers_count_toward_the_budget(rig):
    rig.workflow(agent("work"), budget={"tokens": 10})
    script(rig, work=[call("list_files"), report()])
    assert standing(await rig.start()) == ("stopped", "budget", "work")


async def test_a_review_stage_sends_work_back_with_the_reason_until_it_passes(rig):
    rig.workflow(agent("write", "audit"), engine("review", "audit", reject_to="write", review_prompt="Is it short?"))
    script(rig, write=[report("Long."), report("Short.")], reviewer=[rejects("Cut it."), passes()])
    snapshot = await rig.start()
    assert [it.status for it in snapshot.history] == ["done", "rejected", "done", "done"]
    assert "Cut it." in seen_at(rig, "write")[1].text
    assert all(text in seen_at(rig, "reviewer")[1].text for text in ("Is it short?", "Short.", "Cut it."))


async def test_a_review_stages_rejections_count_until_it_passes(rig):
    work = noting("work", "audit", idempotent=True)
    rig.workflow(work, engine("review", "audit", reject_to="work", max_rejections=2))
    script(rig, reviewer=[rejects("No."), rejects("Still no.")])
    snapshot = await rig.start()
    assert standing(snapshot) == ("stopped", "rejected", "audit") and "Still no." in snapshot.detail
    assert notes(rig) == ["work", "work"]


async def test_the_reviewers_key_is_looked_for_when_a_review_stage_only_overrides_its_instructions(rig):
    rig.home.mkdir(exist_ok=True)
    (rig.home / "workflow_review.json").write_text('{"api_key_env": "UNSET_REVIEWER_KEY"}')
    rig.workflow(engine("review", "audit", override={"instructions": "Be strict."}), model="openai-chat:other")
    with pytest.raises(UsageError, match="UNSET_REVIEWER_KEY"):
        await rig.start()


async def test_on_error_skip_is_no_way_past_a_reviewer_that_is_down(rig):
    rig.workflow(agent("work", "after", review=True, on_error="skip"), noting("after"))
    script(rig, work=[report()], reviewer=[fail(400)])
    assert standing(await rig.start()) == ("failed", "error", "work") and notes(rig) == []


@pytest.mark.parametrize(("verdict", "status"), [(passes(), "done"), (rejects("Unproven."), "stopped")])
async def test_end_conditions_get_an_audit_of_their_own_when_the_engine_ends_the_run(rig, verdict, status):
    rig.workflow(command("work", "echo 42"), end_conditions="The answer is known.")
    script(rig, reviewer=[verdict])
    assert (await rig.start()).status == status
    assert all(text in seen_at(rig, "reviewer")[0].text for text in ("The answer is known.", "42"))


@pytest.mark.parametrize("rig", PROTOCOLS, indirect=True)
async def test_one_file_mixes_chat_and_engine_stages(rig):
    rig.workflow(
        command("fetch", "echo 41", "plan"),
        stage("plan", "count", **{"with": {"base": "steps.fetch.output.text"}}, output={"n": "integer"}),
        command("count", "cat", "tell", with_={"n": "steps.plan.output.n + 1"}),
        stage("tell"),
    )
    script(rig, agent=[report(output={"n": 41}), report()])
    snapshot = await rig.start()
    assert (snapshot.status, stages_of(snapshot)) == ("done", ["fetch", "plan", "count", "tell"])
    first, second, closing = rig.model.requests
    assert '"base": "41"' in first.last and '"n": 42' in second.last and "is done" in closing.last
    assert second.extends(first) and not rig.model.refused


async def test_an_agent_that_started_a_run_goes_on_when_the_engine_has_finished_it(rig):
    rig.workflow(engine("human", "ask", "work"), command("work", "echo 42"))
    rig.keep_in_library()
    script(rig, agent=[call("activate_workflow", name="job"), say("It is 42.")])
    waiting = await rig.send("What is it?")
    assert len(rig.model.requests) == 1
    assert (await rig.answer(waiting, True)).status == "done"
    assert "42" in rig.model.requests[1].last and (await rig.events("reply"))[-1].data["text"] == "It is 42."
    await rig.send(None)
    assert len(rig.model.requests) == 2


async def test_the_user_can_chat_while_the_engine_works_and_the_agent_cannot_report_for_it(rig):
    rig.workflow(command("work", until_file("go")))
    script(rig, agent=[report(), say("It is running.")])
    async with at_work(rig) as (handrail, state, work):
        await handrail.post("c1", Say(text="How is it going?"))
        await eventually(lambda: len(rig.model.requests) == 2 and not state.in_turn)
        assert state.runs.live and await rig.errors() == ["not_your_stage"]
        (rig.workspace / "go").touch()
        await work
        assert state.runs.current.status == "done"


async def test_a_report_written_before_its_stage_opened_does_not_count(rig):
    rig.workflow(command("work", until_file("go"), "talk"), stage("talk", max_rounds=3))
    async with at_work(rig) as (handrail, state, work):

        def early(_):
            (rig.workspace / "go").touch()
            while not state.runs.current.chat:
                time.sleep(0.01)
            return report("Unseen.")

        script(rig, agent=[early, report("Seen.")])
        await handrail.post("c1", Say(text="Hello."))
        await work
        assert state.snapshot(busy=False).history[-1].summary == "Seen." and (await rig.errors())[0] == "stale_call"


async def test_an_override_that_a_roles_memory_would_drop_gets_a_warning(rig):
    other = agent("b", agent="role", override={"instructions": "Other."})
    folder = rig.workflow(agent("a", "b", agent="role"), other, agents={"role": {"memory": "run"}})
    (problem,) = load_workflow(folder).problems
    assert problem.level == "warning" and "keeps the `instructions` and `tools`" in problem.message
