"""Changing a model that was saved."""

import threading

from playwright.sync_api import expect

from handrail.llm.models import SavedModel, load_saved, save
from tests.browser.steps import held, press
from tests.support.scripted import KEY, say


def test_a_change_keeps_the_key_and_a_cancelled_one_is_not_saved(rig, serve, visit, monkeypatch, axe):
    def change(name):
        press(page, "Settings")
        expect(page.get_by_role("dialog")).to_contain_text(load_saved(rig.home).model)
        press(page, "Change")
        page.get_by_label("Model name").fill(name)

    for variable in rig.model.env:
        monkeypatch.delenv(variable)
    rig.home.mkdir(exist_ok=True)
    first = SavedModel(model="openai-chat:first", base_url=f"{rig.model.url}/v1", key=KEY)
    save(rig.home, first)
    page = visit(serve())

    new_chat = page.get_by_role("link", name="New chat")
    for leave in (lambda: press(page, "Cancel"), lambda: page.keyboard.press("Escape"), new_chat.click):
        release = threading.Event()
        rig.model.script = held(say("Ready."), release)
        change("slow")
        press(page, "Try and save")
        expect(page.get_by_text("Trying the model")).to_be_visible()
        with page.expect_response("**/api/model/try"):
            leave()
        release.set()
        expect(page.locator("#composer")).to_be_visible()
        assert load_saved(rig.home) == first

    rig.model.script = lambda seen: say("Ready.")
    change("second")
    axe(page)
    address = page.get_by_label("Server address")
    address.fill(f"{rig.model.url}/other")
    expect(page.get_by_text("never sent to another address")).to_be_visible()
    address.fill(first.base_url)
    press(page, "Try and save")
    expect(page.locator("#composer")).to_be_visible()
    assert load_saved(rig.home) == first.model_copy(update={"model": "openai-chat:second"})

    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    expect(other_tab.locator("#composer")).to_be_visible()
    change("third")
    press(page, "Try and save")
    expect(page.locator("#composer")).to_be_visible()
    press(other_tab, "Settings")
    expect(other_tab.get_by_role("dialog")).to_contain_text("openai-chat:third")
