"""The SDK's client for an address: the vendor's own, or that of Azure, Foundry, Bedrock or Vertex."""

import importlib
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, urlsplit

from handrail.llm.adapter import Adapter, ProviderFailure
from handrail.llm.endpoint import CLOUDS, ServerAccess, variable

if TYPE_CHECKING:
    from ssl import SSLContext

_CONNECT_SECONDS = 15
_EXTRAS = {"bedrock": "boto3", "vertex": "google.auth"}
"""Handrail's extras, and the module that each one brings."""


@dataclass(frozen=True)
class Client:
    # The two SDKs have the same shape, and neither may be imported before it is needed.
    sdk: Any
    api: Any
    reads_body: bool = False
    """The client moves the model's name from the body into the path, so it can't be given bytes."""


def open_client(adapter: Adapter, access: ServerAccess, timeout: float) -> Client:
    """Make the SDK's client. This is slow, because it imports the SDK."""
    _require_extra(access)
    sdk = importlib.import_module(adapter.SDK)
    url, query = _split_address(access.url, adapter)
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
        "base_url": url or None,
        "default_query": query,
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


def _require_extra(access: ServerAccess) -> None:
    if module := _EXTRAS.get(access.cloud or ""):
        try:
            importlib.import_module(module)
        except ImportError:
            install = f"pip install '.[{access.cloud}]'"
            raise ProviderFailure(f"needs Handrail's {access.cloud} extra: run `{install}`", retryable=False) from None


def _split_address(url: str, adapter: Adapter) -> tuple[str, dict[str, str]]:
    """The base address and its query. The SDKs would append their path to a query, or to the same path again."""
    parts = urlsplit(url)
    path = parts.path.rstrip("/").removesuffix(adapter.PATH)
    return parts._replace(path=path, query="", fragment="").geturl(), dict(parse_qsl(parts.query))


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
