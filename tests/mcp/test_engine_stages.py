import json

from handrail_server.mcp import asking
from tests.mcp.test_server import REPORT, START, accept, snapshot, text
from tests.support.mixed import LONG, mixed_workflow
from tests.support.rig import stage


def person(*answers):
    async def answer(context, params):
        answer.shown.append(params)
        return answers[len(answer.shown) - 1]

    answer.shown = []
    return answer


async def test_a_form_and_a_confirm_are_dialogs_made_from_their_fields(rig, connect, mode):
    async def on_progress(number, total, message):
        told.append(message)

    mixed_workflow(rig)
    rig.keep_in_library()
    edited = accept(approve=True, field_count=5, field_tags='["x"]', field_plan=LONG)
    user, told = person(accept(field_approve=0), accept(field_approve=2, field_tags="x"), edited), []
    async with connect(mode, elicitation_callback=user) as client:
        await client.call_tool(*START)
        brief = text(await client.call_tool(REPORT[0], {"summary": LONG}, progress_callback=on_progress))
        assert "The goal of tell." in brief and '"ordered": 5' in brief
        assert "is done" in text(await client.call_tool(*REPORT))
    form, again, confirm = user.shown
    fields = form.requested_schema["properties"]
    assert fields["field_approve"] == {"type": "integer", "minimum": 1, "description": "How many", "title": "approve"}
    assert (fields["field_size"]["enum"], fields["field_tags"]["type"]) == (["small", "large"], "string")
    assert form.requested_schema["required"] == ["field_approve"] and '"label": "big"' in form.message
    assert again.message.startswith("`approve` must be at least 1")
    assert LONG in confirm.message and confirm.requested_schema["properties"]["field_count"]["default"] == 2
    assert json.loads((rig.workspace / "given").read_text()) == {"count": 5, "tags": ["x"], "plan": LONG}
    assert [event.data["fields"] for event in await rig.events("answer")][-1] == {"count": 5}
    assert "sort chose big" in told


async def test_a_host_that_keeps_giving_a_wrong_value_leaves_the_form_waiting(rig, connect, mode):
    mixed_workflow(rig)
    rig.keep_in_library()
    user = person(*[accept(field_approve=0)] * 3, accept(refuse=True, feedback="Not now."))
    async with connect(mode, elicitation_callback=user) as client:
        await client.call_tool(*START)
        assert "`approve` must be at least 1" in text(await client.call_tool(*REPORT))
        assert (await snapshot(rig)).status == "waiting"
        assert "Not now." in text(await client.call_tool("read_workflow"))
    assert (await snapshot(rig)).reason == "rejected"


async def test_an_unknown_outcome_is_a_choice(rig, connect, mode):
    rig.workflow(
        {
            "id": "pay",
            "kind": "command",
            "run": "echo x >> paid; kill -9 $$",
            "idempotency_key": "'k'",
            "on_error": "skip",
            "next": "a",
        },
        stage("a"),
    )
    rig.keep_in_library()
    await rig.start(conversation="earlier")
    user = person(accept(answer="done"))
    async with connect(mode, elicitation_callback=user) as client:
        assert "The goal of a." in text(await client.call_tool(*START))
    assert user.shown[0].requested_schema["properties"]["answer"]["enum"] == ["done", "retry", "fail"]
    assert (rig.workspace / "paid").read_text() == "x\n"


async def test_with_no_dialogs_a_form_waits_for_an_answer_elsewhere(rig, connect, monkeypatch):
    monkeypatch.setattr(asking, "WAIT_SECONDS", 0.01)
    rig.workflow({"id": "ask", "kind": "human", "form": {"size": "integer"}, "next": "a"}, stage("a"))
    async with connect() as client:
        assert "handrail answer c1" in text(await client.call_tool(*START))
        await rig.answer(await snapshot(rig), fields={"size": 3})
        assert "The goal of a." in text(await client.call_tool("read_workflow"))
