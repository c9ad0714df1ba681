"""Which model is in use, and choosing one. A key goes in and never comes out."""

from typing import Literal

from pydantic import Field

from handrail.base.errors import ForbiddenError, UsageError
from handrail.llm.local import TRIAL_MODEL
from handrail.llm.models import SavedModel
from handrail.llm.providers import PROVIDERS
from handrail_server.http.routing import Body, Call, Route
from handrail_server.serving.model_setup import ModelSetup, ModelStatus


class ModelChoice(Body):
    provider: Literal["anthropic", "openai", "openai-chat", "local"]
    name: str = Field("", max_length=300, description="The provider's usual model if left out")
    base_url: str = Field("", max_length=2000, description="The provider's own address if left out")
    key: str | None = Field(
        None, max_length=2000, description="If left out, the one saved for this provider and address"
    )
    context_tokens: int | None = Field(None, ge=2000, le=100_000_000, description="The model's window on that server")


@Route("GET", "/api/model", client_only=True)
async def model_status(call: Call) -> ModelStatus:
    """The model in use, and how far a download is."""
    return call.server.model_setup.status(may_change=call.user.owner is None)


@Route("PUT", "/api/model", client_only=True)
async def choose_model(call: Call, body: ModelChoice) -> ModelStatus:
    """Try a model, and save it if it answers. For `local` the try goes on afterwards: poll until `trying` is false."""
    _require_operator(call)
    await call.server.model_setup.choose(_choice(body, call.server.model_setup))
    return await model_status(call)


@Route("DELETE", "/api/model/try", client_only=True)
async def cancel_model_try(call: Call) -> ModelStatus:
    """Give up a try or a download, so that it saves nothing."""
    _require_operator(call)
    await call.server.model_setup.cancel()
    return await model_status(call)


def _require_operator(call: Call) -> None:
    if call.user.owner:
        raise ForbiddenError("On a multi-user server the operator sets the model, in the server's settings.")


def _choice(body: ModelChoice, setup: ModelSetup) -> SavedModel:
    name, url = body.name.strip(), body.base_url.strip()
    key = setup.saved_key(body.provider, url) if body.key is None else body.key.strip()
    if body.provider == "local":
        return SavedModel(model=f"local:{name or TRIAL_MODEL}")
    if not (name := name or PROVIDERS[body.provider].default or ""):
        raise UsageError("Give the name of one of that server's models.")
    if url and not url.lower().startswith(("http://", "https://")):
        raise UsageError("The address must start with http:// or https://.")
    if url and "@" in url.split("/")[2]:
        raise UsageError("Leave the user and password out of the address, and give the key in its own field.")
    if not (url or key):
        raise UsageError("Give a key, or the address of a server that needs none.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError("The key holds characters that no key has. Copy it again.")
    return SavedModel(
        model=f"{body.provider}:{name}", base_url=url or None, key=key, context_tokens=body.context_tokens
    )
