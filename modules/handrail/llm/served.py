"""A model behind any adapter. Every retry is decided here; the SDKs' own are off."""

import asyncio
import logging
import random
import re
from dataclasses import replace

from handrail.base.errors import ContextOverflowError, ModelError
from handrail.base.events import Usage
from handrail.base.settings import Settings
from handrail.llm.connection import Connection, Host
from handrail.llm.history import own_id
from handrail.llm.messages import AssistantMessage
from handrail.llm.model import DraftWatcher, ModelRequest, Reply
from handrail.llm.prices import Listing
from handrail.llm.wire import Attempt, Failure, Reader, Runaway, Wire, well_formed

_LONGEST_WAIT = 60.0
_SHORTEST_REPLY = 256
_MARGIN = 16
_REFUSAL = re.compile("temperature", re.IGNORECASE)

_log = logging.getLogger(__name__)


class ServedModel:
    def __init__(
        self, wire: Wire, host: Host, listing: Listing, settings: Settings, *, window: int, guided: bool
    ) -> None:
        """`window` is assumed when neither the settings nor the listing give one."""
        self.name = wire.name
        self.guided = guided
        self._wire = wire
        self._listing = listing
        self._settings = settings
        self._assumed_window = window
        self._connection = Connection(wire, host, settings.model_timeout)

    @property
    def context_tokens(self) -> int:
        return self._settings.context_tokens or self._listing.window or self._assumed_window

    @property
    def priced(self) -> bool:
        return self._listing.priced

    async def reply(self, request: ModelRequest, on_draft: DraftWatcher | None = None) -> Reply:
        history = self._wire.history(request)
        attempt = Attempt(self._first_limit(request, history))
        draft = _Draft(on_draft)
        spent = Usage()
        failures = 0
        while True:
            reader = self._wire.reader(request)
            draft.follow(reader)
            try:
                await self._connection.stream(self._wire.body(request, history, attempt), reader, draft.update)
                message = reader.message()
            except Failure as failure:
                spent += self._listing.usage(reader.tokens)
                if failure.status in (400, 422) and self._wire.adapt(str(failure)):
                    continue
                if request.temperature is not None and failure.status in (400, 422) and _REFUSAL.search(str(failure)):
                    _log.warning("%s refuses the temperature %g, and keeps its own.", self.name, request.temperature)
                    self._wire.refused_temperatures.add(request.temperature)
                    request = replace(request, temperature=None)
                    continue
                failures += 1
                attempt = Attempt(attempt.limit, attempt.rambled or isinstance(failure, Runaway))
                await self._wait_or_give_up(failure, failures)
                continue
            spent += self._listing.usage(reader.tokens)
            if self._usable(reader, message):
                return Reply(_with_own_ids(message, request), spent, reader.tokens.prompt + reader.tokens.output)
            failures += 1
            attempt = Attempt(self._higher_limit(attempt.limit, reader, failures), rambled=True)

    async def aclose(self) -> None:
        await self._connection.aclose()

    @property
    def _real_window(self) -> int:
        """What the server enforces, which may be far more than compaction keeps within."""
        return self._listing.window or self.context_tokens

    def _first_limit(self, request: ModelRequest, history: list[bytes]) -> int:
        """Some servers refuse a request whose prompt and limit together exceed the window."""
        wanted = self._settings.max_output_tokens or min(self._wire.OUTPUT[0], self.context_tokens // 4)
        prompt = (len(self._wire.body(request, [], Attempt(wanted))) + sum(map(len, history))) // 3
        return min(wanted, max(self._real_window - prompt, _SHORTEST_REPLY))

    def _usable(self, reader: Reader, message: AssistantMessage) -> bool:
        if reader.stop == "refused":
            raise ModelError(f"{self.name} declined to answer: reword the request, or use another model.")
        return reader.stop == "done" or (not message.calls and bool(message.text.strip()))

    def _higher_limit(self, limit: int, reader: Reader, failures: int) -> int:
        room = self._real_window - reader.tokens.prompt - _MARGIN
        if reader.stop == "window" or room <= min(limit, reader.tokens.prompt):
            raise ContextOverflowError(f"The conversation leaves {self.name} too little room to finish its reply.")
        higher = min(limit * 4, room, max(self._wire.OUTPUT[1], self._settings.max_output_tokens or 0))
        if higher <= limit or failures > self._settings.model_retries:
            raise ModelError(
                f"{self.name} was cut off at {limit:,} tokens before it finished, so nothing was run: "
                "ask for smaller steps, or raise HANDRAIL_MAX_OUTPUT_TOKENS."
            )
        return higher

    async def _wait_or_give_up(self, failure: Failure, failures: int) -> None:
        if not failure.passing:
            raise ModelError(f"{self.name} {failure}.") from failure
        if failures > self._settings.model_retries:
            tries = "1 try" if failures == 1 else f"{failures} tries"
            advice = "try again, or use a larger model" if isinstance(failure, Runaway) else "try again when it is back"
            raise ModelError(f"{self.name} {failure}, after {tries}: {advice}.") from failure
        backoff = self._settings.model_retry_delay * 2 ** (failures - 1) * random.uniform(1, 1.25)
        await asyncio.sleep(min(max(backoff, failure.wait), _LONGEST_WAIT))


class _Draft:
    """Tells a watcher of each change to the text, across tries."""

    def __init__(self, watcher: DraftWatcher | None) -> None:
        self._watcher = watcher
        self._shown = ""

    def follow(self, reader: Reader) -> None:
        self._reader = reader
        self.update()

    def update(self) -> None:
        if self._watcher and self._reader.draft != self._shown:
            self._shown = self._reader.draft
            self._watcher(well_formed(self._shown))


def _with_own_ids(message: AssistantMessage, request: ModelRequest) -> AssistantMessage:
    """Some servers give no ids, or the same ones in every reply. The log tells calls apart by them."""
    if not message.calls:
        return message
    taken = {call.id for earlier in request.messages if earlier.role == "assistant" for call in earlier.calls}
    calls = tuple(call.model_copy(update={"id": own_id(call.id, taken)}) for call in message.calls)
    return message.model_copy(update={"calls": calls})
