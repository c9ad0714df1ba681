"""Half-typed text and attached files outlive navigation, Esc and a reload, and go with what is sent."""

import re

from playwright.sync_api import expect

from tests.browser.steps import bar, enter, press
from tests.support.rig import report, stage
from tests.support.scripted import call, say

STORED_FILES = """() => new Promise((resolve) => {
    indexedDB.open("handrail").onsuccess = ({target}) => {
        target.result.transaction("files").objectStore("files").count().onsuccess = (e) => resolve(e.target.result);
    };
})"""


def attach(page, name, text):
    expect(page.locator("#composer")).to_be_visible()
    stored = page.evaluate(STORED_FILES)
    page.set_input_files("[type=file]", {"name": name, "mimeType": "text/plain", "buffer": text.encode()})
    expect_files(page, stored + 1)


def expect_files(page, count):
    for _ in range(600):
        if page.evaluate(STORED_FILES) == count:
            return
        page.wait_for_timeout(50)
    raise AssertionError(f"The browser does not hold {count} files.")


def read_attached(seen):
    """The file that the latest brief names."""
    return call("read_file", path=re.findall(r"\.handrail/attachments/\S+", seen.last)[-1])


def stored(page):
    return page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_a_start_form_and_its_file_survive_and_the_run_reads_the_file(rig, page):
    rig.workflow(stage("a", read_only=True), inputs={"crop": "string", "token": {"secret": True}})
    plans = [{"title": title, "reason": "It fits.", "workflow": "look"} for title in ("First", "Second")]
    rig.workflow(stage("b"), name="look")
    plans[1]["workflow"] = "job"
    propose = call("propose_plans", candidates=plans, recommended=1)
    rig.script(read_attached, report(), say("Sown."), propose, read_attached, report())
    attach(page, "field.txt", "Two acres.")
    enter(page, "/workflow job Sow.")
    page.get_by_label("Task").fill("Sow early.")
    page.get_by_label("crop").fill("rye")
    page.get_by_label("token").fill("planted-secret")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Runs").click()
    page.go_back()
    page.locator("#composer").press("Enter")
    expect(page.get_by_label("crop")).to_have_value("rye")
    assert "planted-secret" not in stored(page)
    page.reload()
    expect(page.get_by_label("Task")).to_have_value("Sow early.")
    expect(page.get_by_label("crop")).to_have_value("rye")
    page.get_by_label("token").fill("planted-secret")
    press(page, "Start")
    expect(page.get_by_text("Sown.")).to_be_visible()
    assert "Two acres." in rig.model.requests[1].last
    expect(page.get_by_role("log").get_by_text("field.txt", exact=True)).to_be_visible()
    expect(page.locator("#composer")).to_have_value("")
    expect_files(page, 0)
    assert "handrail.draft" not in stored(page)

    attach(page, "barn.txt", "One barn.")
    press(page, "Plan first")
    page.reload()
    enter(page, "Look it over.")
    page.get_by_role("article", name="First").get_by_role("button", name="Run this plan").click()
    expect(bar(page)).to_contain_text(re.compile("look.*Done"))
    assert "One barn." in rig.model.requests[5].last


def test_a_message_that_0_1_0_kept_unsent_is_still_in_the_box(rig, page):
    expect(page.locator("#composer")).to_be_visible()
    page.evaluate("""async () => {
        const headers = {Authorization: `Bearer ${localStorage.getItem("handrail.token")}`};
        const {user} = await (await fetch("/api/session", {headers})).json();
        localStorage.setItem(`handrail.unsent..${user}`, JSON.stringify({text: "Half a thought", tried: null}));
    }""")
    for _ in range(2):
        page.reload()
        expect(page.locator("#composer")).to_have_value("Half a thought")
    assert "handrail.unsent" not in stored(page)


def test_tabs_keep_their_own_text_and_a_deleted_conversation_leaves_none(rig, page):
    def new_tab():
        tab = page.context.new_page()
        tab.goto(page.url)
        return tab, tab.locator("#composer")

    rig.script(say("Hello."))
    enter(page, "Hi.")
    expect(page.get_by_text("Hello.")).to_be_visible()
    page.locator("#composer").fill("From the first tab")
    second, box = new_tab()
    expect(box).to_have_value("")
    box.fill("From the second tab")
    page.reload()
    expect(page.locator("#composer")).to_have_value("From the first tab")
    second.goto("about:blank")
    third, box = new_tab()
    expect(box).to_have_value("From the second tab")

    with page.expect_popup() as opened:
        page.evaluate("open(location.href)")
    opened.value.locator("#composer").fill("From a duplicate")
    page.wait_for_function("() => JSON.stringify(localStorage).includes('From a duplicate')")
    page.reload()
    expect(page.locator("#composer")).to_have_value("From the first tab")

    third.clock.set_fixed_time(third.evaluate("Date.now()") / 1000 + 15 * 24 * 3600)
    third.reload()
    expect(box).to_have_value("")
    box.fill("Unsent words")
    attach(third, "notes.txt", "Unsent notes.")
    for typed in ("Half a title", None):
        press(third, "Actions for Hi.")
        press(third, "Rename")
        title = third.get_by_role("dialog").get_by_role("textbox")
        title.fill(typed) if typed else expect(title).to_have_value("Half a title")
        third.keyboard.press("Escape")
    press(third, "Actions for Hi.")
    press(third, "Delete")
    press(third.get_by_role("dialog"), "Delete")
    expect_files(third, 0)
    assert "handrail.draft" not in stored(third)
