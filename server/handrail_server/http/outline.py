"""A workflow's stages, in as much detail as a menu or a progress bar needs."""

from handrail.base.text import one_line
from handrail.base.values import Value
from handrail.workflow.kinds import GatedStage
from handrail.workflow.overview import reading_order
from handrail.workflow.schema import Workflow


class StageOutline(Value):
    id: str
    name: str
    kind: str
    goal: str
    read_only: bool
    gates: tuple[str, ...]
    next: tuple[str, ...]
    takes_feedback: bool
    """False where nobody would read feedback, and doing the stage again would give the same."""


def outline(workflow: Workflow) -> list[StageOutline]:
    """From the entry on, with the stages of a branch or a loop's body straight after the stage that runs them."""
    return [
        StageOutline(
            id=stage.id,
            name=stage.name,
            kind=stage.kind,
            goal=one_line(stage.purpose, 200),
            read_only=isinstance(stage, GatedStage) and stage.read_only,
            gates=stage.gates,
            next=stage.exits,
            takes_feedback=not stage.feedback_belongs_to,
        )
        for stage in reading_order(workflow)
    ]
