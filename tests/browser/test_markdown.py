"""What is shown is what was written."""

from playwright.sync_api import expect

from tests.browser.steps import enter
from tests.support.rig import report, stage
from tests.support.scripted import say

FIGURES = "Retries 3~5 times, 7~9 s; 2*3*4 tests in __init__.py."
CHINESE = "**注意：**这是https://example.test/a，请看。"


def test_a_reply_and_a_sign_off_keep_their_figures_and_render_chinese(rig, page):
    rig.workflow(stage("a", approve=True))
    rig.script(say(f"{FIGURES}\n\n{CHINESE}"), report(f"{FIGURES}\n\n{CHINESE}"))
    enter(page, "Hello")
    reply = page.locator(".markdown").first
    expect(reply).to_contain_text("请看")
    enter(page, "/workflow job now")

    for shown in (reply, page.get_by_role("region", name="Sign-off").locator(".markdown")):
        expect(shown.locator("p")).to_have_text([FIGURES, CHINESE.replace("**", "")])
        expect(shown.locator("strong")).to_have_text("注意：")
        expect(shown.get_by_role("link")).to_have_attribute("href", "https://example.test/a")
        expect(shown.locator("del, em")).to_have_count(0)
