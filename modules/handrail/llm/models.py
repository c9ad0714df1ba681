"""From a name such as `anthropic:claude-sonnet-5-5` to a model. Nothing is imported or loaded until it is asked."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from pydantic import Field, ValidationError

from handrail.base.errors import StoreError, UsageError
from handrail.base.files import replace_file
from handrail.base.prompts import Prompts
from handrail.base.settings import Settings
from handrail.base.values import Value, explain
from handrail.llm.guided import GuidedChat
from handrail.llm.local import TRIAL_MODEL
from handrail.llm.local.server_process import LocalServer
from handrail.llm.model import LoadProgress, Model
from handrail.llm.openai_chat import OpenAIChat, is_openai
from handrail.llm.provider_model import ProviderModel
from handrail.llm.providers import PROVIDERS, ModelEndpoint, Provider, variable
from handrail.llm.traffic import SharedPauses, Traffic
from handrail.llm.window import ContextWindow, PriceListing

_FILE = "model.json"

_LOCAL_WINDOW = 8192


class SavedModel(Value):
    """The model that was chosen in the web client: `model.json` in the data folder, for its owner's eyes only."""

    model: str
    """As `provider:name`."""
    base_url: str | None = None
    key: str = Field("", repr=False)
    context_tokens: int | None = Field(None, ge=2000)


def load_saved(home: Path) -> SavedModel | None:
    path = home / _FILE
    try:
        return SavedModel.model_validate_json(path.read_text("utf-8-sig")) if path.exists() else None
    except ValidationError as error:
        raise UsageError(f"{path} is wrong ({explain(error)}). Remove it, and choose the model again.") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"Can't read {path}: {error}.") from error


def save(home: Path, saved: SavedModel) -> None:
    try:
        replace_file(home / _FILE, saved.model_dump_json(indent=2) + "\n")
    except OSError as error:
        raise StoreError(f"Can't write {home / _FILE} ({error.strerror}).") from error


class Models:
    def __init__(
        self,
        settings: Settings,
        on_progress: Callable[[LoadProgress], None] | None = None,
        pauses: SharedPauses | None = None,
    ) -> None:
        self._settings = settings
        self._traffic = Traffic(settings, pauses)
        self._on_progress = on_progress or (lambda _: None)
        self._models: dict[tuple[str, ModelEndpoint | None, SavedModel | None], ProviderModel] = {}

    @cached_property
    def saved(self) -> SavedModel | None:
        """The model chosen in the web client. It counts only if neither the settings nor a key's variable name one."""
        return load_saved(self._settings.home)

    @property
    def configured(self) -> str | None:
        """The main model's name, if the settings or the environment give one."""
        if self._settings.model:
            return self._settings.model
        if variable("ANTHROPIC_API_KEY"):
            return _default("anthropic")
        # Another server has models of its own, and its user must name one.
        if variable("OPENAI_API_KEY") and is_openai(variable("OPENAI_BASE_URL") or PROVIDERS["openai"].url):
            return _default("openai")
        # The token is often set for another program, so it gives way to a choice that was made for this one.
        return _default("anthropic") if variable("ANTHROPIC_AUTH_TOKEN") and not self.saved else None

    def get(self, name: str | None = None, *, base_url: str | None = None, api_key_env: str | None = None) -> Model:
        """The named model, or else the main one. The same name, address and key always give the same object."""
        provider, model = _split(name or self.configured or (self.saved.model if self.saved else _last_resort()))
        name = f"{provider}:{model}"
        if provider == "local" and (base_url or api_key_env):
            raise UsageError(f"{name} runs inside Handrail and takes no address or key: use openai-chat:NAME instead.")
        endpoint = None if provider == "local" else self._endpoint(PROVIDERS[provider], base_url, api_key_env)
        saved = self.saved if endpoint and endpoint.saved_key is not None else None
        if (key := (name, endpoint, saved)) not in self._models:
            self._models[key] = self._remote(provider, model, endpoint, saved) if endpoint else self._local(model)
        return self._models[key]

    def candidate(self, choice: SavedModel) -> ProviderModel:
        """The model that `choice` names, whatever the environment says. The caller closes it."""
        provider, model = _split(choice.model)
        if provider == "local":
            return self._local(model)
        return self._remote(provider, model, _saved_endpoint(PROVIDERS[provider], choice), choice)

    async def aclose(self) -> None:
        for model in self._models.values():
            await model.aclose()

    def _endpoint(self, provider: Provider, base_url: str | None, api_key_env: str | None) -> ModelEndpoint:
        """A saved key goes only to the address that was saved with it."""
        endpoint = provider.endpoint(base_url, api_key_env)
        if base_url or api_key_env or provider.cloud or (self.configured and variable(provider.key_variables[0])):
            return endpoint
        saved_provider = PROVIDERS.get(_split(self.saved.model)[0]) if self.saved else None
        if not (self.saved and saved_provider) or saved_provider.url_variable != provider.url_variable:
            return endpoint
        if self._settings.model and variable(endpoint.url_variable):
            return endpoint
        return _saved_endpoint(provider, self.saved)

    def _remote(self, prefix: str, model: str, endpoint: ModelEndpoint, saved: SavedModel | None) -> ProviderModel:
        provider, name = PROVIDERS[prefix], f"{prefix}:{model}"
        guided = prefix == "openai-chat" and bool(self._settings.guided)
        adapter = GuidedChat(name, Prompts(self._settings.home)) if guided else provider.adapter(name, endpoint.url)
        adapter.effort = self._settings.effort
        listing = PriceListing(model, endpoint.url, provider.vendor)
        chosen = self._settings.context_tokens or (saved.context_tokens if saved and saved.model == name else None)
        window = ContextWindow(chosen, listing, provider.window)
        return ProviderModel(adapter, endpoint, window, self._settings, self._traffic)

    def _local(self, model: str) -> ProviderModel:
        name, guided = f"local:{model}", self._settings.guided is not False
        adapter = GuidedChat(name, Prompts(self._settings.home)) if guided else OpenAIChat(name)
        window = ContextWindow(self._settings.context_tokens or _LOCAL_WINDOW, PriceListing(model), _LOCAL_WINDOW)
        server = LocalServer(model, window.limit, self._on_progress)
        return ProviderModel(adapter, server, window, self._settings, self._traffic)


def _default(provider: str) -> str:
    return f"{provider}:{PROVIDERS[provider].default}"


def _last_resort() -> str:
    if variable("OPENAI_BASE_URL"):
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


def _saved_endpoint(provider: Provider, saved: SavedModel) -> ModelEndpoint:
    return replace(provider.endpoint(saved.base_url or provider.url, None), saved_key=saved.key)
