"""One try at a reply, through the provider's SDK. Whatever goes wrong leaves here as a `Failure`, or as overflow."""

import asyncio
import importlib
from collections.abc import Callable
from typing import Any, Protocol

from handrail.llm.endpoint import Access
from handrail.llm.errors import explain
from handrail.llm.wire import Failure, Reader, StreamError, Wire

_CLIENTS = {"anthropic": "AsyncAnthropic", "openai": "AsyncOpenAI"}
_CONNECT_SECONDS = 15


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
        access = await self._open()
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
            place, advice = self._host.place, self._host.key_advice
            raise explain(error, self._wire.name, place=place, key=access.key, key_advice=advice) from None
        except ValueError as error:
            raise Failure(f"at {self._host.place} sent something that is not JSON") from error
        if reader.stop is None:
            raise Failure(f"at {self._host.place} ended its reply before it was complete")

    async def aclose(self) -> None:
        await self._close_client()
        await self._host.aclose()

    async def _open(self) -> Access:
        async with self._opening:
            access = await self._host.access()
            if access != self._access:
                await self._close_client()
                self._client = await asyncio.to_thread(self._connect, access)
                self._access = access
            return access

    def _connect(self, access: Access) -> Any:
        sdk = self._sdk = importlib.import_module(self._wire.SDK)
        try:
            return getattr(sdk, _CLIENTS[self._wire.SDK])(
                api_key=access.key,
                base_url=access.url,
                max_retries=0,
                timeout=sdk.Timeout(self._timeout, connect=min(self._timeout, _CONNECT_SECONDS)),
                http_client=sdk.DefaultAsyncHttpxClient(trust_env=not access.direct),
            )
        except Exception as error:
            # The error's own words may quote a proxy's password.
            raise Failure(
                f"can't be reached with this environment ({type(error).__name__}): check HTTPS_PROXY, HTTP_PROXY, "
                "ALL_PROXY, NO_PROXY and SSL_CERT_FILE. A SOCKS proxy needs `pip install socksio`",
                passing=False,
            ) from None

    async def _close_client(self) -> None:
        client, self._client, self._access = self._client, None, None
        if client is not None:
            await client.close()


def _feed(reader: Reader, event: Any) -> None:
    try:
        reader.feed(event)
    except (LookupError, TypeError, AttributeError) as error:
        raise Failure("sent a reply in a shape that its protocol does not have") from error
