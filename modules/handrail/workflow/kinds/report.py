"""The `report` kind of stage."""

from collections.abc import Iterator, Mapping
from typing import Literal

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.fields import FieldSpec
from handrail.workflow.kinds.base import WHO, EngineStage, Look, Misfits, ModelNeed, Surroundings
from handrail.workflow.kinds.evidence import TEXTS
from handrail.workflow.parts import Many, Part, Text
from handrail.workflow.wording import as_settings

_TEXT = FieldSpec(default="Written in the dry run.")


class ReportSpec(Part):
    """What a report is to be like."""

    audience: str | None = Field(None, description="Who reads it")
    language: str | None = Field(None, description="The language to write in; the request's if left out")
    length: str | None = Field(None, description="How long, in words such as `one page`")
    sections: Many[Text] = Field((), description="Headings that it must have")
    tone: str | None = Field(None, description="How it should sound")
    avoid: Many[Text] = Field((), description="Words and phrases that it must not contain")
    citations: bool = Field(True, description="It must cite the evidence")
    formats: Many[Literal["md", "docx", "pdf"]] = Field(("md",), description="The files to make: md, docx, pdf")


class ReportStage(EngineStage):
    """A writer with no tools turns the evidence into a cited report. It never sees the chat."""

    look = Look(
        "Report",
        "Writes a cited report from the evidence",
        icon="M6 3h8l4 4v14H6zM9 12h6M9 16h6",
        doer="agent",
        gist=("spec",),
    )
    has_findings = False
    writes_report = True
    saves_documents = True

    kind: Literal["report"] = Field(description=WHO)
    spec: ReportSpec = Field(ReportSpec(), description="What the report is to be like")

    @property
    def output_fields(self) -> Mapping[str, FieldSpec]:
        return {"title": _TEXT, "text": _TEXT, "cited": TEXTS, "files": TEXTS}

    def model_needs(self, agent: AgentSpec | None, workflow_model: str | None) -> list[ModelNeed]:
        return [ModelNeed("writer", workflow_model)]

    @classmethod
    def check_surroundings(cls, around: Surroundings) -> Misfits:
        cites = isinstance(around.stage, cls) and around.stage.spec.citations
        if cites and not around.may_follow_kind("evidence", "workflow"):
            remedy = "Add one, or write `citations: false` under `spec`."
            yield "warning", (), f"no `evidence` stage runs before it, so it has nothing to cite. {remedy}"

    @property
    def purpose(self) -> str:
        return f"Write a report for {self.spec.audience}." if self.spec.audience else "Write a report."

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        cite = " Cite the evidence by id, as in [E1], and end with the sources." * self.spec.citations
        yield f"Write a report from the evidence and the data alone.{cite}{as_settings(self.spec)}"
