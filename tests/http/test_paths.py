"""The path of a real run, and dry runs, which must take the same one."""

import pytest

from handrail.run import path as paths
from tests.support.engine import agent, command, engine, routes, script
from tests.support.rig import passes, rejects, report, stage, workflow_text
from tests.support.team import give_workflow, human, started, team_of

ROUTER = {
    "template": "router",
    "labels": {"fan": "Many.", "finish": "None."},
    "min_confidence": 0.5,
    "default_label": "fan",
}


def mixed(rig):
    rig.workflow(engine("end", "give", with_={"twice": "input.n * 2"}), name="double", inputs={"n": "integer"})
    rig.workflow(
        engine("set", "first", "never", vars={"total": "input.start"}),
        command("never", "touch never", "sort", if_="false"),
        agent("sort", "fan", "finish", agent="sorter"),
        engine("parallel", "fan", "add", branches=["each", "count"]),
        engine("loop", "each", body="call", for_each="[3, 4]"),
        engine("workflow", "call", workflow="double", with_={"n": "item"}),
        command("count", "touch made; echo '{\"n\": 5}'", output={"n": "integer"}),
        engine("set", "add", "write", vars={"total": "vars.total + steps.count.output.n"}),
        agent("write", "big", checks=["touch checked"], review=True, with_={"total": "vars.total"}),
        engine("switch", "big", cases=[{"if": "vars.total > 5", "to": "finish"}], default="first"),
        engine("end", "finish", with_={"total": "vars.total"}, position={"x": 1, "y": 2}),
        inputs={"start": "integer"},
        agents={"sorter": ROUTER},
    )


async def dry(api, *answers, **more):
    """An answer is a stage, or a stage and what else to send. Returns the last reply."""
    given = []
    reply = await api.post("/api/workflow/dry-run", name="job", **more)
    for name, said in ((it, {}) if isinstance(it, str) else it for it in answers):
        visit = next(need["visit"] for need in reply["needs"] if need["stage"] == name)
        given.append({"visit": visit, "stage": name, **said})
        reply = await api.post("/api/workflow/dry-run", name="job", answers=given, **more)
    return reply


def at(path, name):
    return [visit for visit in path["visits"] if visit["stage"] == name]


def statuses(path):
    return {name: it["status"] for name, it in path["stages"].items()}


async def test_a_dry_run_touches_nothing_and_takes_the_path_of_the_real_run(rig, api):
    mixed(rig)
    played = await dry(
        api,
        ("sort", {"output": {"label": "finish", "confidence": "0.2"}}),
        ("count", {"output": {"n": "5"}}),
        ("write", {"action": "reject", "text": "Thin."}),
        "write",
        inputs={"start": "1"},
    )
    assert (played["needs"], played["answered"], rig.model.requests) == ([], 4, [])
    assert [path.name for path in rig.workspace.iterdir()] == [".handrail"]
    assert (await api.get("/api/conversations"))["conversations"] == []
    assert not (rig.home / "pins").exists()

    api.handrail.grant_all = True
    script(rig, sort=[routes("finish", 0.2)], write=[report(), report("Full.")], reviewer=[rejects("Thin."), passes()])
    run = await started(api, inputs={"start": 1})
    real = await api.get(f"/api/runs/{run['run_id']}/path")
    for path in (real["path"], played["path"]):
        assert (path["status"], path["result"], path["omitted"]) == ("done", {"total": 6}, 0)
        assert path["stages"]["never"] == {"status": "skipped", "visits": 0}
        assert {("never", "sort"), ("sort", "fan"), ("fan", "count"), ("each", "call")} < {*map(tuple, path["routes"])}
        assert ["big", "first"] not in path["routes"] and "give" not in path["stages"]
        assert [(it["item"], it["input"], it["output"]) for it in at(path, "call")] == [
            ({"index": 0, "value": 3}, {"n": 3}, {"twice": 6}),
            ({"index": 1, "value": 4}, {"n": 4}, {"twice": 8}),
        ]
        assert at(path, "give")[0]["workflow"] == "double"
        assert at(path, "first")[0]["changes"] == [{"name": "total", "existed": False, "before": None, "after": 1}]
        assert at(path, "add")[0]["changes"] == [{"name": "total", "existed": True, "before": 1, "after": 6}]
        [write] = at(path, "write")
        assert (write["refusals"], write["verdict"]) == ([{"by": "reviewer", "feedback": "Thin."}], "pass")
        assert [(it["command"], it["exit_code"], it["output"]) for it in write["checks"]] == [("touch checked", 0, "")]
    assert all(real["path"][part] == played["path"][part] for part in ("stages", "routes", "vars"))
    assert (rig.workspace / "made").exists() and at(real["path"], "write")[0]["review"] == "Fine."

    rig.workflow(stage("other"))
    again = await api.get(f"/api/runs/{run['run_id']}/path")
    assert again["workflow"]["stages"][-1]["position"] == {"x": 1, "y": 2}
    assert again["workflow"]["stages"][0]["next"] == [{"to": "never"}]
    assert (await api.get(f"/api/runs/{run['run_id']}/path", {"If-None-Match": real.headers["ETag"]})).status == 304


async def test_a_path_is_its_owners_and_follows_an_amendment(rig):
    first = engine("set", "a", "ask", vars={"n": "1"})
    give_workflow(rig, first, human(allow_self=True))
    async with team_of(rig) as team:
        run = await started(team.clerk)
        address = f"/api/runs/{run['run_id']}/path"
        assert (await team.lead.get(address)).status == 404
        assert (await team.lead.post("/api/workflow/dry-run", name="job")).status == 404
        before = await team.clerk.get(address, workflow="false")
        assert (statuses(before["path"]), before["workflow"]) == ({"a": "done", "ask": "waiting"}, None)
        source = workflow_text([first, human("ask", "last", allow_self=True), engine("end", "last")])
        amended = await team.clerk.steer("amend", run["conversation_id"], source=source)
        path = (await team.clerk.get(f"/api/runs/{amended['run_id']}/path"))["path"]
        assert [it["reused"] for it in path["visits"]] == [True, False, False]
        assert statuses((await team.clerk.get(address))["path"])["ask"] == "stopped"


async def test_a_dry_run_asks_for_what_the_stage_needs_and_refuses_what_does_not_fit(rig, api):
    back = {"to": "plan", "gate": False, "when": "it was wrong"}
    rig.workflow(
        stage("plan", "do"),
        stage("do", "audit", back, output={"n": "integer"}, checks=["false"], approve=True),
        engine("review", "audit", reject_to="do", max_rejections=2),
        inputs={"key": {"type": "string", "secret": True}},
    )
    [need] = (await dry(api, "plan"))["needs"]
    assert (need["actions"], list(need["fields"])) == (["pass", "fail_check", "refuse", "fail", "block"], ["n"])
    assert [route["to"] for route in need["routes"]] == ["audit", "plan"]
    bad = await dry(api, "plan", ("do", {"route": "audit", "output": {"n": "many"}}))
    assert (bad.status, list(bad.body["error"]["fields"])) == (400, ["n"])
    assert (await dry(api, "plan", ("do", {"output": {"n": 1}}))).refusal == (409, "bad_route")
    assert (await dry(api, "plan", ("do", {"route": "plan", "action": "refuse"}))).refusal == (409, "no_gate")
    assert (await dry(api, "plan", ("do", {"route": "plan"})))["path"]["stages"]["plan"]["visits"] == 2

    done, rejected = ("do", {"route": "audit", "output": {"n": 1}}), ("audit", {"action": "reject"})
    path = (await dry(api, "plan", done, rejected, done, rejected))["path"]
    assert (path["reason"], statuses(path)["audit"]) == ("rejected", "rejected") and ["audit", "do"] in path["routes"]

    stale = await api.post("/api/workflow/dry-run", name="job", answers=[{"visit": "v1", "stage": "gone"}])
    assert (stale["answered"], stale["needs"][0]["stage"]) == (0, "plan")


async def test_a_dry_run_skips_timers_and_follows_errors(rig, api):
    rig.workflow(
        engine("wait", "night", "fetch", seconds=86400),
        command("fetch", "false", "race", retries=1, idempotent=True, on_error="goto:race"),
        engine("parallel", "race", branches=["ask", "patience"], join="any"),
        human("ask"),
        engine("wait", "patience", seconds=3600),
        budget={"seconds": 60},
        end_conditions="All is well.",
    )
    printed = await dry(api, ("fetch", {"text": '{"ok": true}'}), "ask")
    assert (at(printed["path"], "fetch")[0]["output"], statuses(printed["path"])["patience"]) == (
        {"ok": True},
        "cancelled",
    )
    fails = ("fetch", {"action": "fail", "text": "Down."})
    path = (await dry(api, fails, fails, ("patience", {"action": "elapse"}), "final review"))["path"]
    assert [at(path, "fetch")[0][key] for key in ("status", "error", "errors")] == ["failed", "Down.", 2]
    assert (path["status"], statuses(path)["ask"], path["visits"][-1]["verdict"]) == ("done", "cancelled", "pass")


@pytest.mark.parametrize(("budget", "detail"), [(20, "budget of stage visits (20)"), (10**6, "after 1,000 stage")])
async def test_an_endless_dry_run_is_bounded(rig, api, budget, detail):
    spin = engine("switch", "spin", cases=[{"if": "input.task == ''", "to": "spin"}], default="out")
    rig.workflow(spin, engine("end", "out"), budget={"steps": budget})
    path = (await dry(api))["path"]
    assert path["reason"] == "budget" and detail in path["detail"]
    assert len(path["visits"]) <= paths.MAX_VISITS
    assert len(path["visits"]) + path["omitted"] == path["stages"]["spin"]["visits"] == min(budget, 1000) + 1


async def test_a_dry_run_stands_in_for_evidence_and_reports(rig, api):
    rig.workflow(
        agent("look", "ledger"),
        engine("evidence", "ledger", "write", from_="look"),
        engine("report", "write", "check"),
        engine("report_qa", "check", "end", reject_to="write"),
        engine("end", "end", with_={"gaps": "steps.ledger.output.gaps", "title": "steps.write.output.title"}),
    )
    research = ("look", {"output": {"findings": []}}), ("ledger", {"output": {"gaps": ["No prices."]}})
    writing = "write", ("check", {"action": "reject"}), ("write", {"output": {"title": "Why"}}), "check"
    path = (await dry(api, *research, *writing))["path"]
    assert (path["status"], path["result"]) == ("done", {"gaps": ["No prices."], "title": "Why"})
