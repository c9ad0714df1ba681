"""A workflow's stages, in as much detail as a menu or a progress bar needs."""

from handrail.base.text import one_line
from handrail.base.values import Value
from handrail.workflow.schema import Workflow


class StageOutline(Value):
    id: str
    name: str
    goal: str
    read_only: bool
    gates: tuple[str, ...]
    next: tuple[str, ...]


def outline(workflow: Workflow) -> list[StageOutline]:
    """The entry first, then as the file has them."""
    return [
        StageOutline(
            id=stage.id,
            name=stage.name,
            goal=one_line(stage.goal, 200),
            read_only=stage.read_only,
            gates=stage.gates,
            next=tuple(route.to for route in stage.next),
        )
        for stage in sorted(workflow.stages, key=lambda stage: stage.id != workflow.entry)
    ]
