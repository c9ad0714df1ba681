"""The `report_qa` kind of stage."""

from typing import Literal

from pydantic import Field

from handrail.workflow.kinds.base import WHO
from handrail.workflow.kinds.review import ReviewStage
from handrail.workflow.parts import Many, Part, Text


class ReportRules(Part):
    """What a report is held to. Its citations must always exist, and it must always meet its own `spec`."""

    figures: bool = Field(True, description="Each figure must be in an item that is cited beside it")
    verified_only: bool = Field(False, description="It may cite only verified items")
    forbidden: Many[Text] = Field((), description="Words and phrases that fail it, besides the spec's `avoid`")


class ReportQaStage(ReviewStage):
    """Checks the latest report by rule and then, if it has a `review_prompt` or an `agent`, by a reviewer."""

    kind: Literal["report_qa"] = Field(description=WHO)  # type: ignore[assignment]
    rules: ReportRules = Field(ReportRules(), description="What the report is held to")

    @property
    def has_reviewer(self) -> bool:
        return bool(self.review_prompt or self.agent or self.override)

    @property
    def gates(self) -> tuple[str, ...]:
        return ("checks", "review") if self.has_reviewer else ("checks",)
