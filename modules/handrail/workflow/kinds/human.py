"""The `human` kind of stage."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from handrail.workflow.fields import FieldSpec
from handrail.workflow.kinds.base import WHO, EngineStage, RejectTo
from handrail.workflow.parts import Many, Text


class HumanStage(EngineStage):
    """A person sees the `with` values, and approves or fills in a form."""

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
        """`values` are what it showed, and `given` is what was filled in or changed."""
        return {name: values[name] for name in self.editable} | dict(given)

    @property
    def output_fields(self) -> Mapping[str, FieldSpec]:
        return self.form | self.editable
