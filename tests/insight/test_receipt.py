"""`handrail log --audit`."""

import json
import re
import sqlite3
from contextlib import closing

import pytest
from markdown_it import MarkdownIt

from handrail.base.errors import NotFoundError, UsageError
from handrail.insight.receipt import receipt_of
from handrail.insight.receipt_text import receipt_as_markdown
from handrail_server.cli.commands.status import log
from tests.store.test_golden import GOLDEN
from tests.support.engine import command, engine
from tests.support.rig import passes, rejects, report, stage
from tests.support.served import served

HOSTILE = "EVIL ``` `\n````\n# EVIL | \\| <img src=EVIL> ![EVIL](x) @EVIL Closes #1 EVIL\x1b[2J\u202e\r~~~\n| EVIL `"


async def receipt(rig, run=None):
    async with rig.open() as handrail:
        return receipt_of("c1", await handrail.store.events("c1"), run)


def stored(rig, name):
    with closing(sqlite3.connect(rig.home / "handrail.db")) as db:
        db.executescript((GOLDEN[0].with_name(name) / "database.sql").read_text("utf-8"))


async def test_it_tells_what_let_each_stage_through_and_hostile_text_stays_text(rig):
    rig.workflow(stage("a", "b", checks=["true"], review=True, approve=True), stage("b", approve=True))
    rig.script(report("First."), report(HOSTILE), report("Last."), reviewer=[rejects(HOSTILE), passes(HOSTILE)])
    await rig.answer(await rig.start(HOSTILE), True, HOSTILE, user=HOSTILE)
    assert (await receipt(rig)).stages[1].status == "unfinished"
    await rig.send("/workflow pass")
    found = await receipt(rig)
    first, second = found.stages
    assert (found.status, found.task) == ("done", HOSTILE) and (rig.home / "pins" / found.hash).is_dir()
    assert (first.report.summary, [it.exit_code for it in first.checks], first.approvers) == (HOSTILE, [0], (HOSTILE,))
    assert (first.verdict.passed, first.verdict.model, first.overridden_by) == (True, found.models[0], None)
    assert [(it.by, it.report.summary) for it in first.refusals] == [("reviewer", "First.")]
    assert (second.approvers, second.overridden_by) == ((), "user")

    text = receipt_as_markdown(found)
    assert found.hash in text and "**Overrides:** `b` by `user`" in text and not {"\x1b", "\u202e", "\r"} & set(text)
    blocks = MarkdownIt().enable("table").parse(text)
    tokens = [token for block in blocks for token in (block.children or [block])]
    assert {token.type for token in tokens if "EVIL" in token.content} == {"fence", "code_inline"}
    assert [[block.type for block in blocks].count(kind) for kind in ("heading_open", "td_open")] == [3, 16]


async def test_a_long_run_fits_a_pull_request_and_says_what_is_left_out(rig):
    rig.workflow(engine("human", "a"))
    await rig.answer(await rig.start(), True)
    found = await receipt(rig)
    overridden = found.stages[0].model_copy(update={"overridden_by": "ann"})
    text = receipt_as_markdown(found.model_copy(update={"stages": (*found.stages * 2000, overridden)}))
    assert len(text) < 65_536 and "more visits are left out" in text and "**Overrides:** `a` by `ann`" in text


async def test_feedback_marks_what_it_replaced_and_leaves_the_earlier_receipt_alone(rig):
    stored(rig, "4")
    latest = await receipt(rig)
    assert [(it.revision, it.superseded) for it in latest.stages] == [(1, True), (2, False)]
    assert latest.revisions[1].feedback.text in receipt_as_markdown(latest)
    assert [it.superseded for it in (await receipt(rig, latest.revisions[0].run_id)).stages] == [False]


def test_the_command_takes_a_conversation_or_a_run(rig, capsys):
    stored(rig, "3")
    log("c1", audit=True, as_json=True)
    first, amended = json.loads(capsys.readouterr().out)["revisions"]
    log("c1", audit=True)
    assert f"from `{first['hash']}` to `{amended['hash']}`" in capsys.readouterr().out
    log(first["run_id"], audit=True)
    assert "`second`: amended" in capsys.readouterr().out
    with pytest.raises(NotFoundError, match="no conversation 'c2'"):
        log("c2", audit=True)
    with pytest.raises(UsageError, match="--follow"):
        log("c1", audit=True, follow=True)
    with pytest.raises(NotFoundError, match="has no run"):
        receipt_of("c1", [])


async def test_a_visit_that_was_refused_and_resumed_keeps_only_its_last_approver(rig):
    rig.workflow(engine("human", "a"))
    await rig.answer(await rig.start(), False, "Not yet.", user="ann")
    await rig.answer(await rig.send("/workflow resume"), True, user="bob")
    found = await receipt(rig)
    [visit] = found.stages
    assert (visit.approvers, [it.reason for it in found.halts]) == (("bob",), ["rejected"])
    assert [(it.by, it.approved) for it in visit.decisions] == [("ann", False), ("bob", True)]


async def test_a_decision_says_what_it_was_about(rig):
    rig.workflow(engine("human", "a", prompt="Refund it?", with_={"amount": "1299"}))
    await rig.answer(await rig.start(), True, "Checked.", user="ann")
    text = receipt_as_markdown(await receipt(rig))
    shown, wrote = text.partition("**They were shown**")[2].split("**They wrote**")
    assert '"amount": 1299' in shown and "Checked." in wrote


async def test_a_command_that_printed_nothing_shows_no_output(rig):
    rig.workflow(command("quiet", "true", "loud"), command("loud", "echo Hello"))
    await rig.start()
    async with served(rig) as api:
        export = (await api.get("/api/conversations/c1/export")).body
    for text in (receipt_as_markdown(await receipt(rig)), export):
        assert re.findall(r'"text": "(.*)"', text) == ["Hello"]


async def test_it_names_who_approved_in_advance_and_an_approval_that_one_item_skipped(rig):
    each = engine("loop", "each", for_each="[1, 2]", body="allow")
    rig.workflow(each, engine("human", "allow", if_="item == 2"))
    await rig.start(approved=("allow",))
    found = await receipt(rig)
    assert (found.stages[-1].approvers, found.skipped) == (("user, in advance",), ("allow",))
