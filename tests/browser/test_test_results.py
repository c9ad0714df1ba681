"""A `tests` gate in the browser: its command, its results and what it asks."""

from playwright.sync_api import expect

from tests.browser.steps import ask_api, bar, enter, press, progress, unfold
from tests.support.rig import report
from tests.support.shown_tests import REPORTS, changed_test, many_failures, red_then_green, slow


def test_a_test_is_seen_to_go_from_red_to_green(rig, page, axe):
    red_then_green(rig)
    enter(page, "/workflow job Fix the total.")
    expect(page.locator("summary", has_text="Test command")).to_contain_text("python3 -m unittest")
    red, failed, passed, outcome = (page.locator(".test-result").nth(number) for number in range(4))
    expect(outcome).to_contain_text("2 passed · 1 red to green · 1 new")
    expect(failed.get_by_role("group", name="Failures")).to_contain_text("2 != 3")
    expect(passed).not_to_contain_text("test_two")
    unfold(red, "Fails, as it should")
    unfold(passed, "Passed")
    expect(red.get_by_role("group", name="Seen to fail, and frozen")).to_contain_text("Cart.test_two")
    expect(passed.get_by_role("group", name="Red to green")).to_contain_text("Cart.test_two")
    axe(page)
    bar(page).click()
    expect(progress(page).locator(".test-result")).to_contain_text("2 passed")
    bar(page).click()
    with page.expect_download() as download:
        press(page, "Signed receipt")
    assert rig.cli("verify", str(download.value.path())).returncode == 0


def test_thousands_of_odd_failures_stay_text_on_a_phone_in_chinese(rig, server, visit):
    many_failures(rig, report("Which is right?", blocked=True))
    page = visit(server, locale="zh-CN", viewport={"width": 390, "height": 800})
    enter(page, "/workflow job")
    page.get_by_label("测试命令").fill(REPORTS)
    page.get_by_label("任务").fill("Mend it.")
    page.keyboard.press("Enter")
    result = page.locator(".test-result")
    expect(result).to_contain_text("3,000 个测试未通过。")
    expect(result.locator("bdi")).to_have_count(3)
    expect(result.locator("bdi").first).to_contain_text("<img src=x onerror=alert(1)> [red]x[/red] \\u{9b}2J \\u{202e}")
    expect(page.get_by_role("heading", name="job: Mend it.")).to_be_visible()
    expect(page.locator("main img")).to_have_count(0)
    assert result.evaluate("it => it.scrollWidth <= it.clientWidth && it.getBoundingClientRect().right <= 390")
    expect(page.get_by_role("region", name="工作流进度")).to_contain_text("Which is right?请在消息框中回答智能体")


def test_a_waiver_is_clear_on_its_card_and_behind_its_link(rig, server, page, visit, axe):
    changed_test(rig)
    enter(page, "/workflow job Do it.")
    card = page.get_by_role("region", name="Change to the tests")
    expect(card.locator(".added")).to_contain_text("total([]), None")
    expect(page.locator("main .spinner")).to_have_count(0)
    axe(page)
    [request] = ask_api(page, f"/api/workflow/status?conversation_id={page.url.rpartition('/')[2]}")["requests"]
    headers = {"Authorization": f"Bearer {server.token}"}
    link = page.request.put(f"{server.url}/api/requests/{request['id']}/link", headers=headers).json()["url"]
    for shown in (card, visit(server, link).get_by_role("main")):
        for words in ("Tests that depend on this change", "Cart.test_empty", "total([]), 0", "If you refuse"):
            expect(shown).to_contain_text(words)
    press(card, "Approve this change")
    expect(page.get_by_text("allowed a change that the tests' result depends on")).to_be_visible()
    expect(bar(page)).to_contain_text("Done")


def test_no_spinner_outlives_the_tests(rig, page):
    slow(rig)
    enter(page, "/workflow job Do it.")
    expect(page.locator("summary", has_text="Test command")).to_contain_text("Only its exit status counts")
    expect(page.get_by_text("Running the tests…")).to_be_visible()
    expect(bar(page)).to_contain_text("Running tests")
    bar(page).click()
    press(progress(page), "Stop run")
    expect(bar(page)).to_contain_text("Stopped")
    expect(page.locator("main .spinner")).to_have_count(0)
    expect(page.locator("main")).not_to_contain_text("Running")
