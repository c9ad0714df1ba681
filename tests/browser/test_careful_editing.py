"""An edit changes what the user meant and no more, and says first what else it would break."""

import re
import time

from playwright.sync_api import expect

from handrail.authoring.bundles.bundle import unpack
from tests.browser.steps import ask_api, press
from tests.browser.test_canvas import WIDE, click_route, connect, drag, expect_routes, middle, node
from tests.support.engine import agent, engine
from tests.support.rig import stage


def field(page, label):
    return page.locator(".inspector").get_by_label(label, exact=True)


def editor(visit, server):
    page = visit(server, viewport=WIDE)
    page.goto(f"{server.url}/#/w/job")
    return page


def saved(page, holds):
    """The draft on the server, once `holds` says that it has the last edit."""
    page.keyboard.press("Control+s")
    for _ in range(300):
        if holds(workflow := ask_api(page, "/api/workflows/job")["workflow"]):
            return workflow
        page.wait_for_timeout(100)
    raise AssertionError(workflow)


def click_twice(page, button, gap):
    """Two single clicks. Their times are given, so that a busy machine can't stretch the gap."""
    button.scroll_into_view_if_needed()
    (x, y), mouse, began = middle(button), page.context.new_cdp_session(page), time.time()
    for at in (began, began + gap):
        page.wait_for_timeout(max(0, at - time.time()) * 1000)
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1, "timestamp": at}
            mouse.send("Input.dispatchMouseEvent", event)


def test_a_double_click_or_a_held_key_deletes_one_thing(rig, server, visit):
    ends = "bcdef"
    rig.workflow(stage("a", *ends, checks=list("1234")), *map(stage, ends))
    page = editor(visit, server)
    for index, gap in enumerate((0.1, 0.3, 0.5), 1):
        press(page, "Show all")
        node(page, "a").click()
        click_twice(page, page.get_by_role("button", name="Remove row 1 of Checks"), gap)
        expect(page.get_by_role("button", name=re.compile("Remove row . of Checks"))).to_have_count(4 - index)
        node(page, "a").click()
        page.keyboard.press("r")
        click_twice(page, page.get_by_role("application").get_by_role("button", name="Delete"), gap)
        expect_routes(page, *(f"a {end}: next" for end in ends[index:]))

    node(page, "a").click()
    page.keyboard.press("r")
    for _ in range(4):
        page.keyboard.down("Delete")
    page.keyboard.up("Delete")
    expect_routes(page, "a f: next")
    click_twice(page, page.get_by_role("button", name="Delete stage"), 0.2)
    expect(page.locator("[data-stage]")).to_have_count(5)


def test_what_is_begun_right_after_typing_an_id_is_done_under_the_new_id(rig, server, visit):
    rig.workflow(stage("a", "b"), stage("b", "c"), stage("c"))
    page = editor(visit, server)
    node(page, "a").click()
    field(page, "Id").fill("first")
    connect(page, "a", "next", "c")
    expect_routes(page, "first b: next", "first c: next", "b c: next")

    field(page, "Id").fill("second")
    x, y = middle(node(page, "first"))
    drag(page, (x, y - 20), (x - 120, y - 20))
    expect(node(page, "second")).to_be_visible()

    click_route(page, "Route from b to c")
    expect(field(page, "Id")).to_have_value("b")
    field(page, "Id").fill("middle")
    press(page.get_by_role("application"), "Delete")
    expect_routes(page, "second middle: next", "second c: next")

    field(page, "Id").fill("centre")
    node(page, "middle").locator("[data-port=next]").click()
    expect(page.get_by_role("dialog")).to_contain_text("from centre")
    press(page.get_by_role("dialog"), "Connect")
    field(page, "Id").fill("last")
    node(page, "c").click()
    expect(field(page, "Id")).to_have_value("c")
    expect_routes(page, "second last: next", "second c: next", "last c: next")
    assert "position" in saved(page, lambda it: it["stages"][1]["id"] == "last")["stages"][0]


def test_names_count_once_finished_and_what_refers_to_them_follows(rig, server, visit):
    router = {"template": "router", "labels": {"bug": "A fault.", "idea": "A wish."}, "default_label": "bug"}
    rig.workflow(
        agent("sort", "bug", "idea", agent="sorter"),
        engine("end", "bug"),
        engine("end", "idea", with_={"was": "steps.sort.output.label == 'bug'"}),
        inputs={"plan": "string"},
        agents={"sorter": router},
    )
    page, sent = editor(visit, server), []
    page.on("request", lambda request: sent.append(request.post_data or ""))
    for rows, row, name in (("Inputs", 2, "plan"), ("Labels", 3, "bug")):
        press(page, f"Add to {rows}")
        page.keyboard.type(name)
        page.keyboard.press("Tab")
        box = field(page, f"{rows} {row}: name")
        expect(box).to_have_value(name)
        expect(box).to_have_accessible_description(re.compile("Another row has this name"))
    field(page, "Description").fill("Sorts.")
    workflow = saved(page, lambda it: it["description"] == "Sorts.")
    assert list(workflow["inputs"]) == ["plan"] and workflow["agents"]["sorter"] == router

    press(page, "Remove row 3 of Labels")
    field(page, "Labels 1: name").fill("")
    page.keyboard.type("ideas-gone-wrong")
    page.keyboard.press("Enter")
    expect_routes(page, "sort ideas-gone-wrong: next", "sort idea: next")

    node(page, "idea").click()
    field(page, "Result of the run 1: value").click()
    page.keyboard.press("End")
    page.keyboard.type(" and input.plan == gold")
    expect(field(page, "Result of the run 1: value")).to_have_accessible_description(re.compile(r"quotes: 'gold'\s*\."))
    workflow = saved(page, lambda it: it["stages"][2]["with"]["was"].endswith("gold"))
    assert workflow["stages"][2]["with"]["was"].startswith("steps.sort.output.label == 'ideas-gone-wrong' ")
    assert workflow["agents"]["sorter"]["default_label"] == "ideas-gone-wrong"
    assert workflow["agents"]["sorter"]["labels"] == {"ideas-gone-wrong": "A fault.", "idea": "A wish."}
    assert not re.search(r'"(pla|bu|ide|ideas)":', "".join(sent))


def test_the_library_says_first_what_a_publish_a_deletion_or_an_export_does(rig, server, visit, axe):
    folder = rig.workflow(engine("end", "end"), inputs={"sku": "string"})
    (folder / ".env").write_text("TOKEN=planted")
    rig.workflow(engine("workflow", "call", workflow="job", with_={"sku": "'a'"}), name="basket")
    rig.workflow(stage("a", "nowhere"), name="unsound")
    page = editor(visit, server)
    dialog = page.get_by_role("dialog")
    field(page, "Inputs 1: name").fill("item")
    press(page, "Publish")
    expect(dialog.get_by_role("alert")).to_contain_text(re.compile("basket.*must give item to job"))
    press(dialog, "Cancel")

    press(page, "Export")
    expect(dialog.get_by_role("region", name="What is published")).to_contain_text(".env")
    axe(page)
    with page.expect_download() as download:
        dialog.get_by_role("region", name="The draft").get_by_role("link", name="Download").click()
    files = unpack(download.value.path().read_bytes()).files
    assert list(files) == ["WORKFLOW.md"] and b"item" in files["WORKFLOW.md"].content

    page.goto(f"{server.url}/#/library")
    press(page.get_by_role("group", name="unsound"), "Export")
    expect(dialog).to_contain_text(re.compile("can't be exported.*nowhere"))
    press(dialog, "Cancel")
    press(page, "New workflow")
    page.keyboard.type("half-typed")
    page.keyboard.press("Escape")
    page.reload()
    press(page, "New workflow")
    expect(dialog.get_by_label("Name")).to_have_value("half-typed")
    page.keyboard.press("Escape")

    press(page.get_by_role("group", name="job"), "Delete")
    expect(dialog.get_by_role("alert")).to_contain_text(re.compile("basket.*no workflow called job"))
    press(dialog, "Delete")
    caller = page.get_by_role("listitem").filter(has=page.get_by_role("heading", name="basket"))
    expect(caller).to_contain_text("1 error")
    caller.get_by_role("link", name="Open").click()
    expect(node(page, "call")).to_have_accessible_name(re.compile("1 problem"))
    page.goto(f"{server.url}/#/")
    page.locator("#composer").fill("/workflow basket")
    expect(page.get_by_role("option")).to_have_count(1)
    page.keyboard.press("ArrowDown")
    expect(page.locator(".slash-menu")).to_contain_text("no workflow called job")
