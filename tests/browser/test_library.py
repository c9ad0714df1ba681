"""The library page, and the editor's source, versions and folder."""

import os
import re

from playwright.sync_api import expect

from tests.browser.steps import HOSTILE, bar, enter, press
from tests.support.rig import report, stage, workflow_text
from tests.support.scripted import call

SOURCE = (
    "\ufeff---\r\nname: job  # Kept.\r\ndescription: Waters.\r\nentry: first\r\nstages:\r\n"
    "  - id: first\r\n    goal: Water it.\r\n---\r\nThe body.\r\n"
)


def card(page, name):
    return page.get_by_role("listitem").filter(has=page.get_by_role("heading", name=name, exact=True))


def go(page, name):
    page.get_by_role("link", name=name, exact=True).filter(visible=True).click()


def show(page, name):
    page.get_by_role("tab", name=name).click()


def append(box, text):
    box.press("Control+End")
    box.page.keyboard.insert_text(text)


def test_the_library_from_a_workflow_that_the_agent_made_to_its_deletion(rig, page, axe):
    rig.workflow(stage("only", approve=True), description=HOSTILE, tags=["garden", "weekly"])
    rig.workflow(stage("only", "nowhere"), name="broken")
    (rig.workspace / "scratch").mkdir()
    (rig.workspace / "scratch/WORKFLOW.md").write_text(workflow_text([stage("only")], "浇水.v2"))
    rig.script(call("create_workflow", path="scratch"))
    dialog, names = page.get_by_role("dialog"), page.get_by_role("list", name="Workflows").get_by_role("heading")

    enter(page, "Save that as a workflow.")
    link = page.get_by_role("link", name="Open 浇水.v2 in the editor")
    expect(link).to_be_visible()
    scripts = page.evaluate("performance.getEntriesByType('resource').map(it => it.name).filter(it => /js$/.test(it))")
    assert [re.search(r"/(\w+)-[\w-]{8}\.js$", script)[1] for script in scripts] == ["index"]
    link.click()
    expect(page.get_by_role("heading", level=1)).to_have_text("浇水.v2")
    expect(page.get_by_role("button", name="Source")).to_be_visible()
    expect(page.get_by_role("link", name="New chat")).to_be_hidden()
    page.go_back()
    expect(page.get_by_text("All done.")).to_be_visible()
    rig.script(report())
    enter(page, "/workflow job Go.")
    expect(bar(page)).to_contain_text("Waiting")

    go(page, "Workflows")
    expect(card(page, "job")).to_contain_text(HOSTILE)
    expect(card(page, "fix-bug").get_by_role("button", name="Delete")).to_have_count(0)
    press(page, "#garden")
    expect(names).to_have_text(["job"])
    press(page, "#garden")
    page.get_by_label("State").select_option("problems")
    expect(names).to_have_text(["broken"])
    card(page, "broken").locator("summary").click()
    expect(card(page, "broken").get_by_text("nowhere")).to_be_visible()
    axe(page)
    page.get_by_label("Source").select_option("built-in")
    press(page, "Clear the filters")
    page.get_by_role("searchbox", name="Search workflows").fill("WEEKLY job")
    expect(names).to_have_text(["job"])
    with page.expect_download() as download:
        press(card(page, "job"), "Export")
    bundle = download.value.path()
    assert download.value.suggested_filename == "job.flow.zip"

    press(card(page, "job"), "Delete")
    press(dialog, "Delete")
    expect(dialog.get_by_role("alert")).to_contain_text("A run of job is waiting")
    press(dialog, "Cancel")
    press(card(page, "job"), "Duplicate")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("job-copy")

    go(page, "Workflows")
    press(page, "New workflow")
    dialog.get_by_label("Name").fill("job")
    press(dialog, "Create")
    expect(dialog.get_by_role("alert")).to_contain_text("already has job")
    dialog.get_by_label("Name").fill("fresh")
    press(dialog, "Create")
    expect(page.get_by_role("heading", level=1)).to_have_text("fresh")
    page.go_back()
    page.get_by_label("State").select_option("drafts")
    expect(names).to_have_text(["fresh"])
    press(card(page, "fresh"), "Delete")
    press(dialog, "Delete")
    expect(page.get_by_text("No workflow matches")).to_be_visible()
    press(page, "Import")
    dialog.locator("input[type=file]").set_input_files(bundle)
    expect(dialog).to_contain_text("WORKFLOW.md")
    page.keyboard.press("Escape")

    page.route("**/AgentsPage-*.js", lambda route: route.abort())
    go(page, "Agents")
    expect(page.get_by_role("alert")).to_contain_text("didn't load")
    page.unroute("**/AgentsPage-*.js")
    with page.expect_response("**/api/agents"):
        press(page, "Reload")
    go(page, "New chat")
    rig.script(report())
    enter(page, "/workflow job-copy@1 Go.")
    expect(bar(page)).to_contain_text("Waiting")


def test_source_folder_and_versions_lose_no_text(rig, serve, visit, axe, monkeypatch):
    folder = rig.workflow(stage("first"))
    (folder / "WORKFLOW.md").write_bytes(SOURCE.encode())
    (folder / "docs").mkdir()
    (notes := folder / "docs/notes.md").write_text("Old.\n")
    for name in rig.model.env:
        monkeypatch.delenv(name)
    server = serve()
    page = visit(server)
    keys, dialog = page.keyboard, page.get_by_role("dialog")
    go(page, "Workflows")
    go(page, "job")

    show(page, "Files")
    press(page, "docs/notes.md")
    text = page.get_by_role("textbox", name="Text of docs/notes.md")
    append(text, "Mine.")
    press(page, "New file")
    dialog.get_by_label("File name").fill("check.sh")
    press(dialog, "Create")
    append(page.get_by_role("textbox", name="Text of scripts/check.sh"), "true")
    page.evaluate("localStorage.removeItem('handrail.token')")
    page.evaluate("dispatchEvent(new Event('focus'))")
    dialog.get_by_label("Token").fill(server.token)
    keys.press("Enter")
    expect(dialog).to_be_hidden()
    show(page, "Inspector")
    show(page, "Files")
    press(page, "docs/notes.md")
    expect(text).to_have_text("Old.Mine.")
    axe(page)

    press(page, "Source")
    source = page.get_by_role("textbox", name="Source of WORKFLOW.md")
    source.get_by_text("Water it.").click()
    keys.press("End")
    keys.press("Enter")
    keys.type("next: nowhere")
    expect(source.locator(".cm-lintRange-error")).to_have_text("next: nowhere")
    axe(page)
    keys.press("Control+Backspace")
    keys.type("last\n")
    keys.press("Shift+Home")
    keys.insert_text("  - {id: last, goal: Rest.}")
    expect(source.locator(".cm-lintRange-error")).to_have_count(0)
    keys.press("Tab")
    expect(source).not_to_be_focused()
    page.locator(".vue-flow__node[data-id=last]").click()
    expect(source.locator(".selected-stage")).to_have_text("  - {id: last, goal: Rest.}")
    press(page, "Publish")
    press(dialog, "Publish")
    expect(dialog).to_be_hidden()
    added = "it.\r\n    next: last\r\n  - {id: last, goal: Rest.}\r\n"
    assert (folder / "WORKFLOW.md").read_bytes().decode() == SOURCE.replace("it.\r\n", added)
    assert notes.read_text() == "Old.\nMine."
    assert os.access(folder / "scripts/check.sh", os.X_OK)

    show(page, "Files")
    press(page, "scripts/check.sh")
    press(page.get_by_role("group", name="scripts/check.sh"), "Delete")
    press(dialog, "Delete")
    expect(page.get_by_role("list", name="Files")).to_have_text("docs/notes.md")
    press(page, "docs/notes.md")
    show(page, "Versions")
    expect(page.get_by_text("/workflow job@2")).to_be_visible()
    expect(page.get_by_role("heading", name="scripts/check.sh")).to_contain_text("Removed")
    page.get_by_label("From", exact=True).select_option(label="Version 1")
    expect(page.locator(".diff .added").first).to_contain_text("next: last")
    axe(page)
    press(page.get_by_role("group", name="Version 1"), "Restore")
    press(dialog, "Restore")
    expect(page.locator(".vue-flow__node[data-id=last]")).to_have_count(0)
    show(page, "Files")
    expect(text).to_have_text("Old.")
    assert notes.read_text() == "Old.\nMine."
    page.go_back()
    expect(card(page, "job")).to_contain_text("Unpublished changes")
