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

    @property
    def bound_to_history(self) -> bool:
        """Claude signs its reasoning together with all that came before it, whichever provider serves it.

        Guided mode's notes on the tools are bound too, since each says only what the earlier ones did not.
        """
        name = self.model.lower()
        details = (part for item in self.items for part in item.get("message", {}).get("reasoning_details", ()))
        return (
            "claude" in name
            or name.startswith(("bedrock:", "vertex:", "foundry:"))
            or any("note" in item for item in self.items)
            or any(str(part.get("format")).startswith("anthropic") for part in details)
        )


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


def after_compaction(message: Message) -> Message:
    """The message as it is sent once the history before it has been replaced.

    Reasoning that is bound to the old history would be refused. All other reasoning stays, because DeepSeek, Kimi and
    Gemini refuse a tool call that comes without it.
    """
    if message.role == "assistant" and message.native and message.native.bound_to_history:
        return message.model_copy(update={"native": None})
    return message


class ToolSpec(Value):
    name: str
    description: str
    parameters: dict[str, Any]
