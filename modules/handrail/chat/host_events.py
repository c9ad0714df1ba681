"""What happens only in a conversation that another agent hosts."""

from handrail.base.events import Fact


class HostJoined(Fact):
    """From here on Handrail's own agent never speaks in it."""

    TYPE = "host_joined"
    host: str
    tools: tuple[str, ...] | None = None
    """The names of the host's tools, if it gave them."""


class HostTold(Fact):
    """The host has been handed what was for its model among the main thread's first `messages`."""

    TYPE = "host_told"
    messages: int
