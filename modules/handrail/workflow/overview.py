"""The order in which people read a workflow's stages."""

from handrail.workflow.kinds import SomeStage
from handrail.workflow.schema import Workflow


def reading_order(workflow: Workflow) -> list[SomeStage]:
    """Reverse postorder, in which only a route that closes a loop points up. Unreachable stages come last."""
    seen, finished = {workflow.entry}, []
    trail = [(workflow.entry, workflow.stage(workflow.entry).edges())]
    while trail:
        id, waiting = trail[-1]
        if not waiting:
            finished.append(workflow.stage(id))
            trail.pop()
        elif (target := waiting.pop().to) not in seen:
            seen.add(target)
            trail.append((target, workflow.stage(target).edges()))
    return [*reversed(finished), *(stage for stage in workflow.stages if stage.id not in seen)]


def side_tracks(workflow: Workflow) -> set[str]:
    """The stages of branches and of loops' bodies."""
    return {id for stage in workflow.stages for id in workflow.inner_stages(stage.id)}
