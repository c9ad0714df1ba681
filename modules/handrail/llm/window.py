"""A model's price and context window: what was set, listed or assumed, and what its server has shown since.

The listings are the data that ships with genai-prices. Nothing is fetched.

Some servers, above all Ollama, answer a request that is too large by dropping its oldest messages without an error.
The only trace is that they count fewer prompt tokens than were sent, so each count is compared with an estimate.
"""

import re
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from handrail.base.events import Usage
from handrail.llm.adapter import Tokens
from handrail.llm.messages import Message
from handrail.llm.model import ModelRequest

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

WindowSource = Literal["server", "usage", "setting", "listed", "assumed"]

WORKING_TOKENS = 200_000
"""The most of a window that is used unless a setting asks for more.

Every request pays for the whole history again, and several vendors raise their price beyond this size.
"""

_SMALLEST_INFERRED = 4096
_SMALLEST_REAL_COUNT = 256
"""Some gateways report a placeholder, such as 1, in place of a count."""
_TOLERANCE = 128
_TOKEN = re.compile(r"[A-Za-z]{1,10}|[0-9]{1,2}|[!-/:-@\[-`{-~]{1,3}|[^\x00-\x7f]{1,2}")


@dataclass(frozen=True)
class PriceListing:
    """A model in the price list of the vendor at `url`, else in that of `vendor`. With neither it is not listed."""

    model: str
    url: str | None = None
    vendor: str | None = None

    @property
    def priced(self) -> bool:
        return self._entry is not None

    @property
    def window(self) -> int | None:
        return self._entry[1].context_window if self._entry else None

    @cached_property
    def at_known_vendor(self) -> bool:
        from genai_prices.data_snapshot import get_snapshot

        try:
            return bool(self.url and get_snapshot().find_provider(None, None, self.url))
        except LookupError:
            return False

    def usage(self, tokens: Tokens) -> Usage:
        usage = Usage(input_tokens=tokens.prompt, output_tokens=tokens.output, cached_tokens=tokens.cache_read)
        if self._entry is None:
            return usage
        import genai_prices

        provider, model = self._entry
        counts = genai_prices.Usage(
            # Some gateways leave the cached tokens out of the prompt's count.
            input_tokens=max(tokens.prompt, tokens.cache_read + tokens.cache_write),
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
        )
        return usage.model_copy(update={"cost": float(model.calc_price(counts, provider).total_price)})

    @cached_property
    def _entry(self) -> "tuple[Provider, ModelInfo] | None":
        for vendor, url in ((None, self.url), (self.vendor, None)):
            if vendor or url:
                from genai_prices.data_snapshot import get_snapshot

                try:
                    return get_snapshot().find_provider_model(self.model, None, vendor, url)
                except LookupError:
                    continue
        return None


class ContextWindow:
    def __init__(self, chosen: int | None, listing: PriceListing, assumed: int) -> None:
        self.chosen = chosen
        self.reported: int | None = None
        """What the server gave, when it was asked or in an error."""
        self.inferred: int | None = None
        """The most that the server has counted, once it has been seen to drop messages."""
        self.listing = listing
        self._assumed = assumed

    @property
    def limit(self) -> int:
        """What the server enforces, as far as that is known."""
        return self.reported or self.inferred or self.listing.window or self.chosen or self._assumed

    @property
    def working(self) -> int:
        """What compaction keeps within."""
        return min(self.chosen, self.reported or self.chosen) if self.chosen else min(self.limit, WORKING_TOKENS)

    @property
    def source(self) -> WindowSource:
        if self.reported or self.inferred:
            return "server" if self.reported else "usage"
        return "listed" if self.listing.window else "setting" if self.chosen else "assumed"

    @property
    def guessed(self) -> bool:
        """Nothing is known of the model, and its address is no known vendor's."""
        return self.source in ("assumed", "usage") and not self.listing.at_known_vendor


@dataclass(frozen=True)
class PromptSize:
    """One request's size in tokens."""

    counted: int
    """The server's own count."""
    likely: int
    at_least: int

    @property
    def falls_short(self) -> bool:
        return _SMALLEST_REAL_COUNT <= self.counted < self.at_least - _TOLERANCE

    def overflows(self, window: int) -> bool:
        """The count after a drop is anywhere below the window, but close to it if the messages were short."""
        return self.likely >= window or self.counted >= window * 0.9 or (self.falls_short and self.likely > window / 2)


class PromptSizes:
    """Estimates a request from the server's count of the one that it extends, so only new messages are read."""

    def __init__(self) -> None:
        self.largest_count = _SMALLEST_INFERRED
        self._recent: deque[tuple[ModelRequest, PromptSize]] = deque(maxlen=16)

    def measure(self, request: ModelRequest, counted: int) -> PromptSize:
        self.largest_count = max(self.largest_count, counted)
        if earlier := self._take_earlier(request):
            before, size = earlier
            likely, at_least = _estimate(_texts(request.messages[len(before.messages) :]))
            return PromptSize(counted, size.counted + likely, max(size.counted, size.at_least) + at_least)
        likely, at_least = _estimate([request.system, *_texts(request.messages)])
        # A chat template may leave the tools out, so they don't raise the lower bound.
        tools, _ = _estimate(tool.model_dump_json() for tool in request.tools if request.guide is None)
        return PromptSize(counted, likely + tools, at_least)

    def remember(self, request: ModelRequest, size: PromptSize) -> None:
        if size.counted >= _SMALLEST_REAL_COUNT:
            self._recent.appendleft((request, size))

    def _take_earlier(self, request: ModelRequest) -> tuple[ModelRequest, PromptSize] | None:
        for index, (before, size) in enumerate(self._recent):
            start, added = request.messages[: len(before.messages)], request.messages[len(before.messages) :]
            same_head = (request.system, request.tools, request.guide) == (before.system, before.tools, before.guide)
            if same_head and start == before.messages:
                del self._recent[index]
                # Many chat templates leave out earlier reasoning once the user has spoken again.
                spoke = any(message.role == "user" for message in added)
                shrinks = spoke and any(message.role == "assistant" and message.native for message in start)
                return None if shrinks else (before, size)
        return None


def _texts(messages: Sequence[Message]) -> Iterable[str]:
    for message in messages:
        yield message.text
        if message.role == "assistant":
            yield from (call.arguments for call in message.calls)


def _estimate(texts: Iterable[str]) -> tuple[int, int]:
    """The likely number of tokens, and a number that no common tokenizer goes below."""
    text = " ".join(texts)
    likely = _TOKEN.subn("", text)[1]
    return likely, min(likely * 3 // 5, len(text) // 5)
