"""The `report` and `report_qa` stages, after a real researcher and a real `evidence` stage."""

import json

import pytest

from handrail.base.errors import UsageError
from handrail.reports import documents
from handrail.runtime.commands import GiveFeedback
from tests.support.engine import agent, at_work, command, engine, eventually, respond, script, seen_at, steps_of
from tests.support.rig import passes, rejects, report, stages_of, standing
from tests.support.scripted import PROTOCOLS, call, cut_off, fail, say, stall
from tests.support.served import served

FOUND = {"claim": "Sales fell.", "source": "notes.md", "excerpt": "Sales fell 18%", "confidence": 0.9}
GOOD = "# Sales\n\n## Summary\n\nSales fell 18% [E1]."
FALSE = f"{GOOD} It rained [E9]."


@pytest.fixture
async def api(rig):
    async with served(rig) as client:
        yield client


def research(rig, *drafts, write=None, check=None, between=None, after=(), reviewer=(), **fields):
    (rig.workspace / "notes.md").write_text("Sales fell 18% in the north.")
    rig.workflow(
        agent("find", "gather"),
        engine("evidence", "gather", between["id"] if between else "write", from_=["find"]),
        *filter(None, [between]),
        engine("report", "write", "check", **{"spec": {"sections": ["Summary"]}} | (write or {})),
        engine("report_qa", "check", *(it["id"] for it in after), **{"reject_to": "write"} | (check or {})),
        *after,
        **fields,
    )
    find = [call("read_file", path="notes.md"), report("A private remark.", output={"findings": [FOUND]})]
    script(rig, find=find, summary=[say(it) if isinstance(it, str) else it for it in drafts], reviewer=reviewer)


def asked(rig):
    """The writer has no tools, which is how the script knows a summary."""
    return seen_at(rig, "summary")


def stored(rig, name="report.md"):
    (path,) = (rig.home / "runs").glob(f"*/{name}")
    return path.read_text()


async def listed(api, snapshot):
    return (await api.get(f"/api/runs/{snapshot.run_id}/reports"))["reports"]


@pytest.mark.parametrize("rig", PROTOCOLS, indirect=True)
async def test_a_false_citation_is_sent_back_and_only_the_pass_lifts_the_draft_mark(rig):
    marked = []
    research(rig, FALSE, lambda seen: marked.append("DRAFT" in stored(rig)) or say(GOOD))
    done = await rig.start()
    assert done.status == "done" and stages_of(done)[2:] == ["write", "check", "write", "check"]
    first, second = asked(rig)
    assert "citation to nothing" not in first.text
    assert "[E9] is a citation to nothing" in second.text and "It rained" in second.text
    assert marked == [True] and "DRAFT" not in stored(rig) and "notes.md (verified)" in stored(rig)


async def test_the_writer_gets_the_evidence_and_the_form_but_no_chat_and_no_tools(rig):
    form = engine("human", "ask", "write", form={"budget": "string"})
    research(rig, f"```markdown\n{GOOD}\n\nThe budget is 5,000.【e1】\n```", between=form)
    await rig.send("My cat is called Biscuit.")
    done = await respond(rig, await rig.start("Explain the fall."), "ask", approve=True, fields={"budget": "5000"})
    (seen,) = asked(rig)
    assert all(text in seen.text for text in ("Explain the fall.", "Sales fell 18%", "5000", "Summary"))
    assert not seen.tools and "Biscuit" not in seen.text and "A private remark" not in seen.text
    (written,) = [step["output"] for step in await steps_of(rig, "finished") if step["stage"] == "write"]
    text = "## Summary\n\nSales fell 18% [E1].\n\nThe budget is 5,000.[E1]"
    assert done.status == "done" and written == {
        "title": "Sales",
        "text": text,
        "cited": ["E1"],
        "files": ["report.md"],
    }


async def test_with_replaces_the_material_and_can_make_up_no_evidence(rig, api):
    forged = {"items": [{"id": "E9", "claim": "It rained.", "source": "sky", "verified": True}]}
    write, inputs = {"with_": {"items": "input.items"}}, {"items": "list"}
    research(rig, FALSE, FALSE, FALSE, write=write, check={"max_rejections": 2}, inputs=inputs)
    done = await rig.start(inputs=forged)
    assert standing(done) == ("stopped", "rejected", "check") and len(asked(rig)) == 2
    assert "It rained." in asked(rig)[0].text and "notes.md" not in asked(rig)[0].text
    (shown,) = await listed(api, done)
    assert shown["draft"] and shown["problems"] == ["[E9] is a citation to nothing: the evidence has no such item."]
    assert [item["id"] for item in shown["items"]] == ["E1"] and "sky" not in stored(rig)
    by_hand = await rig.send("/workflow pass")
    assert by_hand.status == "done" and (await listed(api, done))[0]["draft"] and "DRAFT" in stored(rig)


async def test_the_reviewer_sees_only_what_passed_the_rules(rig, api):
    verdicts = [rejects("Too terse."), passes()]
    research(rig, FALSE, GOOD, f"{GOOD} Alas.", check={"review_prompt": "Is it full?"}, reviewer=verdicts)
    done = await rig.start()
    first, second = seen_at(rig, "reviewer")
    assert all(text in first.text for text in ("Is it full?", "Sales fell 18% [E1].", "notes.md"))
    assert "Too terse." in asked(rig)[2].text and "Alas." in second.text
    (shown,) = await listed(api, done)
    assert (shown["draft"], shown["problems"], shown["files"]) == (False, [], [{"name": "report.md", "format": "md"}])
    assert shown["text"].endswith("Alas.") and shown["items"][0]["verified"]


async def test_a_reviewers_outage_is_no_pass(rig):
    research(rig, GOOD, check={"review_prompt": "Is it full?"}, reviewer=[fail(400, "Down.")])
    assert standing(await rig.start()) == ("failed", "error", "check") and "DRAFT" in stored(rig)


async def test_a_later_check_that_fails_puts_the_mark_back(rig, api):
    research(rig, GOOD, after=[engine("report_qa", "legal", rules={"forbidden": ["fell"]})])
    done = await rig.start()
    assert standing(done) == ("stopped", "rejected", "legal")
    assert (await listed(api, done))[0]["draft"] and "DRAFT" in stored(rig)


async def test_a_writer_with_nothing_to_say_fails_and_can_be_resumed(rig):
    research(rig, "# Sales", "# Sales", "# Sales", GOOD)
    failed = await rig.start()
    assert standing(failed) == ("failed", "error", "write") and "no report in 3 replies" in failed.detail
    assert (await rig.send("/workflow resume")).status == "done"


async def test_the_writer_carries_on_after_a_crash_and_counts_towards_the_budget(rig):
    research(rig, stall(say(GOOD)), GOOD)
    async with at_work(rig):
        await eventually(lambda: asked(rig))
    done = await rig.send(None)
    first, second = asked(rig)
    assert done.status == "done" and first.text == second.text
    spent = [event.data["input_tokens"] + event.data["output_tokens"] for event in await rig.events("usage")]
    assert len(spent) == 3 and done.usage.tokens == sum(spent)
    research(rig, FALSE, GOOD, budget={"tokens": sum(spent[:2]) + spent[2] // 2})
    assert standing(await rig.start(conversation="c2")) == ("stopped", "budget", "write") and len(asked(rig)) == 3


async def test_the_report_streams_and_a_stop_stores_none_of_it(rig, api):
    research(rig, stall(say(half := f"{GOOD} Half a")), GOOD)
    name = (await api.post("/api/runs", workflow="job", task="Do it."))["conversation_id"]
    poll = await api.until(name, lambda poll: half in poll["drafts"].values())
    assert [thread.split(":")[:2] for thread in poll["drafts"]] == [["agent", "write"]]
    stopped = await api.post(f"/api/conversations/{name}/stop")
    assert stopped["reason"] == "paused" and not (await api.until(name))["drafts"]
    assert not list(rig.home.glob("runs/*/report*"))
    await api.steer("resume", name)
    await api.until(name, lambda poll: poll["session_data"]["workflow"]["status"] == "done")
    assert asked(rig)[0].text == asked(rig)[1].text and "Half a" not in stored(rig)


async def test_a_writer_that_runs_out_of_time_leaves_no_file(rig):
    research(rig, stall(say(GOOD)), write={"timeout": 0.1})
    failed = await rig.start()
    assert standing(failed) == ("failed", "error", "write") and "timeout" in failed.detail
    assert not list(rig.home.glob("runs/*/report*"))


async def test_a_link_under_the_reports_name_is_replaced(rig):
    (kept := rig.workspace / "kept").write_text("Mine.")
    research(rig, GOOD, between=command("plant", f'ln -s {kept} "$RUN_DIR/report.md"', "write"))
    assert (await rig.start()).status == "done"
    assert kept.read_text() == "Mine." and "Sales fell" in stored(rig)


async def test_reports_side_by_side_are_each_checked_and_stored(rig, api):
    rig.workflow(
        engine("loop", "each", body="write", for_each="['pears', 'plums']", max_concurrency=2),
        engine("report", "write", "check", spec={"citations": False}, with_={"fruit": "item"}),
        engine("report_qa", "check", rules={"forbidden": ["rotten"]}, reject_to="write"),
    )

    def write(seen):
        return say("Fine pears." if "pears" in seen.text else "Plums." if "forbidden" in seen.text else "Rotten.")

    rig.model.script = write
    shown = await listed(api, await rig.start())
    assert {(it["text"], it["draft"]) for it in shown} == {("Fine pears.", False), ("Plums.", False)}
    assert all(it["text"] in stored(rig, it["files"][0]["name"]) for it in shown)


async def test_a_format_that_cannot_be_built_is_refused_before_any_work(rig, monkeypatch):
    monkeypatch.setattr(documents, "find_spec", lambda name: None)
    research(rig, GOOD, write={"spec": {"formats": ["md", "pdf"]}})
    with pytest.raises(UsageError, match="`reports` extra"):
        await rig.start()
    assert not rig.model.requests


@pytest.mark.parametrize("rig", PROTOCOLS, indirect=True)
async def test_a_report_that_the_token_limit_cut_off_is_never_taken(rig):
    research(rig, cut_off(say(f"{GOOD} And it goes on and on and on and on and on and on.")), GOOD)
    assert (await rig.start()).status == "done" and len(asked(rig)) == 2 and "And it" not in stored(rig)


@pytest.mark.parametrize("body", ["inner", "call"])
async def test_the_writer_gets_the_evidence_of_every_item_however_deep(rig, body):
    finds = 'read x; case "$x" in *north*) x=north;; *) x=south;; esac; '
    finds += """printf '{"findings": [{"claim": "Up in the %s.", "source": "s", "excerpt": "%s"}]}' $x $x"""
    gather = engine("evidence", "gather", from_=["find"])
    find = command("find", finds, "gather", with_={"x": "input.x"})
    rig.workflow(find, gather, name="region", inputs={"x": "string"})
    within = {
        "call": [engine("workflow", "call", workflow="region", with_={"x": "item"})],
        "inner": [
            engine("loop", "inner", for_each="[item]", body="find"),
            command("find", finds, "gather", with_={"x": "item"}),
            gather,
        ],
    }[body]
    each = engine("loop", "each", "write", for_each="['north', 'south']", body=body)
    rig.workflow(each, *within, engine("report", "write"))
    script(rig, summary=[say(GOOD)])
    assert (await rig.start()).status == "done"
    assert "Up in the north." in asked(rig)[0].text and "Up in the south." in asked(rig)[0].text


async def test_the_reviewer_of_a_report_is_told_of_feedback_on_it(rig):
    research(rig, GOOD, GOOD, check={"review_prompt": "Is it fair?"}, reviewer=[passes(), passes()])
    await rig.start()
    assert (await rig.send(GiveFeedback(stage="write", text="Drop the names."))).status == "done"
    assert "Drop the names." in seen_at(rig, "reviewer")[1].text


async def test_a_writer_that_repeats_a_call_stops_the_run_with_the_cause(rig):
    research(rig, *[call("list_files")] * 10, write={"retries": 2})
    stopped = await rig.start()
    assert standing(stopped) == ("stopped", "max_rounds", "write") and "kept calling list_files" in stopped.detail


async def test_a_figure_that_a_command_stage_worked_out_needs_no_excerpt(rig):
    found = json.dumps({"sums": [{"claim": "The median order was $27."}]})
    rig.workflow(
        command("count", f"echo '{found}'", "gather"),
        engine("evidence", "gather", "write", from_=["count"]),
        engine("report", "write", "check"),
        engine("report_qa", "check"),
    )
    script(rig, summary=[say("# Orders\n\nThe median was $27 [E1].")])
    assert (await rig.start()).status == "done" and "DRAFT" not in stored(rig)


WRONG = f"{GOOD} Returns rose 45% [E1]."


@pytest.mark.parametrize("said", [{"text": "45% is wrong"}, {"text": "Check this.", "passage": "Returns rose 45%"}])
async def test_objecting_to_a_figure_does_not_make_it_pass(rig, api, said):
    research(rig, WRONG, WRONG, check={"max_rejections": 1})
    await rig.start()
    again = await rig.send(GiveFeedback(stage="write", **said))
    (shown,) = await listed(api, again)
    assert standing(again) == ("stopped", "rejected", "check") and shown["draft"]
    assert shown["refused_figures"] == ["45%"]
    for name in ("report.md", "report-r2.md"):
        assert "DRAFT" in stored(rig, name) and "The figure 45% is in no item" in stored(rig, name)


@pytest.mark.parametrize("source", ["steps.check.summary", "steps.write.output.text", "vars.notes"])
async def test_neither_a_complaint_nor_an_earlier_draft_backs_a_figure(rig, source):
    write = {"spec": {"citations": False}, "with_": {"notes": f"{source} | default('')"}}
    keep = engine("set", "keep", "write", vars={"notes": "steps.check.summary | default('')"})
    research(rig, WRONG, WRONG, write=write, between=keep, check={"reject_to": "keep", "max_rejections": 2})
    assert standing(await rig.start()) == ("stopped", "rejected", "check") and len(asked(rig)) == 2


@pytest.mark.parametrize(
    ("second", "draft", "status"),
    [("45% is wrong", WRONG, "stopped"), ("45% is wrong, it is 12%.", WRONG.replace("45", "12"), "done")],
)
async def test_a_form_that_quotes_the_draft_backs_only_what_is_new_in_it(rig, second, draft, status):
    form, budget = engine("human", "ask", "write", form={"notes": "string"}), " The budget is 5,000."
    research(rig, WRONG + budget, draft + budget, between=form, check={"reject_to": "ask", "max_rejections": 2})
    waiting = await rig.answer(await rig.start(), fields={"notes": "We have 5000."})
    assert (await rig.answer(waiting, fields={"notes": f"We have 5000. {second}"})).status == status
