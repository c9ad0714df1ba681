"""What a provider's error means: try again, compact the conversation, or stop."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from handrail.base.errors import ContextOverflowError
from handrail.base.text import mask, one_line
from handrail.llm.wire import Failure, well_formed

# No provider has a code for overflow that the others share.
_OVERFLOW = re.compile(
    r"context[_ ]length|exceed_context_size|(prompt|input) is too long|request_too_large|maximum prompt length"
    r"|exceed.{0,40}context (window|size|limit)|context (window|size).{0,20}exceed|token count.{0,20}exceeds"
    r"|reduce the length of the messages|exceeded model token limit",
    re.IGNORECASE,
)
# OpenAI's 429 for one request that is larger than a whole minute's allowance. No wait would help.
_OVER_THE_RATE = re.compile(r"request too large for", re.IGNORECASE)
_SPENT = re.compile(r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)|billing_error")
_LASTING = re.compile(
    r"(invalid_request|authentication|permission|not_found)_error|invalid_(prompt|encrypted_content)|_policy"
    r"|data_residency_mismatch"
)
_TRY_AGAIN = re.compile(r"try again in (\d+(?:\.\d+)?) ?(ms|s)", re.IGNORECASE)


def explain(error: Any, model: str, *, place: str, key: str, key_advice: str) -> Exception:
    """`error` is an SDK's `APIError`, or a `StreamError`. One in mid-stream has the status 200, or none."""
    status = getattr(error, "status_code", 200)
    whole = str(error.body)
    # A short key is a placeholder, and masking it would mangle ordinary words.
    detail = one_line(mask(well_formed(_message(error.body)), {"key": key} if len(key) >= 8 else {}), 300).rstrip(".")
    if status in (401, 403):
        # Providers quote part of a wrong key, so their words are left out.
        problem = "did not accept the key" if status == 401 else "denied access"
        return Failure(f"at {place} {problem} (HTTP {status}): {key_advice}", passing=False)
    if status == 413 or _OVER_THE_RATE.search(whole) or (status != 429 and _OVERFLOW.search(whole)):
        return ContextOverflowError(f"The conversation is too large for {model} ({detail or status}).")
    if status == 200:
        text = f"at {place} failed in mid-reply ({detail})"
        code = error.body.get("code") if isinstance(error.body, dict) else None
        # A gateway that has already answered 200 gives the real status as the code.
        refused = isinstance(code, int) and 400 <= code < 500 and not _passes(code)
        if refused or _LASTING.search(whole) or _SPENT.search(whole):
            return Failure(text, passing=False, status=400)
        return Failure(text, wait=_advised_wait(detail))
    answer = f"at {place} answered HTTP {status}" + (f" ({detail})" if detail else "")
    if status == 404:
        return Failure(f"{answer}: check the model's name and address", passing=False)
    headers = error.response.headers
    passing = {"true": True, "false": False}.get(headers.get("x-should-retry"), _passes(status))
    wait = retry_after(headers) or _advised_wait(detail)
    return Failure(answer, passing=passing and not _SPENT.search(whole), status=status, wait=wait)


def retry_after(headers: Mapping[str, str]) -> float:
    """In seconds, or as a date. Some providers give it more exactly in a header of their own."""
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after", 0)))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0


def _passes(status: int) -> bool:
    return status in (408, 409, 429) or status >= 500


def _advised_wait(detail: str) -> float:
    """OpenAI also reports a rate limit within a stream, where there is no header to give the wait."""
    found = _TRY_AGAIN.search(detail)
    return float(found[1]) / (1000 if found[2].lower() == "ms" else 1) if found else 0.0


def _message(body: object) -> str:
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        # OpenRouter's own message says only that the provider behind it failed.
        behind = body["metadata"].get("raw") if isinstance(body.get("metadata"), dict) else None
        own = body.get("error") or body.get("message") or body.get("detail") or body.get("msg")
        return _message(behind or own or str(body))
    return "" if body is None or str(body).lstrip().startswith("<") else str(body)
