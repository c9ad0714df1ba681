import asyncio
import json
import time

import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from handrail.authoring.library import Library
from handrail.base.errors import UsageError
from handrail.base.events import Claimed, Event, ModelUsed, Usage
from handrail.base.requests import Answer, Answered, Request, Requested
from handrail.insight.meter import Meter
from handrail.insight.metrics import DAY, add_up
from handrail.insight.prometheus import exposition
from handrail.run import events as e
from handrail.runtime.commands import Amend, Deactivate, Pass, Resume
from handrail.store.run_index import EVERYONE
from handrail.tracing.tally import RunTally, StageTally, tally
from handrail.workflow.schema import Workflow
from handrail_server.cli.main import app
from tests.support.engine import command, engine
from tests.support.rig import passes, rejects, report, stage, workflow_text
from tests.support.scripted import call, fail
from tests.support.served import served


async def measure(rig, days=7, workflow=None):
    async with rig.open() as handrail:
        return await Meter(handrail.store).measure(EVERYONE, Library(rig.home, rig.workspace), days, workflow)


def parts(ratio):
    return ratio.part, ratio.whole


def added_up(*runs):
    return add_up(runs, 0, DAY, 0, lambda _: {})


def samples(text):
    return {
        (it.name.removeprefix("handrail_"), *(it.labels[name] for name in it.labels if name != "version")): it.value
        for family in text_string_to_metric_families(text)
        for it in family.samples
    }


async def test_three_runs_give_the_figures_that_are_worked_out_here(rig):
    write = stage("write", checks=["test -e out"], review=True, approve=True)
    rig.workflow(command("fetch", "test -e source", "write", idempotent=True), write)
    rig.grant_all = True
    # c1: fetch takes three tries over two resumes; write takes three, for the check and then the reviewer say no.
    writing = report(), call("write_file", path="out", content="x"), report(), report()
    rig.script(*writing, reviewer=[rejects("No."), passes()])
    await rig.start()
    assert (await rig.send(Resume())).status == "failed"
    (rig.workspace / "source").touch()
    assert (await rig.answer(await rig.send(Resume()), approve=True)).status == "done"
    # c2: the model refuses in write. c3: write waits for its sign-off, so none of its tries has ended.
    rig.script(fail(400, "No."))
    assert (await rig.start(conversation="c2")).status == "failed"
    rig.script(report(), reviewer=[passes()])
    assert (await rig.start(conversation="c3")).status == "waiting"

    metrics = await measure(rig)
    total, (version,) = metrics.total, metrics.versions
    assert total.outcomes.model_dump() == {"done": 1, "failed": 1, "stopped": 0, "amended": 0, "live": 1}
    assert (parts(total.completion_rate), total.completion_rate.value) == ((1, 2), 0.5)
    assert parts(total.stage_error_rate) == (2, 5)
    assert parts(total.person_rate) == (2, 3)
    assert parts(total.resume_success) == (1, 2)
    assert parts(total.retry_amplification) == (3 + 3 + 1 + 1 + 1, 5)
    async with rig.open() as handrail:
        assert parts(total.tokens_per_run) == ((await handrail.snapshot("c1")).usage.tokens, 2)
    assert [(it.stage, parts(it.error_rate), it.rejections.check, it.rejections.reviewer) for it in version.stages] == [
        ("fetch", (1, 3), 0, 0),
        ("write", (1, 2), 1, 1),
    ]
    assert (total.rejections, sum(it.done + it.failed + it.live for it in metrics.periods)) == (2, 3)
    scraped = samples(exposition(metrics))
    assert {key: scraped[key] for key in scraped if len(key) == 2 and key[0].endswith("ratio")} == {
        ("completion_ratio", "job"): 1 / 2,
        ("stage_error_ratio", "job"): 2 / 5,
        ("person_needed_ratio", "job"): 2 / 3,
        ("resume_success_ratio", "job"): 1 / 2,
        ("retry_amplification_ratio", "job"): 9 / 5,
    }
    assert scraped["by_stage_rejections", "job", "write", "check"] == scraped["runs", "job", "live"] == 1


async def test_a_revision_counts_under_its_own_version_with_only_its_own_tokens(rig):
    rig.workflow(stage("a", "ask"), engine("human", "ask", "b"), command("b", "false"))
    rig.script(report())
    rig.grant_all = True
    first = await rig.start()
    revised = await rig.send(Amend(edits=({"op": "set_field", "stage": "b", "field": "run", "value": "exit 2"},)))
    await rig.answer(revised, approve=True)
    assert (await rig.send(Pass())).status == "done"
    new, old = (metrics := await measure(rig)).versions
    assert (old.outcomes.amended, old.completion_rate.value, parts(new.completion_rate)) == (1, None, (1, 1))
    assert first.usage.tokens > new.tokens_per_run.value == 0
    assert (parts(new.stage_error_rate), parts(new.retry_amplification)) == ((1, 2), (2, 2))
    assert parts(metrics.total.completion_rate) == (1, 1)


def log(*timed):
    stages = [command("a", "true", "b"), command("b", "true")]
    workflow = Workflow.model_validate({"name": "job", "description": "A job.", "entry": "a", "stages": stages})
    start = e.RunStarted(run_id="r", workflow=workflow, hash="h", origin="", task="", started_by="person", user="u")
    return tally(Event(seq, at, fact) for seq, (at, fact) in enumerate([(0, start), *timed], 1))[0]


A, B = {"run_id": "r", "visit": "v1", "stage": "a"}, {"run_id": "r", "visit": "v2", "stage": "b"}
OPEN_A, OPEN_B = (e.StageOpened(**it, thread="") for it in (A, B))
END_A, END_B = (e.StageFinished(**it, report=e.Report(summary="")) for it in (A, B))
CLAIM, DONE = Claimed(owner="p"), e.RunEnded(run_id="r", status="done")


def asked(name):
    return Requested(key=name, request=Request(id=name, kind="permission", prompt="May it?"), visit="v1")


def test_a_stages_time_leaves_out_people_crashes_and_stops():
    run = log(
        (0, OPEN_A),
        (2, asked("q")),
        (100, Answered(request_id="q", answer=Answer(approve=True))),
        (103, e.EffectStarted(**A, key="k")),
        (500, CLAIM),
        (504, END_A),
        (504, OPEN_B),
        (505, e.RunEnded(run_id="r", status="stopped", reason="paused")),
        (900, e.RunResumed(run_id="r", fresh=True)),
        (906, END_B),
        (906, DONE),
    )
    assert {name: it.seconds for name, it in run.stages.items()} == {"a": [2 + 3 + 4], "b": [1 + 6]}
    assert (run.good_resumes, run.resumes, run.people) == (2, 2, 1)


def test_a_hand_over_is_no_resume_and_yes_is_no_person():
    granted = Answered(request_id="q", answer=Answer(approve=True, by="--yes"))
    run = log((0, OPEN_A), (1, CLAIM), (2, asked("q")), (2, granted), (3, END_A), (3, DONE))
    assert (run.resumes, run.people) == (0, 0)
    crashes = [(1, e.EffectStarted(**A, key="k")), (2, CLAIM), (3, e.EffectStarted(**A, key="k")), (4, CLAIM)]
    run = log((0, OPEN_A), *crashes, (5, e.RunEnded(run_id="r", status="stopped", reason="cancelled")))
    assert (run.good_resumes, run.resumes) == (0, 1)


def test_cost_is_the_mean_of_the_ended_runs_whose_price_is_known():
    def costing(*costs, end=((9, DONE),)):
        return log(*((1, ModelUsed(model="m", usage=Usage(input_tokens=10, cost=it))) for it in costs), *end)

    total = added_up(costing(0.25, 0.5), costing(), costing(8, None), costing(16, end=())).total
    assert (total.cost_per_run.value, total.cost_per_run.whole, parts(total.tokens_per_run)) == (0.375, 2, (40, 3))


@pytest.mark.parametrize(("count", "p95"), [(0, None), (1, 1), (19, 19), (20, 19), (21, 20), (100, 95)])
def test_p95_is_the_nearest_rank(count, p95):
    runs = [RunTally("job", "h", 1, stages={"a": StageTally(seconds=[count - it])}) for it in range(count)]
    assert added_up(*runs).total.p95_stage_seconds == p95


def test_any_name_stays_one_label():
    name = 'a"} 1\nb\\n审'
    metrics = added_up(RunTally(name, "h", 1, "done", stages={name: StageTally(visits=3)}))
    assert samples(exposition(metrics))["by_stage_visits", name, name] == 3


async def test_a_log_is_read_again_only_once_it_has_grown(either_store, rig, monkeypatch):
    rig.workflow(engine("human", "ask"))
    waiting = [await rig.start(conversation=name) for name in ("c1", "c2", "c3")]
    async with rig.open() as handrail:
        read, events, library = [], handrail.store.events, Library(rig.home, rig.workspace)
        monkeypatch.setattr(handrail.store, "events", lambda name: read.append(name) or events(name))

        async def outcomes(meter, days=7, workflow=None):
            read.clear()
            metrics = await meter.measure(None, library, days, workflow)
            return metrics.total.outcomes.model_dump(exclude_defaults=True), sorted(read), metrics.unreadable

        resting, fresh = Meter(handrail.store, slow_seconds=0), Meter(handrail.store, slow_seconds=99)
        monkeypatch.setattr("handrail.insight.meter._REST", 1e9)
        assert await outcomes(resting) == ({"live": 3}, ["c1", "c2", "c3"], 0)
        assert await outcomes(fresh) == ({"live": 3}, [], 0)
        await rig.answer(waiting[0], approve=True)
        assert await outcomes(resting) == ({"live": 3}, [], 0)
        assert await outcomes(fresh) == ({"done": 1, "live": 2}, ["c1"], 0)
        assert await outcomes(fresh, workflow="other\0\ud800") == ({}, [], 0)

        await rig.send(Deactivate(), "c2")
        await handrail.store.db.change("UPDATE events SET checksum = 0 WHERE conversation_id = 'c2' AND seq = 2")
        await handrail.store.catalogue.delete("c3")
        assert await outcomes(fresh) == ({"done": 1}, ["c2"], 1)
        later = time.time() + 2 * DAY
        monkeypatch.setattr("handrail.insight.meter.time.time", lambda: later)
        assert (await outcomes(fresh, days=1), (await outcomes(fresh, days=3))[0]) == (({}, [], 0), {"done": 1})
        monkeypatch.undo()


async def test_a_user_sees_their_own_and_only_the_operator_sees_all(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_METRICS_TOKEN", "for-the-scraper")
    async with served(rig, multi_user=True) as api:
        one, two = [api.with_token(await api.handrail.store.users.add(name)) for name in ("one", "two")]
        for name, user in (("one", one), ("two", two)):
            (folder := rig.home / f"users/{name}/workflows/of-{name}").mkdir(parents=True)
            (folder / "WORKFLOW.md").write_text(workflow_text([engine("human", "ask")], f"of-{name}"))
            await user.until((await user.post("/api/runs", workflow=f"of-{name}"))["conversation_id"])
            assert [it["workflow"] for it in (await user.get("/api/metrics"))["versions"]] == [f"of-{name}"]
        assert (await two.get("/api/metrics", workflow="of-one"))["total"]["runs"] == 0
        for days in ("0", "-1", "367", "nan", "soon"):
            assert "days" in (await one.get("/api/metrics", days=days)).message

        scraper = api.with_token("for-the-scraper")
        answer = await scraper.get("/metrics")
        assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4")
        assert [samples(answer.body)["runs", name, "live"] for name in ("of-one", "of-two")] == [1, 1]
        assert (await one.get("/metrics")).refusal == (403, "forbidden")
        assert (await api.with_token(None).get("/metrics")).status == (await scraper.get("/api/metrics")).status == 401


async def test_a_published_version_goes_by_its_number(rig):
    async with served(rig) as api:
        await api.ask("PUT", "/api/workflows/job", {"source": workflow_text([engine("human", "ask")])})
        assert (await api.post("/api/workflows/job/versions"))["version"] == 1
        await api.until((await api.post("/api/runs", workflow="job"))["conversation_id"])
        assert (await api.get("/api/metrics"))["versions"][0]["version"] == 1
        assert samples((await api.get("/metrics")).body)["runs", "job", "live"] == 1


async def test_the_command_prints_tables_or_json(rig):
    async def printed(*arguments):
        result = await asyncio.to_thread(CliRunner().invoke, app, ["metrics", *arguments], catch_exceptions=False)
        return " ".join(result.output.split())

    assert await printed() == "No run started in the last 7 days. --days looks further back."
    rig.workflow(engine("human", "ask"))
    await rig.answer(await rig.start(), approve=False, text="No.")
    table = await printed("--days", "1")
    assert "1 0% 0% 100% - - 0 $0.0000 1.00" in table and "ask 1 0% - 0 person 1" in table
    assert json.loads(await printed("job", "--json"))["total"]["rejections"] == 1
    with pytest.raises(UsageError, match="--days"):
        await printed("--days", "nan")
