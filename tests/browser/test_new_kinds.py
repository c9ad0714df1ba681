"""The client has never heard of these kinds of stage, and learns them from the server's schema."""

from playwright.sync_api import expect

from tests.browser.steps import bar, press, progress, unfold
from tests.browser.test_canvas import connect, expect_routes, node, open_editor, save, stored
from tests.support.toy_kinds import add_toy_kinds, toy_workflow


def test_new_kinds_are_drawn_edited_and_followed_in_a_run(rig, serve, visit, tmp_path, monkeypatch):
    add_toy_kinds(rig, tmp_path / "checkout", monkeypatch)
    toy_workflow(rig)
    rig.keep_in_library()
    page = open_editor(visit, server := serve())
    form = page.get_by_role("tabpanel")
    expect(node(page, "choose")).to_have_accessible_name("choose: Picker, Start")
    expect(node(page, "mark")).to_contain_text("guests")
    expect_routes(page, "choose mark: next", "choose nobody: nothing there")

    page.get_by_role("toolbar", name="Add a stage").get_by_role("button", name="Stamper").click()
    expect(form).to_contain_text("must be a name of letters alone")
    form.get_by_label("Ledger", exact=True).fill("absent")
    form.get_by_label("Id", exact=True).fill("note")
    page.keyboard.press("Enter")
    press(page, "Show all")
    connect(page, "choose", "if_empty", "note")
    connect(page, "note", "next", "nobody")
    node(page, "choose").click()
    expect(form.get_by_role("combobox", name="If empty")).to_have_value("note")
    form.get_by_label("Id", exact=True).fill("take")
    page.keyboard.press("Enter")
    expect_routes(page, "take mark: next", "take note: nothing there", "note nobody: next")
    expect(page.get_by_text("No problems")).to_be_visible()
    save(page)
    source = stored(page)["source"]
    assert all(it in source for it in ("if_empty: note", 'ledger: "absent"', "name: steps.take.output.first"))

    press(page, "Publish")
    press(page.get_by_role("dialog"), "Publish")
    expect(page.locator(".badge.state")).to_contain_text("Published")
    page.goto(f"{server.url}/#/")
    page.locator("#composer").fill("/workflow job Greet them.")
    page.keyboard.press("Enter")
    expect(bar(page)).to_contain_text("Done")
    unfold(page, "Ran a stamp in guests")
    expect(page.locator("details[open]").first).to_contain_text("Ann")
    bar(page).click()
    expect(progress(page).get_by_role("listitem").filter(has_text="Picked Ann.")).to_contain_text("pick")
    assert (rig.workspace / "guests").read_text() == "Ann\n"
