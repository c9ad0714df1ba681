"""Making, trying, changing and deleting a reusable agent."""

from playwright.sync_api import expect

from tests.browser.steps import HOSTILE, press
from tests.support.engine import agent, routes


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
    expect(page.get_by_role("group", name="Labels", exact=True)).to_contain_text("needs labels")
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

    page.get_by_role("link", name="New chat").click()
    press(page, "Keep editing")
    press(page, "Save")
    expect(page.get_by_text("Saved as version 1")).to_be_visible()
    file.write_text(file.read_text().replace("---\n", "---\n# From the disk.\n", 1))
    field(page, "Instructions").fill("Sort it well.")
    press(page, "Save")
    press(page, "Save mine")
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
