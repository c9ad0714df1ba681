"""The event envelope, and the events that more than one layer reads."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from handrail.base import errors
from handrail.base.values import Value

MAIN = "main"
"""The thread of the conversation's own agent. Each reviewer has a thread of its own."""

FACTS: dict[str, type["Fact"]] = {}
_ERRORS = {it.code: it for it in vars(errors).values() if isinstance(it, type) and issubclass(it, errors.HandrailError)}


class Fact(Value):
    """What an event says. A subclass that sets `TYPE` can be logged and read back.

    Stored logs must open for ever: add only fields with defaults. Any other change needs a higher
    `VERSION`, and a conversion where events are decoded.
    """

    TYPE: ClassVar[str]
    VERSION: ClassVar[int] = 1
    INTENT: ClassVar[bool] = False
    """True for an event whose commit is followed at once by a side effect."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "TYPE" in vars(cls):
            FACTS[cls.TYPE] = cls


@dataclass(frozen=True, slots=True)
class Event:
    seq: int
    at: float
    fact: Fact


class Usage(Value):
    """`input_tokens` is the whole prompt, `cached_tokens` included. `cost` is in USD, and None with no known price."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cost=sum(costs) if costs else None,
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Claimed(Fact):
    """A writer took the conversation over. From here on the one before it can't append."""

    TYPE = "claimed"
    owner: str
    served: bool = False
    """It is a server, which takes the conversation up again when it restarts."""
    records_changes: bool = False
    """It logs what calls change in the files, which 0.1.0 did not."""


class SecretKept(Fact):
    """A secret from a .env file is now in the log, as part of a run's data.

    It stays masked in this conversation's prompts, even once the file has changed or gone.
    """

    TYPE = "secret_kept"
    name: str
    value: str
    before: str = ""
    after: str = ""


class ModelUsed(Fact):
    """What one model call cost. It is logged together with each reply and each summary."""

    TYPE = "model_used"
    thread: str = MAIN
    model: str
    usage: Usage
    purpose: Literal["reply", "summary"] = "reply"
    calls: int = 0


class Refused(Value):
    """Why an inbox item was not carried out, for its sender, who may be in another process."""

    item: int
    kind: str
    code: str
    fields: dict[str, str] | None = None

    @classmethod
    def of(cls, item: int, error: errors.HandrailError) -> "Refused":
        kind = next(code for base in type(error).__mro__ for code, it in _ERRORS.items() if it is base)
        return cls(item=item, kind=kind, code=error.code, fields=error.fields)

    def as_error(self, message: str) -> errors.HandrailError:
        error = _ERRORS.get(self.kind, errors.HandrailError)(message)
        error.code, error.fields = self.code, self.fields
        return error


class Notice(Fact):
    """Handrail's own words to the user. The model never sees them."""

    TYPE = "notice"
    text: str
    level: Literal["info", "error"] = "info"
    refused: Refused | None = None
    progress: tuple[int, int] | None = None
    """If it tells how far a checkpoint has come: the files that are stored, and all of them."""


class TurnStarted(Fact):
    """The conversation's agent has work. A turn stays open across crashes and while it waits for a person."""

    TYPE = "turn_started"


class TurnEnded(Fact):
    TYPE = "turn_ended"
    reason: Literal["finished", "interrupted", "limit", "error"] = "finished"
    detail: str | None = None


def agent_thread(agent: str, key: str) -> str:
    """The name of one of an agent's threads. `key` tells it from the agent's others."""
    return f"agent:{agent.replace(':', ' ')}:{key}"


def agent_of(thread: str) -> str | None:
    """The agent that a thread belongs to. None for the main thread and for a reviewer's."""
    return thread.split(":")[1] if thread.startswith("agent:") else None
