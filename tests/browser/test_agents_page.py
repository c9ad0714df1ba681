"""Making, trying, changing and deleting a reusable agent."""

import re

from playwright.sync_api import expect

from handrail.authoring.agent_editing import written_agent
from tests.browser.steps import HOSTILE, press, unfold
from tests.support.engine import agent, engine, routes


def field(page, label):
    return page.get_by_label(label, exact=True)


def test_a_router_from_its_template_to_its_deletion(rig, page, axe):
    rig.workflow(agent("sort", agent="sorter"))
    rig.model.script = lambda seen: routes("billing", 0.9, HOSTILE)
    page.get_by_role("link", name="Agents").click()
    press(page, "New agent")
    page.get_by_role("button", name="Router").click()
    field(page, "Name").fill("sorter")
    field(page, "Instructions").fill("Sort the message.")
    expect(page.get_by_role("group", name="Labels", exact=True)).to_contain_text("needs “Labels”")
    for label in ("billing", "other"):
        press(page, "Add to Labels")
        page.keyboard.type(label)
        page.keyboard.press("Tab")
        page.keyboard.type(f"About {label}.")
    field(page, "Fallback label").select_option("other")
    field(page, "Lowest confidence").press_sequentially("7")
    expect(field(page, "Lowest confidence")).to_have_attribute("aria-invalid", "true")
    field(page, "Lowest confidence").fill("0.7")

    field(page, "Message").fill("I was charged twice.")
    press(page, "Run")
    expect(page.get_by_role("form", name="Try it").get_by_role("status")).to_contain_text(["billing"])
    expect(page.get_by_text(HOSTILE)).to_be_visible()
    file = rig.home / "agents/sorter.md"
    assert not file.exists()
    axe(page)

    press(page, "Save")
    expect(page.get_by_text("Saved as version 1")).to_be_visible()
    file.write_text(file.read_text().replace("---\n", "---\n# From the disk.\n", 1))
    field(page, "Instructions").fill("Sort it well.")
    press(page, "Save")
    press(page, "Save both")
    expect(page.get_by_text("Saved as version 2")).to_be_visible()
    assert "# From the disk." in file.read_text() and file.read_text().endswith("Sort it well.\n")

    page.get_by_role("button", name="All agents").click()
    card = page.get_by_role("article", name="sorter")
    expect(card).to_contain_text("Versions 1 to 2")
    expect(card.get_by_role("link", name="job")).to_have_attribute("href", "#/w/job")
    axe(page)
    press(card, "Edit")
    press(page, "Delete")
    expect(page.get_by_role("dialog").get_by_role("link", name="job")).to_be_visible()
    press(page.get_by_role("dialog"), "Delete")
    expect(card).to_contain_text("Deleted")
    assert not file.exists()


SORTER = "---\ntemplate: router\nlabels: {bug: A fault., idea: A wish.}\ndefault_label: bug\n---\nSort it.\n"


def open_sorter(rig, server, page):
    (rig.home / "agents").mkdir(exist_ok=True)
    (file := rig.home / "agents/sorter.md").write_text(SORTER)
    page.goto(f"{server.url}/#/agents")
    press(page.get_by_role("article", name="sorter"), "Edit")
    return file


def test_typed_text_stays_and_a_save_says_what_it_breaks(rig, server, page, axe):
    rig.workflow(agent("sort", "bug", "idea", agent="sorter"), engine("end", "bug"), engine("end", "idea"))
    file = open_sorter(rig, server, page)
    field(page, "Instructions").fill("Sort it well.")
    field(page, "Message").fill("It crashed.")
    press(page, "Add to Labels")
    page.keyboard.type("bug")
    field(page, "Labels 3: value").fill("Another fault.")
    page.get_by_role("link", name="New chat").click()
    page.reload()
    page.get_by_role("link", name="Agents").click()
    page.get_by_role("button", name="All agents").click()
    expect(page.get_by_role("article", name="sorter")).to_contain_text("Unsaved changes")
    page.route("**/api/agents/sorter", lambda _: None)  # Unsaved work must open without this answer.
    press(page, "Edit")
    expect(field(page, "Instructions")).to_have_value("Sort it well.")
    page.unroute_all()
    page.reload()
    typed = {"Instructions": "Sort it well.", "Message": "It crashed.", "Labels 3: value": "Another fault."}
    for label, text in typed.items():
        expect(field(page, label)).to_have_value(text)
    expect(field(page, "Labels 3: name")).to_have_accessible_description(re.compile("Another row has this name"))
    press(page, "Save")
    expect(field(page, "Labels 3: name")).to_be_focused()

    press(page, "Remove row 3 of Labels")
    field(page, "Labels 1: name").fill("fault")
    press(page, "Save")
    dialog = page.get_by_role("dialog")
    expect(dialog.get_by_role("alert")).to_contain_text(re.compile("job.*no route has the id fault"))
    axe(page)
    assert file.read_text() == SORTER
    press(dialog, "Save anyway")
    expect(page.get_by_text("Saved as version 2")).to_be_visible()
    saved = written_agent(file.read_text())
    assert (list(saved["labels"]), saved["default_label"]) == (["fault", "idea"], "fault")


def test_a_change_made_elsewhere_is_shown_merged_and_can_be_had_back(rig, server, page, axe):
    file, dialog = open_sorter(rig, server, page), page.get_by_role("dialog")
    field(page, "Instructions").fill("Mine.")
    file.write_text(SORTER.replace("Sort it.", "Theirs.").replace("A wish.", "A hope."))
    press(page, "Save")
    expect(dialog).to_contain_text("You both changed: Instructions.")
    axe(page)
    file.write_text(file.read_text().replace("Theirs.", "Theirs, again."))
    press(dialog, "Save mine")
    expect(dialog).to_contain_text("Theirs, again.")
    press(dialog, "Save mine")
    expect(page.get_by_text("Saved as version 4")).to_be_visible()
    assert "A hope." in file.read_text() and file.read_text().endswith("Mine.\n")

    field(page, "Instructions").fill("Not saved.")
    press(page, "History")
    unfold(dialog, "Version 3")
    press(dialog, "Load this")
    expect(field(page, "Instructions")).to_have_value("Theirs, again.")
    page.get_by_role("button", name="All agents").click()
    press(page.get_by_role("article", name="sorter-copy"), "Edit")
    expect(field(page, "Instructions")).to_have_value("Not saved.")
