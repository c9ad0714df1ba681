"""An approval link's page, in a browser that has never signed in."""

import json
from urllib.request import Request, urlopen

from playwright.sync_api import expect

from tests.support.team import FORM, human


def test_a_form_is_filled_in_and_sent_once(rig, server, visit, axe):
    form = FORM | {"note": {"type": "string", "default": "\nAs it was."}}
    rig.workflow(human(prompt="Refund this?", form=form, **{"with": {"ticket": "input.task"}}))
    run = rig.json("run", "job", "<img src=x onerror=alert(1)>", status=3)
    address = f"{server.url}/api/requests/{run['requests'][0]['id']}/link"
    with urlopen(Request(address, method="PUT", headers={"Authorization": f"Bearer {server.token}"})) as answer:
        link = json.load(answer)["url"]
    page = visit(server, link)
    expect(page.get_by_text("<img src=x onerror=alert(1)>")).to_be_visible()
    axe(page)
    page.get_by_label("why").select_option("late")
    page.get_by_label("amount").fill("1")
    page.get_by_label("amount").press("Enter")
    page.get_by_label("amount").fill("101")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_role("alert")).to_contain_text("at most 100")
    page.get_by_label("amount").fill("12.5")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_role("heading")).to_have_text("Approved")
    page.goto(link)
    expect(page.get_by_text("works only once")).to_be_visible()
    outputs = rig.json("status", run["conversation_id"])["outputs"]
    assert outputs == {"ask": {"amount": 12.5, "why": "late", "note": "\nAs it was."}}
