"""The editor saves its whole folder by itself, and loses nothing to another tab, the disk or a reload."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.browser.steps import ask_api, press
from tests.support.engine import command
from tests.support.rig import stage

WIDE = {"width": 1440, "height": 900}
SAVES = "**/draft/edits"
SCRIPT = "scripts/run.sh"


@pytest.fixture
def folder(rig):
    folder = rig.workflow(stage("look", "water"), stage("water"))
    (folder / "scripts").mkdir()
    (folder / SCRIPT).write_text("echo old > ran\n")
    return folder


@pytest.fixture
def tab(visit, server, folder):
    """Opens the editor, and waits until it has had its first look at the server."""

    def open_tab():
        page = visit(server, viewport=WIDE)
        expect(page.locator("#composer")).to_be_visible()
        with page.expect_response(SAVES):
            page.goto(f"{server.url}/#/w/job")
        return page

    return open_tab


def state(page):
    return page.locator(".badge.state")


def saved(page):
    expect(state(page)).to_contain_text("Draft")


def show(page, name):
    page.get_by_role("tab", name=name).click()


def goal(page, name):
    show(page, "Inspector")
    page.locator(f'[data-stage="{name}"]').click()
    return page.get_by_role("textbox", name="Goal")


def script(page, path=SCRIPT):
    show(page, "Files")
    press(page, path)
    return page.get_by_role("textbox", name=f"Text of {path}")


def retype(box, text):
    box.press("Control+a")
    box.press("Backspace")
    box.page.keyboard.insert_text(text)


def stored(page, path=SCRIPT, name="job"):
    return ask_api(page, f"/api/workflows/{name}/file?path={path}")["text"]


def restore(page, what):
    show(page, "Versions")
    press(page.get_by_role("group", name=what).first, "Restore")
    return page.get_by_role("dialog")


def test_two_tabs_are_merged_and_the_side_that_loses_a_conflict_can_be_had_back(tab, axe):
    one, two = tab(), tab()
    goal(one, "look").fill("First tab.")
    saved(one)

    # The merge is on its way while the second tab goes on typing, in the middle of its text.
    held = []
    two.route(SAVES, lambda route: held.append(route), times=1)
    box = goal(two, "water")
    with two.expect_request(SAVES):
        box.fill("Second.")
    box.press("ArrowLeft")
    two.keyboard.type(" ta")
    held[0].continue_()
    expect(two.get_by_text("Merged in from another tab or the disk")).to_contain_text("WORKFLOW.md")
    saved(two)
    expect(two.get_by_role("button", name="Undo")).to_be_disabled()
    two.keyboard.type("b")
    expect(box).to_have_value("Second tab.")
    saved(two)
    assert [it["goal"] for it in ask_api(two, "/api/workflows/job")["workflow"]["stages"]] == [
        "First tab.",
        "Second tab.",
    ]

    dialog = one.get_by_role("dialog")
    goal(one, "water").fill("Against it.")
    expect(state(one)).to_have_text("Unsaved")
    expect(dialog).to_have_count(0)
    press(one, "Compare and choose")
    expect(dialog.locator(".removed")).to_contain_text("Second tab.")
    expect(dialog.locator(".added")).to_contain_text("Against it.")
    axe(one)
    press(dialog, "Keep mine")
    expect(dialog).to_be_hidden()
    saved(one)

    box.fill("Second again.")
    two.keyboard.press("Control+s")
    press(two, "Take theirs")
    expect(box).to_have_value("Against it.")
    press(restore(two, "Not chosen in a conflict"), "Restore")
    expect(goal(two, "water")).to_have_value("Second again.")
    show(two, "Versions")
    expect(two.get_by_role("group", name="Draft before a restore")).to_be_visible()
    press(two.get_by_role("group", name="Not chosen in a conflict").last, "Restore")
    press(two.get_by_role("dialog"), "Restore")
    expect(goal(two, "water")).to_have_value("Second tab.")


def test_a_script_that_another_tab_saved_is_not_run_published_or_erased_unseen(rig, folder, tab):
    rig.workflow(command("only", f"sh $WORKFLOW_DIR/{SCRIPT}"))
    one, two = tab(), tab()
    dialog, trial = one.get_by_role("dialog"), one.get_by_role("region", name="Try it")
    theirs = script(two)

    def save_elsewhere(word):
        retype(theirs, f"echo {word} > ran")
        saved(two)

    expect(script(one)).to_have_text("echo old > ran")
    show(one, "Try it")
    for word, verb in (("dry", "Dry run"), ("real", "Run")):
        save_elsewhere(word)
        press(trial, verb)
        expect(trial.get_by_role("alert")).to_contain_text(f"Changed in another tab or on disk: {SCRIPT}")
        expect(script(one)).to_have_text(f"echo {word} > ran")
        show(one, "Try it")
    assert ask_api(one, "/api/runs")["runs"] == []
    press(trial, "Run")
    expect(one.locator('[data-stage="only"]')).to_have_attribute("data-status", "done")
    assert (rig.workspace / "ran").read_text() == "real\n"

    press(one, "Publish")
    expect(dialog.locator(".added")).to_contain_text("echo real")
    save_elsewhere("late")
    press(dialog, "Publish")
    expect(dialog.get_by_role("alert")).to_contain_text(SCRIPT)
    expect(dialog.locator(".added")).to_contain_text("echo late")
    assert "old" in (folder / SCRIPT).read_text()
    press(dialog, "Publish")
    expect(state(one)).to_have_text("Published, version 2")

    expect(restore(one, "Version 1").locator(".removed")).to_contain_text("echo late")
    save_elsewhere("unpublished")
    press(dialog, "Restore")
    expect(dialog.get_by_role("alert")).to_contain_text(SCRIPT)
    expect(dialog.locator(".removed")).to_contain_text("echo unpublished")
    press(dialog, "Restore")
    expect(dialog).to_be_hidden()
    press(restore(one, "Draft before a restore"), "Restore")
    expect(script(one)).to_have_text("echo unpublished > ran")


def test_publishing_merges_the_disk_and_lists_and_keeps_what_it_replaces(rig, folder, tab, axe):
    rig.workflow(stage("look", "water"), command("water", "sh $WORKFLOW_DIR/scripts/spare.sh"))
    (folder / "scripts/spare.sh").write_text("echo spare\n")
    page = tab()
    dialog = page.get_by_role("dialog", name="Publish job")
    retype(script(page), "echo mine\n")
    script(page, "scripts/spare.sh")
    press(page.get_by_role("group", name="scripts/spare.sh"), "Delete")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Used by: water.")
    press(page.get_by_role("dialog"), "Delete")
    expect(page.get_by_role("list", name="Files")).to_have_text(SCRIPT)
    press(page, "New file")
    page.get_by_label("File name").fill("later.sh")
    page.keyboard.press("Escape")
    press(page, "New file")
    expect(page.get_by_label("File name")).to_have_value("later.sh")
    page.keyboard.press("Escape")
    (folder / "scripts/new.sh").write_text("echo new\n")
    press(page, "Publish")
    expect(dialog.get_by_text("Merged in from")).to_contain_text("scripts/new.sh")
    expect(dialog.get_by_role("heading", level=3)).to_have_text([SCRIPT, "scripts/spare.shRemoved"])
    listed = dialog.get_by_role("list", name="Changed files").get_by_role("listitem")
    expect(listed).to_have_text([SCRIPT, "scripts/spare.shRemoved"])
    expect(dialog.get_by_role("alert").filter(has_text="1 warning")).to_contain_text("uses scripts/spare.sh")
    note = dialog.get_by_label("What changed (optional)")
    note.fill("No spare.")
    page.keyboard.press("Escape")
    press(page, "Publish")
    expect(note).to_have_value("No spare.")
    expect(listed).to_have_count(2)

    (folder / SCRIPT).write_text("echo disk\n")
    press(dialog, "Publish")
    expect(dialog.get_by_role("button", name="Publish")).to_be_disabled()
    axe(page)
    press(dialog, "Compare and choose")
    press(page, "Keep mine")
    expect(dialog.locator(".removed")).to_contain_text(["echo disk", "echo spare"])
    press(dialog, "Publish")
    expect(state(page)).to_have_text("Published, version 2")
    expect(dialog).to_be_hidden()
    assert "No spare." not in page.evaluate("JSON.stringify(localStorage)")
    assert {it.name: it.read_text() for it in folder.glob("scripts/*")} == {
        "run.sh": "echo mine\n",
        "new.sh": "echo new\n",
    }
    press(restore(page, "Version 1"), "Restore")
    expect(script(page)).to_have_text("echo disk")
    assert stored(page, "scripts/spare.sh") == "echo spare\n"


def test_a_workflow_that_is_deleted_elsewhere_is_saved_as_a_copy_with_its_scripts(server, folder, tab):
    page = tab()
    shutil.rmtree(folder)
    goal(page, "look").fill("Still here.")
    expect(page.get_by_role("alert")).to_contain_text("deleted elsewhere")
    library = page.get_by_role("main").get_by_role("link", name="Workflows")
    library.click()
    press(page, "Leave")
    expect(page.get_by_role("button", name="New workflow")).to_be_visible()
    page.go_back()
    press(page, "Save a copy")
    page.get_by_role("dialog").get_by_label("Name").fill("rescued")
    page.keyboard.press("Escape")
    press(page, "Save a copy")
    expect(page.get_by_role("dialog").get_by_label("Name")).to_have_value("rescued")
    page.keyboard.press("Enter")
    expect(state(page)).to_have_text("Draft, not published")
    expect(goal(page, "look")).to_have_value("Still here.")
    assert stored(page, name="rescued") == "echo old > ran\n"

    library.click()
    press(page.get_by_role("listitem").filter(has_text="rescued"), "Delete")
    expect(page.get_by_role("dialog").get_by_role("listitem")).to_have_text(["WORKFLOW.md", SCRIPT])
    page.goto(f"{server.url}/#/w/job")
    expect(page.get_by_role("alert")).to_have_text("There is no workflow called job.")


def test_the_folder_has_one_saved_state_which_outlasts_a_reload_and_an_outage(server, tab):
    page = tab()
    dialog, text = page.get_by_role("dialog"), script(page)
    expect(text).to_be_visible()
    expect(state(page)).to_have_text("Published")
    # Until the reload, the editor's timers never run out.
    page.evaluate(
        "() => { const real = setTimeout; setTimeout = (run, delay) => real(run, delay < 100 ? delay : 1e9); }"
    )
    retype(text, "echo keys")
    expect(state(page)).to_have_text("Saving…")
    page.keyboard.press("Control+s")
    saved(page)
    assert stored(page) == "echo keys"
    retype(text, "echo reloaded")
    page.reload()
    expect(script(page)).to_have_text("echo reloaded")
    saved(page)

    press(page, "Source")
    source = page.get_by_role("textbox", name="Source of WORKFLOW.md")
    page.route(SAVES, lambda route: route.abort())
    retype(source, "---\nname: [broken\n---\n")
    expect(page.get_by_role("alert")).to_contain_text("Your edits are still here")
    assert page.evaluate("() => !dispatchEvent(new Event('beforeunload', {cancelable: true}))")
    library = page.get_by_role("main").get_by_role("link", name="Workflows")
    library.click()
    press(dialog, "Stay")
    expect(page).to_have_url(f"{server.url}/#/w/job")
    library.click()
    press(dialog, "Leave")
    expect(page.get_by_role("button", name="New workflow")).to_be_visible()
    page.reload()
    page.go_back()
    expect(source).to_contain_text("name: [broken")
    page.unroute(SAVES)
    saved(page)
    assert stored(page, "WORKFLOW.md") == "---\nname: [broken\n---\n"

    press(page, "Discard draft")
    expect(dialog.get_by_role("heading", level=3)).to_have_text(["WORKFLOW.md", SCRIPT])
    press(dialog, "Discard draft")
    expect(state(page)).to_have_text("Published")
    press(restore(page, "Discarded draft"), "Restore")
    expect(script(page)).to_have_text("echo reloaded")
