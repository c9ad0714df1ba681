"""The `report` kind of stage."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from handrail.workflow.fields import FieldSpec
from handrail.workflow.kinds.base import WHO, EngineStage
from handrail.workflow.parts import Many, Part, Text

_TEXT = FieldSpec(default="Written in the dry run.")
_TEXTS = FieldSpec(type="list", items=FieldSpec(), default=[])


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

    kind: Literal["report"] = Field(description=WHO)
    spec: ReportSpec = Field(ReportSpec(), description="What the report is to be like")

    @property
    def output_fields(self) -> Mapping[str, FieldSpec]:
        return {"title": _TEXT, "text": _TEXT, "cited": _TEXTS, "files": _TEXTS}
