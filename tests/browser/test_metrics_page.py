"""The dashboard, over runs whose figures are known."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.support.engine import engine


async def four_runs(rig):
    rig.workflow(engine("end", "finish", status="failed"), name="broken")
    await rig.start(name="broken", conversation="c0")
    rig.workflow(engine("human", "ask"))
    for name, approve in (("c1", True), ("c2", True), ("c3", False)):
        await rig.answer(await rig.start(conversation=name), approve=approve, text="Seen.")


def test_the_figures_by_version_and_stage_and_in_chinese_on_a_phone(rig, serve, visit, axe):
    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, four_runs(rig)).result()
    page = visit(serve())
    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_role("link", name="Metrics").click()
    tiles = page.locator(".tiles .value")
    expect(tiles).to_have_text(["50%", "25%", "75%", "–", "–", "0", "$0.0000", "1.00×", "1"])
    page.get_by_role("region", name="By workflow and version").get_by_role("button", name="job").click()
    expect(page.get_by_role("region", name="Stages of job")).to_contain_text("Person 1")
    page.get_by_text("As a table").click()
    expect(page.get_by_role("region", name="Runs by day").get_by_role("rowheader").first).to_be_visible()
    axe(page)
    page.get_by_label("Workflow", exact=False).first.select_option("job")
    expect(tiles.first).to_have_text("67%")

    page.set_viewport_size({"width": 375, "height": 700})
    page.evaluate("localStorage.setItem('handrail.language', 'zh')")
    page.reload()
    expect(page.locator(".tiles")).to_contain_text("完成率")
    assert page.locator(".metrics").evaluate("it => it.scrollWidth <= it.clientWidth")
