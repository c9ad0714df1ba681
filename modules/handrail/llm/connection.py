"""One try at a reply, through the provider's SDK. Whatever goes wrong leaves here as a `Failure`, or as overflow."""

import asyncio
import importlib
import re
import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, Protocol

from handrail.base.errors import ContextOverflowError
from handrail.base.text import mask, one_line
from handrail.llm.endpoint import Access
from handrail.llm.wire import Failure, Reader, StreamError, Wire, well_formed

_CLIENTS = {"anthropic": "AsyncAnthropic", "openai": "AsyncOpenAI"}
_CONNECT_SECONDS = 15
# No provider has a code for overflow that the others share.
_OVERFLOW = re.compile(
    r"context[_ ]length|exceed_context_size|prompt is too long|request_too_large|maximum prompt length"
    r"|exceed.{0,40}context (window|size|limit)|context (window|size).{0,20}exceeded|input token count.{0,20}exceeds",
    re.IGNORECASE,
)
_LASTING = re.compile(r"insufficient_quota|invalid_request_error|invalid_prompt|_policy")


class Host(Protocol):
    """What serves a model: an address that was given, or a server of our own."""

    @property
    def place(self) -> str: ...

    @property
    def key_advice(self) -> str: ...

    async def access(self) -> Access: ...

    async def aclose(self) -> None: ...


class Connection:
    def __init__(self, wire: Wire, host: Host, timeout: float) -> None:
        self._wire = wire
        self._host = host
        self._timeout = timeout
        self._opening = asyncio.Lock()
        self._access: Access | None = None
        # The two SDKs have the same shape, and neither may be imported before it is needed.
        self._sdk: Any = None
        self._client: Any = None

    async def stream(self, body: bytes, reader: Reader, on_event: Callable[[], None]) -> None:
        await self._open()
        try:
            events = await self._client.post(
                self._wire.PATH, cast_to=object, content=body, stream=True, stream_cls=self._sdk.AsyncStream[object]
            )
            async with events:
                async for event in events:
                    _feed(reader, event)
                    on_event()
        except self._sdk.APITimeoutError as error:
            raise Failure(f"at {self._host.place} did not answer in time") from error
        except self._sdk.APIConnectionError as error:
            raise Failure(f"at {self._host.place} could not be reached, or dropped the connection") from error
        except (self._sdk.APIError, StreamError) as error:
            raise self._explain(error) from None
        except ValueError as error:
            raise Failure(f"at {self._host.place} sent something that is not JSON") from error
        if reader.stop is None:
            raise Failure(f"at {self._host.place} ended its reply before it was complete")

    async def aclose(self) -> None:
        await self._close_client()
        await self._host.aclose()

    async def _open(self) -> None:
        async with self._opening:
            access = await self._host.access()
            if access != self._access:
                await self._close_client()
                self._client = await asyncio.to_thread(self._connect, access)
                self._access = access

    def _connect(self, access: Access) -> Any:
        sdk = self._sdk = importlib.import_module(self._wire.SDK)
        return getattr(sdk, _CLIENTS[self._wire.SDK])(
            api_key=access.key,
            base_url=access.url,
            max_retries=0,
            timeout=sdk.Timeout(self._timeout, connect=min(self._timeout, _CONNECT_SECONDS)),
            http_client=sdk.DefaultAsyncHttpxClient(trust_env=False) if access.direct else None,
        )

    async def _close_client(self) -> None:
        client, self._client, self._access = self._client, None, None
        if client is not None:
            await client.close()

    def _explain(self, error: Any) -> Exception:
        """An error in mid-stream has the status 200, or none."""
        status = getattr(error, "status_code", 200)
        whole = str(error.body)
        # A short key is a placeholder, and masking it would mangle ordinary words.
        secrets = {"key": self._access.key} if self._access and len(self._access.key) >= 8 else {}
        detail = one_line(mask(well_formed(_message(error.body)), secrets), 300).rstrip(".")
        where = f"at {self._host.place}"
        if status in (401, 403):
            # Providers quote part of a wrong key, so their words are left out.
            problem = "did not accept the key" if status == 401 else "denied access"
            return Failure(f"{where} {problem} (HTTP {status}): {self._host.key_advice}", passing=False)
        if status == 413 or (status != 429 and _OVERFLOW.search(whole)):
            return ContextOverflowError(f"The conversation is too large for {self._wire.name} ({detail or status}).")
        if status == 200:
            return Failure(f"{where} failed in mid-reply ({detail})", passing=not _LASTING.search(whole))
        answer = f"{where} answered HTTP {status}" + (f" ({detail})" if detail else "")
        if status == 404:
            return Failure(f"{answer}: check the model's name and address", passing=False)
        passing = (status in (408, 409, 429) or status >= 500) and "insufficient_quota" not in whole
        return Failure(answer, passing=passing, status=status, wait=_retry_after(error.response.headers))


def _feed(reader: Reader, event: Any) -> None:
    try:
        reader.feed(event)
    except (LookupError, TypeError, AttributeError) as error:
        raise Failure("sent a reply in a shape that its protocol does not have") from error


def _message(body: object) -> str:
    if isinstance(body, list) and body:
        return _message(body[0])
    if isinstance(body, dict):
        return _message(body.get("error") or body.get("message") or body.get("detail") or body.get("msg") or str(body))
    return "" if body is None or str(body).lstrip().startswith("<") else str(body)


def _retry_after(headers: Any) -> float:
    """In seconds, or as a date. Some providers give it more exactly in a header of their own."""
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after-ms", "")) / 1000)
    with suppress(ValueError):
        return max(0.0, float(headers.get("retry-after", 0)))
    with suppress(ValueError, OverflowError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0
