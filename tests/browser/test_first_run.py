"""Choosing a model on a machine where none is set."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import ask_api, press
from tests.support.engine import command
from tests.support.scripted import KEY, say


@pytest.fixture
def server(rig, serve, monkeypatch):
    for variable in rig.model.env:
        monkeypatch.delenv(variable)
    return serve()


def test_a_wrong_key_is_refused_and_the_right_one_opens_the_chat(rig, page, axe):
    rig.model.script = lambda seen: say("Ready when you are.")
    page.get_by_label("API key", exact=True).fill("dummy-for-another-provider")
    axe(page)
    page.get_by_label("Compatible server").check()
    key = page.get_by_label("API key, if it needs one")
    expect(key).to_have_value("")
    expect(key).to_have_attribute("type", "password")
    page.get_by_label("Server address").fill(f"{rig.model.url}/v1")
    page.get_by_label("Model name").fill(rig.model.name.split(":")[1])
    key.fill("a-wrong-key")
    key.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("key that you entered")
    assert not (rig.home / "model.json").exists()
    axe(page)

    key.fill(KEY)
    key.press("Enter")
    page.locator("#composer").fill("Hello.")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Ready when you are.")).to_be_visible()
    assert KEY not in page.content() + page.evaluate("JSON.stringify([{...localStorage}, {...sessionStorage}])")


def test_the_trial_model_shows_its_download_and_can_be_given_up(page, server, axe):
    """The server's answers are mocked, so nothing is downloaded."""
    expect(page.get_by_label("Local trial model")).to_be_visible()
    status = ask_api(page, "/api/model")
    status["trial"] |= {"installed": True, "downloaded": False}
    asked = []

    def answer(route):
        if route.request.method != "GET":
            asked.append((route.request.method, route.request.post_data_json))
            status.update(trying=route.request.method == "PUT", progress=None, error=None)
        route.fulfill(json=status)

    page.route(lambda url: "/api/model" in url, answer)
    page.reload()
    page.get_by_label("Local trial model").check()
    expect(page.get_by_text("only for trying Handrail out")).to_contain_text("3.4 GB")
    download, bar = page.get_by_role("button", name="Download and try"), page.get_by_role("progressbar")

    download.click()
    expect(bar).to_be_visible()
    status["progress"] = {"label": "Downloading the weights", "done": 850, "total": 3400}
    expect(bar).to_have_js_property("value", 25)
    axe(page)
    page.reload()
    expect(bar).to_have_js_property("value", 25)
    page.get_by_role("button", name="Cancel").click()
    expect(bar).to_have_count(0)
    assert asked == [("PUT", {"provider": "local"}), ("DELETE", None)]

    download.click()
    expect(bar).to_be_visible()
    status.update(trying=False, error="The disk is full.")
    expect(page.get_by_role("alert")).to_have_text("The disk is full.")

    download.click()
    expect(bar).to_be_visible()
    status.update(trying=False, model=f"local:{status['trial']['name']}", source="saved")
    expect(page.locator("#composer")).to_be_visible()


def test_the_editor_asks_for_a_model_only_when_the_run_needs_one(rig, serve, visit, monkeypatch):
    for variable in rig.model.env:
        monkeypatch.delenv(variable)
    monkeypatch.setenv("HF_ENDPOINT", rig.model.url)
    rig.workflow(command("only", "touch ran"))
    page = visit(server := serve())
    expect(page.get_by_label("Local trial model")).to_be_visible()
    trial = page.get_by_role("region", name="Try it")

    def run(name):
        page.goto(f"{server.url}/#/w/{name}")
        expect(page.get_by_role("heading", name=name, level=1)).to_be_visible()
        page.get_by_role("tab", name="Try it").click()
        press(trial, "Run")

    run("refund-ticket")
    expect(page.get_by_label("Local trial model")).to_be_visible()
    press(page, "Cancel")
    expect(trial.get_by_role("alert")).to_contain_text("needs a model")
    assert ask_api(page, "/api/runs")["runs"] == []

    press(trial, "Dry run")
    trial.get_by_label("label").select_option("refund")
    press(trial, "Pass")
    trial.get_by_label("found").first.select_option("true")
    press(trial, "Pass")
    trial.get_by_label("refund_id").fill("7")
    press(trial, "Pass")
    expect(page.locator("[data-stage=refunded]")).to_have_attribute("data-status", "done")

    run("job")
    expect(trial.get_by_role("status").first).to_contain_text("Done")
    assert (rig.workspace / "ran").exists() and not rig.model.requests
