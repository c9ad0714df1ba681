import json

import pytest

import handrail
from handrail.base.errors import UsageError
from tests.support.mixed import mixed_workflow
from tests.support.rig import stages_of

REPORT = "report_workflow_stage", {"summary": "Done."}


async def test_a_host_does_the_chat_stages_and_handrail_those_between(rig):
    answers = iter([{"approve": 2, "tags": ["x"]}, {"count": 5}])

    async def ask(request):
        return next(answers)

    mixed_workflow(rig)
    async with handrail.Workflows(rig.workspace, ask=ask) as host:
        assert "The goal of plan." in (await host.activate("job", "Do it.")).text
        brief = (await host.call(*REPORT)).text
        assert "The goal of tell." in brief and '"ordered": 5' in brief
        await host.call(*REPORT)
        done = await host.snapshot()
    assert (done.status, stages_of(done)) == ("done", ["plan", "sort", "ask", "order", "tell"])
    assert json.loads((rig.workspace / "given").read_text()) == {"count": 5, "tags": ["x"], "plan": "Done."}
    assert [seen.tools for seen in rig.model.requests] == [["__set_router_state__"]]


async def test_a_form_holds_the_host_until_its_fields_fit(rig):
    mixed_workflow(rig)
    async with handrail.Workflows(rig.workspace) as host:
        await host.activate("job", "Do it.")
        form = (await host.call(*REPORT)).waiting
        assert (form.kind, form.values) == ("form", {"label": "big"})
        with pytest.raises(UsageError, match="`approve` must be at least 1"):
            await host.answer(form.id, True, fields={"approve": 0})
        assert "waits for a person" in await host.vet("edit")
        confirm = (await host.answer(form.id, True, fields={"approve": 1, "tags": []})).waiting
        assert "stopped" in (await host.answer(confirm.id, False, "Too many.")).text
    assert not (rig.workspace / "given").exists()
