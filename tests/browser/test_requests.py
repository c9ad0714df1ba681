"""Forms, approvals and the approver's inbox."""

import json

from playwright.sync_api import expect

from tests.browser.steps import bar, enter, press, unfold
from tests.support.engine import command, engine, notes, noting
from tests.support.rig import workflow_text

FORM = {
    "note": {"description": "For the customer"},
    "amount": {"type": "number", "min": 1, "max": 2000},
    "copies": {"type": "integer", "default": 2},
    "urgent": "boolean",
    "way": {"enum": ["card", "cash"], "default": "card"},
    "tags": {"type": "list", "items": "integer"},
    "extra": {"type": "object", "required": False},
    "receipt": "file",
}


def card(page, name):
    return page.get_by_role("region", name=name)


def received(rig):
    return json.loads((rig.workspace / "received").read_text())


def test_a_form_of_every_type_keeps_what_was_typed_and_requests_go_in_any_order(rig, page, axe):
    (rig.workspace / "receipt.txt").write_text("Paid.")
    letter = "\n".join(f"Line {number} of the complaint." for number in range(400))
    (rig.workspace / "letter.txt").write_text(letter)
    rig.workflow(
        command("read", "cat letter.txt", "ask"),
        engine("parallel", "ask", "save", branches=["details", "legal", "stock"]),
        engine("human", "details", form=FORM),
        engine("human", "legal", prompt="May we send this?", with_={"letter": "steps.read.output.text"}),
        engine("human", "stock", prompt="Is it in stock?", reject_to="order"),
        noting("order"),
        command("save", "cat > received", with_={"form": "steps.details.output"}),
    )
    enter(page, "/workflow job Refund.")
    form, legal, stock = card(page, "Form details"), card(page, "Approval legal"), card(page, "Approval stock")
    expect(legal.locator("dd")).to_have_text(letter)
    assert legal.locator("dl").evaluate("it => it.scrollHeight <= it.clientHeight")
    typed = {"note": "Sorry.\nIt is on its way.", "amount": "2500", "tags": "1, two", "receipt": "receipt.txt"}
    for name, text in typed.items():
        form.get_by_label(name).first.fill(text)
    expect(form.get_by_label("copies")).to_have_attribute("placeholder", "2")
    press(form, "Submit")
    expect(form.locator("[aria-invalid=true]")).to_have_count(3)
    expect(form.get_by_label("amount")).to_be_focused()
    expect(form.get_by_label("amount")).to_have_accessible_description(
        'At least 1 · At most 2000 amount must be at most 2000 (got "2500").'
    )
    axe(page)

    stock.get_by_role("textbox").fill("None left.")
    press(stock, "Refuse")
    expect(stock).to_have_count(0)
    page.get_by_role("link", name="New chat").click()
    expect(form).to_have_count(0)
    page.go_back()
    press(legal, "Approve")
    expect(legal).to_have_count(0)
    for name, text in typed.items():
        expect(form.get_by_label(name).first).to_have_value(text)
    form.get_by_label("urgent").select_option("No")
    form.get_by_label("extra").fill('{"a": null}')
    form.get_by_label("tags").fill("1, 2")
    form.get_by_label("amount").fill("12.5")
    page.keyboard.press("Enter")
    expect(bar(page)).to_contain_text("Done")
    converted = {"amount": 12.5, "copies": 2, "urgent": False, "way": "card", "tags": [1, 2], "extra": {"a": None}}
    assert received(rig) == {"form": typed | converted}
    assert notes(rig) == ["order"]
    expect(page.get_by_role("log")).to_contain_text("None left.")
    unfold(page, "Filled in")
    expect(page.get_by_role("log").locator("dl")).to_contain_text("amount12.5")


def test_a_confirmation_shows_the_command_as_it_is_and_its_arguments_can_be_edited(rig, page, axe):
    given = {"amount": "1299", "order": "'017'", "memo": "'One\\r\\ntwo'", "items": "[1, 2]", "gift": "true"}
    rig.workflow(
        command("pay", "cat > received", "tidy", confirm=True, with_=given),
        command("tidy", "echo *all* _of_ it", confirm=True),
    )
    enter(page, "/workflow job Pay.")
    pay = card(page, "Approval pay")
    expect(pay).to_contain_text("cat > received")
    expect(pay.locator("dd").first).to_have_text("1299")
    press(pay, "Edit the arguments")
    expect(pay.get_by_label("amount")).to_be_focused()
    pay.get_by_label("order").fill("dropped")
    press(pay, "Discard changes")
    press(pay, "Edit the arguments")
    expect(pay.get_by_label("order")).to_have_value("017")
    for text, problem in (("", "can't be left empty"), ("much", "must be a number")):
        pay.get_by_label("amount").fill(text)
        press(pay, "Approve")
        expect(pay).to_contain_text(problem)
    axe(page)
    pay.get_by_label("amount").fill("999")
    pay.get_by_label("gift").select_option("No")
    press(pay, "Approve")

    tidy = card(page, "Approval tidy")
    expect(tidy.locator("pre")).to_have_text("echo *all* _of_ it")
    assert received(rig) == {"amount": 999, "order": "017", "memo": "One\r\ntwo", "items": [1, 2], "gift": False}
    tidy.get_by_role("textbox").fill("Too broad.")
    press(tidy, "Refuse")
    expect(bar(page)).to_contain_text("Stopped")
    unfold(page, "Run pay with")
    expect(page.get_by_role("log").locator("dl").last).to_have_text("amount999giftfalse")


def test_an_unknown_outcome_is_answered_with_buttons_alone(rig, page, axe):
    rig.workflow(noting("pay", then="sleep 600", timeout=3))
    enter(page, "/workflow job Pay.")
    press(page, "Resume")
    question = card(page, "Question")
    expect(question.get_by_role("button")).to_have_text(["It happened", "Run it again", "Fail the stage"])
    expect(question.get_by_role("textbox")).to_have_count(0)
    axe(page)
    press(question, "It happened")
    expect(bar(page)).to_contain_text("Done")
    assert notes(rig) == ["pay"]


def test_approvers_meet_a_quorum_from_their_inboxes_and_the_starter_can_only_refuse(rig, serve, visit, axe):
    names = ("clerk", "lead", "finance")
    tokens = [max(rig.cli("user", "add", name).stdout.split(), key=len) for name in names]
    server = serve("--multi-user")
    clerk, lead, finance = (visit(server, f"{server.url}/#token={token}") for token in tokens)
    workspace = clerk.locator(".workspace code").inner_text()
    asks = {"prompt": "Refund this?", "with_": {"amount": "1299"}, "approvers": ["lead", "finance"], "quorum": 2}
    (folder := rig.home / workspace / ".handrail/workflows/job").mkdir(parents=True)
    (folder / "WORKFLOW.md").write_text(workflow_text([engine("human", "sign", **asks)]))
    lead.get_by_role("link", name="Inbox").click()
    expect(lead.get_by_text("Nothing to approve")).to_be_visible()
    axe(lead)

    enter(clerk, "/workflow job A private matter.")
    own = card(clerk, "Approval")
    expect(own).to_contain_text("You started this run, so you can't approve it. Waiting for lead and finance.")
    expect(own.get_by_role("button")).to_have_text(["Refuse"])
    expect(bar(clerk)).to_contain_text("Waiting for approval")
    axe(clerk)
    expect(lead.get_by_role("link", name="Inbox")).to_have_text("Inbox 1")
    expect(clerk.get_by_role("link", name="Inbox")).to_have_text("Inbox")
    lead.reload()
    for text in ("job · started by clerk", "amount1299", "0 of 2 approvals"):
        expect(card(lead, "Approval")).to_contain_text(text)
    assert "private matter" not in lead.content()
    axe(lead)
    press(lead, "Approve")
    for page in (lead, clerk):
        expect(card(page, "Approval")).to_contain_text("1 of 2 approvals")
        expect(card(page, "Approval")).to_contain_text("Approved by lead. Waiting for finance.")
    expect(lead.get_by_role("link", name="Inbox")).to_have_text("Inbox")

    finance.set_viewport_size({"width": 390, "height": 780})
    axe(finance)
    finance.get_by_role("link", name="Inbox 1").click()
    press(finance, "Approve")
    expect(finance.get_by_text("Approved · Refund this?")).to_be_visible()
    expect(finance.get_by_text("Nothing to approve")).to_be_visible()
    expect(bar(clerk)).to_contain_text("Done")
    unfold(clerk, "Refund this?")
    expect(clerk.get_by_role("log")).to_contain_text("Approved by lead. Answered by finance.", use_inner_text=True)

    enter(clerk, "/workflow job Another.")
    expect(card(finance, "Approval")).to_be_visible()
    own.get_by_role("textbox").fill("My mistake.")
    press(own, "Refuse")
    expect(bar(clerk)).to_contain_text("Stopped")
    expect(card(finance, "Approval")).to_have_count(0)
