"""One try at a reply, through the provider's SDK. Any fault is raised as a `ProviderFailure` or a context overflow."""

import asyncio
import json
from collections.abc import Callable
from typing import Any

from handrail.llm.adapter import Adapter, ProviderFailure, ReplyReader, StreamError
from handrail.llm.clients import Client, open_client
from handrail.llm.endpoint import ModelEndpoint, ServerAccess, variable
from handrail.llm.errors import ErrorExplainer
from handrail.llm.local.server_process import LocalServer
from handrail.llm.providers import SECRET_VARIABLES

_QUESTION_SECONDS = 5


ModelServer = ModelEndpoint | LocalServer
"""What serves a model: an address that was given, or a server of our own."""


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
