"""A report in the chat, feedback on it, and a message to one working agent."""

import re
import threading

from playwright.sync_api import expect

from tests.browser.steps import HOSTILE, bar, enter, held, press, progress, unfold
from tests.support.engine import agent, command, engine, script
from tests.support.research import FALSE_EXCERPT, SENTENCE, Research
from tests.support.rig import report
from tests.support.scripted import call, say, stall

PASSAGE = "The sources don't show how much each cause weighs."


def worker(page, name):
    return page.get_by_role("group", name=name, exact=True).last


def test_a_report_streams_is_checked_revised_compared_and_started_from(rig, page, axe):
    research, rewrite = Research(rig, false_citations=2), threading.Event()
    research.findings["feedback.md"].append(FALSE_EXCERPT | {"excerpt": HOSTILE})
    research.hooks["writer"] = lambda seen, step: stall(step)
    enter(page, f"/workflow research-report {SENTENCE}")
    card = page.get_by_role("article", name="Report").last
    expect(card.get_by_role("cell", name="华东 fell most")).to_be_visible()
    expect(card.get_by_role("img", name="Writing")).to_be_visible()
    press(card, "Citation E99")
    expect(page.get_by_role("dialog")).to_contain_text("no item with this id")
    page.keyboard.press("Escape")
    press(page, "Stop")
    expect(progress(page)).to_contain_text("Paused")
    expect(page.locator(".spinner")).to_have_count(0)

    research.hooks["writer"] = lambda seen, step: step if "E99" in step.text else held(step, rewrite)(seen)
    press(progress(page), "Resume")
    unfold(page, "Earlier version")
    rejected = page.get_by_role("article", name="Report").first
    expect(rejected.get_by_role("list", name="QA found these problems")).to_contain_text("E99")
    expect(rejected.get_by_text("Draft", exact=True)).to_be_visible()
    expect(page.locator(".step-visit").filter(has_text="E99").first.locator("summary, .note")).to_have_count(1)
    rewrite.set()
    expect(card).to_contain_text("Passed QA")
    unfold(card, "6 items · 5 verified")
    expect(card.get_by_text(re.compile("^Found by")).first).to_have_text(re.compile("Found by [A-Z]"))
    expect(card.get_by_role("listitem").filter(has_text=HOSTILE)).to_contain_text("Not verified")
    expect(card.get_by_role("list", name="Assumptions")).to_contain_text("This week is week 42.")
    axe(page)

    research.hooks["writer"] = lambda seen, step: say(step.text.replace(PASSAGE, "Nobody has asked the buyers."))
    card.get_by_text(PASSAGE).select_text()
    press(card, "Give feedback on this passage")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("What should change?").fill("Say what is missing.")
    press(dialog, "Preview")
    expect(dialog.get_by_role("list", name="Will be redone").get_by_role("listitem")).to_have_text(["Report", "Check"])
    axe(page)
    press(dialog, "Make revision")
    expect(card).to_contain_text("Nobody has asked the buyers.")
    expect(card).to_contain_text("Passed QA")
    expect(page.get_by_role("log").get_by_role("blockquote").last).to_have_text(PASSAGE)
    expect(worker(page, "Voices")).to_contain_text("Reused")
    expect(bar(page).get_by_role("img", name="Reused").first).to_be_visible()
    press(progress(page), "Canvas")
    expect(page.locator('[data-stage="voices"]')).to_contain_text("Reused")
    press(page, "Close the canvas")

    press(progress(page), "Revisions")
    expect(dialog.locator("summary", has_text="Voices")).to_contain_text("Reused")
    expect(dialog.locator(".removed")).to_contain_text(PASSAGE)
    expect(dialog.locator(".added")).to_contain_text("Nobody has asked the buyers.")
    axe(page)
    press(dialog, "Close")

    press(card, "Start from this")
    dialog.get_by_label("What should be done with it?").fill("Shorten it.")
    press(dialog, "Start")
    expect(page.locator(".user-message")).to_contain_text(["report-r2.md"])
    expect(card).to_have_count(0)


def test_a_message_goes_to_one_agent_and_an_effect_is_repeated_only_when_confirmed(rig, page, axe):
    # Feedback takes files back. An ignored one stays, as a mail that was sent does.
    (rig.workspace / ".gitignore").write_text("mail.txt\n")
    go_on = threading.Event()
    rig.workflow(
        engine("parallel", "research", "mail", branches=["prices", "soil"]),
        agent("prices"),
        agent("soil"),
        command("mail", "echo sent >> mail.txt"),
    )
    looking = held(call("list_files"), go_on)
    script(rig, prices=[looking, report("Rye is up."), report("Oats too.")], soil=[looking, report("It is dry.")])
    enter(page, "/workflow job Plan the sowing.")
    press(worker(page, "prices"), "Message")
    page.get_by_label("Message to prices").fill("Only in euros.")
    page.keyboard.press("Enter")
    expect(worker(page, "prices").locator(".user-message")).to_contain_text("Only in euros.")
    expect(page.locator(".user-message", has_text="Only in euros.")).to_have_count(1)
    axe(page)
    go_on.set()
    expect(bar(page)).to_contain_text("Done")
    assert sum("Only in euros." in seen.text for seen in rig.model.requests) == 1

    press(worker(page, "prices"), "Give feedback")
    dialog = page.get_by_role("dialog", name="Feedback on prices")
    dialog.get_by_label("What should change?").fill("And oats?")
    press(dialog, "Preview")
    expect(redone := dialog.get_by_role("list", name="Will be redone")).not_to_contain_text("research")
    expect(redone.get_by_role("listitem").filter(has_text="mail")).to_contain_text("Repeats its effect")
    press(dialog, "Make revision")
    expect(dialog.get_by_role("checkbox")).to_be_focused()
    assert (rig.workspace / "mail.txt").read_text() == "sent\n"
    dialog.get_by_role("checkbox").check()
    press(dialog, "Make revision")
    expect(worker(page, "prices")).to_contain_text("Oats too.")
    expect(bar(page)).to_contain_text("Done")
    assert (rig.workspace / "mail.txt").read_text() == "sent\nsent\n"
    page.reload()
    expect(worker(page, "soil")).to_contain_text("Reused")
    expect(page.locator(".worker .head strong")).to_have_text(["prices", "soil"] * 2)
    expect(page.locator(".spinner")).to_have_count(0)
