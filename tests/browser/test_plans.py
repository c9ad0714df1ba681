"""Asking for plans, editing and confirming one, and changing direction."""

import threading

import pytest
from playwright.sync_api import expect

from tests.browser.steps import HOSTILE, ask_api, enter, held, press, progress
from tests.support.engine import engine
from tests.support.scripted import call
from tests.support.team import human

CANDIDATES = [
    {"title": "Only look", "reason": HOSTILE, "workflow": "look"},
    {"title": "Pay back", "reason": "It settles the claim.", "workflow": "job", "risks": ["Money leaves."]},
]
PROPOSAL = call("propose_plans", candidates=CANDIDATES, recommended=2)


@pytest.fixture(autouse=True)
def library(rig):
    owe = engine("set", "owe", "pay", vars={"owed": "input.amount"})
    rig.workflow(owe, human("pay"), inputs={"amount": {"type": "number"}})
    rig.workflow(human("inspect"), name="look")
    rig.model.script = lambda seen: PROPOSAL


def latest_plan(page):
    return page.get_by_role("region", name="Plan", exact=True).last


def test_on_a_phone_the_chat_rests_at_the_recommended_card(page):
    page.set_viewport_size({"width": 375, "height": 600})
    enter(page, "/plan Settle the claim.")
    expect(latest_plan(page).get_by_role("heading", name="Pay back")).to_be_in_viewport()
    expect(page.locator(".latest")).to_be_visible()
    card = latest_plan(page).get_by_role("article", name="Pay back")
    expect(card.get_by_text("Recommended")).to_be_in_viewport()


def test_a_candidate_is_edited_saved_and_run_once_and_then_the_direction_changes(rig, server, page, axe):
    def runs():
        return ask_api(page, "/api/runs")["runs"]

    press(page, "Plan first")
    enter(page, "Settle the claim.")
    plan = latest_plan(page)
    card = plan.get_by_role("article", name="Pay back")
    expect(plan.get_by_role("heading", level=3)).to_have_text(["Pay back", "Only look"])
    for fact in ("Recommended", "It settles the claim.", "Rough cost", "Money leaves."):
        expect(card).to_contain_text(fact)
    expect(plan).to_contain_text(HOSTILE)
    message = page.locator(".user-message").bounding_box()
    assert plan.bounding_box()["y"] >= message["y"] + message["height"]
    axe(page)

    page.reload()
    card.get_by_label("amount").fill("forty")
    card.get_by_role("link", name="Edit on canvas").click()
    page.locator('[data-stage="pay"]').click()
    page.get_by_role("textbox", name="Name", exact=True).fill("Sign the cheque")
    expect(page.get_by_role("button", name="Publish")).to_have_count(0)
    press(page, "Back to the plan")
    expect(card).to_contain_text("Edited")
    expect(card).to_contain_text("Sign the cheque")
    assert "cheque" not in (rig.workspace / ".handrail/workflows/job/WORKFLOW.md").read_text()

    press(card, "Save to library")
    page.get_by_role("dialog").get_by_label("Name").fill("cheques")
    page.keyboard.press("Enter")
    expect(card.get_by_role("link", name="Saved as cheques")).to_be_visible()
    assert "Sign the cheque" in ask_api(page, "/api/workflows/cheques")["source"]

    press(card, "Run this plan")
    expect(card.get_by_label("amount")).to_have_attribute("aria-invalid", "true")
    assert runs() == []
    card.get_by_label("amount").fill("40")
    card.get_by_role("button", name="Run this plan").dblclick()
    expect(progress(page)).to_contain_text("Sign the cheque")
    expect(plan).to_contain_text("Confirmed")
    assert len(runs()) == 1

    press(page, "Change direction")
    enter(page, "Pay nothing yet.")
    expect(plan.get_by_role("article", name="Only look")).to_contain_text("Removed: owe, Sign the cheque")
    expect(plan).to_contain_text("Earlier requestSettle the claim.New requestPay nothing yet.")
    assert [run["status"] for run in runs()] == ["stopped"]


def test_planning_can_be_stopped_and_a_refusal_gives_its_reason(rig, page):
    release = threading.Event()
    rig.model.script = held(PROPOSAL, release)
    page.locator("#composer").fill("/pla")
    page.get_by_role("option", name="/plan").click()
    page.keyboard.type("Settle the claim.")
    page.keyboard.press("Enter")
    plan = latest_plan(page)
    press(plan, "Stop planning")
    expect(plan).to_contain_text("Cancelled")
    expect(page.locator(".spinner")).to_have_count(0)

    unknown = [{**candidate, "workflow": "nowhere"} for candidate in CANDIDATES]
    rig.model.script = lambda seen: call("propose_plans", candidates=unknown, recommended=1)
    release.set()
    press(plan, "Plan again")
    expect(plan).to_contain_text("No plan")
    expect(plan).to_contain_text("nowhere")
    expect(plan.get_by_role("article")).to_have_count(0)


def test_two_tabs_edit_one_candidate(server, page, visit):
    enter(page, "/plan Settle the claim.")
    with page.expect_response("**/edits"):
        latest_plan(page).get_by_role("article", name="Pay back").get_by_role("link", name="Edit on canvas").click()
    other = visit(server)
    expect(other.locator("#composer")).to_be_visible()
    with other.expect_response("**/edits"):
        other.goto(page.url)
    mine, theirs = (it.get_by_label("Description", exact=True) for it in (page, other))
    theirs.fill("Theirs.")
    expect(other.locator(".badge.state")).to_have_text("Saved")
    mine.fill("Mine.")
    press(page, "Compare and choose")
    press(page, "Take theirs")
    expect(mine).to_have_value("Theirs.")
    press(page, "Undo")
    expect(mine).to_have_value("Mine.")
