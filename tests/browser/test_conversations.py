"""Signing in, the list of conversations, and a very long one."""

import asyncio
import re
import time
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from handrail.base.events import TurnEnded, TurnStarted
from handrail.chat.events import MessageAdded, Replied
from handrail.llm.messages import AssistantMessage, UserMessage
from handrail.store.codec import encode
from tests.browser.steps import ask_api
from tests.browser.test_chat import box, button, send
from tests.support.scripted import call


async def write_log(rig, name, turns):
    facts = []
    for number in range(1, turns + 1):
        asked, answered = UserMessage(text=f"Question {number}"), AssistantMessage(text=f"Answer {number}")
        facts += [TurnStarted(), MessageAdded(message=asked), Replied(message=answered), TurnEnded()]
    async with rig.open() as handrail:
        await handrail.create(rig.workspace, name)
        first = (await handrail.snapshot(name)).seq + 1
        await handrail.store.append(name, [encode(n, time.time(), fact, {})[1] for n, fact in enumerate(facts, first)])


def test_a_long_conversation_opens_on_its_last_page(rig, serve, visit):
    # Playwright has this thread's event loop.
    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, write_log(rig, "long", 2500)).result()
    server = serve()
    page = visit(server, f"{server.url}/?token={server.token}#/c/long")
    expect(page.get_by_text("Answer 2500")).to_be_in_viewport()
    assert page.url == f"{server.url}/#/c/long"
    expect(page.locator(".entry")).to_have_count(150)

    button(page, "Load earlier messages").scroll_into_view_if_needed()
    oldest = page.get_by_text("Question 2426")
    place = oldest.bounding_box()["y"]
    button(page, "Load earlier messages").click()
    expect(page.locator(".user-message p")).to_have_text([f"Question {number}" for number in range(2351, 2501)])
    assert abs(oldest.bounding_box()["y"] - place) < 2

    ask_api(page, "/api/conversations/long/messages", {"text": "/help"})
    expect(page.locator(".note")).to_contain_text("/compact")
    expect(oldest).to_be_in_viewport()
    button(page, "Go to the latest").click()
    expect(page.locator(".note")).to_be_in_viewport()
    ask_api(page, "/api/conversations/long/messages", {"text": "/workflow status"})
    expect(page.locator(".note").nth(1)).to_be_in_viewport()


def test_a_link_shows_its_page_before_the_next_key_can_arrive(rig, page):
    rig.script(call("ask_user", question="Which colour?"))
    send(page, "Paint the fence")
    row, new_chat = (page.get_by_role("link", name=name) for name in ("Paint the fence", "New chat"))
    expect(row).to_contain_text("To answer")
    box(page).fill("Meant for the fence")
    # Promises settle within the click's own task, so no other event can come between.
    box_after_click = """async (link) => {
        link.click();
        for (let turn = 0; turn < 20; turn++) await null;
        return document.getElementById("composer").value;
    }"""
    assert new_chat.evaluate(box_after_click) == ""
    new_chat.click()
    page.go_back()
    expect(box(page)).to_have_value("Meant for the fence")


def test_the_list(rig, server, page, axe):
    rig.script(call("ask_user", question="Which colour?"))
    send(page, "Paint the fence")
    row = page.get_by_role("link", name="Paint the fence")
    expect(row).to_contain_text("To answer")
    box(page).fill("Kept for later")
    page.get_by_role("link", name="New chat").click()
    expect(box(page)).to_have_value("")
    expect(page).to_have_title(re.compile("Waiting for you"))

    for number in range(50):
        ask_api(page, "/api/conversations", {"title": f"Chore {number}"})
    rows = page.locator("nav li")
    expect(row).to_be_hidden()
    button(page, "Show more").click()
    expect(rows).to_have_count(51)
    page.get_by_role("searchbox").fill("no such thing")
    expect(page.get_by_text("Nothing matches.")).to_be_visible()
    page.get_by_role("searchbox").fill("FENCE")
    expect(rows).to_have_count(1)
    row.click()
    expect(box(page)).to_have_value("Kept for later")
    address = page.url

    button(page, "Actions for Paint the fence").click()
    axe(page)
    button(page, "Rename").click()
    page.keyboard.type("Garden")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("Garden")
    expect(button(page, "Actions for Garden")).to_be_focused()
    page.keyboard.press("Enter")
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").click()
    assert "Paint the fence" in download.value.path().read_text()

    for choice, left in (("Cancel", 1), ("Delete", 0)):
        button(page, "Actions for Garden").click()
        button(page, "Delete").click()
        axe(page)
        button(page.get_by_role("dialog"), choice).click()
        expect(rows).to_have_count(left)
    expect(page).to_have_title("Handrail")
    expect(page.get_by_text("What shall we work on?")).to_be_visible()
    page.goto(address)
    expect(page.get_by_text("This conversation doesn't exist")).to_be_visible()


def test_signing_in_and_out(rig, serve, visit, axe):
    token = max(rig.cli("user", "add", "alpha").stdout.split(), key=len)
    server = serve("--multi-user")
    page = visit(server, f"{server.url}/#token=stale")
    expect(page.get_by_role("alert")).to_contain_text("isn't valid")
    assert "stale" not in page.url
    expect(page.locator("main")).to_contain_text("the token that you were given")
    axe(page)
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    box(page).fill("Private")
    assert "Private" in page.evaluate("JSON.stringify(localStorage)")
    button(page, "Settings").click()
    button(page, "Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert "Private" not in page.evaluate("JSON.stringify(localStorage)")
    page.reload()
    expect(page.get_by_label("Token")).to_be_visible()
