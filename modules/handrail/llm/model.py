"""What the rest of Handrail asks of a model, whatever its provider."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from handrail.base.errors import ModelError
from handrail.base.events import Usage
from handrail.llm.messages import AssistantMessage, Message, ToolSpec


@dataclass(frozen=True)
class Guide:
    """What a guided model may do in one reply: one call that fits one of `tools`, or plain text if `may_speak`."""

    tools: Sequence[ToolSpec]
    may_speak: bool


class Payer(Protocol):
    """The user on whose behalf a model is called."""

    @property
    def name(self) -> str: ...

    async def check(self, model: "Model") -> None:
        """Called before each try. Raises `QuotaError` if it may not be made."""

    async def charge(self, cost: float) -> None:
        """Called after each try that cost something, whether or not it gave a reply."""


@dataclass(frozen=True)
class ModelRequest:
    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]
    cache_key: str | None = None
    guide: Guide | None = None
    temperature: float | None = None
    payer: Payer | None = None
    whole_text: bool = False
    """Text that the token limit cut off is tried again, or fails, as a call would."""


@dataclass(frozen=True)
class Reply:
    """A whole reply. Its calls are safe to run: one that was cut off is retried or fails, and never gets here."""

    message: AssistantMessage
    usage: Usage
    """Includes what was spent on cut-off tries."""
    context_tokens: int
    """The size of the last try's prompt and reply together, by the provider's count; 0 if it gave none."""
    cut_off: bool = False
    """The token limit ended its text. It then has no calls."""


@dataclass(frozen=True)
class LoadProgress:
    """Slow work before a model can answer, such as a download. With no `total`, `label` is only to be shown."""

    label: str
    done: int = 0
    total: int | None = None


DraftWatcher = Callable[[str], None]
"""Called with all the text of the reply so far. A retry starts again from the empty string."""


class Model(Protocol):
    name: str
    """As `provider:name`."""
    guided: bool
    """Whether it wants short prompts and a `Guide` with each request that offers tools."""

    @property
    def context_tokens(self) -> int:
        """The window that compaction keeps within. It shrinks if the server turns out to have a smaller one."""

    @property
    def priced(self) -> bool:
        """Whether replies come with a cost."""

    async def reply(self, request: ModelRequest, on_draft: DraftWatcher | None = None) -> Reply:
        """Raises `ContextOverflowError` at once, or `ModelError` after its retries. Safe to cancel."""


class HostModel:
    """Stands for a host's model. Handrail never calls it, and only needs to know how much to write for it."""

    name = "the host's model"
    context_tokens = 100_000
    guided = False
    priced = False

    async def reply(self, request: ModelRequest, on_draft: DraftWatcher | None = None) -> Reply:
        raise ModelError("This conversation's agent runs in another program.")


HOST_MODEL = HostModel()
