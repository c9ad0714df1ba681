"""Calls are checked against the library, and a change says beforehand which workflows it would break."""

import json

import pytest
from typer.testing import CliRunner

from handrail.authoring.library import Library
from handrail.base.errors import UsageError
from tests.cli.test_library import app
from tests.http.test_agents import ROUTER, put
from tests.support.engine import agent, engine
from tests.support.rig import workflow_text

PRICE = [engine("end", "end", with_={"total": "1"})]
INPUTS = {"sku": "string", "plan": {"enum": ["gold", "free"], "required": False}}


def calling(name, *after, **given):
    return engine("workflow", "call", *after, workflow=name, with_=given)


@pytest.fixture
def shop(rig):
    """`top` calls `order`, which calls `price`."""
    rig.workflow(*PRICE, name="price", inputs=INPUTS)
    reader = engine("end", "end", with_={"due": "steps.call.output.total"})
    rig.workflow(calling("price", "end", sku="'a'"), reader, name="order")
    rig.workflow(calling("order"), name="top")
    return Library(rig.home, rig.workspace)


def messages(workflows):
    return {
        it["name"]: " ".join(problem["message"] for problem in it["problems"]) for it in workflows if it["problems"]
    }


async def broken_by(api, kind, **change):
    return messages((await api.ask("POST", f"/api/{kind}/breakage", change))["workflows"])


@pytest.mark.parametrize(
    ("stages", "fault"),
    [
        ([calling("prise")], "no workflow called `prise`. Did you mean `price`?"),
        ([calling("price@7", sku="'a'")], "Name another version."),
        ([calling("price")], "must give `sku` to `price`"),
        ([calling("price", sku="'a'", plans="'gold'")], "has no input for. Did you mean `plan`?"),
        ([calling("price", sku="1")], "gives a number as `sku`, and `price` takes text"),
        ([calling("price", sku="'a'", plan="'silver'")], "takes `gold` or `free`"),
        ([calling("top", "end"), engine("end", "end", with_={"n": "steps.call.output.sum"})], "`top` has `due`"),
        ([calling("unsound")], "runs `unsound`, which has errors"),
    ],
)
async def test_a_call_that_does_not_fit_is_a_problem_everywhere(rig, api, shop, stages, fault):
    rig.workflow(engine("set", "a", "nowhere", vars={"n": "1"}), name="unsound")
    folder = rig.workflow(*stages)
    listed = {it["name"]: it for it in (await api.get("/api/workflows"))["workflows"]}
    assert not listed["job"]["ok"] and listed["top"]["ok"] and fault in messages(listed.values())["job"]
    typed = await api.ask("POST", "/api/workflow/validate", {"source": workflow_text(stages, "new")})
    assert not typed["ok"] and fault in typed["problems"][0]["message"]
    for given in ("job", str(folder)):
        result = CliRunner().invoke(app, ["validate", given, "--json", "--workspace", str(rig.workspace)])
        (verdict,) = json.loads(result.stdout)
        assert result.exit_code == 2 and [fault in it["message"] for it in verdict["problems"]] == [True]
    with pytest.raises(UsageError):
        await rig.start()


def test_workflows_that_are_validated_together_may_call_each_other(rig, shop, tmp_path):
    rig.workflow(calling("pong"), name="ping")
    rig.workflow(calling("ping"), name="pong")
    moved = (rig.workspace / ".handrail/workflows").rename(tmp_path / "workflows")
    assert CliRunner().invoke(app, ["validate", str(moved)]).exit_code == 0
    assert CliRunner().invoke(app, ["validate", str(moved / "order")]).exit_code == 2


def test_a_draft_that_mends_a_circle_of_calls_has_no_problems(rig, shop):
    ping = rig.workflow(calling("pong", stray="1"), name="ping")
    rig.workflow(calling("ping"), name="pong")
    assert [len(shop.get(name).loaded.problems) for name in ("ping", "pong")] == [1, 1]
    assert shop.load(ping, workflow_text([calling("pong")], "ping")).ok


async def test_publishing_or_deleting_a_called_workflow_names_its_callers_first(rig, api, shop):
    async def changed(stages=PRICE, inputs=INPUTS):
        return await broken_by(api, "workflow", name="price", source=workflow_text(stages, "price", inputs=inputs))

    rig.workflow(calling("nowhere"), name="broken-already")
    assert await changed() == {}
    renamed = await changed(inputs={"item": "string"})
    assert list(renamed) == ["order", "top"] and "`order`, which has errors" in renamed["top"]
    assert "gives `sku`" in renamed["order"] and "must give `item`" in renamed["order"]
    assert "`price` has `sum`" in (await changed([engine("end", "end", with_={"sum": "1"})]))["order"]
    assert "no workflow called `price`" in (await broken_by(api, "workflow", name="price", source=None))["order"]
    assert all(shop.get(name).loaded.ok for name in ("price", "order", "top"))

    rig.keep_in_library("price")
    rig.workflow(*PRICE, name="price", inputs=INPUTS)
    assert await broken_by(api, "workflow", name="price", source=None) == {}, "The user's own takes its place."


async def test_a_program_may_still_publish_a_caller_before_what_it_calls(api):
    for name, stages in (("outer", [calling("inner")]), ("inner", PRICE)):
        assert (await api.ask("PUT", f"/api/workflows/{name}", {"source": workflow_text(stages, name)}))["published"]
    assert (await api.get("/api/workflows/outer"))["problems"] == []


async def test_changing_or_deleting_an_agent_names_the_workflows_that_route_on_it(rig, api):
    async def relabelled(*labels):
        text = {"agent": ROUTER | {"labels": dict.fromkeys(labels, "When.")}}
        return await broken_by(api, "agent", name="mine", text=text)

    await put(api, None, agent=ROUTER)
    case = {"if": "steps.sort.output.label == 'billing'", "to": "billing"}
    ends = engine("end", "billing"), engine("end", "other")
    switch = engine("switch", "pick", cases=[case], default="other")
    rig.workflow(agent("sort", "pick", agent="mine"), switch, *ends, name="switched")
    rig.workflow(agent("sort", "pick", agent="mine@1"), switch, *ends, name="pinned")
    rig.workflow(agent("sort", "billing", "other", agent="mine"), *ends, name="routed")

    assert await relabelled("billing", "other") == {}
    one = await relabelled("money", "other")
    assert list(one) == ["routed", "switched"] and "`billing`, which that value never is" in one["switched"]
    assert "does not choose the route" in one["routed"]
    assert "does not choose the route" in (await relabelled("money", "rest"))["routed"]
    assert list(await broken_by(api, "agent", name="mine", text=None)) == ["routed", "switched"]
