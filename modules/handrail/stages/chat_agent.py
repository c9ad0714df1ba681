"""Who a conversation's main agent is: Handrail's own, or the agent of another program, called a host."""

from collections.abc import Mapping

from handrail.llm.model import Model
from handrail.llm.models import Models
from handrail.tools.mcp.tools import McpTools, RemoteTool
from handrail.tools.tool import Access


class ChatAgent:
    """Handrail's own agent. `HostAgent` in `runtime/hosted.py` overrides what differs for a host."""

    sees_user = True
    """Whether Handrail is sure to see the user's messages and answers, and the end of each turn."""

    def __init__(self, models: Models, mcp: McpTools, *, confined: bool) -> None:
        self._models = models
        self._mcp = mcp
        self._confined = confined

    def model(self) -> Model:
        """The model that does the chat's stages."""
        return self._models.get()

    @property
    def has_default_model(self) -> bool:
        """Whether there is a model for the reviewers and the workflow's agents that name none."""
        return True

    async def remote_tools(self) -> list[RemoteTool]:
        return await self._mcp.tools(confined=self._confined)

    def brief_details(self, access: Access, mark: str, note: str | None) -> Mapping[str, object] | None:
        """What a stage's brief has to spell out for this agent. The template gets it as `host`."""
        return None
