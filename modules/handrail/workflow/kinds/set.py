"""The `set` kind of stage."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.kinds.base import WHO, Faults, Look
from handrail.workflow.kinds.steps import Done, Move, RuleStage, VisitView
from handrail.workflow.parts import Text, from_key
from handrail.workflow.shapes import Shape, record
from handrail.workflow.terms import Expression
from handrail.workflow.wording import as_assignments


class SetStage(RuleStage):
    """Writes variables."""

    look = Look("Set", "Writes variables", icon="M5 9h14M5 15h14", start={"vars": {}}, gist=("vars",))
    assignments: ClassVar = from_key("vars")

    kind: Literal["set"] = Field(description=WHO)
    vars: dict[Text, Expression] = Field(description="name: expression. All see the variables as they were before")

    def step(self, visit: VisitView) -> Iterator[Move]:
        yield Done(f"Set {', '.join(self.vars)}.", variables=visit.evaluate(self.vars))

    def output_shape(self, agent: AgentSpec | None) -> Shape:
        return record({}, "A `set` stage has no output. Read `vars.NAME`.")

    def errors(self) -> Faults:
        yield from super().errors()
        if not self.vars:
            yield ("vars",), "`vars` is empty. Write what to set, as in `vars: {count: 0}`."

    @property
    def purpose(self) -> str:
        return f"Set {', '.join(f'{name} = {source}' for name, source in self.vars.items())}"

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        yield f"Note these under `vars`: {as_assignments(self.vars)}."
