"""The events of a thread, and those of a conversation that another agent hosts."""

from handrail.base.events import MAIN, Fact
from handrail.base.values import Value
from handrail.llm.messages import AssistantMessage, ToolResult, ToolSpec, UserMessage
from handrail.tools.masked_file import FileSeen


class ThreadFact(Fact):
    thread: str = MAIN


class PromptFixed(ThreadFact):
    """The system prompt and tools that every request carries, until the next compaction."""

    TYPE = "prompt_fixed"
    system: str
    tools: tuple[ToolSpec, ...]


class Attachment(Value):
    name: str
    path: str
    """Within the workspace."""
    size: int


class MessageAdded(ThreadFact):
    TYPE = "message_added"
    message: UserMessage
    key: str | None = None
    """The sender's name for it. A second message of that name is dropped."""
    attachments: tuple[Attachment, ...] = ()
    typed: str | None = None
    """The user's own words, where the model's copy also lists the attachments."""
    speaker: str | None = None
    """The named agent whose answer it carries, with the answer itself in `typed`."""

    @property
    def shown(self) -> str:
        return self.message.text if self.typed is None else self.typed


class Replied(ThreadFact):
    TYPE = "replied"
    message: AssistantMessage
    context_tokens: int = 0
    cut_off: bool = False
    """The token limit ended its text."""


class CallStarted(ThreadFact):
    """The call was vetted and is about to run. From here on it may have had its effect."""

    TYPE = "call_started"
    INTENT = True
    key: str


class CallFinished(ThreadFact):
    TYPE = "call_finished"
    key: str
    result: ToolResult
    seen: FileSeen | None = None


class CallObserved(ThreadFact):
    """A call that another program ran. It joins the record, and is no message."""

    TYPE = "call_observed"
    name: str
    arguments: str
    text: str
    failed: bool = False


class Compacted(ThreadFact):
    """From here on the model sees `summary` and then the last `kept` messages."""

    TYPE = "compacted"
    summary: str
    opening: str
    """The message that carries the summary."""
    kept: int


class HostJoined(Fact):
    """Another agent now hosts the conversation. From here on Handrail's own agent never speaks in it."""

    TYPE = "host_joined"
    host: str
    tools: tuple[str, ...] | None = None
    """The names of the host's tools, if it gave them."""


class HostTold(Fact):
    """The host has been given its share of the main thread's first `messages` messages."""

    TYPE = "host_told"
    messages: int
