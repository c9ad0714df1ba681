"""Approval links, opened and answered with no token."""

import asyncio
import html

import pytest

from tests.support.served import served
from tests.support.team import FORM, address, give_workflow, human, link_of, started, team_of

YES = {"answer": "approve"}


@pytest.fixture
async def team(rig):
    async with team_of(rig) as users:
        yield users


async def submit(api, link, form=YES, headers=None):
    return await api.with_token(None).ask("POST", link, headers=headers, data=form)


async def test_a_link_shows_the_request_as_text_and_answers_once(rig, team):
    note = "<script>alert(1)</script>" + "x" * 20_000 + "\u202ethe end"
    give_workflow(rig, human(prompt="Pay <b>this</b>?", **{"with": {"note": "input.note"}}), inputs={"note": "string"})
    run = await started(team.clerk, task="A private task.", inputs={"note": note})
    link = await link_of(team.lead, run)
    for _ in range(2):
        page = await team.nobody.get(link, **YES)
        assert page.status == 200 and "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert html.escape(note.replace("\u202e", "\\u202e")) in page.body and "Pay &lt;b&gt;" in page.body
    assert "<script" not in page.body and "private" not in page.body
    assert (await team.clerk.settled(run["conversation_id"]))["status"] == "waiting"
    assert "Approved" in (await submit(team.api, link, YES | {"text": "Fine,\r\nby me."})).body
    for again in (await team.nobody.get(link), await submit(team.api, link, {"answer": "reject"})):
        assert again.status == 410 and "only once" in again.body and "xxx" not in again.body
    [answer] = await rig.events("answer", run["conversation_id"])
    assert (answer.data["by"], answer.data["text"]) == ("lead", "Fine,\nby me.")
    assert (await team.clerk.settled(run["conversation_id"]))["status"] == "done"


async def test_only_those_who_may_approve_get_one_and_it_is_their_own(rig, team):
    give_workflow(rig, human(approvers=["lead", "finance"], quorum=2))
    run = await started(team.clerk)
    asking = [await user.ask("PUT", f"{address(run)}/link") for user in (team.clerk, team.intern)]
    assert [it.status for it in asking] == [403, 404]
    replaced, lead, finance = [await link_of(user, run) for user in (team.lead, team.lead, team.finance)]
    assert (await submit(team.api, replaced)).status == 404
    pages = await asyncio.gather(*(submit(team.api, lead) for _ in range(3)))
    assert sorted(page.status for page in pages) == [200, 410, 410] and any("1 of the 2" in it.body for it in pages)
    assert (await submit(team.api, lead, {"answer": "reject"})).status == 410
    assert (await team.lead.ask("PUT", f"{address(run)}/link")).status == 409
    assert "Approved" in (await submit(team.api, finance)).body


async def test_a_wrong_value_keeps_the_link_and_what_was_typed(rig, team):
    give_workflow(rig, human(approvers=["lead"], form=FORM | {"rush": {"type": "boolean", "default": False}}))
    run = await started(team.clerk)
    link = await link_of(team.lead, run)
    assert 'name="field.why"' in (await team.nobody.get(link)).body
    form = YES | {"field.amount": "101", "field.why": "late", "field.rush": "false", "text": "Typed."}
    page = await submit(team.api, link, form)
    assert page.status == 400 and all(it in page.body for it in ("at most 100", 'value="101"', "Typed."))
    for body in (b"", b"answer=%ff", b"answer=reject&answer=approve", b'{"approve": true}'):
        assert (await submit(team.api, link, body)).status == 400
    assert (await submit(team.api, link, form | {"field.amount": "99.5"})).status == 200
    outputs = (await team.clerk.settled(run["conversation_id"]))["outputs"]
    assert outputs == {"ask": {"amount": 99.5, "why": "late", "rush": False}}


async def test_a_dead_link_says_why(rig, team):
    give_workflow(rig, human())
    settled, stopped, still_open = [await started(team.clerk) for _ in range(3)]
    links = {"finance rejected it": await link_of(team.lead, settled), "no longer": await link_of(team.lead, stopped)}
    await team.finance.post(address(settled), approve=False)
    await team.clerk.steer("deactivate", stopped["conversation_id"])
    for words, link in links.items():
        page = await submit(team.api, link)
        assert page.status == 410 and words in page.body
    removed = await link_of(team.intern, still_open)
    await team.api.handrail.store.users.remove("intern")
    assert (await submit(team.api, removed)).status == 404
    await team.api.handrail.store.users.add("intern")
    for link in (removed, "/approve/unknown", "/approve/%ff%00"):
        page = await submit(team.api, link)
        assert page.status == 404 and "not known" in page.body


async def test_a_link_expires(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_LINK_LIFETIME", "0.01")
    rig.workflow(human())
    async with served(rig) as api:
        run = await started(api)
        link = await link_of(api, run)
        await asyncio.sleep(0.02)
        page = await submit(api, link)
        assert page.status == 410 and "expired" in page.body
        assert (await api.settled(run["conversation_id"]))["status"] == "waiting"


async def test_the_owners_link_is_kept_hashed_and_outlives_the_server(rig):
    tool = {"id": "write", "kind": "tool", "tool": "write_file", "confirm": True}
    rig.workflow(tool | {"args": {"path": "a.txt", "content": "One\r\nTwo"}})
    async with served(rig) as api:
        run = await started(api)
        link = await link_of(api, run)
    assert not any(link.rpartition("/")[2].encode() in it.read_bytes() for it in rig.home.rglob("*") if it.is_file())
    async with served(rig, multi_user=True) as other:
        assert (await submit(other, link)).status == 404
    async with served(rig) as api:
        assert (await submit(api, link, YES | {"field.path": "b.txt", "field.content": "One\r\nTwo"})).status == 200
        await api.settled(run["conversation_id"])
    assert (rig.workspace / "b.txt").read_bytes() == b"One\r\nTwo"
    assert (await rig.events("answer", run["conversation_id"]))[0].data["by"] == "owner"


async def test_the_public_address_passes_the_guards_and_no_other_site_does(rig, monkeypatch):
    monkeypatch.setenv("HANDRAIL_PUBLIC_URL", "https://Handrail.example/")
    rig.workflow(human())
    async with served(rig) as api:
        url = await link_of(api, await started(api))
        assert (link := url.removeprefix("https://handrail.example")).startswith("/approve/")
        assert (await api.get(link, {"Host": "handrail.example"})).status == 200
        assert (await submit(api, link, headers={"Origin": "https://other.example"})).status == 403
        assert (await submit(api, link, headers={"Origin": "https://handrail.example"})).status == 200


async def test_a_form_shows_each_fields_limits(rig, team):
    form = {
        "amount": {"type": "number", "min": 0, "max": 100},
        "tags": {"type": "list", "min": 2},
        "note": {"max_length": 80, "required": False},
    }
    give_workflow(rig, human(approvers=["lead"], form=form))
    page = await team.nobody.get(await link_of(team.lead, await started(team.clerk)))
    for hint in (
        "number, at least 0, at most 100",
        "list, at least 2 items",
        "string, at most 80 characters, optional",
    ):
        assert f">{hint}<" in page.body


async def test_a_link_shows_the_plan_and_the_diff_as_text(rig, team):
    make = "echo '<script>1</script>' > page.html; echo 'The plan.' > $RUN_DIR/plan.md"
    give_workflow(rig, {"id": "make", "kind": "command", "run": make, "next": ["ask"]}, human())
    page = (await team.nobody.get(await link_of(team.lead, await started(team.clerk)))).body
    assert '<span class="added">+&lt;script&gt;1&lt;/script&gt;</span>' in page and "<script" not in page
    assert page.index("$RUN_DIR/plan.md") < page.index("+The plan.") < page.index("page.html (new) +1")
