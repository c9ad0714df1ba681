"""The `report_qa` kind of stage."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.kinds.base import WHO, Look, Misfits, ModelNeed, Surroundings
from handrail.workflow.kinds.report import ReportStage
from handrail.workflow.kinds.review import ReviewStage
from handrail.workflow.parts import Many, Part, Text
from handrail.workflow.wording import as_settings


class ReportRules(Part):
    """What a report is held to. Its citations must always exist, and it must always meet its own `spec`."""

    figures: bool = Field(True, description="Each figure must be in an item that is cited beside it")
    verified_only: bool = Field(False, description="It may cite only verified items")
    forbidden: Many[Text] = Field((), description="Words and phrases that fail it, besides the spec's `avoid`")


class ReportQaStage(ReviewStage):
    """Checks the latest report by rule and then, if it has a `review_prompt` or an `agent`, by a reviewer."""

    look = Look(
        "Report QA",
        "Checks a report's citations, sections and figures",
        icon="M6 3h8l4 4v14H6zM9 14l2 2 4-5",
        doer="reviewer",
        gist=("review_prompt",),
    )
    audits_work = False
    saves_documents = True
    feedback_belongs_to = ("report",)

    kind: Literal["report_qa"] = Field(description=WHO)  # type: ignore[assignment]
    rules: ReportRules = Field(ReportRules(), description="What the report is held to")

    @property
    def has_reviewer(self) -> bool:
        return bool(self.review_prompt or self.agent or self.override)

    @property
    def gates(self) -> tuple[str, ...]:
        return ("checks", "review") if self.has_reviewer else ("checks",)

    def model_needs(self, agent: AgentSpec | None, workflow_model: str | None) -> list[ModelNeed]:
        return super().model_needs(agent, workflow_model) if self.has_reviewer else []

    @classmethod
    def check_surroundings(cls, around: Surroundings) -> Misfits:
        ahead = around.reach(str(around.data.get("reject_to")))
        if not around.may_follow_kind("report"):
            yield "error", ("kind",), "no `report` stage runs before it, so it has nothing to check. Add one."
        elif around.id in ahead and not any(around.kinds[id] in (ReportStage, None) for id in ahead):
            message = "no `report` stage follows `reject_to`, so the same report would fail again. Lead it to one."
            yield "warning", ("reject_to",), message

    @property
    def purpose(self) -> str:
        return "Check the report's citations, sections, figures and wording."

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        yield f"{self.purpose}{as_settings(self.rules)}"
        if self.has_reviewer:
            yield f"Then have it reviewed, by another agent if you can. {self.review_prompt or ''}"
