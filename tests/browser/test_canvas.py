"""Drawing, saving and publishing workflows in the editor."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.steps import ask_api, bar, press, progress
from tests.support.rig import passes, rejects, report, stage

WIDE = {"width": 1440, "height": 900}
COMMENTED = """\
---
# Kept by the greenhouse team.
name: job
description: 'Waters the plants.'   # shown in the menu
x-owner: {team: green}
entry: look
stages:
  - id: look
    goal: "Look at the soil."
    next: [water, rest]  # either

  # The hose is in the shed.
  - id: water
    goal: >
      Water what
      is dry.
    next: rest
  - id: rest
    goal: Rest.
---
Be gentle.
"""


def node(page, name):
    return page.locator(f'[data-stage="{name}"]')


def middle(locator):
    expect(locator).to_be_visible()
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=4)
    page.mouse.up()


def connect(page, source, role, target):
    drag(page, middle(node(page, source).locator(f"[data-port={role}]")), middle(node(page, target)))


def click_route(page, name):
    script = """path => {
        const {x, y} = path.getPointAtLength(20).matrixTransform(path.getScreenCTM());
        return [x, y];
    }"""
    page.mouse.click(*page.get_by_role("img", name=name).locator(".stroke").evaluate(script))


def expect_routes(page, *routes):
    """Each as "from to: role", in the file's order."""
    edges = page.get_by_role("img", name="Route from")
    expect(edges).to_have_count(len(routes))
    for index, route in enumerate(routes):
        expect(edges.nth(index)).to_have_attribute("aria-label", f"Route from {route.replace(' ', ' to ', 1)}")


def places(page):
    script = "all => Object.fromEntries(all.map(it => [it.dataset.stage, it.parentElement.style.transform]))"
    expect(page.locator("[data-stage]").first).to_be_visible()
    return page.locator("[data-stage]").evaluate_all(script)


def stored(page):
    return ask_api(page, "/api/workflows/job")


def state(page):
    return page.locator(".badge.state")


def save(page):
    page.keyboard.press("Control+s")
    expect(state(page)).to_contain_text("Draft")


def open_editor(visit, server, name="job"):
    page = visit(server, viewport=WIDE)
    expect(page.locator("#composer")).to_be_visible()
    page.goto(f"{server.url}/#/w/{name}")
    return page


def test_a_branching_workflow_with_a_review_is_drawn_published_and_run(rig, visit, server, axe):
    page = visit(server, viewport=WIDE)
    page.get_by_role("link", name="Workflows").click()
    press(page, "New workflow")
    page.get_by_label("Name", exact=True).fill("job")
    press(page, "Create")
    palette, form = page.get_by_role("toolbar", name="Add a stage"), page.get_by_role("tabpanel")
    expect(page.get_by_text("Drag a stage here")).to_be_visible()
    form.get_by_label("Description", exact=True).fill("Writes a notice.")

    def place(kind, x, y):
        drag(page, middle(palette.get_by_role("button", name=kind)), (x, y))

    def fill(label, text):
        form.get_by_label(label, exact=True).fill(text)

    place("Chat", 560, 170)
    expect(node(page, "chat")).to_have_accessible_name("chat: Chat, Start, 1 problem")
    assert middle(node(page, "chat")) == pytest.approx((560, 170), abs=1)
    fill("Goal", "Write the notice.")
    place("Review", 560, 310)
    fill("What the reviewer looks for", "Does it name the day?")
    place("Switch", 560, 450)
    place("Chat", 400, 610)
    fill("Goal", "Apologise for the delay.")
    place("End", 720, 610)
    connect(page, "chat", "next", "review")
    connect(page, "review", "reject", "chat")
    connect(page, "review", "next", "end")
    click_route(page, "review to end")
    drag(page, middle(page.locator(".grip")), middle(node(page, "switch")))
    connect(page, "switch", "default", "end")
    connect(page, "switch", "case", "chat2")

    press(page, "Publish")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("Mend these errors first")
    expect(dialog.get_by_role("button", name="Publish")).to_be_disabled()
    press(dialog, "Cancel")
    node(page, "end").click()
    page.get_by_role("region", name="Problems").get_by_role("button", name="Error").click()
    expect(node(page, "switch")).to_have_attribute("aria-current", "true")
    fill("If", "steps.chat.visits > 1")
    node(page, "chat").click()
    fill("Id", "first-draft")
    page.keyboard.press("Enter")
    expect_routes(
        page,
        "first-draft review: next",
        "review switch: next",
        "review first-draft: rejected",
        "switch chat2: case",
        "switch end: otherwise",
    )
    expect(page.get_by_text("No problems")).to_be_visible()
    axe(page)
    press(page, "Publish")
    press(dialog, "Publish")
    expect(state(page)).to_have_text("Published, version 1")
    assert "steps['first-draft'].visits > 1" in stored(page)["source"]

    rig.script(report("Soon."), report("On Monday."), report("Sorry."), reviewer=[rejects("Name the day."), passes()])
    page.goto(f"{server.url}/#/")
    page.locator("#composer").press_sequentially("/workflow ")
    page.get_by_role("option", name="Writes a notice.").click()
    page.get_by_role("form", name="job").get_by_label("Task").fill("Tell everyone.")
    page.keyboard.press("Enter")
    expect(bar(page)).to_contain_text("Done")
    bar(page).click()
    expect(progress(page)).to_contain_text("Sorry.")
    assert "Does it name the day?" in str(rig.seen_by("reviewer")[0].messages)


def test_everything_is_done_by_keyboard(rig, visit, server, axe):
    rig.workflow(stage("first"))
    page = open_editor(visit, server)
    expect(node(page, "first")).to_be_visible()
    page.get_by_role("toolbar").get_by_role("button").first.focus()

    def keys(*names, to=None):
        for name in names:
            page.keyboard.press(name)
        if to:
            expect(node(page, to)).to_be_focused()

    keys("Tab", "Enter", to="first")
    keys("a", "ArrowDown", "ArrowDown", "Enter", to="review")
    keys("a", "ArrowUp", "ArrowUp", "ArrowUp", "Enter", to="end")
    keys("ArrowUp", to="review")
    keys("c", "Enter", to="review")
    keys("c", "Home", "Tab", "ArrowRight", "Enter", to="review")
    keys("ArrowUp", to="first")
    keys("c", "End", "Enter", to="first")
    expect_routes(page, "first end: next", "review end: next", "review first: rejected")
    keys("r", "Enter", "ArrowUp", "Enter", to="first")
    keys("Escape", "ArrowDown", to="review")
    keys("r", "r", "Delete", to="review")
    expect_routes(page, "first review: next", "review end: next")
    keys("Delete")
    expect_routes(page)
    keys("Control+z", "Control+z", "Control+y", to="review")
    expect_routes(page, "first review: next", "review end: next")
    keys("Shift+ArrowRight", "Shift+ArrowRight", "?")
    expect(page.get_by_role("dialog")).to_contain_text("Move the stage")
    axe(page)
    keys("Escape", to="review")
    keys("Enter")
    expect(page.get_by_label("Id", exact=True)).to_be_focused()
    save(page)
    first, review, end = stored(page)["workflow"]["stages"]
    assert "position" not in first
    assert review["position"]["x"] == end["position"]["x"] + 32


def test_a_written_file_survives_a_move_broken_yaml_and_a_lost_connection(rig, visit, server):
    file = rig.workflow(stage("look")) / "WORKFLOW.md"
    file.write_text(COMMENTED)
    page = open_editor(visit, server)
    before = places(page)
    expect(state(page)).to_have_text("Published")
    x, y = middle(node(page, "water"))
    drag(page, (x, y), (x - 170, y + 20))
    save(page)
    moved = stored(page)["source"]
    assert moved != COMMENTED == re.sub(r" +position: \{x: -?\d+, y: -?\d+\}\n", "", moved, count=1)
    assert file.read_text() == COMMENTED
    after = places(page)
    assert [name for name in before if before[name] != after[name]] == ["water"]
    page.reload()
    assert places(page) == after

    press(page, "Source")
    text = page.locator(".cm-content")
    text.get_by_text("goal: Rest.").click()
    page.keyboard.press("End")
    page.keyboard.insert_text("\n   next: [oops")
    expect(page.get_by_text("shows the last good state")).to_be_visible()
    expect(text).to_contain_text("next: [oops")
    assert places(page) == after
    press(page, "Undo")
    expect(state(page)).to_have_text("Draft")

    page.context.set_offline(True)
    press(page, "Tidy")
    expect(page.get_by_role("alert")).to_contain_text("Your edits are still here")
    page.context.set_offline(False)
    expect(text).not_to_contain_text("position")
    assert places(page) == before
    expect(state(page)).to_have_text("Published")
    assert stored(page)["source"] == COMMENTED
