"""How something outside the loop takes part in it."""

from collections.abc import Sequence
from typing import Any

from handrail.base.events import Fact
from handrail.chat.thread import Call, Thread
from handrail.llm.model import Guide
from handrail.tools.tool import Access, Tool


class Plugin:
    """Override the hooks that you need.

    A hook decides from the log, not from what it remembers: after a crash or a wait for a person it is simply asked
    again. Unless it says otherwise, a hook that raises ends the turn with that error.
    """

    def tools(self) -> Sequence[Tool[Any]]:
        """Asked once. Offer the same tools all the time, and refuse calls in `before_tool`."""
        return ()

    async def instructions(self) -> str:
        """A section of the system prompt. Asked before the first request, and after each compaction."""
        return ""

    async def before_model(self, thread: Thread) -> bool:
        """Before each request. False ends the turn."""
        return True

    async def context(self, thread: Thread) -> Sequence[Fact]:
        """Before each request, after any compaction: what to log first, such as a message that is out of view."""
        return ()

    def guide(self, guide: Guide) -> Guide:
        """Before each request to a guided model: narrow what it may do."""
        return guide

    def limit(self, access: Access) -> Access:
        """What calls may touch now."""
        return access

    def before_tool(self, call: Call) -> None:
        """Before each call. Raise `ToolError` to refuse it; any other exception refuses it too."""

    def on_stop(self, thread: Thread) -> Sequence[Fact]:
        """After a reply with no call: what to log. The turn goes on if that adds a message."""
        return ()
