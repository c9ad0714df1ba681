"""Spans, from the logs of real runs."""

import sqlite3
from contextlib import closing

import pytest

from handrail.base.events import Event, Usage
from handrail.tracing.timeline import timelines
from tests.store.test_golden import GOLDEN
from tests.support.engine import engine
from tests.support.rig import passes, rejects, report, stage
from tests.support.scripted import call
from tests.support.served import served


async def log_of(rig):
    async with rig.open() as handrail:
        return await handrail.store.events("c1"), (await handrail.read("c1")).runs


def outline(timeline, *kinds):
    names = {span.id: span.name for span in timeline.spans}
    return [(names.get(it.parent), it.name, it.status) for it in timeline.spans if it.kind in kinds]


async def test_a_gate_is_shown_step_by_step_and_each_span_has_its_own_time(rig):
    rig.workflow(stage("a", checks=["true"], review=True, approve=True) | {"name": "A"})
    rig.script(call("read_file", path="missing"), report(), report(), reviewer=[rejects("No."), passes()])
    waiting = await rig.start()
    [before] = timelines("c1", (await log_of(rig))[0]).values()
    assert (before.status, before.ended_at, outline(before, "wait")) == ("waiting", None, [("A", "approval", "open")])

    done = await rig.answer(waiting, True, user="ann")
    events = [Event(it.seq, float(it.seq), it.fact) for it in (await log_of(rig))[0]]
    [timeline] = timelines("c1", events).values()
    assert outline(timeline, "visit", "check", "review", "wait") == [
        (None, "A", "done"),
        ("A", "true", "done"),
        ("A", "final-review", "rejected"),
        ("A", "true", "done"),
        ("A", "final-review", "done"),
        ("A", "approval", "done"),
    ]
    assert [it for it in outline(timeline, "tool") if it[0] == "A"] == [
        ("A", "read_file", "error"),
        ("A", "report_workflow_stage", "rejected"),
        ("A", "report_workflow_stage", "done"),
    ]
    assert [it[0] for it in outline(timeline, "model")] == ["A", "A", "final-review", "A", "final-review", None]
    assert (timeline.usage, timeline.spans[0].refusals) == (done.usage, ("reviewer",))
    assert next(it.by for it in timeline.spans if it.kind == "wait") == "ann"

    def bounds(kind):
        ends = [(it.started_at, it.ended_at) for it in timeline.spans if it.kind == kind]
        return [tuple(events[int(at) - 1].fact.TYPE for at in pair) for pair in ends]

    assert bounds("model")[1] == ("call_finished", "model_used")
    assert bounds("check") == [("report_made", "check_ran")] * 2
    assert bounds("wait") == [("requested", "answered")]


@pytest.mark.parametrize("folder", GOLDEN, ids=lambda folder: folder.name)
async def test_the_spans_of_a_stored_log_add_up_at_every_point_of_it(rig, folder):
    with closing(sqlite3.connect(rig.home / "handrail.db")) as db:
        db.executescript((folder / "database.sql").read_text("utf-8"))
    events, runs = await log_of(rig)
    for cut in range(len(events) + 1):
        for timeline in (found := timelines("c1", events[:cut])).values():
            seen = {None}
            for span in timeline.spans:
                assert span.parent in seen and (span.status == "open") == (span.ended_at is None)
                assert timeline.started_at <= span.started_at <= (span.ended_at or span.started_at)
                seen.add(span.id)
    for name, timeline in found.items():
        inherited = runs.all[timeline.parent].spent.usage.tokens if timeline.parent else 0
        called = sum((it.usage for it in timeline.spans if it.kind == "model"), Usage())
        assert called.tokens == timeline.usage.tokens == runs.all[name].spent.usage.tokens - inherited
        assert timeline.ended_at is None or all(it.status != "open" for it in timeline.spans)


async def test_a_retry_and_a_resume_each_begin_a_span(rig):
    rig.grant_all = True
    rig.workflow(engine("command", "a", run="test -e ready", retries=1, idempotent=True))
    failed = await rig.start()
    [timeline] = timelines("c1", (await log_of(rig))[0]).values()
    assert (timeline.status, timeline.detail) == ("failed", failed.detail) and "exited with 1" in failed.detail
    (rig.workspace / "ready").touch()
    await rig.send("/workflow resume")
    [timeline] = timelines("c1", (await log_of(rig))[0]).values()
    visits = [it for it in timeline.spans if it.kind == "visit"]
    assert [(it.attempt, it.status) for it in visits] == [(1, "error"), (2, "error"), (3, "done")]
    waits = [it for it in timeline.spans if it.name in ("retry", "resume")]
    assert [(it.name, it.started_at, it.ended_at) for it in waits] == [
        ("retry", visits[0].ended_at, visits[1].started_at),
        ("resume", visits[1].ended_at, visits[2].started_at),
    ]
    assert timeline.resumes == 1


async def test_the_routes(rig):
    rig.workflow(engine("human", "a"))
    waiting = await rig.start()
    async with served(rig) as api:
        first = await api.get(path := f"/api/runs/{waiting.run_id}/trace")
        tag = {"If-None-Match": first.headers["ETag"]}
        assert (first["status"], (await api.get(path, tag)).status) == ("waiting", 304)
        await api.post(f"/api/requests/{waiting.requests[0].id}", approve=True)
        await api.settled("c1")
        assert [it["status"] for it in (await api.get(path, tag))["spans"]] == ["done", "done"]
        assert "| v1 | `a` | done |  |  | `owner` |" in (await api.get(f"/api/runs/{waiting.run_id}/receipt")).body
        assert (await api.get("/api/runs/nothing/trace")).refusal == (404, "not_found")
