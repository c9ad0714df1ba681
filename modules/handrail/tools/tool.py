"""What a tool is, what a call may touch, and what comes back."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

from pydantic import BaseModel, ConfigDict

from handrail.base.events import Fact
from handrail.base.requests import Answer, Ask
from handrail.base.text import secret_lines, with_secrets
from handrail.llm.messages import ToolSpec
from handrail.tools.seen_files import FileSeen, SeenFiles


class ToolError(Exception):
    """A failed call. The message says what to do instead, and `retry` whether the same call may yet work."""

    def __init__(self, code: str, message: str, *, retry: bool = False) -> None:
        super().__init__(message)
        self.code = code
        self.retry = retry


@dataclass(frozen=True)
class Access:
    """What one call may touch."""

    workspace: Path
    write_workspace: bool = True
    run_dir: Path | None = None
    write_run_dir: bool = True
    workflow_dir: Path | None = None
    network: bool = False
    variables: Mapping[str, str] = field(default_factory=dict)
    """Environment variables for commands."""
    secrets: Mapping[str, str] = field(default_factory=dict)
    """Environment variables for commands, whose values are masked in what they print."""
    masked: Mapping[str, str] = field(default_factory=dict)
    """The conversation's other secrets, such as keys and those of .env files. File tools hide them and keep them."""
    confined: bool = False
    """For a user of a multi-user server, who may have nothing of the machine but its programs and these folders."""
    readable: tuple[Path, ...] = ()
    """More folders that the call may read but not change: those of the conversation's runs. One may be missing on
    disk, and one may contain `run_dir`, which stays as writable as `write_run_dir` says."""

    @property
    def masked_by_line(self) -> dict[str, str]:
        """Every secret that the call must not show, with none that spans lines."""
        return secret_lines(with_secrets(self.masked, self.secrets.items()))


@dataclass(frozen=True)
class Caller:
    """The model that made a call."""

    result_bytes: int
    """A longer result is clipped."""
    files: SeenFiles
    may_call: Callable[[str], bool]
    """Whether it may use the tool of that name now."""
    guided: bool = False


@dataclass(frozen=True)
class CallContext:
    key: str
    """Names the call. It is unique in the conversation, and the same when the call is taken up again."""
    reply_seq: int
    """Where in the log the model wrote the call."""
    access: Access
    ask: Callable[[str, Ask], Awaitable[Answer]] | None
    """Asks a person, under a name that is unique within the call. It raises `Suspended` until they have answered; the
    call then runs again from `permit`, and gets the answer. None for an agent that may not ask."""
    caller: Caller | None = None
    """None in a `tool` stage. Its result is data: all of it or an error, and never with line numbers or notices."""

    async def require(
        self, name: str, *, scope: str, prompt: str, detail: str, prefixes: tuple[str, ...] | None = None
    ) -> None:
        """Ask a person before the call goes past what its access gives. Raises `ToolError` unless they allow it."""
        if self.ask is None:
            message = f"This needs the '{scope}' permission, and you can't ask for it. Do without."
            raise ToolError("not_permitted", message)
        ask = Ask(kind="permission", prompt=prompt, detail=detail, scope=scope, prefixes=prefixes)
        if not (answer := await self.ask(name, ask)).approve:
            reason = f" They said: {answer.text}" if answer.text else ""
            message = f"The user refused the '{scope}' permission. Find another way, or ask them.{reason}"
            raise ToolError("refused", message)


@dataclass(frozen=True)
class ToolOutput:
    text: str
    error: str | None = None
    facts: tuple[Fact, ...] = ()
    """Committed together with the result."""
    mark: str | None = None
    """See `UserMessage.mark`. A marked result is never clipped."""
    data: Any = None
    """The same result as JSON data, where the tool has it in that form."""
    seen: FileSeen | None = None
    """What the result shows of a file, or what the call wrote to one."""


DeferredOutput = Callable[[], ToolOutput]
"""An output that depends on the log. It is worked out inside the commit, so nothing can change in between."""


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


A = TypeVar("A", bound=Arguments)


class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    parameters: dict[str, Any] | None = None
    """The JSON Schema to show the model, if it is not simply that of `arguments`."""
    repeatable: bool = False
    """Whether a call that was started, but has no result, may simply run again."""
    guided_description: str | None = None
    """If set, a guided model is given this description, and only the required arguments."""

    async def permit(self, arguments: A, context: CallContext) -> None:
        """Runs before the call is logged as started: get any permission here, or raise `ToolError`."""

    async def run(self, arguments: A, context: CallContext) -> ToolOutput | DeferredOutput:
        raise NotImplementedError

    @classmethod
    def declared(cls) -> ToolSpec:
        return ToolSpec(name=cls.name, description=cls.description, parameters=_plain(cast(Any, cls).arguments))

    def spec(self) -> ToolSpec:
        if self.parameters is None:
            return self.declared()
        return ToolSpec(name=self.name, description=self.description, parameters=self.parameters)

    def narrow(self, access: Access) -> ToolSpec | None:
        """The spec for a guided model, cut down to values that make sense now. None if no call would."""
        return self.short_spec() if self.guided_description else self.spec()

    def short_spec(self, paths: Sequence[str] = ()) -> ToolSpec:
        """The spec with `guided_description` and only the required arguments. `paths` are the choices for `path`."""
        full = self.spec().parameters
        properties = {name: full["properties"][name] for name in full["required"]}
        if paths:
            properties["path"] = {"type": "string", "enum": list(paths)}
        description = self.guided_description or self.description
        return ToolSpec(name=self.name, description=description, parameters={**full, "properties": properties})


@lru_cache(256)
def _plain(arguments: type[Arguments]) -> dict[str, Any]:
    """The JSON Schema without titles, defaults and null branches: they cost tokens and tell the model nothing."""
    schema = arguments.model_json_schema()
    properties = {}
    for name, full in schema.get("properties", {}).items():
        kinds = [kind for kind in full.get("anyOf", []) if kind != {"type": "null"}]
        kept = {key: value for key, value in full.items() if key not in ("title", "default", "anyOf")}
        properties[name] = kept | (kinds[0] if len(kinds) == 1 else {"anyOf": kinds} if kinds else {})
    return {"type": "object", "properties": properties, "required": schema.get("required", [])}
