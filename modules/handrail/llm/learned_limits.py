"""What a server has refused, so that the next try and later requests avoid it. Nothing here is stored."""

import logging
import re
from dataclasses import replace

from handrail.llm.adapter import Adapter, ProviderFailure
from handrail.llm.messages import Message
from handrail.llm.model import ModelRequest

_LIMIT_FIELD = re.compile(r"max_(completion_|output_)?tokens")
_CEILING = re.compile(r"(?:\d > |at most |<= |\[1, ?|less than or equal to `?|maximum output tokens \()(\d{3,9})")
_FOREIGN_REASONING = re.compile(
    r"signature`? in `?thinking|thinking.{0,60}cannot be modified|encrypted content.{0,120}could not be", re.IGNORECASE
)
_NO_EFFORT = re.compile(
    r"effort|output_config|support thinking|(think|reasoning) value|parameter:? .?reasoning\b", re.IGNORECASE
)

_log = logging.getLogger(__name__)


class LearnedLimits:
    def __init__(self, adapter: Adapter) -> None:
        self.count = 0
        """How many limits have been learnt. A try that began at a lower count is simply repeated."""
        self.longest_reply: int | None = None
        self._adapter = adapter
        self._temperatures: set[float] = set()
        self._reasoning: set[int] = set()

    def learn(self, failure: ProviderFailure, request: ModelRequest, limit: int) -> None:
        # llama.cpp answers 500 when a chat template refuses the history.
        if failure.status not in (400, 422, 500):
            return
        complaint = str(failure)
        self.count += (
            self._learn_ceiling(complaint, limit)
            or self._adapter.adapt(complaint)
            or self._learn_temperature(complaint, request)
            or self._learn_effort(complaint)
            or self._learn_reasoning(complaint, request)
        )

    def applied(self, request: ModelRequest) -> ModelRequest:
        if request.temperature in self._temperatures:
            request = replace(request, temperature=None)
        if self._reasoning:
            request = replace(request, messages=[self._without_reasoning(message) for message in request.messages])
        return request

    def _learn_ceiling(self, complaint: str, limit: int) -> bool:
        found = _LIMIT_FIELD.search(complaint) and _CEILING.search(complaint)
        if not found or not 0 < int(found[1]) < limit:
            return False
        self.longest_reply = int(found[1])
        return True

    def _learn_temperature(self, complaint: str, request: ModelRequest) -> bool:
        if request.temperature is None or "temperature" not in complaint.lower():
            return False
        _log.warning("%s refuses the temperature %g, and keeps its own.", self._adapter.name, request.temperature)
        self._temperatures.add(request.temperature)
        return True

    def _learn_effort(self, complaint: str) -> bool:
        if self._adapter.effort is None or not _NO_EFFORT.search(complaint):
            return False
        _log.warning("%s refuses the effort %s, and keeps its own.", self._adapter.name, self._adapter.effort)
        self._adapter.effort = None
        return True

    def _learn_reasoning(self, complaint: str, request: ModelRequest) -> bool:
        """Drop reasoning that the server refuses. It is signed for one account, so a new key would fail for ever."""
        if not _FOREIGN_REASONING.search(complaint):
            return False
        sent = {digest for message in request.messages if (digest := _reasoning_hash(message)) is not None}
        if sent:
            _log.warning("%s refuses its earlier reasoning, and goes on without it.", self._adapter.name)
            self._reasoning |= sent
        return bool(sent)

    def _without_reasoning(self, message: Message) -> Message:
        return message.model_copy(update={"native": None}) if _reasoning_hash(message) in self._reasoning else message


def _reasoning_hash(message: Message) -> int | None:
    return hash(repr(message.native.items)) if message.role == "assistant" and message.native else None
