"""Refused figures, payments that stand, earlier revisions, and half-typed text in their dialogs."""

import threading

from playwright.sync_api import expect

from tests.browser.steps import ask_api, bar, enter, held, press, progress
from tests.browser.test_reports import worker
from tests.support.engine import agent, command, engine, script
from tests.support.refunds import paid, routes
from tests.support.research import SENTENCE, Research
from tests.support.rig import report
from tests.support.scripted import say


def test_an_edited_refund_is_reported_as_paid_and_a_second_ticket_is_told_of_it(rig, page, axe):
    rig.model.script = lambda seen: routes("refund")
    rig.json("run", "refund-ticket", "Late: A-1001.", "--conversation", "late", status=3)
    page.reload()
    enter(page, "/workflow refund-ticket Refund A-1001.")
    card, results = page.get_by_role("region", name="Approval"), page.get_by_role("log").locator(".result")
    card.get_by_role("button", name="Edit").click()
    card.get_by_label("amount").fill("1300")
    press(card, "Approve")
    expect(card).to_contain_text("must be at most 1299")
    card.get_by_label("amount").fill("40")
    press(card, "Approve")
    expect(results).to_contain_text("amount40")

    bar(page).click()
    progress(page).get_by_role("button", name="Give feedback").first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("What should change?").fill("It was no refund.")
    press(dialog, "Preview")
    expect(dialog.get_by_role("note")).to_contain_text("feedback does not undo it")
    expect(dialog.get_by_role("note")).to_contain_text("amount40")
    axe(page)
    press(dialog, "Cancel")
    bar(page).click()

    enter(page, "/workflow refund-ticket Refund A-1001 again.")
    expect(card.get_by_role("note")).to_contain_text("refund was done by run")
    expect(card.get_by_role("note")).to_contain_text("amount40")
    axe(page)
    press(card, "Approve")
    expect(results.last).to_contain_text("already refunded")
    expect(results.last).to_contain_text("amount40")

    page.get_by_role("link", name="Late: A-1001").click()
    expect(card).to_contain_text("Late: A-1001")
    card.get_by_label("Note").fill("I checked.")
    press(card, "Approve")
    expect(card.get_by_role("note")).to_contain_text("amount40")
    expect(card.get_by_label("Note")).to_have_value("I checked.")
    assert paid(rig.workspace) == [("A-1001", 40)]


def test_an_open_approval_learns_of_the_payment_and_feedback_is_refused_before_it_is_typed(rig, serve, visit, axe):
    rig.model.script = lambda seen: routes("refund")
    tokens = {name: max(rig.cli("user", "add", name).stdout.split(), key=len) for name in ("clerk", "lead")}
    server = serve("--multi-user")
    clerk, lead = (visit(server, f"{server.url}/#token={token}") for token in tokens.values())
    lead.get_by_role("link", name="Inbox").click()
    cards = lead.get_by_role("region", name="Approval")
    enter(clerk, "/workflow refund-ticket Late: A-1001.")
    expect(cards).to_have_count(1)
    clerk.get_by_text("New chat").click()
    enter(clerk, "/workflow refund-ticket Broken: A-1001.")
    press(cards.filter(has_text="Broken"), "Approve")
    expect(clerk.get_by_role("log").locator(".result")).to_contain_text("refunded")

    expect(cards).to_have_count(1)
    cards.get_by_label("Note").fill("I checked.")
    press(cards, "Approve")
    expect(cards.get_by_role("note")).to_contain_text("refund was done by run")
    expect(cards.get_by_role("alert")).to_contain_text("did not count")
    expect(cards.get_by_label("Note")).to_have_value("I checked.")
    expect(lead.get_by_role("region", name="Unsent answer")).to_have_count(0)

    bar(clerk).click()
    progress(clerk).get_by_role("button", name="Give feedback").first.click()
    dialog = clerk.get_by_role("dialog")
    expect(dialog.get_by_role("alert")).to_contain_text("amount 1299. That stands.")
    expect(dialog.get_by_role("textbox")).to_have_count(0)
    expect(dialog.get_by_role("button", name="Close").last).to_be_focused()
    axe(clerk)


def test_a_form_is_filled_in_after_feedback_and_the_revisions_outlast_another_workflow(rig, page, axe):
    research = Research(rig, question="Did the email go out?")
    rig.workflow(command("other", "true"))
    enter(page, f"/workflow research-report {SENTENCE}")
    form, dialog = page.get_by_role("region", name="Form Missing fact"), page.get_by_role("dialog")
    form.get_by_label("answer").fill("It was not sent.")
    press(form, "Submit")
    card = page.get_by_role("article", name="Report").last
    expect(card).to_contain_text("Passed QA")

    press(card, "Start from this")
    dialog.get_by_label("What should be done with it?").fill("Shorten")
    page.keyboard.press("Escape")
    press(worker(page, "Voices"), "Give feedback")
    dialog.get_by_label("What should change?").fill("45% is wrong")
    page.keyboard.press("Escape")
    page.reload()
    press(card, "Start from this")
    expect(dialog.get_by_label("What should be done with it?")).to_have_value("Shorten")
    press(dialog, "Cancel")
    press(worker(page, "Voices"), "Continue your feedback")
    expect(dialog.get_by_label("What should change?")).to_have_value("45% is wrong")
    research.hooks["writer"] = lambda seen, step: say(f"{step.text}- Returns rose 45% [E1].\n")
    press(dialog, "Preview")
    press(dialog, "Make revision")
    expect(form.get_by_label("answer")).to_have_value("It was not sent.")
    press(form, "Submit")
    expect(progress(page)).to_contain_text("was rejected")
    expect(card.get_by_role("list", name="QA found these problems")).to_contain_text("45%")
    expect(card.locator("mark")).to_have_text(["45%"])
    assert "It was not sent." in research.seen_by("writer")[-1].text

    press(card, "Give feedback")
    dialog.get_by_label("What should change?").fill("Too late")
    conversation = ask_api(page, "/api/runs")["runs"][0]["conversation_id"]
    ask_api(page, "/api/runs", {"workflow": "job", "conversation_id": conversation})
    expect(page.get_by_text("Started the workflow")).to_have_count(2)
    press(dialog, "Preview")
    expect(dialog.get_by_role("alert")).to_contain_text("has gone on to run")
    expect(dialog.get_by_label("What should change?")).to_have_value("Too late")
    press(dialog, "Cancel")

    page.reload()
    expect(card.get_by_role("list", name="QA found these problems")).to_contain_text("45%")
    expect(page.get_by_role("button", name="Revisions of research-report")).to_be_visible()
    press(page, "Revisions of research-report")
    expect(dialog.locator(".added").last).to_contain_text("Returns rose 45%")
    first, second = (dialog.get_by_role("region", name=f"Revision {n}: Why sales fell") for n in (1, 2))
    expect(first).to_contain_text("Passed QA")
    expect(second).to_contain_text("The figure 45% is in no item")
    axe(page)
    with page.expect_download() as download:
        second.get_by_role("link", name="Download Markdown").click()
    assert "The figure 45% is in no item" in download.value.path().read_text()


def test_a_half_typed_message_to_one_agent_survives_a_reload_and_the_agents_end(rig, page):
    go_on = threading.Event()
    rig.workflow(engine("parallel", "both", branches=["prices", "soil"]), agent("prices"), agent("soil"))
    script(rig, prices=[held(report(), go_on)], soil=[held(report(), go_on)])
    enter(page, "/workflow job Plan the sowing.")
    press(worker(page, "prices"), "Message")
    page.get_by_label("Message to prices").fill("Only in eu")
    page.reload()
    expect(page.get_by_label("Message to prices")).to_have_value("Only in eu")
    expect(page.get_by_label("Message to soil")).to_have_count(0)
    go_on.set()
    expect(bar(page)).to_contain_text("Done")
    expect(page.get_by_label("Message to prices")).to_have_value("Only in eu")
