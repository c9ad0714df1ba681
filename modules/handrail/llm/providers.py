"""The providers that a model's name can start with, and the variables that each one reads."""

from dataclasses import dataclass

from handrail.llm.adapter import Adapter
from handrail.llm.anthropic_messages import AnthropicMessages
from handrail.llm.endpoint import Cloud, ModelEndpoint, variable
from handrail.llm.openai_chat import OpenAIChat
from handrail.llm.openai_responses import OpenAIResponses

_OPENAI = "https://api.openai.com/v1"


@dataclass(frozen=True)
class Provider:
    adapter: type[Adapter]
    key_variables: tuple[str, ...]
    """The first that is set holds the key."""
    url_variable: str
    url: str
    """Empty for a cloud, where each account has an address of its own."""
    window: int
    """The context window to assume for a model that genai-prices doesn't know."""
    vendor: str | None = None
    """Whose prices apply at an address that genai-prices doesn't know, such as a gateway's."""
    default: str | None = None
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


PROVIDERS = {
    "anthropic": Provider(
        AnthropicMessages,
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        "ANTHROPIC_BASE_URL",
        "https://api.anthropic.com",
        200_000,
        "anthropic",
        "claude-sonnet-5-5",
    ),
    "openai": Provider(
        OpenAIResponses, ("OPENAI_API_KEY",), "OPENAI_BASE_URL", _OPENAI, 128_000, "openai", "gpt-6.2-sol"
    ),
    "openai-chat": Provider(OpenAIChat, ("OPENAI_API_KEY",), "OPENAI_BASE_URL", _OPENAI, 32_000),
    "azure": Provider(
        OpenAIResponses,
        ("AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"),
        "AZURE_OPENAI_ENDPOINT",
        "",
        128_000,
        "azure",
        cloud="azure",
    ),
    "foundry": Provider(
        AnthropicMessages,
        ("ANTHROPIC_FOUNDRY_API_KEY",),
        "ANTHROPIC_FOUNDRY_BASE_URL",
        "",
        200_000,
        "azure",
        cloud="foundry",
    ),
    "bedrock": Provider(
        AnthropicMessages,
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "ANTHROPIC_BEDROCK_BASE_URL",
        "",
        200_000,
        "aws",
        cloud="bedrock",
    ),
    "vertex": Provider(AnthropicMessages, (), "ANTHROPIC_VERTEX_BASE_URL", "", 200_000, "google", cloud="vertex"),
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
