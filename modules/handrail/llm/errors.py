"""What a provider's error means: try again, ask differently from now on, compact the conversation, or stop."""

import logging
import re
import socket
import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any

from handrail.base.errors import ContextOverflowError
from handrail.base.text import mask, one_line
from handrail.llm.adapter import Adapter, well_formed
from handrail.llm.history import Json
from handrail.llm.messages import Message
from handrail.llm.model import ModelRequest

FILTERED = "the provider's content filter stopped the reply"

# No provider has a code for overflow that the others share.
_OVERFLOW = re.compile(
    r"context[_ ]length|exceed_context_size|(prompt|input) is too long|request_too_large|maximum prompt length"
    r"|exceed.{0,40}context (window|size|limit)|context (window|size).{0,20}exceed|token count.{0,20}exceeds"
    r"|reduce the length of the messages|exceeded model token limit|greater than max_model_len"
    r"|longer than the maximum model length",
    re.IGNORECASE,
)
# vLLM in its several wordings, llama.cpp and Anthropic.
_NAMED_WINDOW = re.compile(
    r"(?:max_model_len=(?:max_total_tokens=)?|(?:context|model) length (?:is only|is|of) |available context size \("
    r"|too long: \d+ tokens > |context limit: \d+ \+ \d+ > )(\d{3,9})"
)
# OpenAI's 429 for one request that is larger than a whole minute's allowance. No wait would help.
_OVER_THE_RATE = re.compile(r"request too large for", re.IGNORECASE)
_SPENT = re.compile(r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)|billing_error")
_PERMANENT = re.compile(
    r"(invalid_request|authentication|permission|not_found)_error|invalid_(prompt|encrypted_content)|_policy"
    r"|data_residency_mismatch|[vV]alidationException"
)
_ABOUT_CREDENTIALS = re.compile(r"\b(key|token|credentials?|signature|authenticat\w+)\b", re.IGNORECASE)
_QUOTED_KEY = re.compile(r"\bsk-\S+|\S*\*{3}\S*")
_NOT_TLS = ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE")
_TRY_AGAIN = re.compile(r"try again in (\d+(?:\.\d+)?) ?(ms|s)", re.IGNORECASE)

_LIMIT_FIELD = re.compile(r"max_(completion_|output_)?tokens")
_CEILING = re.compile(r"(?:\d > |at most |<= |\[1, ?|less than or equal to `?|maximum output tokens \()(\d{3,9})")
_FOREIGN_REASONING = re.compile(
    r"signature`? in `?thinking|thinking.{0,60}cannot be modified|encrypted content.{0,120}could not be", re.IGNORECASE
)
_NO_EFFORT = re.compile(
    r"effort|output_config|support thinking|(think|reasoning) value|parameter:? .?reasoning\b", re.IGNORECASE
)

_log = logging.getLogger(__name__)


class ProviderFailure(Exception):
    """One try failed. The text finishes a sentence that starts with the model's name."""

    def __init__(self, text: str, *, retryable: bool = True, status: int | None = None, wait: float = 0) -> None:
        super().__init__(text)
        self.retryable = retryable
        self.status = status
        self.wait = wait


class Runaway(ProviderFailure):
    """The model repeats itself without end."""


class StreamError(Exception):
    """An event that reports an error, of a kind that the SDK lets through."""

    def __init__(self, body: Json) -> None:
        self.body = body


@dataclass(frozen=True)
class ErrorExplainer:
    """Turns the errors of one model at one address into failures that name the cause and the remedy."""

    model: str
    place: str
    key_advice: str
    secrets: Mapping[str, str]

    def api_error(self, error: Any) -> Exception:
        """`error` is an SDK's `APIError`, or a `StreamError`. One in mid-stream has the status 200, or none."""
        status = getattr(error, "status_code", 200)
        whole, detail = str(error.body), self.quote(_message(error.body))
        if _is_page(error.body) and status in (400, 401, 403, 404, 405):
            return self.web_page(status)
        if status == 401:
            # Providers quote part of a wrong key, so their words are left out.
            return self._permanent(f"did not accept the key (HTTP 401): {self.key_advice}")
        if status == 403:
            return self._denial(detail)
        if status == 413 or _OVER_THE_RATE.search(whole) or (status != 429 and _OVERFLOW.search(whole)):
            named = _NAMED_WINDOW.search(whole)
            text = f"The conversation is too large for {self.model} ({detail or status})."
            return ContextOverflowError(text, int(named[1]) if named else None)
        if status == 200:
            return self._in_stream(error.body, detail)
        answer = f"at {self.place} answered HTTP {status}" + (f" ({detail})" if detail else "")
        if status == 404:
            return ProviderFailure(f"{answer}: check the model's name and address", retryable=False)
        headers = error.response.headers
        retryable = {"true": True, "false": False}.get(headers.get("x-should-retry"), _is_retryable(status))
        wait = retry_after(headers) or _advised_wait(detail)
        return ProviderFailure(answer, retryable=retryable and not _SPENT.search(whole), status=status, wait=wait)

    def no_connection(self, error: BaseException) -> ProviderFailure:
        cause: BaseException | None = error
        while cause is not None:
            if isinstance(cause, ssl.SSLCertVerificationError):
                why = self.quote(getattr(cause, "verify_message", None) or str(cause))
                return self._permanent(
                    f"has a certificate that is not trusted ({why}): check the address, or set "
                    "SSL_CERT_FILE to a file with the certificate of the authority that signed it"
                )
            if isinstance(cause, ssl.SSLError) and getattr(cause, "reason", None) in _NOT_TLS:
                return self._permanent("does not speak TLS: try http:// in its address")
            if isinstance(cause, socket.gaierror):
                return ProviderFailure(f"at {self.place} could not be reached, since a host name was not found")
            if type(cause).__name__ == "ProxyError":
                why = self.quote(str(cause))
                return ProviderFailure(f"at {self.place} could not be reached through the proxy ({why})")
            cause = cause.__cause__ or cause.__context__
        return ProviderFailure(f"at {self.place} could not be reached, or dropped the connection")

    def no_credentials(self, error: Exception) -> ProviderFailure:
        why = self.quote(str(error).partition(". ")[0])
        return ProviderFailure(f"could not sign in to {self.place} ({why}): {self.key_advice}", retryable=False)

    def web_page(self, status: int = 200) -> ProviderFailure:
        return self._permanent(
            f"answered with a web page (HTTP {status}), not as a model's API: check the address and its path, "
            "and whether a proxy or a sign-in page is in the way"
        )

    def no_stream(self, body: Any) -> ProviderFailure:
        """The failure for an answer that is one JSON document, with the status 200."""
        if isinstance(body, dict) and body.get("error"):
            return self._permanent(f"answered with an error ({self.quote(_message(body))})", status=400)
        return self._permanent("answered with JSON, not with a stream: check the address")

    def _permanent(self, what: str, status: int | None = None) -> ProviderFailure:
        return ProviderFailure(f"at {self.place} {what}", retryable=False, status=status)

    def quote(self, text: str) -> str:
        # A short key is a placeholder, and masking it would mangle ordinary words.
        secrets = {name: value for name, value in self.secrets.items() if len(value) >= 8}
        return one_line(mask(well_formed(text), secrets), 300).rstrip(".")

    def _denial(self, detail: str) -> ProviderFailure:
        """A 403 is mostly about the model, the region or the content. Only some providers use it for a wrong key."""
        about_key = not detail or (_ABOUT_CREDENTIALS.search(detail) and "model" not in detail.lower())
        advice = self.key_advice if about_key else "check that your account may use this model"
        quoted = f": {_QUOTED_KEY.sub('…', detail)}" if detail else ""
        return self._permanent(f"denied access (HTTP 403{quoted}): {advice}")

    def _in_stream(self, body: Any, detail: str) -> ProviderFailure:
        text = f"at {self.place} failed in mid-reply ({detail})"
        code = body.get("code") if isinstance(body, dict) else None
        # A gateway that has already answered 200 gives the real status as the code.
        refused = isinstance(code, int) and 400 <= code < 500 and not _is_retryable(code)
        if refused or _PERMANENT.search(str(body)) or _SPENT.search(str(body)):
            return ProviderFailure(text, retryable=False, status=400)
        return ProviderFailure(text, wait=_advised_wait(detail))


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds to wait. `Retry-After` holds seconds or a date, and some providers add `Retry-After-Ms`."""
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after", 0)))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0


def _is_retryable(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def _advised_wait(detail: str) -> float:
    """The wait that an error's text names. OpenAI reports a rate limit within a stream, with no header."""
    found = _TRY_AGAIN.search(detail)
    return float(found[1]) / (1000 if found[2].lower() == "ms" else 1) if found else 0.0


def _message(body: object) -> str:
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        # OpenRouter's own message says only that the provider behind it failed.
        behind = body["metadata"].get("raw") if isinstance(body.get("metadata"), dict) else None
        own = body.get("error") or body.get("message") or body.get("Message") or body.get("detail") or body.get("msg")
        return _message(behind or own or str(body))
    return "" if body is None or _is_page(body) else str(body)


def _is_page(body: object) -> bool:
    return isinstance(body, str) and body.lstrip().startswith("<")


class LearnedLimits:
    """What a server has refused, so that the next try and later requests avoid it. Nothing here is stored."""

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
            request = replace(request, messages=list(map(self._without_reasoning, request.messages)))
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
