"""Every view of a run gives the same state, outcomes, phases, retries, gate results, times, tokens and stage names."""

import asyncio
import random
from collections import Counter
from contextlib import suppress
from unittest.mock import patch

from typer.testing import CliRunner

from handrail.base.errors import UsageError
from handrail.insight.receipt import receipt_of
from handrail.runtime.commands import GiveFeedback
from handrail.runtime.projection import timestamp
from handrail.tracing.otel.follower import Follower
from handrail_server.cli.main import app
from handrail_server.cli.terminal.console import out
from tests.scenarios.test_arbitrary_engine import SEEDS, play, prepare
from tests.support.served import served
from tests.support.varied_runs import varied_runs

# For each run: its state in words, its retries and rejections, and how each visit of its own stands.
EXPECTED = {
    "gated": [("done", 4, 3, ["Draft it: done", "Pay it: done", "final review: done"])],
    "waiting": [("waiting", 0, 0, ["Draft it: done", "Ask the boss: waiting"])],
    "stopped": [("stopped (cancelled)", 0, 0, ["Draft it: done", "Ask the boss: stopped"])],
    "paused": [("stopped (paused)", 0, 0, ["Draft it: done", "Ask the boss: stopped"])],
    "restarted": [
        ("stopped (cancelled)", 0, 0, ["Draft it: done", "Ask the boss: stopped"]),
        ("stopped (the agent went quiet)", 0, 0, ["Draft it: stopped"]),
    ],
    "refused": [("stopped (rejected)", 0, 1, ["Draft it: done", "Ask the boss: rejected"])],
    "amended": [("amended", 0, 0, ["Draft it: done", "Ask the boss: stopped"]), ("done", 0, 0, ["Ask the boss: done"])],
    "revised": [
        ("amended", 0, 0, ["Draft it: done", "Ask the boss: stopped"]),
        ("done", 0, 0, ["Draft it: done", "Ask the boss: done"]),
        ("done", 0, 0, ["Draft it: done", "Ask the boss: done"]),
    ],
    "failed": [("failed", 1, 0, ["Pay it: failed"])],
    "unchecked": [("failed", 1, 1, ["Draft it: failed"])],
    "passed": [("done", 1, 0, ["Pay it: done"])],
    "resumed": [("done", 1, 0, ["Draft it: done", "Ask the boss: done"])],
    "spent": [("stopped (over budget)", 0, 0, ["Draft it: stopped"])],
    "branched": [
        (
            "done",
            2,
            0,
            ["both: done", "quick: done", "slow: cancelled", "each: done"]
            + ["call: done", "inner › Look it up: done"] * 2,
        )
    ],
}


def tokens(usage):
    return usage["input_tokens"] + usage["output_tokens"]


def label(stage):
    return " › ".join(filter(None, (stage["workflow"], stage["name"])))


async def printed(*arguments):
    # The console takes its width as it is imported.
    with patch.object(out, "_width", 250):
        ran = await asyncio.to_thread(CliRunner().invoke, app, arguments, catch_exceptions=False)
    return [" ".join(line.split()) for line in ran.output.splitlines()]


async def compare(api, row):
    """Holds the JSON of a run's views to each other. Returns its timeline, with each visit's last span."""
    name = row["run_id"]
    snapshot, timeline, taken = [(await api.get(f"/api/runs/{name}{it}")).body for it in ("", "/trace", "/path")]
    figures = (await api.get("/api/metrics/runs", ids=name))["runs"][name]
    log = await api.handrail.store.events(row["conversation_id"])
    receipt = receipt_of(row["conversation_id"], log, name).model_dump(mode="json")

    assert row["state"] == timeline["state"] == receipt["state"]
    for field in ("status", "reason"):
        assert row[field] == snapshot[field] == timeline[field] == receipt[field] == taken["path"][field]
    assert row["started_at"] == receipt["revisions"][-1]["started_at"] and row["ended_at"] == receipt["ended_at"]
    assert snapshot["own_usage"] == timeline["usage"] == receipt["own_usage"]
    assert snapshot["usage"] == timeline["total_usage"] == receipt["usage"]
    calls = [it["usage"] for it in timeline["spans"] if it["kind"] == "model"]
    assert figures["tokens"] == tokens(timeline["usage"]) == sum(map(tokens, calls))
    assert figures["retries"] == timeline["retries"] == receipt["retries"]
    rejections = sum(len(it["refusals"]) for it in timeline["spans"])
    assert rejections == timeline["rejections"] == receipt["rejections"]

    spans = {it["visit"]: it for it in timeline["spans"] if it["kind"] == "visit"}
    rows = {it["visit"]: it for it in receipt["stages"]}
    for visit, span in spans.items():
        assert (label(span), span["state"], span["retries"]) == (label(it := rows[visit]), it["state"], it["retries"])
    for it in taken["path"]["visits"]:
        own = rows[it["id"]]
        assert (label(it), it["status"], it["errors"]) == (label(own), own["state"], len(own["errors"]))
    for it in (*snapshot["history"], *snapshot["active"]):
        assert (label(it), it.get("state", it["status"])) == (label(own := rows[it["visit"]]), own["state"])
    assert (figures["stage"] or {}).get("name") == (snapshot["stage"] or {}).get("name")
    if row["revision"] == 1:
        assert timeline["retries"] == sum(it["retries"] for it in rows.values())
    compare_records(snapshot, timeline, taken["path"], receipt)
    await compare_events(api, timeline, receipt, log)
    return timeline | {"visits": list(spans.values()), "at": figures["stage"]}


def compare_records(snapshot, timeline, path, receipt):
    rows = {it["visit"]: it for it in receipt["stages"]}
    assert snapshot["state"] == path["state"] == receipt["state"]
    assert [it["id"] for it in path["visits"]] == [name for name, it in rows.items() if not it["superseded"]]
    for it in (*snapshot["history"], *snapshot["active"], *path["visits"]):
        own = rows[it.get("visit") or it["id"]]
        assert (it["outcome"], it["retries"]) == (own["outcome"], own["retries"])
        assert it.get("phase", "ended") == own["phase"]
    reused = {it["id"]: it["reused"] for it in path["visits"]}
    assert all(it["reused"] == reused[it["visit"]] for it in snapshot["history"])
    for it in path["visits"]:
        own, verdict = rows[it["id"]], rows[it["id"]]["verdict"]
        assert (it["checks"], it["summary"]) == (own["checks"], own["report"] and own["report"]["summary"])
        assert it["review"] == (verdict["feedback"] if verdict and verdict["passed"] else None)
        assert it["signed_by"] in (None, *own["approvers"])
        assert [one["by"] for one in it["refusals"]] == [one["by"] for one in own["refusals"]]
    for name, own in rows.items():
        if own["revision"] == timeline["revision"]:
            spans = [it for it in timeline["spans"] if it["kind"] == "visit" and it["visit"] == name]
            assert (spans[-1]["outcome"], spans[-1]["by"]) == (own["outcome"], own["overridden_by"])
            assert sum(tokens(it["usage"]) for it in spans if it["usage"]) == tokens(own["usage"])
            assert [by for it in spans for by in it["refusals"]] == [it["by"] for it in own["refusals"]]
            assert timestamp(spans[0]["started_at"]) == own["started_at"]
            if own["state"] == "done" and own["outcome"] == "done":
                assert timestamp(spans[-1]["ended_at"]) == own["ended_at"]


async def compare_events(api, timeline, receipt, log):
    """What the web client is sent, and what a collector of traces is."""
    name, rows = timeline["run_id"], {it["visit"]: it for it in receipt["stages"]}
    poll = await api.get(f"/api/conversations/{timeline['conversation_id']}")
    assert (name in poll["session_data"]["amended"]) == (receipt["state"] == "amended")
    retried = {visit: it["retries"] for visit, it in rows.items() if it["retries"] and not it["superseded"]}
    assert poll["session_data"]["retries"].get(name, {}) == retried
    finished = [it["data"] for it in poll["events"] if it["run_id"] == name and it["data"].get("step") == "finished"]
    assert all(it["outcome"] == rows[it["visit"]]["outcome"] for it in finished)
    traced = [it.attributes for it in Follower("c", 0, content=False).advance(log)]
    own = [it for it in traced if it["handrail.run.id"] == name]
    assert sum(it.get("gen_ai.usage.output_tokens", 0) for it in own) == receipt["own_usage"]["output_tokens"]
    outcomes = {it["handrail.visit.id"]: it["handrail.visit.outcome"] for it in own if it["handrail.kind"] == "visit"}
    assert all(outcomes[it["visit"]] == it["outcome"] for it in finished)


async def compare_all(api):
    """The oldest first. The dashboard must give their sums."""
    rows = (await api.get("/api/runs", limit=1000))["runs"][::-1]
    timelines = [await compare(api, row) for row in rows]
    for version in (await api.get("/api/metrics"))["versions"]:
        own = [it for it in timelines if it["hash"] == version["hash"]]
        outcomes = Counter("live" if it["state"] in ("running", "waiting") else it["state"] for it in own)
        ended = [it for it in own if it["state"] in ("done", "failed", "stopped")]
        assert +Counter(version["outcomes"]) == outcomes
        assert version["tokens_per_run"]["part"] == sum(tokens(it["usage"]) for it in ended)
        assert version["rejections"] == sum(it["rejections"] for it in own)
        tries = version["retry_amplification"]
        assert version["retries"] == tries["part"] - tries["whole"] == sum(it["retries"] for it in own)
        assert set(map(label, version["stages"])) <= {label(visit) for it in own for visit in it["visits"]}
    for state in {it["state"] for it in rows}:
        filtered = await api.get("/api/runs", state=state, limit=1000)
        assert filtered["runs"][::-1] == [it for it in rows if it["state"] == state]
    return timelines


async def test_each_way_that_a_run_can_go_is_told_alike_in_json_the_receipt_and_the_terminal(rig):
    await varied_runs(rig)
    async with served(rig) as api:
        timelines, table = await compare_all(api), await printed("runs")
        digests = {it["conversation_id"]: it for it in (await api.get("/api/conversations"))["conversations"]}
        for name, expected in EXPECTED.items():
            own = [it for it in timelines if it["conversation_id"] == name]
            for run, (state, retries, rejections, visits) in zip(own, expected, strict=True):
                assert (run["retries"], run["rejections"]) == (retries, rejections), name
                assert [f"{label(it)}: {it['state']}" for it in run["visits"]] == visits
                receipt = (await api.get(f"/api/runs/{run['run_id']}/receipt")).body
                spent = f"{tokens(run['usage']):,} tokens"
                if run["parent"]:
                    spent += f" ({tokens(run['total_usage']):,} tokens with earlier revisions)"
                assert receipt.startswith(f"## Receipt of `{name}`: {state}\n") and f"**Spent:** {spent}\n" in receipt
                assert f"**Retries:** {retries}\n- **Rejections:** {rejections}\n" in receipt
                for it in run["visits"]:
                    outcome = "**passed by hand**" if it["by"] else it["state"]
                    assert f"| {it['visit']} | `{label(it)}` | {outcome} " in receipt

            # These show a conversation's latest run.
            status, at = await printed("status", name), label(run["at"]) if run["at"] else None
            assert status[0] == f"{name}: {state} · conversation {name} · {spent}"
            assert all(label(it) in str(status) for it in run["visits"] if it["name"] not in ("slow", "final review"))
            line = " ".join(filter(None, (name, name, f"The task of {name}.", at, state)))
            assert any(it.startswith(f"{line} 2") for it in table), line
            told = await printed("log", name)
            by_hand = sum(it["outcome"] == "overridden" for it in run["visits"])
            assert by_hand == (name == "passed") == str(status).count("(passed by hand)")
            assert sum("passed by hand (" in it for it in told) == by_hand
            assert sum("sent back by" in it for it in told) == sum(it["rejections"] for it in own)
            stops = sum(it.startswith(("Workflow stopped (", "Workflow failed.")) for it in told)
            assert stops == sum(it["resumes"] + (it["state"] in ("stopped", "failed")) for it in own)
            assert (digests[name]["status"], digests[name]["stage_name"]) == (run["status"], at)

        # The check that refused its last report, and the error that failed the run, are in its record.
        unchecked = next(it["run_id"] for it in timelines if it["conversation_id"] == "unchecked")
        [visit] = (await api.get(f"/api/runs/{unchecked}/path"))["path"]["visits"]
        assert ([it["exit_code"] for it in visit["checks"]], visit["errors"], visit["phase"]) == ([1], 1, "working")
        assert "HTTP 400" in visit["error"]
        passed = next(it["run_id"] for it in timelines if it["conversation_id"] == "passed")
        assert (await api.get(f"/api/runs/{passed}/path"))["path"]["stages"]["pay"]["status"] == "overridden"

    gated = await printed("metrics", "gated")
    assert f" {tokens(timelines[0]['usage']):,} - 2.33" in str(gated) and timelines[0]["usage"]["cached_tokens"]
    assert gated[-3].startswith("Draft it 1 0%") and gated[-3].endswith(" 3 check 1, reviewer 1, person 1")
    assert any(it.startswith("inner › Look it up 2 50%") for it in await printed("metrics", "branched"))


async def test_arbitrary_runs_and_their_revisions_are_told_alike(rig, monkeypatch):
    (rig.workspace / "here").touch()
    async with rig.open() as handrail:
        for seed in range(SEEDS * 3 // 10):
            world, name = prepare(rig, monkeypatch, seed), f"seed-{seed}"
            for file, stages in world.graphs.files.items():
                named = [it | {"name": f"Step {it['id']}"} for it in stages]
                rig.workflow(*named, name=file, review_mode="readonly", max_stage_rounds=6, budget={"steps": 40})
            await handrail.create(rig.workspace, name)
            if history := (await play(handrail, world, name)).history:
                visit = random.Random(seed).choice(history).visit
                with suppress(UsageError):
                    await play(handrail, world, name, GiveFeedback(stage=visit, text="Again.", repeat_effects=True))
    async with served(rig) as api:
        timelines = await compare_all(api)
    assert all(any(it[field] for it in timelines) for field in ("retries", "rejections", "resumes", "parent"))
