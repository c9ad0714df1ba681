"""Who a conversation's main agent is: Handrail's own, or the agent of another program, called a host."""

from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from handrail.base.events import Notice
from handrail.chat.agent import Agent, Chat
from handrail.chat.loop import Loop
from handrail.llm.model import Model
from handrail.llm.models import Models
from handrail.tools.mcp.tools import McpTools, RemoteTool
from handrail.tools.tool import Access, Tool

Step = Callable[[], Awaitable[None]]


class ChatAgent:
    """Handrail's own agent. `runtime/host_agent.py` overrides everything that differs for a host."""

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

    def tools(self, builtin: list[Tool[Any]]) -> list[Tool[Any]]:
        """The tools that Handrail runs for this agent, apart from the workflow tools and those of MCP servers."""
        return builtin

    def tool_names(self, tools: list[Tool[Any]]) -> Collection[str] | None:
        """The names that a workflow's `requires` is checked against, or None if they are not known."""
        return [tool.name for tool in tools]

    async def remote_tools(self) -> list[RemoteTool]:
        return await self._mcp.tools(confined=self._confined)

    def brief_details(self, access: Access, mark: str, note: str | None) -> Mapping[str, object] | None:
        """What a stage's brief has to spell out for this agent. The template gets it as `host`."""
        return None

    async def run_turn(self, chat: Chat, agent: Agent, take_messages: Step) -> bool:
        """Do Handrail's part of the open turn. Returns whether the turn is over."""
        if not chat.threads[agent.thread].replies:
            faults = self._mcp.faults(confined=self._confined)
            await chat.journal.commit(*(Notice(text=fault, level="error") for fault in faults))
        await Loop(chat, agent).run(take_messages)
        return True

    async def after_work(self, prepare_stage: Step) -> None:
        """Called when the conversation has nothing left to do. This agent prepares its stages in its own loop."""

    def check_compactable(self) -> None:
        """Raise `UsageError` if Handrail does not keep this agent's context."""

    def digest_fields(self) -> Mapping[str, object]:
        """What to store with the conversation's digest, for programs that can't afford to read the log."""
        return {}
