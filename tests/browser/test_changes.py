"""Reading a diff, signing it off and undoing it, in the browser."""

from pathlib import Path

from playwright.sync_api import expect

from tests.browser.steps import HOSTILE, bar, enter, press, progress, unfold
from tests.support.engine import command
from tests.support.rig import report, stage
from tests.support.scripted import call, say

CART = 'def total(prices):\n    """What the cart costs."""\n    return sum(prices) - 1\n'
PLAN = f"# The plan\n\nDrop the **stray** subtraction.\n\n{HOSTILE}\n"
ODD_NAME = "<img src=x onerror=alert(1)>.txt"


def panel(page):
    return page.get_by_role("complementary", name="Changes")


def file(scope, name):
    return scope.locator(".changed-file").filter(has=scope.page.locator("summary", has_text=name))


def test_a_diff_is_read_signed_off_undone_around_a_conflict_and_redone(rig, page, axe):
    cart, notes = rig.workspace / "cart.py", rig.workspace / ODD_NAME
    cart.write_text(CART)
    rig.workflow(stage("fix", "note", review=False, approve=True), stage("note", review=False))

    def write_plan(seen):
        return call("write_file", path=str(next(rig.home.glob("runs/*")) / "plan.md"), content=PLAN)

    fix, note = (
        call("edit_file", path="cart.py", old=" - 1", new=""),
        call("write_file", path=ODD_NAME, content=HOSTILE),
    )
    rig.script(write_plan, fix, report("Fixed."), note, report("Noted."))
    enter(page, "/workflow job Fix the total.")
    card = page.get_by_role("region", name="Sign-off")
    expect(card.get_by_role("heading", name="The plan")).to_be_visible()
    expect(file(card, "cart.py").locator(".removed")).to_have_text("    return sum(prices) - 1")
    expect(file(card, "cart.py").locator(".added .hljs-keyword")).to_have_text("return")
    expect(file(card, "cart.py").locator(".added [data-number]")).to_have_attribute("data-number", "3")
    enter(page, "/diff")
    expect(panel(page)).to_contain_text("1 file changed")
    axe(page)
    press(card, "Sign off")

    outcome = page.get_by_role("group", name="What the run left")
    expect(outcome).to_contain_text("2 files changed")
    expect(outcome.get_by_role("link", name="plan.md")).to_be_visible()
    expect(file(panel(page), ODD_NAME).locator(".added")).to_have_text(HOSTILE)
    expect(page.locator("main img")).to_have_count(0)
    panel(page).get_by_label("Show the changes of").select_option(label="Stage: note")
    expect(panel(page).locator(".changed-file")).to_have_count(1)
    with page.expect_download() as download:
        panel(page).get_by_role("link", name="Download the patch").click()
    patch = Path(download.value.path()).read_text()
    assert f"+{HOSTILE}" in patch and "cart.py" not in patch

    press(outcome, "Undo")
    dialog = page.get_by_role("dialog", name="Undo these changes?")
    expect(dialog).to_contain_text("3 files will go back")
    notes.write_text("Mine.\n")
    press(dialog, "Undo")
    expect(dialog.get_by_role("alert")).to_contain_text("Nothing was done")
    expect(dialog.get_by_role("group", name="These files have changed since")).to_contain_text(ODD_NAME)
    expect(dialog.get_by_role("button", name="Undo", exact=True)).to_be_disabled()
    assert cart.read_text() != CART
    axe(page)
    dialog.get_by_label("Keep these files").check()
    press(dialog, "Undo")
    expect(page.get_by_role("log").locator("summary", has_text="Undone")).to_contain_text("2 files, 1 kept")
    assert (cart.read_text(), notes.read_text()) == (CART, "Mine.\n")

    enter(page, "/redo")
    dialog = page.get_by_role("dialog", name="Put the undone changes back?")
    expect(dialog).to_contain_text("2 files will change again")
    dialog.get_by_role("button", name="Redo").press("Enter")
    expect(page.get_by_role("log")).to_contain_text("Redone")
    assert cart.read_text() == CART.replace(" - 1", "")


def test_a_plain_turn_is_shown_in_its_call_and_undone_by_keyboard(rig, page):
    (rig.workspace / "a.txt").write_text("old\n")
    rig.script(call("read_file", path="a.txt"), call("write_file", path="a.txt", content="new\n"), say("Replaced."))
    enter(page, "Replace it.")
    expect(page.get_by_role("log")).to_contain_text("Replaced.")
    unfold(page, "write_file")
    expect(page.locator(".tool-call .removed")).to_have_text("old")
    opener = page.get_by_role("button", name="Changes", exact=True)
    opener.press("Enter")
    panel(page).get_by_role("button", name="Undo the latest").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("1 file will go back")
    page.get_by_role("dialog").get_by_role("button", name="Undo").press("Enter")
    expect(panel(page)).to_contain_text("The changes were undone")
    assert (rig.workspace / "a.txt").read_text() == "old\n"
    page.keyboard.press("Escape")
    expect(opener).to_be_focused()
    enter(page, "/undo")
    expect(page.get_by_role("dialog")).to_contain_text("There is nothing to undo.")


def test_a_large_change_is_drawn_a_part_at_a_time_and_says_what_has_no_lines(rig, page):
    for name in ("old.txt", "run.sh"):
        (rig.workspace / name).write_text(f"{name}\n")
    make = r"mkdir z; (cd z; touch $(seq 300)); seq 20000 > long.txt; printf '\0' > a.bin; mv old.txt new.txt"
    rig.workflow(command("make", f"{make}; chmod +x run.sh", idempotent=True))
    enter(page, "/workflow job Make them.")
    press(page, "See changes")
    expect(panel(page).locator(".changed-file")).to_have_count(100)
    expect(file(panel(page), "a.bin")).to_contain_text("A binary file")
    expect(file(panel(page), "old.txt → new.txt")).to_contain_text("Its content is the same.")
    expect(file(panel(page), "run.sh")).to_contain_text("Now executable.")
    panel(page).get_by_label("Filter by name").fill("LONG")
    unfold(panel(page), "long.txt")
    press(panel(page), "Show the rest")
    expect(panel(page).get_by_text("This diff is long")).to_be_hidden()
    panel(page).get_by_role("group", name="Changed files").press("End")
    expect(panel(page).locator(".added").last).to_have_text("20000")
    assert panel(page).locator(".diff-line").count() < 5000

    page.keyboard.press("Escape")
    bar(page).click()
    press(progress(page), "Restart")
    expect(progress(page)).to_contain_text("304 files will go back")
