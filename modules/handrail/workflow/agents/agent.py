"""An agent: a template, with instructions, a model and tools of its own."""

import re
from typing import Annotated, Literal

from pydantic import Field

from handrail.workflow.fields import FieldSpec
from handrail.workflow.parts import Many, Part, Text, rule
from handrail.workflow.terms import ToolPattern

Template = Literal["business", "router", "extractor", "judge", "summarizer"]
History = Annotated[
    str,
    rule(
        re.compile(r"none|last_user|full|last_n:[1-9][0-9]{0,3}").fullmatch,
        "must be `none`, `last_user`, `full`, or `last_n:` and a number, as in `last_n:6`",
    ),
]
Share = Annotated[float, Field(ge=0, le=1)]


class AgentSpec(Part):
    """A named agent."""

    template: Template = Field("business", description="business has a full tool loop; the others make one call")
    instructions: str = Field("", description="Its part of the system prompt")
    model: str | None = Field(None, description="As `provider:name`; the workflow's or the user's if left out")
    temperature: Annotated[float, Field(ge=0, le=2)] | None = Field(None, description="For models that take one")
    tools: Many[ToolPattern] | None = Field(None, description="The tools that it may use, as names or globs")
    memory: Literal["stage", "run"] = Field("stage", description="run: it keeps its context from stage to stage")
    labels: dict[Text, str] = Field({}, description="For a router: each label, and when to choose it")
    schema_: dict[Text, FieldSpec] = Field({}, alias="schema", description="For a router: fields to give instead")
    history: History = Field(
        "last_user", description="For a router, what it sees of the chat: none, last_user, last_n:N or full"
    )
    min_confidence: Share = Field(0.0, description="For a router: below this, confidence is low")
    on_low_confidence: Literal["default", "fail", "passthrough"] = Field(
        "default", description="default: take `default_label`, or fail if there is none. passthrough: keep its label"
    )
    default_label: Text | None = Field(None, description="For a router whose confidence is low")

    def routes_by_label(self, exits: tuple[str, ...]) -> bool:
        """Whether it is a router whose every label is one of its stage's routes."""
        return self.template == "router" and len(exits) > 1 and bool(self.labels) and set(self.labels) <= set(exits)

    @property
    def label_when_unsure(self) -> str | None:
        return self.default_label if self.on_low_confidence == "default" else None

    def own_output(self) -> dict[str, FieldSpec]:
        """The fields that its template gives, besides those that its stage declares."""
        text, share = FieldSpec(), FieldSpec(type="number", min=0, max=1)
        match self.template:
            case "router":
                label = {} if self.schema_ and not self.labels else {"label": text}
                return {**label, "confidence": share, "reason": text, **self.schema_}
            case "judge":
                reasons = FieldSpec(type="list", items=text)
                return {"reasons": reasons, "score": FieldSpec(type="number"), "passed": FieldSpec(type="boolean")}
            case "summarizer":
                return {"summary": text}
        return {}
