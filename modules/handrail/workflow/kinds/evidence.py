"""The `evidence` kind of stage."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from handrail.workflow.fields import FieldSpec
from handrail.workflow.kinds.base import WHO, EngineStage
from handrail.workflow.parts import Many
from handrail.workflow.terms import (
    StageId,
)

_TEXTS = FieldSpec(type="list", items=FieldSpec(), default=[])
_ITEMS = FieldSpec(type="list", items=FieldSpec(type="object"), default=[])


class EvidenceStage(EngineStage):
    """Numbers what researchers found, and checks each excerpt against what their tools returned. No model is asked."""

    kind: Literal["evidence"] = Field(description=WHO)
    from_: Many[StageId] = Field(alias="from", description="The researchers, or a `parallel` or `loop` that holds them")

    @property
    def output_fields(self) -> Mapping[str, FieldSpec]:
        return {"items": _ITEMS, "assumptions": _TEXTS, "gaps": _TEXTS, "cut": _TEXTS}
