"""The model of a host. Handrail never calls it, and only needs to know how much to write for it."""

from handrail.base.errors import ModelError
from handrail.llm.model import DraftWatcher, ModelRequest, Reply


class HostModel:
    name = "the host's model"
    context_tokens = 100_000
    guided = False
    priced = False

    async def reply(self, request: ModelRequest, on_draft: DraftWatcher | None = None) -> Reply:
        raise ModelError("This conversation's agent runs in another program.")

    async def aclose(self) -> None:
        """There is nothing of ours to stop."""


HOST_MODEL = HostModel()
