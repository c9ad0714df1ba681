"""Stages that the engine does, as the transcript and the stepper show them."""

import threading

from playwright.sync_api import expect

from tests.browser.steps import HOSTILE, bar, enter, held, press, progress, unfold
from tests.support.engine import agent, command, engine, routes, script, until_file
from tests.support.rig import passes, rejects, report, stage
from tests.support.scripted import call, calls, fail, say, stall

PHONE = {"width": 390, "height": 780}
ROUTER = {"template": "router", "labels": {"billing": "Money.", "other": "The rest."}}


def worker(page, name):
    return page.get_by_role("group", name=name, exact=True)


def line(page, text):
    return page.get_by_role("log").locator("summary", has_text=text)


def test_workers_stream_side_by_side_and_the_stop_button_stops_them(rig, page, axe):
    (rig.workspace / "prices.txt").write_text("Rye is up.")
    rig.workflow(
        engine("parallel", "research", "write", branches=["prices", "weather", "soil"]),
        agent("prices", agent="analyst"),
        agent("weather", agent="forecaster"),
        agent("soil"),
        agent("write", agent="writer", isolate_messages=False),
        agents={name: {"instructions": f"You are the {name}."} for name in ("analyst", "forecaster", "writer")},
    )
    reading = calls(say("I will read the prices."), call("read_file", path="prices.txt"))
    script(
        rig,
        prices=[reading, stall(say("Rye seems to be")), report("Rye is **up**.")],
        weather=[stall(say("Clouds are gathering")), report("Rain on Monday.")],
        soil=[report("The soil is dry.")],
        write=[report("Sow rye on Monday.")],
    )
    enter(page, "/workflow job Plan the sowing.")
    analyst, forecaster = worker(page, "analyst"), worker(page, "forecaster")
    expect(analyst).to_contain_text("Rye seems to be")
    expect(forecaster).to_contain_text("Clouds are gathering")
    expect(worker(page, "soil")).to_contain_text("The soil is dry.")
    expect(analyst).not_to_contain_text("Clouds")
    expect(line(page, "research")).to_contain_text("2 running · 1 done")
    left, right = analyst.bounding_box(), forecaster.bounding_box()
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] <= right["x"]
    for name in ("prices", "weather"):
        expect(bar(page).get_by_text(name)).to_be_visible()
    unfold(analyst, "read_file")
    expect(analyst).to_contain_text("Rye is up.")
    axe(page)

    page.set_viewport_size(PHONE)
    upper, lower = analyst.bounding_box(), forecaster.bounding_box()
    assert upper["x"] == lower["x"]
    assert upper["y"] + upper["height"] <= lower["y"]
    assert upper["x"] + upper["width"] <= PHONE["width"]
    page.get_by_role("button", name="Stop").click()
    expect(progress(page)).to_contain_text("Paused")
    expect(forecaster).to_contain_text("Stopped")
    expect(page.locator(".spinner")).to_have_count(0)

    press(progress(page), "Resume")
    expect(bar(page)).to_contain_text("Done")
    expect(analyst.locator("strong", has_text="up")).to_be_visible()
    expect(forecaster).to_contain_text("Rain on Monday.")
    expect(worker(page, "writer")).to_contain_text("Sow rye on Monday.")
    expect(page.get_by_role("log").get_by_text("Sow rye on Monday.")).to_have_count(1)
    expect(page.locator(".spinner")).to_have_count(0)


def test_a_decision_a_retry_a_skip_a_reused_effect_and_the_result(rig, page, axe):
    order = {"order": "'A-17'"}
    rig.workflow(
        agent("sort", "choose", agent="triage"),
        engine(
            "switch", "choose", cases=[{"if": "steps.sort.output.label == 'billing'", "to": "look"}], default="over"
        ),
        command("look", "test -e seen || { touch seen; echo Busy; exit 3; }", "thank", idempotent=True, retries=1),
        command("thank", "true", "pay", if_="false"),
        command("pay", """echo '{"paid": 1299}'""", "over", with_=order, idempotency_key="'A-17'"),
        engine("end", "over", with_={"refunded": "steps.pay.output.paid | default(0)"}),
        agents={"triage": ROUTER},
    )
    script(rig, sort=[routes("billing", 0.92, "It asks for a refund.")] * 2)
    page.locator("#composer").fill("/workflow job")
    preview = page.get_by_role("group", name="job").get_by_role("listitem")
    expect(preview.locator(".badge")).to_have_text(["agent", "switch", "command", "command", "command", "end"])
    axe(page)
    enter(page, "/workflow job Refund me.")
    expect(bar(page)).to_contain_text("Done")
    for text in ("billing", "92% confident", "It asks for a refund.", "→ look"):
        expect(worker(page, "triage")).to_contain_text(text)
    expect(page.get_by_text("__set_router_state__")).to_have_count(0)
    expect(line(page, "thank")).to_contain_text("Skipped")
    unfold(page, "On try 2")
    expect(page.get_by_role("log").locator(".note")).to_contain_text("exited with 3.\nBusy")
    unfold(page, "paid")
    expect(page.get_by_role("log").locator("dl")).to_have_text(["orderA-17", "paid1299", "refunded1299"])
    bar(page).click()
    expect(progress(page).locator("dl")).to_have_text("refunded1299")
    axe(page)

    bar(page).click()
    enter(page, "/workflow job Refund me again.")
    expect(line(page, "Reused")).to_contain_text("pay")


def test_a_failed_branch_says_so_while_the_others_run_and_after(rig, page, axe):
    rig.workflow(
        engine("parallel", "race", "both", branches=["broken", "quick", "slow"], join="any"),
        command("broken", "echo No route; exit 1"),
        command("quick", until_file("go")),
        command("slow", until_file("never")),
        engine("parallel", "both", branches=["fine", "lost"]),
        command("fine", "true"),
        agent("lost"),
    )
    script(rig, lost=[fail(400, "The model refuses."), report("Found.")])
    enter(page, "/workflow job Race.")
    expect(bar(page)).to_contain_text("1 failed")
    expect(bar(page)).to_contain_text("Running")
    bar(page).click()
    stages = progress(page).get_by_role("listitem")
    expect(stages.filter(has_text="broken")).to_contain_text("No route")
    expect(progress(page).locator("[aria-current=step] .spinner")).to_have_count(3)
    axe(page)

    (rig.workspace / "go").touch()
    expect(bar(page).get_by_text("Failed", exact=True)).to_be_visible()
    expect(line(page, "race")).to_contain_text("1 done · 1 failed · 1 cancelled")
    expect(stages.filter(has_text="broken")).to_contain_text("Failed")
    expect(stages.filter(has_text="slow")).to_contain_text("Cancelled")
    expect(worker(page, "lost")).to_contain_text("The model refuses")
    expect(page.locator(".spinner")).to_have_count(0)
    axe(page)
    press(progress(page), "Resume")
    expect(worker(page, "lost")).to_contain_text("Found.")
    expect(bar(page)).to_contain_text("Done")


def test_a_wait_shows_its_time_and_can_be_stopped(rig, page, axe):
    rig.workflow(engine("wait", "rest", "after", seconds=3 * 24 * 3600), command("after", "true"))
    enter(page, "/workflow job Rest.")
    day = page.evaluate("new Date(Date.now() + 3 * 864e5).toLocaleDateString('en', {month: 'short', day: 'numeric'})")
    expect(bar(page)).to_contain_text(f"Waiting until {day},")
    expect(line(page, "rest")).to_contain_text("Waiting")
    expect(page.locator(".spinner")).to_have_count(0)
    expect(page.get_by_text("cut short")).to_have_count(0)
    bar(page).click()
    axe(page)
    press(progress(page), "Stop run")
    expect(progress(page)).to_contain_text("Cancelled")


def test_an_amendment_is_told_and_a_visit_lasts_through_it(rig, server, page, axe):
    rig.workflow(
        engine("set", "begin", "fork", vars={"limit": "1"}),
        engine("parallel", "fork", "over", branches=["ask", "note"]),
        engine("human", "ask"),
        command("note", "true"),
        engine("end", "over", with_={"limit": "vars.limit"}),
    )
    enter(page, "/workflow job Go.")
    expect(bar(page)).to_contain_text("Waiting for you")
    edit = {"op": "set_variable", "name": "limit", "value": 5}
    amendment = {"conversation_id": page.url.rpartition("/")[2], "edits": [edit]}
    owner = {"Authorization": f"Bearer {server.token}"}
    assert page.request.post(f"{server.url}/api/workflow/amend", data=amendment, headers=owner).ok
    expect(bar(page)).to_contain_text("Revision 2")
    expect(line(page, "Revision 2")).to_contain_text("Amended by")
    expect(page.get_by_role("log")).not_to_contain_text("Cancelled")
    unfold(page, "Revision 2")
    expect(page.get_by_role("log").locator("dl")).to_have_text("limit5")
    axe(page)
    press(page, "Approve")
    expect(bar(page)).to_contain_text("Done")
    expect(line(page, "fork")).to_contain_text("2 done")
    expect(page.get_by_text("Started the workflow")).to_have_count(1)


def test_the_refund_example_in_chinese(rig, server, visit, axe):
    script(rig, classify=[routes("refund", 0.97, "顾客要求退款。")])
    page = visit(server, locale="zh-CN")
    enter(page, "/workflow refund-ticket The laptop in order A-1001 is broken. Refund it.")
    expect(worker(page, "sorter")).to_contain_text("置信度 97%")
    expect(page.get_by_role("region", name="审批").locator("dl")).to_contain_text("amount1299")
    axe(page)
    press(page, "批准")
    expect(page.get_by_role("log").locator("dl")).to_contain_text("outcomerefunded")
    expect(page.get_by_role("region", name="工作流进度").get_by_role("status")).to_have_text("已完成")
    axe(page)


def test_a_review_stage_a_chat_stage_and_an_inner_workflow_keep_their_order(rig, page):
    rig.workflow(stage("talk", "note"), command("note", "echo noted"), name="inner")
    rig.workflow(
        agent("draft", "audit"),
        engine("review", "audit", "call", reject_to="draft"),
        engine("workflow", "call", workflow="inner"),
    )
    release = threading.Event()
    drafts, verdicts = [report("One."), report("Two.")], [rejects("Too short."), passes()]
    script(rig, draft=drafts, reviewer=verdicts, agent=[held(report("Talked."), release)])
    enter(page, "/workflow job Write.")
    expect(page.get_by_role("heading", name="talk")).to_be_visible()
    bar(page).click()
    expect(progress(page)).to_contain_text("inner › talk")
    release.set()
    expect(bar(page)).to_contain_text("Done")
    told = page.get_by_role("log").inner_text()
    places = [told.index(text) for text in ("One.", "Too short.", "Two.", "Talked.", "echo noted")]
    assert places == sorted(places)


def test_a_long_loop_and_a_wide_fan_out_stay_small(rig, page, axe):
    rig.workflow(
        engine("set", "zero", "count", vars={"n": "0"}),
        engine("loop", "count", "back", body="add", until="vars.n >= 1000", max_loops=1000),
        engine("set", "add", vars={"n": "vars.n + 1"}),
        engine("set", "back", "again", vars={"n": "vars.n - 1"}),
        engine("switch", "again", cases=[{"if": "vars.n > 900", "to": "back"}], default="fan"),
        engine("loop", "fan", body="work", for_each=str(list(range(100))), max_concurrency=100),
        agent("work", with_={"number": "item"}),
        budget={"steps": 2000},
    )
    script(rig, work=[report("Counted.")] * 100)
    enter(page, "/workflow job Count.")
    for _ in ("as it ran", "after a reload"):
        expect(bar(page)).to_contain_text("Done")
        expect(line(page, "fan")).to_contain_text("100 done")
        expect(line(page, "count")).to_contain_text("1,000 steps")
        expect(line(page, "200 steering steps")).to_contain_text("back, again")
        expect(worker(page, "work")).to_have_count(6)
        assert page.locator("main *").count() < 400
        page.reload()
    expect(worker(page, "work")).to_have_count(6)
    axe(page)
    press(page, "Show more (94 hidden)")
    expect(worker(page, "work")).to_have_count(31)
    unfold(page, "1,000 steps")
    unfold(page, "1,000 steering steps")
    line(page, "add").filter(has_text="Set n").last.click()
    expect(page.get_by_role("log").locator("dl")).to_have_text("n1000")
    bar(page).click()
    expect(progress(page)).to_contain_text("1,000 visits")
    assert page.locator("main *").count() < 1500
    axe(page)


def test_what_workers_commands_and_forms_carry_stays_text(rig, page):
    (rig.workspace / "hostile").write_text(HOSTILE)
    given = {"with_": {HOSTILE: "steps.read.output.text"}}
    rig.workflow(
        command("read", "cat hostile", "sort") | {"name": HOSTILE},
        agent("sort", "work", agent="triage", **given),
        agent("work", "ask", **given) | {"name": HOSTILE},
        engine("human", "ask", "break", prompt=HOSTILE, form={"pick": {"enum": [HOSTILE]}}, **given),
        command("break", "cat hostile; exit 1"),
        agents={"triage": ROUTER},
    )
    script(rig, sort=[routes("other", reason=HOSTILE)], work=[calls(say(HOSTILE), report(HOSTILE))])
    markup = page.locator("main").locator("img, script")
    enter(page, "/workflow job Look.")
    page.get_by_label("pick").select_option(HOSTILE)
    expect(page.get_by_role("region", name="Form").locator("dt, dd")).to_have_text([HOSTILE] * 2)
    expect(markup).to_have_count(0)
    press(page, "Submit")
    expect(bar(page)).to_contain_text("Failed")
    while (folded := page.locator("main details:not([open]) > summary")).count():
        folded.first.click()
    bar(page).click()
    expect(worker(page, "triage")).to_contain_text(HOSTILE)
    expect(markup).to_have_count(0)
    assert not page.evaluate("performance.getEntriesByType('resource').filter(it => it.name.includes('loaded.png'))")
