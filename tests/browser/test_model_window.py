"""The window field of the model setup."""

import pytest
from playwright.sync_api import expect

from handrail.llm.models import load_saved
from tests.support.scripted import KEY, say


@pytest.fixture
def server(rig, serve, monkeypatch):
    for variable in rig.model.env:
        monkeypatch.delenv(variable)
    return serve()


def test_a_compatible_servers_window_is_saved(rig, page):
    rig.model.script = lambda seen: say("Ready.")
    window = page.get_by_label("Context window")
    expect(page.get_by_label("Model name")).to_be_visible()
    expect(window).to_have_count(0)
    page.get_by_label("Compatible server").check()
    page.get_by_label("Server address").fill(f"{rig.model.url}/v1")
    page.get_by_label("Model name").fill("mine")
    page.get_by_label("API key, if it needs one").fill(KEY)
    window.fill("16000")
    window.press("Enter")
    expect(page.locator("#composer")).to_be_visible()
    assert load_saved(rig.home).context_tokens == 16_000
