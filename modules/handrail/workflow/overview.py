"""The order in which people read a workflow's stages."""

from handrail.workflow.graph import postorder
from handrail.workflow.kinds import SomeStage
from handrail.workflow.schema import Workflow


def reading_order(workflow: Workflow) -> list[SomeStage]:
    """Reverse postorder, in which only a route that closes a loop points up. Unreachable stages come last."""
    order = list(postorder([workflow.entry], lambda id: (edge.to for edge in workflow.stage(id).edges())))
    reached = set(order)
    return [*map(workflow.stage, reversed(order)), *(stage for stage in workflow.stages if stage.id not in reached)]


def side_tracks(workflow: Workflow) -> set[str]:
    """The stages of branches and of loops' bodies."""
    return {id for stage in workflow.stages for id in workflow.inner_stages(stage.id)}
