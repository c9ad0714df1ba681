"""Filling in a workflow's forms."""

import re
import time

from playwright.sync_api import expect

from handrail.authoring.editor.form_data import written_form
from tests.browser.steps import ask_api, press
from tests.support.engine import agent, engine
from tests.support.rig import stage


def test_stages_and_the_workflow_are_edited_by_their_forms(rig, server, page, axe):
    rig.workflow(
        stage("plan", "fix", output={"size": "number"}, **{"x-owner": "ana"}),
        agent("fix", "end", output={"later": "string"}, review_prompt="Is it fixed?", instructions="Gently."),
        engine("end", "end"),
    )
    page.goto(f"{server.url}/#/w/job")
    form = page.locator(".inspector")

    def field(label):
        return form.get_by_label(label, exact=True)

    def select(name):
        page.locator(f'.vue-flow__node[data-id="{name}"]').click()
        expect(field("Id")).to_have_value(name)

    expect(field("Name")).not_to_be_editable()
    field("Guidance for every stage").fill("Keep it small.")
    for typed in ("a", "amount"):
        press(form, "Add to Inputs")
        page.keyboard.type(typed)
    form.get_by_label("Type").last.select_option("Number")

    select("fix")
    expect(field("Review")).to_be_checked()
    field("Instructions").fill("")
    expect(field("Instructions")).to_be_focused()
    form.get_by_role("button", name="More").last.click()
    field("Allow all").uncheck()
    field("Time limit in seconds").press_sequentially("1.5e")
    expect(field("Time limit in seconds")).to_have_attribute("aria-invalid", "true")
    expect(field("Time limit in seconds")).to_have_accessible_description(re.compile("number"))
    page.keyboard.type("1")
    expect(field("Time limit in seconds")).to_have_value("1.5e1")

    field("Run only if").fill(" > 1")
    page.keyboard.press("Home")
    press(form, "Insert a variable")
    offered = form.get_by_role("group", name="Variables")
    expect(offered.get_by_role("button", name="input.amount")).to_contain_text("Number")
    expect(offered).not_to_contain_text("later")
    axe(page)
    offered.get_by_role("button", name="steps.plan.output.size").click()
    page.keyboard.type(" * 2")

    select("plan")
    field("Id").fill("fix")
    page.keyboard.press("Enter")
    expect(field("Id")).to_have_attribute("aria-invalid", "true")
    field("Id").fill("survey")
    page.keyboard.press("Tab")
    page.keyboard.type("Look around")
    select("end")
    press(form, "Delete stage")
    expect(page.locator('[data-stage="end"]')).to_have_count(0)
    expect(page.locator(".badge.state")).to_have_text("Draft")

    workflow = written_form(ask_api(page, "/api/workflows/job")["source"])
    survey, fix = workflow["stages"]
    assert (workflow["entry"], workflow["body"]) == ("survey", "Keep it small.")
    assert workflow["inputs"] == {"a": {}, "amount": {"type": "number"}}
    assert (survey["id"], survey["name"], survey["x-owner"]) == ("survey", "Look around", "ana")
    assert (fix["if"], fix["timeout"], fix["tools"]) == ("steps.survey.output.size * 2 > 1", 15, [])
    assert not fix.keys() & {"instructions", "review"}


def test_the_tests_gate_is_turned_on_and_given_keys(rig, server, page, axe):
    rig.workflow(stage("plan", "fix", tests=True), agent("fix"))
    page.goto(f"{server.url}/#/w/job")
    form = page.locator(".inspector")
    gate = form.get_by_label("Tests", exact=True)

    def node(name):
        return page.locator(f'.vue-flow__node[data-id="{name}"]')

    def saved_as(*gates):
        while [it.get("tests") for it in written_form(ask_api(page, "/api/workflows/job")["source"])["stages"]] != [
            *gates
        ]:
            assert time.monotonic() < deadline, ask_api(page, "/api/workflows/job")["source"]
            page.wait_for_timeout(50)

    deadline = time.monotonic() + 120
    expect(node("plan").get_by_title("Gate: tests")).to_be_visible()
    node("fix").click()
    expect(form.get_by_label("What must hold")).to_have_count(0)
    gate.check()
    expect(node("fix").get_by_title("Gate: tests")).to_be_visible()
    form.get_by_label("What must hold").select_option("red")
    form.locator(".switched").get_by_role("button", name="More").click()
    form.get_by_label("Test command").fill("make test")
    axe(page)
    saved_as(True, {"expect": "red", "run": "make test"})

    gate.uncheck()
    saved_as(True, None)
    gate.check()
    expect(form.get_by_label("Test command")).to_have_value("make test")
    form.get_by_label("Test command").fill("")
    form.get_by_label("What must hold").select_option("green")
    saved_as(True, True)
