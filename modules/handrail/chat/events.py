"""What happens on a thread."""

from handrail.base.events import MAIN, Fact
from handrail.llm.messages import AssistantMessage, ToolResult, ToolSpec, UserMessage


class ThreadFact(Fact):
    thread: str = MAIN


class PromptFixed(ThreadFact):
    """The system prompt and tools that every request carries, until the next compaction."""

    TYPE = "prompt_fixed"
    system: str
    tools: tuple[ToolSpec, ...]


class MessageAdded(ThreadFact):
    TYPE = "message_added"
    message: UserMessage


class Replied(ThreadFact):
    TYPE = "replied"
    message: AssistantMessage
    context_tokens: int = 0


class CallStarted(ThreadFact):
    """The call was vetted and is about to run. From here on it may have had its effect."""

    TYPE = "call_started"
    key: str


class CallFinished(ThreadFact):
    TYPE = "call_finished"
    key: str
    result: ToolResult


class Compacted(ThreadFact):
    """From here on the model sees `summary` and then the last `kept` messages."""

    TYPE = "compacted"
    summary: str
    opening: str
    """The message that carries the summary."""
    kept: int
