"""The `evidence` kind of stage."""

from collections.abc import Iterator, Mapping
from typing import ClassVar, Literal

from pydantic import Field

from handrail.workflow.agents.agent import AgentSpec
from handrail.workflow.fields import FieldSpec
from handrail.workflow.hints import code, did_you_mean, listing
from handrail.workflow.kinds.base import WHO, EngineStage, Faults, Look, Misfits, Surroundings
from handrail.workflow.parts import Many, from_key
from handrail.workflow.shapes import LIST, NUMBER, TEXT, TRUTH, Shape, record, shapes_of
from handrail.workflow.terms import StageId

TEXTS = FieldSpec(type="list", items=FieldSpec(), default=[])
_ITEMS = FieldSpec(type="list", items=FieldSpec(type="object"), default=[])
_ITEM = record(
    dict.fromkeys(("id", "claim", "source", "excerpt", "stage"), TEXT) | {"confidence": NUMBER, "verified": TRUTH}
)


class EvidenceStage(EngineStage):
    """Numbers what researchers found, and checks each excerpt against what their tools returned. No model is asked."""

    look = Look(
        "Evidence",
        "Numbers the findings, and verifies their excerpts",
        icon="M4 7l2 2 3-4M4 16l2 2 3-4M13 7h7M13 16h7",
        start={"from": []},
        gist=("from",),
    )
    has_findings = False
    feedback_belongs_to = ("agent", "chat")
    source_stages: ClassVar = from_key("from")

    kind: Literal["evidence"] = Field(description=WHO)
    from_: Many[StageId] = Field(alias="from", description="The researchers, or a `parallel` or `loop` that holds them")

    @property
    def output_fields(self) -> Mapping[str, FieldSpec]:
        return {"items": _ITEMS, "assumptions": TEXTS, "gaps": TEXTS, "cut": TEXTS}

    def output_shape(self, agent: AgentSpec | None) -> Shape:
        return record(shapes_of(self.output_fields) | {"items": Shape(LIST.kind, items=_ITEM)})

    def errors(self) -> Faults:
        yield from super().errors()
        if not self.from_:
            yield ("from",), "`from` is empty. List the researchers, or the `parallel` that holds them."

    @classmethod
    def check_surroundings(cls, around: Surroundings) -> Misfits:
        for index, name in enumerate(around.source_stages):
            if fault := _source_fault(around, name):
                yield "error", ("from", index), f"`from` names {code(name)}, {fault}"

    @property
    def purpose(self) -> str:
        return f"Gather and verify the findings of {', '.join(self.from_)}."

    def skill_text(self, places: Mapping[str, str]) -> Iterator[str]:
        yield (
            f"Number the findings of {', '.join(places[it] for it in self.from_)} as E1, E2 and so on, each with "
            "its claim, source and excerpt. Merge duplicates. Call one verified only if the excerpt is in that "
            "source. List the assumptions and gaps."
        )


def _source_fault(around: Surroundings, name: str) -> str | None:
    if name not in around.kinds:
        others = [id for id, model in around.kinds.items() if model and model.has_findings]
        remedy = did_you_mean(name, others) or (f" Use {listing(others, 'or')}." if others else " Add that stage.")
        return f"but no stage has that id.{remedy}"
    if (model := around.kinds[name]) and not model.has_findings:
        return f"but a stage of the kind {code(model.kind_name())} has no findings. Name the researchers."
    if not around.may_follow(name):
        return "but no path finishes that before this stage. Name an earlier stage, or move this one after it."
    return None
