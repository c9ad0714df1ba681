"""One try at a reply, through the provider's SDK. Any fault is raised as a `ProviderFailure` or a context overflow."""

import asyncio
import importlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from handrail.llm.adapter import Adapter, ReplyReader
from handrail.llm.errors import ErrorExplainer, ProviderFailure, StreamError
from handrail.llm.local.server_process import LocalServer
from handrail.llm.providers import CLOUDS, SECRET_VARIABLES, ModelEndpoint, ServerAccess, variable

if TYPE_CHECKING:
    from ssl import SSLContext

_CONNECT_SECONDS = 15
_EXTRAS = {"bedrock": "boto3", "vertex": "google.auth"}
"""Handrail's extras, and the module that each one brings."""

_QUESTION_SECONDS = 5


ModelServer = ModelEndpoint | LocalServer
"""What serves a model: an address that was given, or a server of our own."""


@dataclass(frozen=True)
class Client:
    # The two SDKs have the same shape, and neither may be imported before it is needed.
    sdk: Any
    api: Any
    reads_body: bool = False
    """The client moves the model's name from the body into the path, so it can't be given bytes."""


def open_client(adapter: Adapter, access: ServerAccess, timeout: float) -> Client:
    """Make the vendor's client, or that of its cloud. This is slow, because it imports the SDK."""
    if module := _EXTRAS.get(access.cloud or ""):
        try:
            importlib.import_module(module)
        except ImportError:
            install = f"pip install '.[{access.cloud}]'"
            raise ProviderFailure(f"needs Handrail's {access.cloud} extra: run `{install}`", retryable=False) from None
    sdk = importlib.import_module(adapter.SDK)
    # The SDKs would append their path to a query, or to the same path again.
    parts = urlsplit(access.url)
    base = parts._replace(path=parts.path.rstrip("/").removesuffix(adapter.PATH), query="", fragment="")
    try:
        verify = _system_certificates() if access.direct else True
        http = sdk.DefaultAsyncHttpxClient(trust_env=not access.direct, verify=verify)
    except Exception as error:
        # The error's own words may quote a proxy's password.
        raise ProviderFailure(
            f"can't be reached with this environment ({type(error).__name__}): check HTTPS_PROXY, HTTP_PROXY, "
            "ALL_PROXY, NO_PROXY and SSL_CERT_FILE. A SOCKS proxy needs `pip install socksio`",
            retryable=False,
        ) from None
    options = {
        "base_url": base.geturl() or None,
        "default_query": dict(parse_qsl(parts.query)),
        "max_retries": 0,
        "timeout": sdk.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
        "http_client": http,
    }
    try:
        return _openai(sdk, adapter, access, options) if adapter.SDK == "openai" else _anthropic(sdk, access, options)
    except Exception as error:
        advice = CLOUDS[access.cloud].setup if access.cloud else "check its address"
        raise ProviderFailure(f"is not set up ({str(error).partition('. ')[0]}): {advice}", retryable=False) from None


@cache
def _system_certificates() -> "SSLContext":
    """Parsed once, because that takes longer than a call to a server on this machine."""
    import httpx2

    return httpx2.create_ssl_context(trust_env=False)


def _anthropic(sdk: Any, access: ServerAccess, options: dict[str, Any]) -> Client:
    match access.cloud:
        case "bedrock":
            return Client(sdk, sdk.AsyncAnthropicBedrock(api_key=access.key or None, **options), reads_body=True)
        case "vertex":
            return Client(sdk, sdk.AsyncAnthropicVertex(access_token=access.key or None, **options), reads_body=True)
        case "foundry":
            return Client(sdk, sdk.AsyncAnthropicFoundry(api_key=access.key, **options))
    return Client(sdk, sdk.AsyncAnthropic(api_key=access.key, **options))


def _openai(sdk: Any, adapter: Adapter, access: ServerAccess, options: dict[str, Any]) -> Client:
    url, version = options["base_url"], options["default_query"].get("api-version")
    if access.cloud == "azure":
        version = version or variable("OPENAI_API_VERSION")
    if access.cloud == "azure" or version:
        url = _azure_base(url, adapter, versioned=bool(version))
    options = options | {"base_url": url}
    if not version:
        return Client(sdk, sdk.AsyncOpenAI(api_key=access.key, **options))
    credential = {"azure_ad_token" if access.is_token else "api_key": access.key}
    api = sdk.AsyncAzureOpenAI(api_version=version, **credential, **options)
    return Client(sdk, api, reads_body=url.endswith("/openai"))


def _azure_base(url: str, adapter: Adapter, *, versioned: bool) -> str:
    """Azure has dated APIs under `/openai`, and an undated one under `/openai/v1`. Responses has no deployment path."""
    if adapter.PATH == "/responses":
        url = url.partition("/deployments/")[0]
    if not urlsplit(url).path:
        url += "/openai"
    return url if versioned or not url.endswith("/openai") else f"{url}/v1"


class ModelConnection:
    def __init__(self, adapter: Adapter, server: ModelServer, timeout: float) -> None:
        self._adapter = adapter
        self._server = server
        self._timeout = timeout
        self._opening = asyncio.Lock()
        self._opened: tuple[ServerAccess, Client] | None = None

    async def stream(self, body: bytes, reader: ReplyReader, on_event: Callable[[], None]) -> None:
        access, client = await self._open()
        try:
            events = await self._post(access, client, body)
            async with events:
                await self._read(access, events, reader, on_event)
        except client.sdk.APITimeoutError as error:
            raise ProviderFailure(f"at {self._server.place} did not answer in time") from error
        except client.sdk.APIConnectionError as error:
            raise self._explainer(access).no_connection(error) from error
        except (client.sdk.APIError, StreamError) as error:
            raise self._explainer(access).api_error(error) from None
        except ValueError as error:
            raise ProviderFailure(f"at {self._server.place} sent something that is not JSON") from error
        except Exception as error:
            # botocore decodes Bedrock's stream, and is imported only if that is the provider.
            if not type(error).__module__.startswith("botocore"):
                raise
            raise ProviderFailure(f"at {self._server.place} sent a stream that is not in its protocol") from error
        if reader.stop is None:
            raise ProviderFailure(f"at {self._server.place} ended its reply before it was complete")

    async def ollama_window(self) -> int | None:
        """The window with which Ollama has loaded the model. None if it isn't loaded, or the server is another."""
        _, client = await self._open()
        base = client.api.base_url
        url = base.copy_with(path=base.path.rstrip("/").removesuffix("/v1") + "/api/ps")
        names = {self._adapter.model.lower(), f"{self._adapter.model.lower()}:latest"}
        try:
            loaded = await client.api.get(str(url), cast_to=object, options={"timeout": _QUESTION_SECONDS})
            return next((int(it["context_length"]) for it in loaded["models"] if it["name"].lower() in names), None)
        except (client.sdk.APIError, LookupError, TypeError, ValueError, AttributeError):
            return None

    async def aclose(self) -> None:
        await self._close_client()
        await self._server.aclose()

    async def _post(self, access: ServerAccess, client: Client, body: bytes) -> Any:
        payload = {"body": json.loads(body)} if client.reads_body else {"content": body}
        try:
            return await client.api.post(
                self._adapter.PATH, cast_to=object, stream=True, stream_cls=client.sdk.AsyncStream[object], **payload
            )
        except Exception as error:
            if isinstance(error, client.sdk.APIError) or not access.cloud:
                raise
            # boto3 and google-auth look for credentials as the request is made, and raise errors of their own.
            raise self._explainer(access).no_credentials(error) from None

    async def _read(self, access: ServerAccess, events: Any, reader: ReplyReader, on_event: Callable[[], None]) -> None:
        """Feed the events to the reader. Some servers mislabel a stream, so its type counts only if no event came."""
        response, silent = events.response, True
        kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
        if kind == "application/json":
            await response.aread()
        # Bedrock's stream is binary, and its decoder can't be given text.
        if not (access.cloud == "bedrock" and kind in ("text/html", "application/json")):
            async for event in events:
                silent = False
                try:
                    reader.feed(event)
                except (LookupError, TypeError, AttributeError) as error:
                    raise ProviderFailure("sent a reply in a shape that its protocol does not have") from error
                on_event()
        if silent and kind == "text/html":
            raise self._explainer(access).web_page()
        if silent and kind == "application/json":
            raise self._explainer(access).no_stream(response.json())

    def _explainer(self, access: ServerAccess) -> ErrorExplainer:
        secrets = {name: variable(name) for name in SECRET_VARIABLES} | {"key": access.key}
        return ErrorExplainer(self._adapter.name, self._server.place, self._server.key_advice, secrets)

    async def _open(self) -> tuple[ServerAccess, Client]:
        async with self._opening:
            access = await self._server.access()
            if self._opened is None or self._opened[0] != access:
                await self._close_client()
                self._opened = access, await asyncio.to_thread(open_client, self._adapter, access, self._timeout)
            return self._opened

    async def _close_client(self) -> None:
        opened, self._opened = self._opened, None
        if opened is not None:
            await opened[1].api.close()
