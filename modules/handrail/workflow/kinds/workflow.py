"""The `workflow` kind of stage."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.fields import FieldError, check_values
from handrail.workflow.kinds.base import WHO, AnyStage, Look
from handrail.workflow.kinds.steps import Call, ContainerStage, Done, Fail, Move, VisitView, fail_with, last_output
from handrail.workflow.parts import Text, from_key
from handrail.workflow.shapes import OBJECT, Shape

MAX_DEPTH = 8


class WorkflowStage(ContainerStage):
    """Runs another workflow, with the `with` values as its inputs."""

    look = Look(
        "Workflow",
        "Runs another workflow",
        icon="M4 4h7v6H4zM13 14h7v6h-7zM7.5 10v7H13",
        start={"workflow": ""},
        gist=("workflow",),
    )
    only_steers = False
    called_workflow: ClassVar = from_key("workflow")

    kind: Literal["workflow"] = Field(description=WHO)
    workflow: Text = Field(description="Its name in the library")

    @property
    def track_kind(self) -> Literal["flow"]:
        return "flow"

    def step(self, visit: VisitView) -> Iterator[Move]:
        if tracks := visit.open_tracks():
            yield from fail_with(tracks)
        elif visit.opened:
            yield Done(f"{self.workflow} is done.", last_output(visit))
        elif visit.call_depth() > MAX_DEPTH:
            yield Fail(f"Workflows may be nested at most {MAX_DEPTH} deep.", retry=False)
        else:
            values = dict(visit.values)
            task = {"task": str(values.pop("task"))} if "task" in values else {}
            try:
                yield Call(self.workflow, check_values(visit.inputs_of(self.workflow), values) | task)
            except FieldError as error:
                yield Fail(f"The inputs of {self.workflow} do not fit. {error}", retry=False)

    def can_take_over(self, old: AnyStage) -> bool:
        return isinstance(old, WorkflowStage) and (old.workflow, old.with_) == (self.workflow, self.with_)

    def output_shape(self, agent: AgentSpec | None) -> Shape:
        return OBJECT

    @property
    def purpose(self) -> str:
        return f"Run the workflow {self.workflow}."

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        yield f"Follow the procedure `{self.workflow}`, with the data as its inputs. It is not in this skill."
