"""From a name such as `anthropic:claude-sonnet-5-5` to a model. Nothing is imported or loaded until it is asked."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from handrail.base.errors import UsageError
from handrail.base.prompts import Prompts
from handrail.base.settings import Settings
from handrail.llm.anthropic_messages import AnthropicMessages
from handrail.llm.endpoint import Endpoint
from handrail.llm.guided import GuidedChat
from handrail.llm.local import TRIAL_MODEL
from handrail.llm.local.host import LocalHost
from handrail.llm.model import Model, Progress
from handrail.llm.openai_chat import OpenAIChat
from handrail.llm.openai_responses import OpenAIResponses
from handrail.llm.prices import Listing
from handrail.llm.saved import SavedModel, load_saved
from handrail.llm.served import ServedModel
from handrail.llm.traffic import SharedPauses, Traffic
from handrail.llm.wire import Wire

_OPENAI = "https://api.openai.com/v1"
_LOCAL_WINDOW = 8192


@dataclass(frozen=True)
class Provider:
    wire: Callable[[str, str], Wire]
    """Makes the adapter, from the model's full name and its address."""
    variables: str
    """What comes before `_API_KEY` and `_BASE_URL`."""
    url: str
    window: int
    """For a model that genai-prices doesn't know."""
    vendor: str | None = None
    """Whose prices apply at an address that genai-prices doesn't know, such as a gateway's."""
    default: str | None = None


PROVIDERS = {
    "anthropic": Provider(
        lambda name, _: AnthropicMessages(name),
        "ANTHROPIC",
        "https://api.anthropic.com",
        200_000,
        "anthropic",
        "claude-sonnet-5-5",
    ),
    "openai": Provider(lambda name, _: OpenAIResponses(name), "OPENAI", _OPENAI, 128_000, "openai", "gpt-6.2-sol"),
    "openai-chat": Provider(lambda name, url: OpenAIChat(name, at_openai=url == _OPENAI), "OPENAI", _OPENAI, 32_000),
}


class Models:
    def __init__(
        self,
        settings: Settings,
        on_progress: Callable[[Progress], None] | None = None,
        pauses: SharedPauses | None = None,
    ) -> None:
        self._settings = settings
        self._traffic = Traffic(settings, pauses)
        self._on_progress = on_progress or (lambda _: None)
        self._models: dict[tuple[str, Endpoint | None], Model] = {}

    @cached_property
    def saved(self) -> SavedModel | None:
        """It counts only while neither the settings nor a key's variable name a model."""
        return load_saved(self._settings.home)

    @property
    def configured(self) -> str | None:
        """The main model's name, if the settings or the environment give one."""
        keyed = (name for name, it in PROVIDERS.items() if it.default and _variable(f"{it.variables}_API_KEY"))
        return self._settings.model or next((f"{name}:{PROVIDERS[name].default}" for name in keyed), None)

    def get(self, name: str | None = None, *, base_url: str | None = None, api_key_env: str | None = None) -> Model:
        """With no name, the main model. The same name, address and key always give the same object."""
        provider, model = _split(name or self.configured or (self.saved.model if self.saved else _last_resort()))
        name = f"{provider}:{model}"
        if provider == "local" and (base_url or api_key_env):
            raise UsageError(f"{name} runs inside Handrail and takes no address or key: use openai-chat:NAME instead.")
        endpoint = None if provider == "local" else self._endpoint(PROVIDERS[provider], base_url, api_key_env)
        if (name, endpoint) not in self._models:
            self._models[name, endpoint] = self._remote(provider, model, endpoint) if endpoint else self._local(model)
        return self._models[name, endpoint]

    def candidate(self, choice: SavedModel) -> Model:
        """The model that `choice` names, whatever the environment says. The caller closes it."""
        provider, model = _split(choice.model)
        if provider == "local":
            return self._local(model)
        return self._remote(provider, model, _saved_endpoint(PROVIDERS[provider], choice))

    async def aclose(self) -> None:
        for model in self._models.values():
            await model.aclose()

    def _endpoint(self, provider: Provider, base_url: str | None, api_key_env: str | None) -> Endpoint:
        """A saved key goes only to the address that was saved with it."""
        endpoint = _endpoint(provider, base_url, api_key_env)
        saved = self.saved if not (base_url or api_key_env or _variable(endpoint.key_variable)) else None
        if saved is None or getattr(PROVIDERS.get(_split(saved.model)[0]), "variables", None) != provider.variables:
            return endpoint
        if self._settings.model and _variable(endpoint.url_variable):
            return endpoint
        return _saved_endpoint(provider, saved)

    def _remote(self, provider_name: str, model: str, endpoint: Endpoint) -> Model:
        provider, name = PROVIDERS[provider_name], f"{provider_name}:{model}"
        guided = provider_name == "openai-chat" and bool(self._settings.guided)
        wire = GuidedChat(name, Prompts(self._settings.home)) if guided else provider.wire(name, endpoint.url)
        listing = Listing(model, endpoint.url, provider.vendor)
        # The name is stored, and an address may hold a password.
        lane = self._traffic.lane(hashlib.sha256(repr((endpoint.url, endpoint.key_variable)).encode()).hexdigest())
        return ServedModel(
            wire, endpoint, listing, self._settings, self._traffic, lane, window=provider.window, guided=guided
        )

    def _local(self, model: str) -> Model:
        name, guided = f"local:{model}", self._settings.guided is not False
        wire = GuidedChat(name, Prompts(self._settings.home)) if guided else OpenAIChat(name)
        # Reading a long prompt can take minutes, and progress events keep that from looking like a stall.
        wire.extras = {"return_progress": True}
        host = LocalHost(model, self._settings.context_tokens or _LOCAL_WINDOW, self._on_progress)
        lane = self._traffic.lane(name)
        return ServedModel(
            wire, host, Listing(model), self._settings, self._traffic, lane, window=_LOCAL_WINDOW, guided=guided
        )


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _last_resort() -> str:
    if _variable("OPENAI_BASE_URL"):
        raise UsageError(
            "OPENAI_BASE_URL is set, but not which of that server's models to use: set HANDRAIL_MODEL=openai-chat:NAME."
        )
    return f"local:{TRIAL_MODEL}"


def _split(name: str) -> tuple[str, str]:
    provider, _, model = (part.strip() for part in name.partition(":"))
    if provider.lower() not in (*PROVIDERS, "local") or not model or not model.isprintable():
        forms = ", ".join(f"{known}:NAME" for known in PROVIDERS)
        raise UsageError(f"{name!r} does not name a model: write {forms} or local:NAME.")
    return provider.lower(), model


def _saved_endpoint(provider: Provider, saved: SavedModel) -> Endpoint:
    return replace(_endpoint(provider, saved.base_url or provider.url, None), saved_key=saved.key)


def _endpoint(provider: Provider, base_url: str | None, api_key_env: str | None) -> Endpoint:
    url_variable, key_variable = f"{provider.variables}_BASE_URL", f"{provider.variables}_API_KEY"
    url = (base_url or _variable(url_variable) or provider.url).strip().rstrip("/")
    return Endpoint(
        url=url,
        url_variable="base_url" if base_url else url_variable,
        key_variable=api_key_env or key_variable,
        needs_key=url == provider.url or bool(api_key_env),
    )
