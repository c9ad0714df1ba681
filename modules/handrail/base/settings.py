"""Settings: `config.toml` in the data folder, under the environment, under flags. Never from a workspace."""

import base64
import difflib
import re
import shlex
import tomllib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast
from urllib.parse import SplitResult, urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator, model_validator
from pydantic_core import ErrorDetails
from pydantic_settings import EnvSettingsSource

from handrail.base.errors import UsageError
from handrail.base.folders import data_folder
from handrail.base.values import Value, explain

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class McpServer(Value):
    """An `[mcp.NAME]` table."""

    model_config = ConfigDict(extra="forbid")

    command: str | None = None
    args: tuple[str, ...] = ()
    cwd: str | None = None
    env: dict[str, str] = {}
    pass_env: tuple[str, ...] = ()
    url: str | None = Field(None, pattern=r"^https?://")
    token_env: str | None = None
    allow: tuple[str, ...] = ()
    read_only: tuple[str, ...] | None = None
    users: bool = False
    start_timeout: float = Field(20.0, gt=0)
    timeout: float = Field(120.0, gt=0)

    @model_validator(mode="after")
    def _one_way_in(self) -> Self:
        if bool(shlex.split(self.command or "")) == bool(self.url):
            raise ValueError("needs either a command or a url")
        return self


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True, hide_input_in_errors=True)

    home: Path = Field(description="The data folder")
    model: str | None = Field(None, description="The main model, as `provider:name`")
    review_model: str | None = Field(None, description="The reviewer's model")
    summary_model: str | None = Field(None, description="The model that writes compaction summaries")
    context_tokens: int | None = Field(None, ge=2000, description="The window that compaction keeps within")
    max_output_tokens: int | None = Field(None, ge=16, description="The longest reply, at first")
    effort: Effort | None = Field(None, description="How hard a model reasons; its own default if unset")
    guided: bool | None = Field(None, description="Guided mode for small models; on by default for `local:`")
    model_retries: int = Field(4, ge=0, le=20, description="Further tries after a model call fails")
    model_retry_delay: float = Field(1.0, ge=0, description="Seconds before the first retry; it doubles each time")
    model_timeout: float = Field(300.0, gt=0, description="Seconds of silence after which a model call has failed")
    model_calls: int | None = Field(None, ge=1, description="Model calls that one process has in flight at once")
    sandbox: Literal["auto", "bubblewrap", "landlock", "seatbelt", "none"] = Field(
        "auto", description="What confines commands"
    )
    sandbox_read: tuple[str, ...] = Field((), description="Hidden files or folders that commands may read")
    sandbox_write: tuple[str, ...] = Field((), description="Files or folders that commands may change")
    fetch_allow: tuple[str, ...] = Field(
        (), description="Private hosts, addresses or networks that `fetch_url` may reach"
    )
    database_url: str | None = Field(None, repr=False, description="PostgreSQL, instead of SQLite in the data folder")
    worker_runs: int = Field(20, ge=1, description="Conversations that one worker has at work at once")
    lease_seconds: float = Field(8.0, ge=1, description="Silence after which a process's work is given to others")
    token: str | None = Field(None, repr=False, pattern=r"^[!-~]+$", description="The single-user server's token")
    allowed_hosts: tuple[str, ...] = Field((), description="Host names, besides localhost, that the server answers to")
    rate_limit: float = Field(100.0, gt=0, description="Requests a second that the server takes from each user")
    user_runs: int = Field(4, ge=1, description="Conversations that one user of a multi-user server can have at work")
    user_daily_cost: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="USD that each of them can spend on models in a UTC day"
    )
    user_network: bool = Field(False, description="Whether users of a multi-user server may give commands the network")
    user_secrets: tuple[str, ...] = Field((), description="Variables that their workflows may ask for as `secrets`")
    link_lifetime: float = Field(86400.0, gt=0, le=366 * 86400, description="Seconds for which an approval link works")
    webhook_url: str | None = Field(None, repr=False, description="Where the server posts approval links")
    webhook_secret: str | None = Field(None, repr=False, description="What it signs them with")
    public_url: str | None = Field(None, description="The address at which people reach the server, for links")
    metrics_token: str | None = Field(None, repr=False, pattern=r"^[!-~]+$", description="What Prometheus sends")
    otel_endpoint: str | None = Field(None, repr=False, description="The OTLP/HTTP collector that gets runs' spans")
    otel_content: bool = Field(False, description="Whether spans carry messages, and tools' arguments and results")
    mcp: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,32}$")], McpServer] = Field(
        {}, description="MCP servers whose tools the agent gets"
    )

    @field_validator("sandbox_read", "sandbox_write")
    @classmethod
    def _are_whole_paths(cls, paths: tuple[str, ...]) -> tuple[str, ...]:
        paths = tuple(re.sub(r"^(\$HOME|\$\{HOME\})(?=/|$)", "~", path.strip()) for path in paths)
        for path in paths:
            if not re.fullmatch(r"(~|~?/[^\0*?]*)", path):
                raise ValueError(
                    f"must list paths that start with / or ~/ and have no wildcard, and {path!r} is not one"
                )
        return paths

    @field_validator("webhook_url", "public_url", "otel_endpoint")
    @classmethod
    def _is_address(cls, url: str | None, info: ValidationInfo) -> str | None:
        if not (url := (url or "").strip()):
            return None
        if (parts := split_web_address(url)) is None or " " in url:
            raise ValueError("must be an address that starts with https:// or http://")
        if info.field_name != "public_url":
            return url
        if parts.path.strip("/") or parts.query or parts.fragment or "@" in parts.netloc:
            raise ValueError("must have only a scheme, a host and a port, as in https://handrail.example.com")
        return f"{parts.scheme}://{parts.netloc.lower()}"

    @field_validator("webhook_secret", "public_url")
    @classmethod
    def _serves_the_webhook(cls, value: str | None, info: ValidationInfo) -> str | None:
        if not (value := (value or "").strip()):
            if info.data.get("webhook_url"):
                raise ValueError("must be set, since webhook_url is")
        elif info.field_name == "webhook_secret":
            signing_key(value)
        return value or None


def split_web_address(url: str) -> SplitResult | None:
    """The parts of an http or https address, or None if it is not a valid one."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts
    return None


def signing_key(secret: str) -> bytes:
    """The key in a webhook's secret, which is in the Standard Webhooks form so that a receiver's library takes it."""
    try:
        text = secret.removeprefix("whsec_").rstrip("=")
        key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        key = b""
    if not (secret.startswith("whsec_") and 24 <= len(key) <= 64):
        raise ValueError("must be whsec_ and then 24 to 64 random bytes in Base64, as from `openssl rand -base64 32`")
    return key


class ReviewerSettings(Value):
    """`workflow_review.json`. What is left out falls back to the main model's."""

    model_config = ConfigDict(extra="forbid")

    model: str | None = None
    base_url: str | None = Field(None, pattern=r"^\s*(https?://|$)")
    api_key_env: str | None = None
    max_rounds: int = Field(12, ge=1)
    timeout: float = Field(900.0, gt=0)


def load_settings(home: Path | None = None, **flags: Any) -> Settings:
    home = home.resolve() if home else data_folder()
    path = home / "config.toml"
    given = {name: value for name, value in flags.items() if value is not None}
    try:
        stored = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        variables = EnvSettingsSource(cast(Any, Settings), env_prefix="HANDRAIL_", env_ignore_empty=True)()
        return Settings(**{**stored, **variables, **given, "home": home})
    except ValidationError as error:
        raise UsageError(" ".join(_describe(problem, path, variables) for problem in error.errors())) from error
    except (OSError, ValueError) as error:
        raise UsageError(f"Can't read the settings in {path} or the HANDRAIL_ variables: {error}.") from error


def _describe(problem: ErrorDetails, path: Path, variables: Collection[str]) -> str:
    name = str(problem["loc"][0])
    where = f"HANDRAIL_{name.upper()}" if name in variables else f"In {path}, {'.'.join(map(str, problem['loc']))}"
    if problem["type"] == "extra_forbidden":
        near = difflib.get_close_matches(name, Settings.model_fields, n=1) if len(problem["loc"]) == 1 else []
        return f"{where} is not a setting." + (f" Did you mean {near[0]}?" if near else "")
    why = problem["msg"].removeprefix("Input ").removeprefix("Value error, ")
    return f"{where} {why.replace('a valid tuple', 'a list, as in [a, b]')}."


def load_reviewer_settings(settings: Settings) -> ReviewerSettings:
    path = settings.home / "workflow_review.json"
    try:
        stored = ReviewerSettings.model_validate_json(path.read_text("utf-8-sig") if path.exists() else "{}")
    except ValidationError as error:
        raise UsageError(f"A setting in {path} is wrong: {explain(error)}.") from error
    except (OSError, ValueError) as error:
        raise UsageError(f"Can't read {path}: {error}.") from error
    return stored.model_copy(update={"model": settings.review_model or stored.model})
