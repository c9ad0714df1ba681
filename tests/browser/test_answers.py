"""A click or a key answers the request that was read, and no other. What is typed for one is never lost."""

import json
import time
from urllib.request import Request, urlopen

from playwright.sync_api import expect

from tests.browser.steps import ask_api, bar, enter, press, unfold
from tests.support.engine import command, engine, notes
from tests.support.team import give_workflow, human

GAPS = (0.1, 0.25, 0.5)
SMALL = {"width": 1000, "height": 520}


def pay(number, *routes, **more):
    return command(f"pay{number}", f"echo {number} >> notes", *routes, with_={"amount": f"{number}0"}, **more)


def cards(page):
    return page.get_by_role("region", name="Approval")


def button(scope, name="Approve"):
    return scope.get_by_role("button", name=name, exact=True)


def too_soon(page):
    return page.get_by_role("alert").filter(has_text="That click did nothing")


class Pointer:
    """A mouse that rests over a button and, unlike Playwright's, waits for nothing."""

    def __init__(self, target):
        expect(target).to_be_enabled()
        box, self._page = target.bounding_box(), target.page
        self._place = {"x": box["x"] + 20, "y": box["y"] + box["height"] / 2}
        self._browser = self._page.context.new_cdp_session(self._page)

    def click(self, at=None, count=1):
        """The click is dated `at`, however late a busy machine delivers it. Returns that time."""
        at = at or time.time()
        time.sleep(max(at - time.time(), 0))
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "button": "left", "clickCount": count, "timestamp": at}
            self._browser.send("Input.dispatchMouseEvent", event | self._place)
        return at

    def wait_until_over(self, target):
        over = "([it, {x, y}]) => document.elementFromPoint(x, y) === it"
        self._page.wait_for_function(over, arg=[target.element_handle(), self._place])


def click_as_it_slides(going, coming, remove):
    """The pointer is on one card's button. That card is removed, and the click lands 250 ms later on the other's."""
    pointer = Pointer(button(going))
    going.evaluate(
        """it => new MutationObserver(() => it.isConnected || (window.goneAt ??= Date.now()))
            .observe(it.parentElement, { childList: true })"""
    )
    expect(too_soon(going.page)).to_have_count(0)
    remove()
    pointer.wait_until_over(button(coming))
    pointer.click(coming.page.evaluate("window.goneAt") / 1000 + 0.25)
    expect(too_soon(coming.page)).to_be_visible()


def test_a_card_that_the_chat_scrolls_under_the_pointer_is_not_answered(rig, server, visit):
    rig.workflow(engine("parallel", "both", branches=["pay1", "pay2"]), pay(1, confirm=True), pay(2, confirm=True))
    page = visit(server, viewport=SMALL)
    enter(page, "/workflow job " + "A long story.\n" * 30)
    expect(cards(page)).to_have_count(2)
    name = ask_api(page, "/api/runs")["runs"][0]["conversation_id"]
    upper, lower = ask_api(page, f"/api/workflow/status?conversation_id={name}")["requests"]
    going, coming = (page.get_by_role("region", name=f"Approval {it['stage']}") for it in (lower, upper))
    click_as_it_slides(going, coming, lambda: ask_api(page, f"/api/requests/{lower['id']}", {"approve": True}))
    press(coming, "Refuse")
    expect(cards(page)).to_have_count(0)
    assert upper["stage"][-1] not in notes(rig)


def test_in_a_long_chat_a_double_click_or_a_held_key_pays_once(rig, server, visit):
    rig.workflow(*(pay(n, *[f"pay{n + 1}"] * (n < 6), confirm=True) for n in range(1, 7)))
    page = visit(server, viewport=SMALL)
    enter(page, "/workflow job " + "A long story.\n" * 30)
    for number, gap in enumerate(GAPS, 1):
        pointer = Pointer(button(cards(page)))
        first = pointer.click()
        pointer.wait_until_over(button(page.get_by_role("region", name=f"Approval pay{number + 1}")))
        pointer.click(first + gap)
        expect(too_soon(page)).to_be_visible()
        notice = page.get_by_role("status").filter(has_text="Approved")
        expect(notice).to_have_text(f"Approved · Run pay{number} with these arguments? · amount: {number}0")
        assert len(notes(rig)) == number
    # The system may count a second click after any pause.
    Pointer(button(cards(page))).click(count=2)

    button(page.get_by_role("region", name="Approval pay4")).focus()
    page.keyboard.down("Enter")
    button(page.get_by_role("region", name="Approval pay5")).focus()
    for _ in range(3):
        page.keyboard.down("Enter")
    page.keyboard.up("Enter")
    button(page.get_by_role("region", name="Approval pay5"), "Refuse").press("Enter")
    expect(bar(page)).to_contain_text("Stopped")
    assert notes(rig) == ["1", "2", "3", "4"]


def test_in_the_inbox_no_click_answers_a_card_that_moved_and_decisions_are_kept(rig, serve, visit, axe):
    tokens = {name: max(rig.cli("user", "add", name).stdout.split(), key=len) for name in ("clerk", "lead", "finance")}
    ask = human("ask", "pay", prompt="Refund this?", **{"with": {"order": "input.task"}})
    give_workflow(rig, ask, command("pay", "cat >> paid", with_={"order": "input.task"}))
    server = serve("--multi-user")

    def call(user, path, body=None):
        headers = {"Authorization": f"Bearer {tokens[user]}"}
        with urlopen(Request(server.url + path, body and json.dumps(body).encode(), headers)) as answer:
            return json.load(answer)

    def waiting():
        return [it["request"] for it in call("finance", "/api/requests")["requests"]]

    for number in range(1, 8):
        call("clerk", "/api/runs", {"workflow": "job", "task": f"A{number}"})
        while len(waiting()) < number:
            time.sleep(0.02)
    page = visit(server, f"{server.url}/#token={tokens['lead']}")
    page.get_by_role("link", name="Inbox").click()
    order = {number: cards(page).filter(has_text=f"A{number}") for number in range(1, 8)}
    order[1].get_by_role("textbox").fill("Checked with the shop.")
    press(order[1], "Approve")
    expect(page.get_by_text("Approved · Refund this? · order: A1")).to_be_visible()
    expect(order[1]).to_have_count(0)
    for number, gap in enumerate(GAPS, 2):
        pointer = Pointer(button(order[number]))
        first = pointer.click()
        pointer.wait_until_over(button(order[number + 1]))
        pointer.click(first + gap)
        expect(too_soon(page)).to_be_visible()

    # Another approver answers the card under the pointer, and the next one takes its place.
    request = waiting()[0]["id"]
    click_as_it_slides(order[5], order[6], lambda: call("finance", f"/api/requests/{request}", {"approve": False}))
    assert [it["values"]["order"] for it in waiting()] == ["A6", "A7"]

    order[6].get_by_role("textbox").fill("Ask the shop first.")
    call("finance", f"/api/requests/{waiting()[0]['id']}", {"approve": False})
    page.reload()
    unsent = page.get_by_role("region", name="Unsent answer")
    expect(unsent).to_contain_text("finance answered this request first.")
    expect(unsent).to_contain_text("Ask the shop first.")
    decided = page.get_by_role("region", name="Your decisions")
    expect(decided.locator("summary")).to_contain_text(["order: A4", "order: A3", "order: A2", "order: A1"])
    unfold(decided, "A1")
    expect(decided).to_contain_text("Checked with the shop.", use_inner_text=True)
    axe(page)
    paid = rig.home / "users/clerk/workspace/paid"
    assert [paid.read_text().count(f"A{number}") for number in order] == [1, 1, 1, 1, 0, 0, 0]


def test_what_is_typed_in_a_card_outlasts_a_reload_and_a_refusal_and_goes_with_the_approval(rig, page):
    rig.workflow(pay(1, "details", confirm=True), engine("human", "details", form={"size": "integer"}))
    enter(page, "/workflow job Pay.")
    press(cards(page), "Edit the arguments")
    cards(page).get_by_label("amount").fill("4")
    cards(page).get_by_label("Note").fill("Only the postage.")
    page.keyboard.press("Enter")
    page.keyboard.press("Escape")
    page.reload()
    expect(cards(page).get_by_label("amount")).to_have_value("4")
    press(cards(page), "Approve")
    form = page.get_by_role("region", name="Form")
    form.get_by_label("size").fill("12")
    expect(page.get_by_role("status").filter(has_text="Approved")).to_contain_text("amount: 4")
    expect(page.get_by_role("log")).to_contain_text("Only the postage.")

    conversation = ask_api(page, "/api/runs")["runs"][0]["conversation_id"]

    def answer_first(route):
        ask_api(page, f"/api/requests/{conversation}.q2", {"fields": {"size": 3}})
        route.continue_()

    page.route("**/api/requests/*", answer_first, times=1)
    press(form, "Submit")
    unsent = page.get_by_role("region", name="Unsent answer")
    expect(unsent).to_contain_text("answered this request first")
    expect(unsent).to_contain_text("size12")
    assert "Only the postage." in rig.cli("log", conversation, "--audit").stdout
    press(unsent, "Dismiss")
    expect(unsent).to_have_count(0)


def test_pass_stage_passes_only_the_stage_that_it_was_shown_for(rig, page):
    rig.workflow(*(command(name, "false", *rest[:1]) for name, *rest in ("ab", "bc", "cd", "de", "ef", "fg", "g")))
    enter(page, "/workflow job Try.")
    opened = Pointer(button(page, "Pass stage")).click()
    pointer = Pointer(button(page, "Yes, pass it"))
    pointer.click(opened + 0.25)
    expect(too_soon(page)).to_be_visible()
    expect(button(page, "Yes, pass it")).to_be_enabled()
    first = pointer.click()
    expect(button(page, "Resume")).to_be_visible()
    pointer.click(first + 0.25)
    expect(button(page, "Resume")).to_be_enabled()
    conversation = ask_api(page, "/api/runs")["runs"][0]["conversation_id"]

    def pass_first(route):
        ask_api(page, "/api/workflow/pass", {"conversation_id": conversation})
        route.continue_()

    page.route("**/api/workflow/pass", pass_first, times=1)
    press(page, "Pass stage")
    press(page, "Yes, pass it")
    expect(page.get_by_role("alert").filter(has_text="no longer at b (v2)")).to_be_visible()
    assert [it["stage"] for it in rig.json("status", conversation)["history"]] == ["a", "b"]

    expect(button(page, "Resume")).to_be_enabled()
    page.route("**/messages", pass_first, times=1)
    enter(page, "/workflow pass ")
    expect(page.get_by_role("alert").filter(has_text="no longer at c (v3)")).to_be_visible()
    expect(page.locator("#composer")).to_have_value("/workflow pass ")
    assert [it["stage"] for it in rig.json("status", conversation)["history"]] == ["a", "b", "c"]

    # A typed command is about the visit at which it was begun, also after a reload.
    composer = page.locator("#composer")
    for verb, then, now in (("restart", "d (v4)", "e"), ("pass", "e (v5)", "f")):
        composer.fill("")
        page.reload()
        expect(button(page, "Resume")).to_be_enabled()
        composer.fill("/work")
        ask_api(page, "/api/workflow/pass", {"conversation_id": conversation})
        page.reload()
        expect(button(page, "Resume")).to_be_enabled()
        enter(page, f"/workflow {verb} ")
        expect(page.get_by_role("alert").filter(has_text=f"no longer at {then}")).to_contain_text(f"is at {now} ")
        expect(composer).to_have_value(f"/workflow {verb} ")
    page.keyboard.press("Enter")
    expect(composer).to_have_value("")
    assert [it["stage"] for it in rig.json("status", conversation)["history"]] == list("abcdef")


def test_a_double_click_on_a_links_page_answers_its_request_alone(rig, server, visit):
    rig.workflow(pay(1, "pay2", confirm=True), pay(2, confirm=True))
    conversation = rig.json("run", "job", status=3)["conversation_id"]
    page = visit(server)
    expect(page.locator("#composer")).to_be_visible()
    headers = {"Authorization": f"Bearer {server.token}"}
    page.goto(page.request.put(f"{server.url}/api/requests/{conversation}.q1/link", headers=headers).json()["url"])
    page.get_by_label("Note").fill("As agreed.")
    pointer = Pointer(button(page))
    pointer.click(pointer.click() + 0.1)
    expect(page.get_by_role("definition").last).to_have_text("As agreed.")
    page.goto(f"{server.url}/#/c/{conversation}")
    expect(page.get_by_role("region", name="Approval pay2")).to_be_visible()
    assert notes(rig) == ["1"]
