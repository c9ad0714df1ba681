"""A workflow whose chat stages have engine stages between them."""

from tests.support.refunds import routes
from tests.support.rig import stage

FORM = {
    "approve": {"type": "integer", "min": 1, "description": "How many"},
    "size": {"enum": ["small", "large"], "default": "small"},
    "tags": {"type": "list", "required": False},
}
LONG = "All of it. " * 300 + "The end."


def mixed_workflow(rig):
    """Its command writes what it is given to `given`."""
    given = {"count": "steps.ask.output.approve", "tags": "steps.ask.output.tags", "plan": "steps.plan.summary"}
    rig.script(routes("big"))
    rig.workflow(
        stage("plan", "sort"),
        {"id": "sort", "kind": "agent", "agent": "sorter", "next": "ask"},
        {"id": "ask", "kind": "human", "form": FORM, "with": {"label": "steps.sort.output.label"}, "next": "order"},
        {"id": "order", "kind": "command", "run": "tee -a given", "with": given, "confirm": True, "next": "tell"},
        stage("tell", **{"with": {"ordered": "steps.order.output.count"}}),
        agents={"sorter": {"template": "router", "labels": {"big": "Big", "small": "Small"}}},
    )
