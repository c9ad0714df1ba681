"""The providers that a model's name can start with, and the address and the key that each one's variables give."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from handrail.base.errors import ModelError
from handrail.base.settings import split_web_address
from handrail.llm.adapter import Adapter
from handrail.llm.anthropic_messages import AnthropicMessages
from handrail.llm.openai_chat import OpenAIChat
from handrail.llm.openai_responses import OpenAIResponses

_THIS_MACHINE = re.compile(r"http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.IGNORECASE)

Cloud = Literal["azure", "foundry", "bedrock", "vertex"]

_OPENAI = "https://api.openai.com/v1"
_ANTHROPIC = "https://api.anthropic.com"
_ANTHROPIC_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_AZURE_KEYS = ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN")


@dataclass(frozen=True)
class CloudAdvice:
    """A cloud's name, and the advice that errors give about it."""

    name: str
    setup: str
    credentials: str = ""
    """What to check, where the cloud's own library finds the credentials."""


CLOUDS: dict[Cloud, CloudAdvice] = {
    "azure": CloudAdvice("Azure OpenAI", "set AZURE_OPENAI_ENDPOINT"),
    "foundry": CloudAdvice("Microsoft Foundry", "set ANTHROPIC_FOUNDRY_RESOURCE or ANTHROPIC_FOUNDRY_BASE_URL"),
    "bedrock": CloudAdvice(
        "Amazon Bedrock", "check AWS_REGION and AWS_PROFILE", "check your AWS credentials, or AWS_BEARER_TOKEN_BEDROCK"
    ),
    "vertex": CloudAdvice(
        "Vertex AI",
        "set CLOUD_ML_REGION",
        "check ANTHROPIC_VERTEX_PROJECT_ID, and GOOGLE_APPLICATION_CREDENTIALS or `gcloud auth application-default`",
    ),
}


@dataclass(frozen=True)
class ServerAccess:
    url: str
    key: str = field(repr=False)
    direct: bool = False
    """Ignore the proxy variables."""
    cloud: Cloud | None = None
    is_token: bool = False
    """The key is a bearer token, which Azure takes in another header."""


@dataclass(frozen=True)
class ModelEndpoint:
    """An address, and the variable that holds its key."""

    url: str
    """Empty if a cloud's SDK is to work it out."""
    url_variable: str
    key_variable: str
    needs_key: bool
    saved_key: str | None = field(default=None, repr=False)
    """Takes the variable's place, for a model that was chosen in the web client."""
    cloud: Cloud | None = None

    async def access(self) -> ServerAccess:
        if split_web_address(self.url) is None and (self.url or self.cloud in (None, "azure")):
            raise ModelError(
                f"The model's address is not valid: set {self.url_variable} to one that starts with http:// or https://."
            )
        key = self._key()
        if not key and self.needs_key:
            other = "" if self.cloud else f", or set {self.url_variable} to a server that needs none"
            raise ModelError(f"There is no key for {self.place}: set {self.key_variable}{other}.")
        if not (key.isascii() and key.isprintable()):
            raise ModelError(f"{self.key_variable} holds characters that no key has: copy the key again.")
        return ServerAccess(
            self.url,
            # Given no key, the SDKs look for other credentials, which only a cloud may be sent.
            key if key or self.cloud else "no-key",
            # A proxy has its own loopback, so it could not reach a server on ours.
            direct=bool(_THIS_MACHINE.fullmatch(self.place)),
            cloud=self.cloud,
            is_token=self.key_variable.endswith("_AD_TOKEN"),
        )

    @property
    def place(self) -> str:
        """What errors call the server. Of an address, it is the part that is safe to show."""
        if parts := split_web_address(self.url):
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        return CLOUDS[self.cloud].name if self.cloud else self.url_variable

    @property
    def lane(self) -> str:
        """Names the rate limit that its calls share. It is a hash: it is stored, and an address may hold a password."""
        return hashlib.sha256(repr((self.url, self.key_variable)).encode()).hexdigest()

    @property
    def key_advice(self) -> str:
        if self.saved_key is not None:
            return "check the key that you entered for it"
        if self.cloud and not self._key():
            return CLOUDS[self.cloud].credentials
        return f"check {self.key_variable}" if self._key() else f"set {self.key_variable}"

    async def aclose(self) -> None:
        """There is nothing of ours to stop."""

    def _key(self) -> str:
        return variable(self.key_variable) if self.saved_key is None else self.saved_key


def variable(name: str) -> str:
    return os.environ.get(name, "").strip()


@dataclass(frozen=True)
class Provider:
    adapter: type[Adapter]
    key_variables: tuple[str, ...]
    """The first that is set holds the key."""
    url_variable: str
    vendor: str | None
    """Whose prices apply at an address that genai-prices doesn't know, such as a gateway's."""
    url: str = ""
    """Empty for a cloud, where each account has an address of its own."""
    default: str | None = None
    window: int = field(kw_only=True)
    """The context window to assume for a model that genai-prices doesn't know."""
    cloud: Cloud | None = None

    def endpoint(self, base_url: str | None, api_key_env: str | None) -> ModelEndpoint:
        """Where the provider's models are. The arguments, if given, take the place of its variables."""
        url = (base_url or variable(self.url_variable) or self.url).strip().rstrip("/")
        usual = next(filter(variable, self.key_variables), "".join(self.key_variables[:1]))
        own_address = url == self.url and not self.cloud
        return ModelEndpoint(
            url=url,
            url_variable="base_url" if base_url else self.url_variable,
            key_variable=api_key_env or usual,
            needs_key=own_address or bool(api_key_env) or self.cloud in ("azure", "foundry"),
            cloud=self.cloud,
        )


_claude = partial(Provider, AnthropicMessages, window=200_000)
_responses = partial(Provider, OpenAIResponses, window=128_000)

PROVIDERS = {
    "anthropic": _claude(_ANTHROPIC_KEYS, "ANTHROPIC_BASE_URL", "anthropic", _ANTHROPIC, "claude-sonnet-5-5"),
    "openai": _responses(("OPENAI_API_KEY",), "OPENAI_BASE_URL", "openai", _OPENAI, "gpt-6.2-sol"),
    "openai-chat": Provider(OpenAIChat, ("OPENAI_API_KEY",), "OPENAI_BASE_URL", None, _OPENAI, window=32_000),
    "azure": _responses(_AZURE_KEYS, "AZURE_OPENAI_ENDPOINT", "azure", cloud="azure"),
    "foundry": _claude(("ANTHROPIC_FOUNDRY_API_KEY",), "ANTHROPIC_FOUNDRY_BASE_URL", "azure", cloud="foundry"),
    "bedrock": _claude(("AWS_BEARER_TOKEN_BEDROCK",), "ANTHROPIC_BEDROCK_BASE_URL", "aws", cloud="bedrock"),
    "vertex": _claude((), "ANTHROPIC_VERTEX_BASE_URL", "google", cloud="vertex"),
}

_KEYS = [name for provider in PROVIDERS.values() for name in provider.key_variables]

SECRET_VARIABLES = tuple(dict.fromkeys([*_KEYS, "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]))
"""The variables whose values are masked wherever they turn up."""

MODEL_VARIABLES = (
    *SECRET_VARIABLES,
    *dict.fromkeys(provider.url_variable for provider in PROVIDERS.values()),
    *("OPENAI_API_VERSION", "ANTHROPIC_FOUNDRY_RESOURCE"),
    *("AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION"),
    *("ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION", "GOOGLE_APPLICATION_CREDENTIALS"),
)
"""What another process of Handrail's needs in order to reach the same models."""
