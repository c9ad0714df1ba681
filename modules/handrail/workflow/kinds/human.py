"""The `human` kind of stage."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.fields import FieldSpec
from handrail.workflow.hints import code
from handrail.workflow.kinds.base import NOT_A_TEMPLATE, TEMPLATE, WHO, EngineStage, Faults, Look, RejectTo, Rules
from handrail.workflow.parts import Many, Text
from handrail.workflow.shapes import Shape, shapes_of
from handrail.workflow.wording import as_fields


class HumanStage(EngineStage):
    """A person sees the `with` values, and approves or fills in a form."""

    look = Look(
        "Person",
        "A person approves, or fills in a form",
        icon="M8 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M5 20c1-7 13-7 14 0",
        doer="person",
        gist=("prompt",),
    )
    timeout_covers = "answer"

    kind: Literal["human"] = Field(description=WHO)
    prompt: str = Field("", description="What they are asked")
    form: dict[Text, FieldSpec] = Field({}, description="Fields to fill in, which become the output")
    editable: dict[Text, FieldSpec] = Field(
        {}, description="The `with` values that the approver may change, which become the output"
    )
    approvers: Many[Text] = Field((), description="On a multi-user server, the users who may answer")
    quorum: Annotated[int, Field(ge=1, le=100)] = Field(1, description="How many people must approve")
    allow_self: bool = Field(False, description="On a multi-user server, whoever started the run may approve")
    reject_to: RejectTo = Field(None, description="Where a refusal goes. Without it, one stops the run")

    @property
    def gates(self) -> tuple[str, ...]:
        return ("approve",)

    def output_for(self, values: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Its output, from the `values` that it showed and what the person has `given`: filled in or changed."""
        return {name: values[name] for name in self.editable} | dict(given)

    @property
    def output_fields(self) -> Mapping[str, FieldSpec]:
        return self.form | self.editable

    def output_shape(self, agent: AgentSpec | None) -> Shape:
        return self._declared(shapes_of(self.output_fields), "form")

    @property
    def is_guard(self) -> bool:
        return True

    def errors(self) -> Faults:
        yield from super().errors()
        for name, spec in self.form.items():
            if spec.secret:
                remedy = "Take it as a secret input of the workflow."
                yield (
                    ("form", name, "secret"),
                    f"the field {code(name)} can't be `secret`: answers are logged. {remedy}",
                )
        for name, spec in self.editable.items():
            if name not in self.with_:
                yield (
                    ("editable", name),
                    f"{code(name)} is not among the `with` values, so it can't be changed. Add it.",
                )
            elif spec.secret:
                yield ("editable", name, "secret"), f"{code(name)} can't be `secret`: answers are logged. Remove that."
        if self.editable and self.form:
            yield ("editable",), "`editable` is for an approval, and this is a form. Remove one of them."
        elif self.editable and self.quorum > 1:
            yield ("editable",), "a quorum must approve the same values. Move `editable` to an earlier `human` stage."
        people = len(set(self.approvers)) + self.allow_self
        if self.quorum > 1 and self.form:
            yield ("quorum",), "one person fills in a form. Move `quorum` to a second `human` stage that approves it."
        elif self.approvers and self.quorum > people:
            yield ("quorum",), f"`quorum` is {self.quorum}, but only {people} may answer. Lower it, or add `approvers`."

    def warnings(self) -> Faults:
        yield from super().warnings()
        if TEMPLATE.search(self.prompt):
            yield ("prompt",), f"`prompt` {NOT_A_TEMPLATE}, which is shown with it."

    @property
    def purpose(self) -> str:
        return self.prompt or (f"Ask for {', '.join(self.form)}." if self.form else "Ask for approval.")

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        who = ", ".join(self.approvers) or "the user"
        count = f" {self.quorum} of them must agree." * (self.quorum > 1)
        yield f"Put this to {who}{', with the data' * bool(self.with_)}, and wait for the answer.{count}"
        yield self.purpose

    def skill_rules(self, places: Mapping[str, str]) -> Rules:
        yield f"Ask for: {as_fields(self.form)}.", self.form
        yield f"They may change: {as_fields(self.editable)}.", self.editable
        yield from super().skill_rules(places)
