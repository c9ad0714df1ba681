"""A conversation whose agent runs in another program."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

import handrail
from tests.browser.test_workflows import bar, enter, press, unfold
from tests.support.rig import stage


def as_host(rig, steps):
    async def work():
        async with handrail.Workflows(rig.workspace, conversation_id="hosted", host="my-agent") as workflows:
            await steps(workflows)

    # Playwright has this thread's event loop.
    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, work()).result()


def test_a_hosted_run_is_watched_and_signed_off(rig, serve, visit, axe, monkeypatch, tmp_path):
    async def begin(workflows):
        await workflows.user_message("/workflow job Mend the gate.")
        await workflows.before_model()
        await workflows.call("Bash", {"command": "ls hinges"}, lambda *_: "left.txt")
        await workflows.record("Edit", {"path": "latch.txt"}, "No such file.", is_error=True)

    summary = "**Mended** the `latch`.\n\n- Oiled\n- See [this](https://example.test/aside)\n\n<!-- unseen -->"
    rig.workflow(stage("mend", approve=True))
    for name in rig.model.env:
        monkeypatch.delenv(name)
    as_host(rig, begin)
    server = serve()
    page = visit(server, f"{server.url}/?token={server.token}#/c/hosted")
    expect(page.locator("main > header")).to_contain_text("Runs in my-agent")
    expect(page.get_by_role("link", name="job: Mend the gate.")).to_contain_text("my-agent")
    expect(bar(page)).to_contain_text("Running")
    expect(page.locator(".cut-short, .spinner")).to_have_count(0)
    expect(page.locator(".tool-call summary")).to_contain_text(["ls hinges", "Failed"])
    expect(page.get_by_text("left.txt")).to_have_count(0)
    unfold(page, "Bash")
    expect(page.get_by_text("left.txt")).to_be_visible()

    expect(page.get_by_placeholder("The agent runs in my-agent")).to_be_visible()
    enter(page, "Hello?")
    expect(page.get_by_role("alert")).to_contain_text("Write to it there.")
    enter(page, "/workflow status")
    expect(page.get_by_role("log").locator(".note")).to_contain_text("mend")

    as_host(rig, lambda workflows: workflows.call("report_workflow_stage", {"summary": summary}))
    card = page.get_by_role("region", name="Sign-off")
    expect(card.locator("strong")).to_have_text("Mended")
    for text in ("example.test/aside", "unseen"):
        expect(card).to_contain_text(text)
    row = page.get_by_role("link", name="job: Mend the gate.")
    expect(row.locator(".badge")).to_have_text(["To answer"])
    axe(page)
    page.screenshot(path=tmp_path / "hosted.png")
    press(card, "Sign off")
    expect(bar(page)).to_contain_text("Done")


def test_backticks_in_a_refusal_show_as_code(page):
    refusal = {"error": {"code": "usage", "message": "Run `handrail <b>list</b>` first."}}
    page.route("**/messages", lambda route: route.fulfill(status=400, json=refusal))
    enter(page, "Hello.")
    expect(page.get_by_role("alert").locator("code")).to_have_text("handrail <b>list</b>")
