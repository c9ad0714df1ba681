"""What the page says after a turn that was stopped or gave no whole answer."""

from playwright.sync_api import expect

from tests.browser.steps import bar, enter, press
from tests.support.rig import report, stage
from tests.support.scripted import call, cut_off, fail, hang, say, stall


def test_a_message_queued_at_a_stop_stays_unread_and_a_flawed_reply_is_marked(rig, page, axe):
    rig.script(stall(say("Half a thought")), fail(400, "Overloaded."), say(""), cut_off(say("One two ")), say("Three."))
    enter(page, "Begin.")
    expect(page.get_by_text("Half a thought")).to_be_visible()
    enter(page, "Count too.")
    expect(page.get_by_text("Queued")).to_be_visible()
    press(page, "Stop")
    expect(page.get_by_text("Not read yet")).to_be_visible()
    page.reload()
    entries = page.get_by_role("log").locator(".entry")
    expect(entries).to_contain_text(["Begin.", "Half a thought", "Count too.Not read yet", "Stopped."])
    assert len(rig.model.requests) == 1

    for button, mark in [("Send to the agent", "Overloaded"), ("Try again", "empty reply"), ("Try again", "cut off")]:
        press(page, button)
        expect(entries.last).to_contain_text(mark)
        page.reload()
        expect(entries.last).to_contain_text(mark)
    axe(page)
    expect(page.get_by_text("Not read yet")).to_have_count(0)
    page.get_by_role("button", name="Continue the reply").dblclick()
    expect(entries.last).to_contain_text("Three.")
    expect(page.get_by_role("button", name="Continue the reply")).to_have_count(0)
    assert rig.model.requests[1].last == "Count too." and len(rig.model.requests) == 5


def test_a_message_resumes_a_stopped_read_only_stage(rig, page):
    rig.workflow(stage("a", read_only=True, max_rounds=1))
    rig.script(hang(), call("write_file", path="x", content="x"))
    enter(page, "/workflow job Look.")
    expect(bar(page)).to_contain_text("Running")
    while not rig.model.requests:
        page.wait_for_timeout(20)
    press(page, "Stop")
    expect(page.get_by_text("Your next message resumes the run")).to_be_visible()
    enter(page, "continue")
    expect(page.get_by_text("can't use tools until")).to_be_visible()
    assert len(rig.model.requests) == 2 and not (rig.workspace / "x").exists()


def test_a_blocked_agents_reason_is_shown_as_text_and_a_message_resumes_the_run(rig, page):
    rig.workflow(stage("a"))
    rig.script(report("Which <b>rate</b> is right?", blocked=True), report())
    enter(page, "/workflow job Mend it.")
    expect(page.get_by_role("log")).to_contain_text("Blocked · At stage a, the agent says: Which <b>rate</b> is right?")
    expect(page.get_by_text("Your next message resumes the run")).to_be_visible()
    enter(page, "The lower one.")
    expect(bar(page)).to_contain_text("Done")
