"""From one sentence to a cited report, and a correction to it."""

import io
import threading
import time

import docx
import psutil
from playwright.sync_api import expect
from pypdf import PdfReader

from handrail.base.folders import asset_folder
from tests.browser.steps import bar, enter, press, progress, unfold
from tests.support.research import FALSE_EXCERPT, SENTENCE, Research, finding
from tests.support.scripted import say, stall

QUESTION = "Did your weekly offer email go out?"
GOAL = "Find what customers said about paying."
CORRECTION = "Ticket 4207 matters too."
LOST = finding("A customer bought elsewhere.", "feedback.md", "但我已经在别家买了。")


def worker(page, name):
    return page.get_by_role("group", name=name, exact=True).last


def planned(page):
    """The recommended plan's card."""
    press(page, "Plan first")
    enter(page, SENTENCE)
    cards = page.get_by_role("region", name="Plan", exact=True).get_by_role("article")
    expect(cards).to_have_count(2)
    expect(cards.first).to_contain_text("Recommended")
    return cards.first


def downloaded(page, report, kind):
    with page.expect_download() as download:
        report.get_by_role("link", name=f"Download {kind}").click()
    return download.value.path().read_bytes()


def cited(page, report, id):
    """What the citation opens."""
    report.get_by_role("button", name=f"Citation {id}").first.click()
    dialog = page.get_by_role("dialog", name=f"Evidence {id}")
    expect(dialog).to_contain_text("erified")
    text = dialog.inner_text()
    press(dialog, "Close")
    return text


def test_from_a_sentence_to_a_report_and_its_revision(rig, page):
    research, finish = Research(rig, question=QUESTION, false_citations=1), threading.Event()
    research.findings["feedback.md"].append(FALSE_EXCERPT)
    for angle in ("angle-1", "angle-2"):
        research.hooks[angle] = lambda seen, step: (step.text.startswith("I have") and finish.wait(60), step)[1]
    research.hooks["writer"] = lambda seen, step: say(f"{step.text}- Ask whether the tea was stale [E3].\n")

    plan = planned(page)
    plan.get_by_role("link", name="Edit on canvas").click()
    page.locator('.vue-flow__node[data-id="angle-1"]').click()
    page.locator(".inspector").get_by_label("Goal", exact=True).fill(GOAL)
    press(page, "Back to the plan")
    expect(plan).to_contain_text("Edited")
    assert rig.model.requests == research.seen_by("planner")
    press(plan, "Run this plan")

    for name, source in (("Feedback", "feedback.md"), ("Competitors", "competitors.md")):
        expect(worker(page, name)).to_contain_text(f"I will read {source}.")
        expect(worker(page, name).locator(".spinner").first).to_be_visible()
        expect(bar(page).get_by_text(name)).to_be_visible()
    assert GOAL in research.seen_by("angle-1")[0].text and research.seen_by("analyse") == []
    finish.set()

    form = page.get_by_role("region", name="Form Missing fact")
    expect(form).to_contain_text(QUESTION)
    form.get_by_label("answer").fill("It was not sent.")
    press(form, "Submit")
    expect(bar(page)).to_contain_text("Done")
    draft, rewrite = research.seen_by("writer")
    assert "It was not sent." in draft.text and "E99" not in draft.text and "E99" in rewrite.text
    report = page.get_by_role("article", name="Report").last
    expect(report).to_contain_text("Passed QA")
    expect(report).not_to_contain_text("E99")
    expect(page.locator("summary", has_text="[E99] is a citation to nothing")).to_contain_text("Rejected")
    unfold(page, "Earlier version")
    rejected = page.get_by_role("article", name="Report").first
    expect(rejected).to_contain_text("E99")
    expect(rejected.get_by_text("Draft", exact=True)).to_be_visible()
    true, false = cited(page, report, "E1"), cited(page, report, "E3")
    assert "周二起手机付款一直失败" in true and "Verified" in true
    assert FALSE_EXCERPT["excerpt"] in false and "Not verified" in false

    word = docx.Document(io.BytesIO(downloaded(page, report, "Word")))
    for text in (
        downloaded(page, report, "Markdown").decode(),
        "".join(word.element.xpath("//w:t/text()")),
        "".join(sheet.extract_text() for sheet in PdfReader(io.BytesIO(downloaded(page, report, "PDF"))).pages),
    ):
        assert "Why sales fell" in text and "周二起手机付款一直失败" in text and "draft" not in text.lower()

    research.question = ""
    research.findings["feedback.md"].append(LOST)
    press(worker(page, "Feedback"), "Give feedback")
    dialog = page.get_by_role("dialog", name="Feedback on Feedback")
    dialog.get_by_label("What should change?").fill(CORRECTION)
    asked, before = len(rig.model.requests), research.seen_by("angle-2")
    press(dialog, "Preview")
    expect(dialog.get_by_role("list", name="Will be reused")).to_contain_text("Competitors")
    expect(dialog.get_by_role("list", name="Will be redone")).to_contain_text("Feedback")
    assert len(rig.model.requests) == asked
    press(dialog, "Make revision")
    expect(report).to_contain_text(LOST["claim"].rstrip("."))
    expect(report).to_contain_text("Passed QA")
    expect(report).to_contain_text("Rival A cut prices")
    expect(worker(page, "Competitors")).to_contain_text("Reused")
    assert research.seen_by("angle-2") == before and CORRECTION in research.seen_by("angle-1")[-1].text
    assert LOST["excerpt"] in downloaded(page, report, "Markdown").decode()
    expect(page.locator(".spinner")).to_have_count(0)


def test_feedback_on_a_report_reuses_none_of_its_rejected_tries(rig, page):
    Research(rig, false_citations=3)
    enter(page, f"/workflow research-report {SENTENCE}")
    expect(progress(page)).to_contain_text("was rejected")
    report = page.get_by_role("article", name="Report").last
    press(report, "Give feedback")
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("What should change?").fill("Leave out the weather.")
    press(dialog, "Preview")
    redone, reused = (dialog.get_by_role("list", name=f"Will be {it}") for it in ("redone", "reused"))
    expect(redone.get_by_role("listitem")).to_have_text(["Report", "Check"])
    expect(reused).to_contain_text("Analysis")
    assert not {"Report", "Check"} & set(reused.inner_text().split())
    press(dialog, "Make revision")
    expect(report).to_contain_text("Passed QA")
    expect(page.locator("summary", has_text="[E99] is a citation to nothing").last).to_contain_text("Rejected")


def test_stop_leaves_no_spinner_and_no_process(rig, server, page):
    """The built-in researchers run no commands, so these are given a check that never ends."""
    source = (asset_folder("workflows") / "research-report/WORKFLOW.md").read_text("utf-8")
    source = source.replace("    read_only: true\n", "    read_only: true\n    checks: [sleep 600]\n")
    (rig.workflow({"id": "a"}, name="research-report") / "WORKFLOW.md").write_text(source)
    rig.keep_in_library("research-report")
    research = Research(rig)
    research.hooks["angle-2"] = lambda seen, step: stall(say("The rivals seem to"))
    press(planned(page), "Run this plan")
    expect(worker(page, "Competitors")).to_contain_text("The rivals seem to")
    deadline, family = time.monotonic() + 60, []
    while not any(name_of(process) == "sleep" for process in family):
        assert time.monotonic() < deadline
        page.wait_for_timeout(50)
        family = psutil.Process(server.pid).children(recursive=True)

    # The keeper stays, for the next command.
    commands = [process for process in family if not (name_of(process) or "").startswith("python")]
    press(page, "Stop")
    expect(progress(page)).to_contain_text("Paused")
    expect(page.locator(".spinner")).to_have_count(0)
    assert psutil.wait_procs(commands, timeout=10)[1] == []
    assert research.seen_by("analyse") == []


def name_of(process):
    try:
        return process.name()
    except psutil.NoSuchProcess:
        return None
