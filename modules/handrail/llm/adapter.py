"""What an adapter is: it builds a request's body and reads the events of the answer. It does no I/O."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from handrail.base.settings import Effort
from handrail.llm.history import Encoder, Exchange, Json, to_json
from handrail.llm.messages import AssistantMessage, Native, ToolCall, ToolSpec
from handrail.llm.model import ModelRequest

StopReason = Literal["done", "limit", "window", "refused"]

CACHE_MARK = {"cache_control": {"type": "ephemeral"}}
"""The cache breakpoint up to which Claude caches a prompt, in any protocol."""


@dataclass(frozen=True)
class ReplyAttempt:
    limit: int
    """The most tokens that the reply may have."""
    after_runaway: bool = False
    """An earlier try was cut off or went round in circles."""


@dataclass(frozen=True)
class Tokens:
    """`prompt` includes the tokens read from the cache and those written to it."""

    prompt: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


class ReplyReader(ABC):
    """Gathers one streamed reply. `stop` stays None until the provider has said that the reply is over."""

    def __init__(self, model: str) -> None:
        self.model = model
        self.text = ""
        self.tokens = Tokens()
        self.stop: StopReason | None = None
        self.refusal = ""
        """The reason that came with a refusal."""
        self.from_ollama = False

    @property
    def draft(self) -> str:
        """What a person may be shown so far."""
        return self.text

    @abstractmethod
    def feed(self, event: Json) -> None: ...

    @abstractmethod
    def message(self) -> AssistantMessage: ...

    def _assemble(self, text: str, calls: list[ToolCall], items: list[Json]) -> AssistantMessage:
        native = Native(model=self.model, items=tuple(items)) if items else None
        return AssistantMessage(text=well_formed(text), calls=tuple(calls), native=native)


class Adapter(ABC):
    SDK: ClassVar[Literal["anthropic", "openai"]]
    PATH: ClassVar[str]
    HISTORY: ClassVar[str] = "messages"
    """The body's field for the conversation."""
    OUTPUT: ClassVar[tuple[int, int]] = (16_384, 64_000)
    """The limit on a reply at first, and the highest that a retry may ask for."""
    GUIDED: ClassVar[bool] = False
    """Whether tools are described in the conversation, and not in the body's `tools`."""
    WORKAROUNDS: ClassVar[dict[str, str]] = {}
    """The ways to change a request for a server that refuses it, each with a pattern for that server's error."""

    def __init__(self, name: str, url: str = "") -> None:
        self.name, self.url = name, url
        self._workarounds: set[str] = set()
        self.model = name.partition(":")[2]
        self.effort: Effort | None = None
        self._encoder = Encoder(name, self.convert)
        self._tools: tuple[Sequence[ToolSpec], bytes] = ((), b"")

    @abstractmethod
    def convert(self, exchange: Exchange) -> list[Json]: ...

    @abstractmethod
    def envelope(self, request: ModelRequest, attempt: ReplyAttempt) -> Json:
        """The body, less the tools and the history."""

    @abstractmethod
    def tool(self, spec: ToolSpec) -> Json: ...

    @abstractmethod
    def reader(self, request: ModelRequest) -> ReplyReader: ...

    def history(self, request: ModelRequest) -> list[bytes]:
        return self._encoder.encode(request.messages)

    def body(self, request: ModelRequest, history: list[bytes], attempt: ReplyAttempt) -> bytes:
        fields = {"model": self.model, "stream": True, **self.envelope(request, attempt)}
        if request.temperature is not None:
            # A guided model that has run away needs the temperature of its own retry.
            own = fields.get("temperature") if attempt.after_runaway else None
            fields["temperature"] = own or request.temperature
        head = b'%s%s,"%s":[' % (to_json(fields)[:-1], self._tools_field(request.tools), self.HISTORY.encode())
        # One join, because each copy of a long history costs more than all the rest.
        parts = history[:] or [b""]
        parts[0] = head + parts[0]
        parts[-1] += b"]}"
        return b",".join(parts)

    def adapt(self, complaint: str) -> bool:
        """Apply the first workaround for a server's error to later requests. False if there is no new one."""
        for name, pattern in self.WORKAROUNDS.items():
            if name not in self._workarounds and re.search(pattern, complaint):
                self._workarounds.add(name)
                return True
        return False

    def _tools_field(self, tools: Sequence[ToolSpec]) -> bytes:
        if self.GUIDED or not tools:
            return b""
        if tools is not self._tools[0]:
            self._tools = tools, b',"tools":' + to_json([self.tool(spec) for spec in tools])
        return self._tools[1]


def well_formed(text: str) -> str:
    """Join surrogate pairs that arrived in two pieces, and replace lone ones, which can't be stored or shown."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def tool_call(call_id: Any, name: Any, arguments: str) -> ToolCall:
    return ToolCall(
        id=well_formed(str(call_id or "")),
        name=well_formed(str(name or "")),
        arguments=well_formed(arguments.strip() or "{}"),
    )
