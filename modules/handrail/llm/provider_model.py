"""A model behind any adapter. Every retry is decided here; the SDKs' own are off."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from handrail.base.errors import ContextOverflowError, ModelError, StoreError
from handrail.base.events import Usage
from handrail.base.settings import Settings
from handrail.base.text import one_line
from handrail.llm.adapter import Adapter, ReplyAttempt, ReplyReader, Tokens, well_formed
from handrail.llm.connection import ModelConnection, ModelServer
from handrail.llm.errors import LearnedLimits, ProviderFailure, Runaway
from handrail.llm.history import own_id
from handrail.llm.messages import AssistantMessage
from handrail.llm.model import DraftWatcher, ModelRequest, Reply
from handrail.llm.traffic import Traffic, backoff
from handrail.llm.window import ContextWindow, PromptSizes

_LONGEST_WAIT = 60.0
_SHORTEST_REPLY = 256
_MARGIN = 16
_BYTES_PER_TOKEN = 4
_OLLAMA_PORT = ":11434"


class ProviderModel:
    def __init__(
        self, adapter: Adapter, server: ModelServer, window: ContextWindow, settings: Settings, traffic: Traffic
    ) -> None:
        self.name = adapter.name
        self.guided = adapter.GUIDED
        self.window = window
        self._adapter = adapter
        self._limits = LearnedLimits(adapter)
        self._settings = settings
        self._traffic, self._lane = traffic, traffic.lane(server.lane)
        self._sizes = PromptSizes()
        self._at_ollama = server.place.endswith(_OLLAMA_PORT)
        self._connection = ModelConnection(adapter, server, settings.model_timeout)

    @property
    def context_tokens(self) -> int:
        return self.window.working

    @property
    def priced(self) -> bool:
        return self.window.listing.priced

    async def reply(self, request: ModelRequest, on_draft: DraftWatcher | None = None) -> Reply:
        limits = self._limits
        known, request = limits.count, limits.applied(request)
        history = self._adapter.history(request)
        attempt = ReplyAttempt(self._first_limit(request, history))
        spent = Usage()
        failures = 0
        shown = ""

        def show_draft() -> None:
            nonlocal shown
            if on_draft and reader.draft != shown:
                shown = reader.draft
                on_draft(well_formed(shown))

        while True:
            reader = self._adapter.reader(request)
            show_draft()
            try:
                await self._try(request, history, attempt, reader, show_draft)
                message = reader.message()
            except ContextOverflowError as error:
                attempt = replace(attempt, limit=self._lower_limit(error, request, history, attempt.limit))
                continue
            except ProviderFailure as failure:
                spent += self.window.listing.usage(reader.tokens)
                if limits.count == known:
                    limits.learn(failure, request, attempt.limit)
                if limits.count != known:
                    known, request = limits.count, limits.applied(request)
                    history = self._adapter.history(request)
                    attempt = replace(attempt, limit=self._allowed(attempt.limit))
                    continue
                failures += 1
                attempt = ReplyAttempt(attempt.limit, attempt.after_runaway or isinstance(failure, Runaway))
                await self._wait_or_give_up(failure, failures)
                continue
            spent += self.window.listing.usage(reader.tokens)
            await self._require_whole_prompt(request, reader)
            if self._usable(request, reader, message):
                size = reader.tokens.prompt + reader.tokens.output
                return Reply(_with_own_ids(message, request), spent, size, cut_off=reader.stop != "done")
            failures += 1
            attempt = ReplyAttempt(self._higher_limit(attempt.limit, reader, failures), after_runaway=True)

    async def aclose(self) -> None:
        """Close its connections, and stop any server that Handrail started for it."""
        await self._connection.aclose()

    async def _try(
        self,
        request: ModelRequest,
        history: list[bytes],
        attempt: ReplyAttempt,
        reader: ReplyReader,
        show: Callable[[], None],
    ) -> None:
        traffic, lane, payer = self._traffic, self._lane, request.payer
        events = 0

        def on_event() -> None:
            nonlocal events
            if not events:
                traffic.accepted(lane, pauses_before)
            events += 1
            show()

        async def charge() -> None:
            if payer and (cost := self.window.listing.usage(_billed(reader, body, events)).cost):
                await payer.charge(cost)

        await traffic.enter(lane, payer.name if payer else request.cache_key)
        try:
            pauses_before = lane.pauses
            # Not before the wait, in which the user's other calls may have spent what was left.
            if payer:
                await payer.check(self)
            body = self._adapter.body(request, history, attempt)
            try:
                await self._connection.stream(body, reader, on_event)
            except BaseException as error:
                if isinstance(error, ProviderFailure) and error.status == 429 and error.retryable:
                    await traffic.refused(lane, pauses_before, error)
                elif events or isinstance(error, asyncio.CancelledError):
                    with suppress(StoreError):
                        await charge()
                raise
            await charge()
        finally:
            traffic.leave(lane)

    async def _require_whole_prompt(self, request: ModelRequest, reader: ReplyReader) -> None:
        """Raises `ContextOverflowError` if the server seems to have answered only a part of the request."""
        window = self.window
        self._at_ollama |= reader.from_ollama
        if not (self._at_ollama or window.guessed):
            return
        size = self._sizes.measure(request, reader.tokens.prompt)
        # Ollama is asked every time, because the remedy is to start it again with another window.
        if (self._at_ollama or size.falls_short) and (reported := await self._connection.ollama_window()):
            self._at_ollama, window.reported = True, reported
            if size.overflows(reported):
                raise ContextOverflowError(
                    f"The conversation does not fit the {reported:,} tokens that Ollama gives {self.name}, and Ollama "
                    "drops what does not fit: start it with OLLAMA_CONTEXT_LENGTH=32768 or more."
                )
        elif size.falls_short and window.guessed:
            window.inferred = self._sizes.largest_count
            raise ContextOverflowError(
                f"{self.name} counted {size.counted:,} tokens in a request of about {size.likely:,}, so its server "
                "drops what does not fit its window: raise that window, and set HANDRAIL_CONTEXT_TOKENS to it."
            )
        self._sizes.remember(request, size)

    def _first_limit(self, request: ModelRequest, history: list[bytes]) -> int:
        """The reply's token limit for a first try. Some servers refuse one that does not fit beside the prompt."""
        wanted = self._settings.max_output_tokens or min(self._adapter.OUTPUT[0], self.context_tokens // 4)
        room = self.window.limit - self._bytes(request, history) // 3
        return self._allowed(min(wanted, max(room, _SHORTEST_REPLY)))

    def _lower_limit(self, error: ContextOverflowError, request: ModelRequest, history: list[bytes], limit: int) -> int:
        """A limit for the window that the error names. Raises the error again if the prompt itself is too large."""
        if error.window is None:
            raise error
        self.window.reported = error.window
        lower = self._first_limit(request, history)
        if lower >= limit or self._bytes(request, history) // _BYTES_PER_TOKEN + lower > error.window:
            raise error
        return lower

    def _bytes(self, request: ModelRequest, history: list[bytes]) -> int:
        return len(self._adapter.body(request, [], ReplyAttempt(_SHORTEST_REPLY))) + sum(map(len, history))

    def _allowed(self, limit: int) -> int:
        return min(limit, self._limits.longest_reply or limit)

    def _usable(self, request: ModelRequest, reader: ReplyReader, message: AssistantMessage) -> bool:
        if reader.stop == "refused":
            why = one_line(well_formed(reader.refusal or reader.text), 300).rstrip(".")
            raise ModelError(
                f"{self.name} declined to answer{f' ({why})' if why else ''}: reword the request, or use another model."
            )
        return reader.stop == "done" or (not (message.calls or request.whole_text) and bool(message.text.strip()))

    def _higher_limit(self, limit: int, reader: ReplyReader, failures: int) -> int:
        room = self.window.limit - reader.tokens.prompt - _MARGIN
        if reader.stop == "window" or room <= min(limit, reader.tokens.prompt):
            raise ContextOverflowError(f"The conversation leaves {self.name} too little room to finish its reply.")
        higher = self._allowed(
            min(limit * 4, room, max(self._adapter.OUTPUT[1], self._settings.max_output_tokens or 0))
        )
        if higher <= limit or failures > self._settings.model_retries:
            raise ModelError(
                f"{self.name} was cut off at {limit:,} tokens before it finished, so nothing was run: "
                "ask for smaller steps, or raise HANDRAIL_MAX_OUTPUT_TOKENS."
            )
        return higher

    async def _wait_or_give_up(self, failure: ProviderFailure, failures: int) -> None:
        if not failure.retryable:
            raise ModelError(f"{self.name} {failure}.") from failure
        if failures > self._settings.model_retries:
            tries = "1 try" if failures == 1 else f"{failures} tries"
            advice = "try again, or use a larger model" if isinstance(failure, Runaway) else "try again when it is back"
            raise ModelError(f"{self.name} {failure}, after {tries}: {advice}.") from failure
        # After a 429 the next try waits in its lane, with every other call to the provider.
        if failure.status != 429:
            await asyncio.sleep(min(max(backoff(self._settings, failures), failure.wait), _LONGEST_WAIT))


def _billed(reader: ReplyReader, body: bytes, events: int) -> Tokens:
    """The tokens to charge for. A reply that was broken off is billed too but has no counts, so they are estimated."""
    tokens = reader.tokens
    if reader.stop and tokens.prompt:
        return tokens
    output = max(tokens.output, events, len(reader.text.encode(errors="replace")) // _BYTES_PER_TOKEN)
    return replace(tokens, prompt=tokens.prompt or len(body) // _BYTES_PER_TOKEN, output=output)


def _with_own_ids(message: AssistantMessage, request: ModelRequest) -> AssistantMessage:
    """Give each call a unique id. Some servers give none, or the same ones in every reply."""
    if not message.calls:
        return message
    taken = {call.id for earlier in request.messages if earlier.role == "assistant" for call in earlier.calls}
    calls = tuple(call.model_copy(update={"id": own_id(call.id, taken)}) for call in message.calls)
    return message.model_copy(update={"calls": calls})
