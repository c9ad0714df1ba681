"""Messages as Handrail keeps them. An adapter converts them to its provider's shape only when sending."""

from typing import Any, Literal

from handrail.base.values import Value


class UserMessage(Value):
    role: Literal["user"] = "user"
    text: str
    origin: Literal["user", "handrail"] = "user"
    mark: str | None = None
    """Names what the message carries, such as a brief, so that a plugin can tell whether it is still in view."""


class ToolCall(Value):
    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may be malformed."""


class Native(Value):
    """What a provider needs to see again exactly as it sent it, such as signed reasoning."""

    model: str
    """As `provider:name`. Other models are not sent these items."""
    items: tuple[dict[str, Any], ...]


class AssistantMessage(Value):
    role: Literal["assistant"] = "assistant"
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    native: Native | None = None


class ToolResult(Value):
    role: Literal["tool"] = "tool"
    call_id: str
    text: str
    error: str | None = None
    """The error code of a failed call. `text` already explains it."""
    mark: str | None = None


Message = UserMessage | AssistantMessage | ToolResult


class ToolSpec(Value):
    name: str
    description: str
    parameters: dict[str, Any]
