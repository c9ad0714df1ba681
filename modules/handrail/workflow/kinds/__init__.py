"""The kinds of stage: one file for each, and the table that lists them.

A kind's file holds all that can be said of it without I/O. Its effects, if it has any, are in the file of the same
name in `handrail.kinds`.
"""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Discriminator, Tag

from handrail.workflow.kinds.base import AnyStage as AnyStage
from handrail.workflow.kinds.base import EffectStage as EffectStage
from handrail.workflow.kinds.base import EngineStage as EngineStage
from handrail.workflow.kinds.base import GatedStage as GatedStage
from handrail.workflow.kinds.report import ReportSpec as ReportSpec
from handrail.workflow.kinds.report_qa import ReportRules as ReportRules
from handrail.workflow.kinds.steps import ContainerStage as ContainerStage
from handrail.workflow.kinds.steps import RuleStage as RuleStage
from handrail.workflow.kinds.switch import Case as Case

# The table of kinds, in the order in which they are offered. A line here is all that makes a kind known.
# isort: off
from handrail.workflow.kinds.chat import Stage as Stage
from handrail.workflow.kinds.agent import AgentStage as AgentStage
from handrail.workflow.kinds.review import ReviewStage as ReviewStage
from handrail.workflow.kinds.command import CommandStage as CommandStage
from handrail.workflow.kinds.tool import ToolStage as ToolStage
from handrail.workflow.kinds.switch import SwitchStage as SwitchStage
from handrail.workflow.kinds.set import SetStage as SetStage
from handrail.workflow.kinds.human import HumanStage as HumanStage
from handrail.workflow.kinds.wait import WaitStage as WaitStage
from handrail.workflow.kinds.parallel import ParallelStage as ParallelStage
from handrail.workflow.kinds.loop import LoopStage as LoopStage
from handrail.workflow.kinds.workflow import WorkflowStage as WorkflowStage
from handrail.workflow.kinds.evidence import EvidenceStage as EvidenceStage
from handrail.workflow.kinds.report import ReportStage as ReportStage
from handrail.workflow.kinds.report_qa import ReportQaStage as ReportQaStage
from handrail.workflow.kinds.end import EndStage as EndStage
# isort: on

STAGE_KINDS: dict[str, type[AnyStage]] = {
    model.kind_name(): model
    for model in list(globals().values())
    if isinstance(model, type) and issubclass(model, AnyStage) and "kind" in model.model_fields
}
"""The model of each kind in the table, by the kind's name."""
DEFAULT_KIND = Stage.kind_name()
"""The kind of a stage that names none."""


def _kind_of(stage: Any) -> str:
    return str(stage.get("kind", DEFAULT_KIND) if isinstance(stage, dict) else stage.kind)


if TYPE_CHECKING:
    SomeStage = AnyStage
else:
    # As the type of a field, this reads and writes each stage by the model of its own kind.
    SomeStage = Annotated[
        reduce(or_, (Annotated[model, Tag(kind)] for kind, model in STAGE_KINDS.items())), Discriminator(_kind_of)
    ]
