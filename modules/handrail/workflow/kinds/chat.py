"""The `chat` kind of stage."""

from typing import Literal

from pydantic import Field

from handrail.workflow.kinds.base import WHO, GatedStage


class Stage(GatedStage):
    """A stage that the conversation's own agent does."""

    kind: Literal["chat"] = Field("chat", description=WHO)
