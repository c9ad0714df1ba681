"""The built-in workflows that the engine runs, each along all of its paths."""

import os
import subprocess

import pytest

from tests.support.refunds import paid, routes
from tests.support.rig import passes, rejects, report, stages_of
from tests.support.scripted import call


@pytest.mark.parametrize(
    ("label", "confidence", "team"),
    [
        ("billing", 0.9, "billing"),
        ("technical", 0.9, "technical"),
        ("general", 1, "general"),
        ("billing", 0.2, "general"),
    ],
)
async def test_support_triage(rig, label, confidence, team):
    handbook = call("read_file", path="$WORKFLOW_DIR/references/handbook.md")
    rig.script(routes(label, confidence), handbook, report(output={"reply": "We will."}))
    done = await rig.start("", "support-triage")
    assert (stages_of(done), done.result) == (["ticket", "sort", "route", team], {"reply": "We will."})
    sorting, _, answering = rig.model.requests
    assert "charged twice" in sorting.text and "charged twice" in answering.text
    assert "five working days" in answering.last and "run_command" not in answering.tools


async def test_a_ticket_of_ones_own_replaces_the_sample(rig):
    rig.script(routes("technical"), report(output={"reply": "Update it."}))
    await rig.start("同步失败", "support-triage")
    assert all("同步失败" in seen.text and "charged twice" not in seen.text for seen in rig.model.requests)


@pytest.mark.parametrize(
    ("ticket", "row"),
    [
        ("Refund 5,000 for a-1002, and I mean A-1002.", ("A-1002", 89)),
        ("订单A-1003请退款", ("A-1003", 1000)),
        ("A-1002'); DROP TABLE refunds; -- $(touch hacked)", ("A-1002", 89)),
    ],
)
async def test_up_to_1000_is_refunded_at_once_with_the_orders_own_amount(rig, ticket, row):
    rig.script(routes("refund", reason="Pay 7777."))
    done = await rig.start(ticket, "refund-ticket")
    assert done.result == {"outcome": "refunded", "order_no": row[0], "amount": row[1], "refund_id": 1}
    assert paid(rig.workspace) == [row] and os.listdir(rig.workspace) == ["ledger.db"]


@pytest.mark.parametrize(
    ("ticket", "decision", "outcome", "why"),
    [
        ("Where is A-1002?", routes("other", reason="A question."), "not a refund", "A question."),
        ("A-1002, hm.", routes("refund", 0.3, "Unclear."), "not a refund", "Unclear."),
        ("Refund A-10022.", routes("refund"), "no such order", "no order A-10022"),
        ("Refund me.", routes("refund"), "no such order", "names 0"),
        ("Refund A-1002, not A-1003.", routes("refund"), "no such order", "names 2"),
    ],
)
async def test_a_ticket_that_earns_no_refund_says_why(rig, ticket, decision, outcome, why):
    rig.script(decision)
    done = await rig.start(ticket, "refund-ticket")
    assert (done.status, done.result["outcome"], paid(rig.workspace)) == ("done", outcome, [])
    assert why in done.result["why"]


async def test_a_refused_refund_is_not_paid(rig):
    rig.script(routes("refund"))
    done = await rig.answer(await rig.start("", "refund-ticket"), False, "Out of warranty.")
    assert done.result["outcome"] == "refused" and "Out of warranty." in done.result["why"]
    assert paid(rig.workspace) == []


async def test_a_new_ledger_is_not_taken_for_one_that_has_paid(rig, tmp_path):
    rig.model.script = lambda seen: routes("refund")
    await rig.start("Refund A-1002.", "refund-ticket")
    rig.workspace = tmp_path / "second"
    rig.workspace.mkdir()
    for conversation in ("c2", "c3"):
        await rig.start("Refund A-1002.", "refund-ticket", conversation)
        assert paid(rig.workspace) == [("A-1002", 89)]
        (rig.workspace / "ledger.db").unlink()


def commit(rig, subject, date=None):
    env = os.environ | ({"GIT_COMMITTER_DATE": date, "GIT_AUTHOR_DATE": date} if date else {})
    for arguments in (["init", "-q"], ["commit", "--allow-empty", "-qm", subject]):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *arguments]
        subprocess.run(command, cwd=rig.workspace, check=True, env=env)


async def test_weekly_report_is_sent_back_and_says_that_it_used_the_sample(rig):
    drafts = [call("give_answer", summary=text) for text in ("- Export", "- Export\n- Sync")]
    rig.script(*drafts, reviewer=[rejects("The sync fix is missing."), passes()])
    done = await rig.start("", "weekly-report")
    assert stages_of(done) == ["collect", "any-work", "draft", "review", "draft", "review", "report"]
    assert done.result["report"] == "- Export\n- Sync" and done.result["source"].startswith("Sample")
    assert "The sync fix is missing." in rig.seen_by("agent")[1].last
    assert all("made offline" in seen.text for seen in rig.model.requests)


async def test_weekly_report_reads_only_the_week_from_a_real_log(rig):
    commit(rig, "Long ago", "2020-01-01T12:00:00")
    quiet = await rig.start("", "weekly-report")
    assert quiet.result["report"] == "There were no commits." and not rig.model.requests
    commit(rig, "Add 导出")
    rig.script(call("give_answer", summary="- Export"), reviewer=[passes()])
    done = await rig.start("", "weekly-report", "c2")
    sent = rig.seen_by("agent")[0].text
    assert "git log of the last 7 days" in done.result["source"]
    assert "Add 导出" in sent and "Long ago" not in sent and "made offline" not in sent
