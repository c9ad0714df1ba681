"""The part of a `command` or `tool` stage that touches the world."""

from typing import Any, Protocol

from handrail.base.errors import HandrailError
from handrail.tools.tool import CallContext


class Failed(HandrailError):
    def __init__(self, message: str, *, unknown: bool = False) -> None:
        """`unknown`: it may have had its effect all the same."""
        super().__init__(message)
        self.unknown = unknown


class Action(Protocol):
    """What one kind does. Both raise `Failed`."""

    what: str
    """The command or the tool, as a person is shown it."""
    arguments: dict[str, Any]
    repeatable: bool

    async def permit(self, arguments: dict[str, Any], call: CallContext) -> None: ...

    async def run(self, arguments: dict[str, Any], call: CallContext, key: str) -> object:
        """A dict, or text."""
