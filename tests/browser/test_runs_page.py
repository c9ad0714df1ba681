"""From the list of runs to one's timeline and receipt."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from tests.browser.steps import HOSTILE, press
from tests.support.engine import engine
from tests.support.rig import passes, rejects, report, stage
from tests.support.scripted import call
from tests.support.varied_runs import varied_runs


async def two_runs(rig):
    rig.workflow(engine("end", "a"), name="quick")
    await rig.start("Be quick.", "quick", conversation="c0")
    rig.workflow(stage("plan", "ask", checks=["true"], review=True), engine("human", "ask") | {"name": HOSTILE})
    rig.script(call("list_files"), report(), report(), reviewer=[rejects("No."), passes()])
    return await rig.start()


def test_filtering_then_a_timeline_on_a_desk_and_on_a_phone(rig, serve, visit, axe):
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(asyncio.run, two_runs(rig)).result()
    page = visit(server := serve())
    page.get_by_role("link", name="Runs", exact=True).click()
    runs = page.get_by_role("table", name="All runs").get_by_role("link")
    expect(runs).to_have_text(["Do it.", "Be quick."])
    axe(page)
    page.get_by_role("combobox", name="Status").select_option("failed")
    press(page, "Clear the filters")
    page.get_by_label("Started").select_option("hour")
    page.get_by_role("button", name="Show only version").first.click()
    expect(runs).to_have_text(["Do it."])

    runs.click()
    expect(page.get_by_role("definition").last).to_have_text(waiting.run_id)
    rows = page.get_by_role("region", name="Timeline").locator("summary")
    expect(rows.filter(has_text=HOSTILE)).to_contain_text("Waiting")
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


async def tickets(rig):
    rig.workflow(engine("human", "ask"), name="refund", inputs={"order": "string"})
    await rig.start("The kettle leaks.", "refund", "c1", inputs={"order": "A1"})
    await rig.start("", "refund", "c2", inputs={"order": "水壶漏水"})
    await rig.answer(await rig.start(f"A kettle: {HOSTILE}", "refund", "c3", inputs={"order": "x" * 300}), True)


def test_tickets_are_told_apart_and_filters_outlast_a_reload_a_timeline_and_the_dashboard(rig, serve, visit, axe):
    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, tickets(rig)).result()
    page = visit(server := serve())
    page.get_by_role("link", name="Runs", exact=True).click()
    table, search = page.get_by_role("table", name="All runs"), page.get_by_role("searchbox", name="Search", exact=True)
    headings = ["Task", "Workflow", "Status", "Started", "Time", "Tokens", "Retries"]
    expect(table.get_by_role("columnheader")).to_have_text(headings)
    tasks = table.get_by_role("link")
    expect(tasks).to_contain_text([f"A kettle: {HOSTILE[:20]}", "order: 水壶漏水", "The kettle leaks."])
    search.fill("漏水")
    expect(tasks).to_have_text(["order: 水壶漏水"])
    search.fill("kettle")
    expect(tasks).to_have_count(2)
    expect(search).to_be_focused()
    chosen = {"Workflow": "refund", "Status": "waiting", "Started": "day"}
    for name, value in chosen.items():
        page.get_by_role("combobox", name=name).select_option(value)

    def check_kept():
        expect(tasks).to_have_text(["The kettle leaks."])
        expect(search).to_have_value("kettle")
        for name, value in chosen.items():
            expect(page.get_by_role("combobox", name=name)).to_have_value(value)

    page.reload()
    check_kept()
    for back in (page.go_back, page.get_by_role("link", name="All runs").click):
        tasks.click()
        expect(page.get_by_role("region", name="Timeline")).to_be_visible()
        back()
        check_kept()
    page.get_by_role("link", name="Metrics").click()
    expect(page.get_by_text("apply only to the list")).to_be_visible()
    page.reload()
    expect(page.get_by_role("combobox", name="Workflow")).to_have_value("refund")
    expect(page.get_by_role("heading", name="Runs by hour")).to_be_visible()
    page.get_by_role("link", name="All runs").click()
    check_kept()

    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{server.url}/#/runs?state=lost&period=never&skip=-1")
    expect(tasks).to_have_count(3)
    expect(search).to_have_value("")
    expect(table.get_by_role("columnheader")).to_have_count(len(headings))
    assert page.locator(".wide-page").evaluate("it => it.scrollWidth <= it.clientWidth")
    axe(page)


def test_one_run_reads_alike_on_the_list_the_timeline_the_receipt_the_dashboard_and_the_chat(rig, serve, visit):
    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, varied_runs(rig, "gated", "amended", "spent")).result()
    page = visit(server := serve())
    page.get_by_role("link", name="Runs", exact=True).click()
    rows = page.get_by_role("table").locator("tbody tr")
    expect(rows.locator(".badge")).to_have_text(["Stopped", "Done", "Amended", "Done"])
    expect(rows.first.locator(".state")).to_contain_text(re.compile("Stopped Over budget *Draft it"))
    expect(rows.last.get_by_role("cell").last).to_have_text("4")
    tokens = rows.last.get_by_role("cell").nth(-2).inner_text()
    assert re.fullmatch(r"\d+,\d{3}", tokens)

    rows.last.get_by_role("link").click()
    expect(page.get_by_role("definition").filter(has_text="tokens")).to_have_text(f"{tokens} tokens")
    timeline = page.url
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the receipt").click()
    receipt = download.value.path().read_text("utf-8")
    assert "`gated`: done\n" in receipt and f"Spent:** {tokens} tokens\n" in receipt and "Retries:** 4\n" in receipt
    assert re.findall(r"^\| v\d \| `(.*?)` \|.*\| (\d*) \| \d* \|$", receipt, re.MULTILINE) == [
        ("Draft it", "3"),
        ("Pay it", "1"),
        ("final review", ""),
    ]

    for language, done, amended, stopped, retries, final, on_try, unit in (
        ("en", "Done", "Amended", "Stopped", "Retries", "Final review", "On try {}", "tokens"),
        ("zh", "已完成", "已修订", "已停止", "重试次数", "最终审查", "第 {} 次尝试", "个 token"),
    ):
        page.evaluate("it => localStorage.setItem('handrail.language', it)", language)
        page.goto(timeline)
        page.reload()
        expect(page.locator(".timeline .line .badge")).to_have_text(done)
        expect(page.locator("dl div").filter(has_text=retries).locator("dd")).to_have_text("4")
        visits = [f"Draft it · {on_try.format(4)}", "Pay it", f"Pay it · {on_try.format(2)}", final]
        expect(page.locator("details.visit .name")).to_have_text(visits)

        page.goto(f"{server.url}/#/runs")
        expect(rows.locator(".badge")).to_have_text([stopped, done, amended, done])
        page.goto(f"{server.url}/#/metrics")
        expect(page.locator(".legend")).to_contain_text(re.compile(f"{done} 2.*{stopped} 1.*{amended} 1"))
        page.goto(f"{server.url}/#/metrics?workflow=gated")
        expect(page.locator(".tiles .value").nth(5)).to_have_text(tokens)
        stages = page.get_by_role("table").last
        expect(stages.get_by_role("rowheader")).to_have_text(["Draft it", "Pay it", final])
        expect(stages.get_by_role("columnheader").nth(4)).to_have_text(retries)
        expect(stages.locator("td:nth-child(5)")).to_have_text(["3", "1", "0"])

        page.goto(f"{server.url}/#/c/amended")
        expect(page.get_by_role("log")).to_contain_text(re.compile("(Finished|已完成) Draft it"))
        page.goto(f"{server.url}/#/c/gated")
        expect(page.locator(".progress .bar .badge")).to_have_text(done)
        page.locator(".progress .bar").click()
        expect(page.locator(".progress")).to_contain_text(f"{tokens} {unit}")
        expect(page.get_by_role("log")).to_contain_text(on_try.format(2))
