"""From the list of runs to one's timeline and receipt."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.browser.steps import HOSTILE, press
from tests.support.engine import engine
from tests.support.rig import passes, rejects, report, stage
from tests.support.scripted import call


async def two_runs(rig):
    rig.workflow(engine("end", "a"), name="quick")
    await rig.start(name="quick", conversation="c0")
    rig.workflow(stage("plan", "ask", checks=["true"], review=True), engine("human", "ask") | {"name": HOSTILE})
    rig.script(call("list_files"), report(), report(), reviewer=[rejects("No."), passes()])
    return await rig.start()


def test_filtering_then_a_timeline_on_a_desk_and_on_a_phone(rig, serve, visit, axe):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(asyncio.run, two_runs(rig)).result()
    page = visit(server := serve())
    page.get_by_role("link", name="Runs", exact=True).click()
    runs = page.get_by_role("list", name="All runs").get_by_role("link")
    expect(runs).to_have_text(["job", "quick"])
    axe(page)
    page.get_by_label("Status").select_option("failed")
    press(page, "Clear the filters")
    page.get_by_label("Started").select_option("hour")
    page.get_by_role("button", name="Show only version").first.click()
    expect(runs).to_have_text(["job"])

    runs.click()
    expect(page.get_by_role("definition").last).to_have_text(waiting.run_id)
    rows = page.get_by_role("region", name="Timeline").locator("summary")
    expect(rows.filter(has_text=HOSTILE)).to_contain_text("Not ended")
    rows.filter(has_text="Review").filter(has_text="Rejected").click()
    press(page, "Zoom in on this")
    expect(rows.last.locator(".bar")).to_have_count(0)
    press(page, "Show the whole run")
    axe(page)
    page.get_by_label("Stages only").check()
    expect(rows).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the receipt").click()
    assert waiting.run_id in download.value.path().read_text("utf-8")

    phone = visit(server, locale="zh-CN", viewport={"width": 360, "height": 740})
    phone.locator("#composer").wait_for()
    phone.goto(page.url)
    expect(phone.get_by_role("region", name="时间线")).to_contain_text("被驳回")
    assert phone.locator(".timeline").evaluate("it => it.scrollWidth <= it.clientWidth")
    phone.get_by_role("link", name="对话", exact=True).click()
    expect(phone).to_have_url(f"{server.url}/#/c/c1")
