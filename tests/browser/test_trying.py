"""Trying a workflow from the editor, and the live canvas beside a chat."""

from playwright.sync_api import expect

from tests.browser.steps import HOSTILE, bar, enter, press, progress
from tests.support.engine import command, engine
from tests.support.rig import passes, rejects, report, stage
from tests.support.team import human

WIDE, PHONE = {"width": 1440, "height": 900}, {"width": 390, "height": 780}


def node(page, name):
    return page.locator(f'[data-stage="{name}"]')


def expect_lit(page, **statuses):
    for name, status in statuses.items():
        expect(node(page, name)).to_have_attribute("data-status", status)


def refund(rig, **amount):
    rig.workflow(
        engine("set", "begin", "judge", vars={"owed": "input.amount"}),
        stage("judge", "halve", "deny", output={"share": "number"}, review=True, **{"with": {"owed": "vars.owed"}}),
        engine("set", "halve", "confirm", vars={"owed": "vars.owed * steps.judge.output.share"}),
        human("confirm"),
        command("deny", "touch denied"),
        inputs={"amount": {"type": "number", **amount}, "pin": {"secret": True, "required": False}},
    )


def test_a_draft_is_played_dry_and_then_run(rig, server, visit, axe):
    refund(rig)
    page = visit(server, viewport=WIDE)
    expect(page.locator("#composer")).to_be_visible()
    page.goto(f"{server.url}/#/w/job")
    node(page, "judge").click()
    page.get_by_role("textbox", name="Goal").fill("Judge the claim fairly.")
    page.get_by_role("tab", name="Try it").click()
    trial = page.get_by_role("region", name="Try it")
    press(trial, "Dry run")
    expect(trial).to_contain_text("amount is missing")
    trial.get_by_label("amount").fill("40")
    trial.get_by_label("Task").fill("A broken vase.")
    trial.get_by_label("pin").fill("planted-pin")
    assert "planted-pin" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    page.reload()
    for label, text in {"Task": "A broken vase.", "amount": "40", "pin": ""}.items():
        expect(trial.get_by_label(label)).to_have_value(text)
    press(trial, "Dry run")

    judge = trial.get_by_role("form", name="Stand in for judge")
    judge.get_by_label("share").fill("half")
    press(judge, "Pass")
    expect(judge.get_by_label("share")).to_have_attribute("aria-invalid", "true")
    judge.get_by_label("share").fill("0.25")
    judge.get_by_label("Summary or reason").fill(HOSTILE)
    press(judge, "Reject in review")
    expect(judge).to_contain_text(f"The reviewer rejected it · {HOSTILE}")
    judge.get_by_role("radio", name="deny").check()
    judge.get_by_label("Summary or reason").fill("Half typed")
    page.reload()
    expect(judge).to_contain_text("The reviewer rejected it")
    expect(judge.get_by_label("share")).to_have_value("0.25")
    expect(judge.get_by_label("Summary or reason")).to_have_value("Half typed")
    expect_lit(page, begin="done")
    axe(page)
    press(judge, "Pass")
    press(trial.get_by_role("form", name="Stand in for deny"), "Pass")
    expect_lit(page, begin="done", judge="done", deny="done")
    press(trial, "Step back")
    expect_lit(page, deny="waiting")
    press(trial, "Step back")
    expect(judge.get_by_label("share")).to_have_value("0.25")
    judge.get_by_role("radio", name="halve").check()
    press(judge, "Pass")
    node(page, "halve").click()
    expect(trial.get_by_role("row", name="owed").get_by_role("cell")).to_have_text(["40", "10"])
    assert not rig.model.requests and not (rig.workspace / "denied").exists()

    judged = report("Half is fair.", "halve", output={"share": 0.5})
    rig.script(judged, judged, reviewer=[rejects("Say why."), passes("Fair enough.")])
    press(trial, "Change inputs")
    expect(page.locator("[data-stage][data-status]")).to_have_count(0)
    press(trial, "Run")
    expect_lit(page, halve="done", confirm="waiting")
    page.reload()
    expect_lit(page, halve="done", confirm="waiting")
    expect(trial).not_to_contain_text("The draft has changed")
    assert "Judge the claim fairly." in str(rig.model.requests[0].history)
    expect(page.locator(".route.lit")).to_have_count(3)
    node(page, "judge").click()
    for text in ("Half is fair.", "Say why.", "Fair enough.", "0.5"):
        expect(trial.get_by_role("region", name="Visits to judge")).to_contain_text(text)
    axe(page)
    press(trial, "Stop")
    press(trial, "Resume")
    press(trial, "Approve")
    expect_lit(page, confirm="done")
    expect(page.locator(".spinner")).to_have_count(0)
    trial.get_by_role("link", name="Open its chat").click()
    expect(bar(page)).to_contain_text("Done")


def test_the_canvas_opens_beside_a_chat_and_closing_it_loses_nothing(rig, page, axe):
    refund(rig, default=40)
    long = "\n\n".join(f"Point {number}." for number in range(60))
    rig.script(report("Half is fair.", "halve", output={"share": 0.5}), reviewer=[passes()])
    enter(page, f"/workflow job {long}")
    expect(bar(page)).to_contain_text("Waiting for you")
    expect(page.get_by_role("button", name="Approve")).to_be_visible()
    page.locator("#composer").fill("Half a thought")
    assert not page.evaluate("performance.getEntriesByType('resource').some((it) => /Canvas|Live/.test(it.name))")
    canvas = page.get_by_role("complementary", name="Live canvas")
    place = page.get_by_role("log").get_by_text("Started the workflow")

    for size in (PHONE, WIDE):
        page.set_viewport_size(size)
        place.evaluate("(it) => it.scrollIntoView({block: 'end'})")
        expect(place).to_be_in_viewport()
        before = place.bounding_box()["y"]
        press(progress(page), "Canvas")
        expect_lit(page, judge="done", confirm="waiting")
        assert canvas.bounding_box()["x"] + canvas.bounding_box()["width"] <= size["width"]
        expect(page.locator("#composer")).to_be_visible(visible=size is WIDE)
        axe(page)
        page.keyboard.press("Escape")
        expect(progress(page).get_by_role("button", name="Canvas")).to_be_focused()
        expect(page.locator("#composer")).to_have_value("Half a thought")
        assert place.bounding_box()["y"] == before

    press(progress(page), "Canvas")
    press(page, "Approve")
    expect_lit(page, confirm="done")
    node(page, "halve").click()
    expect(canvas.get_by_role("row", name="owed").get_by_role("cell")).to_have_text(["40", "20"])
    expect(page.locator(".spinner")).to_have_count(0)
