"""A form that feedback leads back to starts with its earlier answer, wherever it is asked."""

from handrail.runtime.commands import GiveFeedback
from handrail_server.mcp.asking import schema_of
from tests.support.engine import engine, noting
from tests.support.served import served
from tests.support.team import human, link_of

FORM = {"city": "string", "note": {"required": False}}


async def test_each_item_has_its_own_earlier_answer_and_only_what_is_sent_counts(rig):
    each = engine("loop", "each", body="ask", for_each="['ann', 'bo']")
    rig.workflow(noting("look", "each", idempotent=True), each, human("ask", form=FORM))
    first, answers = await rig.start(), [{"city": "Oslo", "note": "Cold."}, {"city": "Lima"}]
    second = await rig.answer(first, fields=answers[0])
    assert first.requests[0].prefill == second.requests[0].prefill == {}
    await rig.answer(second, fields=answers[1])
    # The second revision is made while the first still waits at the form.
    for text in ("Look again.", "And again."):
        waiting = await rig.send(GiveFeedback(stage="look", text=text))
        assert waiting.requests[0].prefill == answers[0]

    assert schema_of(waiting.requests[0])["properties"]["field_city"]["default"] == "Oslo"
    assert "--field city=Oslo" in rig.cli("status", "c1").stdout
    async with served(rig, works=False) as api:
        assert "Oslo</textarea>" in (await api.get(await link_of(api, waiting.model_dump()))).body

    waiting = await rig.answer(waiting, fields={"city": "Oslo"})
    assert waiting.requests[0].prefill == answers[1]
    assert (await rig.answer(waiting, fields=answers[1])).result == {"results": [{"city": "Oslo"}, answers[1]]}
