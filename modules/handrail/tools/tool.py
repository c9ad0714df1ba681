"""What a tool is, what a call may touch, and what comes back."""

import json
import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, cast

from pydantic import BaseModel, ConfigDict

from handrail.base.events import Fact
from handrail.base.requests import Answer, Ask
from handrail.base.text import secret_lines, with_secrets
from handrail.llm.messages import ToolSpec
from handrail.tools.masked_file import FileSeen, SeenFiles

PAGE_BYTES = 34_000
MAX_STAGE_BYTES = 1_000_000
_NOTICE_BYTES = 450
_SMALLEST_PAGE = 200

Schema = Mapping[str, Any]


class Writes(NamedTuple):
    """What a call may change."""

    files: tuple[Path, ...] | None = ()
    """Their real paths. None if it may change any."""
    outside: str | None = None
    """In words, what it may do beyond the workspace."""
    is_logged: bool = True
    """Whether it notes in the touch log that it has begun."""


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
    hidden: tuple[Path, ...] = ()
    """The real paths of the folders of hidden tests, which the call may neither read nor change."""
    sealed: bool = False
    """For a view that holds hidden tests. It has no network, and no other command sees anything that it writes."""
    touch_log: Path | None = None
    """Where the call notes the paths that it writes: see `workspace/touches.py`."""

    @property
    def hides_own_tests(self) -> bool:
        """Whether it is for a stage of a run that has hidden tests, which are then in one of the run's pins."""
        pins = self.workflow_dir and os.path.realpath(self.workflow_dir.parent)
        return any(it.is_relative_to(pins) for it in self.hidden) if pins else False

    @property
    def hidden_in_workspace(self) -> list[str]:
        """Those of `hidden` that lie in the workspace, by their paths in it."""
        workspace = os.path.realpath(self.workspace) if self.hidden else ""
        return [it.relative_to(workspace).as_posix() for it in self.hidden if it.is_relative_to(workspace)]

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
        self, name: str, *, scope: str | None, prompt: str, detail: str, prefixes: tuple[str, ...] | None = None
    ) -> None:
        """Ask a person before the call goes past what its access gives. Raises `ToolError` unless they allow it."""
        permission = f"the '{scope}' permission" if scope else "a permission"
        if self.ask is None:
            message = f"This needs {permission}, and you can't ask for it. Do without."
            raise ToolError("not_permitted", message)
        ask = Ask(kind="permission", prompt=prompt, detail=detail, scope=scope, prefixes=prefixes)
        if not (answer := await self.ask(name, ask)).approve:
            reason = f" They said: {answer.text}" if answer.text else ""
            message = f"The user refused {permission}. Find another way, or ask them.{reason}"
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

    def writes(self, arguments: A, access: Access) -> Writes:
        """What must be in a checkpoint before the call runs."""
        return Writes()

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


def room_for_lines(context: CallContext) -> int:
    """The bytes that a result's lines may take. A model's also leaves room for notices, so it is never clipped."""
    if context.caller is None:
        return MAX_STAGE_BYTES
    return min(PAGE_BYTES, max(context.caller.result_bytes - _NOTICE_BYTES, _SMALLEST_PAGE))


def lines_that_fit(lines: Iterable[str], room: int) -> list[str]:
    kept = []
    for line in lines:
        room -= len(line.encode()) + 1
        if room < 0:
            break
        kept.append(line)
    return kept


def incomplete(cause: str, advice: str) -> ToolError:
    """The error for a `tool` stage whose result is cut, since later stages would take a part for the whole."""
    return ToolError("too_large", f"{cause}, and a stage must get all of the data. {advice}")


def not_utf8(name: str) -> ToolError:
    """The error for a `tool` stage whose read is lossy, since later stages would take it for the file's own text."""
    advice = "Save it as UTF-8, or work on it in a `command` stage."
    return ToolError("encoding", f"{name} is not UTF-8, so some of its characters would be lost. {advice}")


def parse_arguments(tool: Tool[A], text: str) -> A:
    """Many models send an object or a list as a string of JSON, so that is read too. Raises `ValidationError`."""
    text = text.strip() or "{}"
    with suppress(ValueError, RecursionError):
        given = json.loads(text)
        # Building the schema costs more than the rest of most calls.
        if _may_hold_json(given) and (meant := unquoted(given, tool.spec().parameters)) != given:
            text = json.dumps(meant)
    return tool.arguments.model_validate_json(text)


def unquoted(value: Any, schema: Schema) -> Any:
    """The value with each string of JSON decoded, at any depth, where `schema` wants an object or a list."""
    return _unquoted(value, [schema], schema)


def _may_hold_json(value: object) -> bool:
    if isinstance(value, str):
        return value.lstrip().startswith(("{", "["))
    return isinstance(value, dict | list) and any(
        map(_may_hold_json, value.values() if isinstance(value, dict) else value)
    )


def _unquoted(value: Any, schemas: list[Any], root: Schema) -> Any:
    choices = [choice for schema in schemas for choice in _choices(schema, root, set())]
    kinds = {kind for choice in choices for kind in _kinds(choice)}
    if isinstance(value, str) and "string" not in kinds:
        with suppress(ValueError, RecursionError):
            decoded = json.loads(value)
            if (isinstance(decoded, dict) and "object" in kinds) or (isinstance(decoded, list) and "array" in kinds):
                value = decoded
    if isinstance(value, list):
        return [_unquoted(item, [choice.get("items") for choice in choices], root) for item in value]
    if isinstance(value, dict):
        return {name: _unquoted(item, [_field(it, name) for it in choices], root) for name, item in value.items()}
    return value


def _choices(schema: object, root: Schema, followed: set[str]) -> Iterator[Schema]:
    """The schemas that this one stands for. An MCP server wrote it, so it may be of any shape."""
    if not isinstance(schema, Mapping):
        return
    parts = [part for key in ("anyOf", "oneOf", "allOf") if isinstance(schema.get(key), list) for part in schema[key]]
    if isinstance(reference := schema.get("$ref"), str) and reference not in followed:
        followed.add(reference)
        target: object = root
        for name in reference.split("/")[1:]:
            target = target.get(name) if isinstance(target, Mapping) else None
        parts.append(target)
    if "type" in schema or not parts:
        yield schema
    for part in parts:
        yield from _choices(part, root, followed)


def _kinds(schema: Schema) -> list[str]:
    """A schema that names no type takes a string too."""
    named = schema.get("type", "string")
    return [str(kind) for kind in (named if isinstance(named, list) else [named])]


def _field(schema: Schema, name: str) -> object:
    fields = schema.get("properties")
    return fields[name] if isinstance(fields, Mapping) and name in fields else schema.get("additionalProperties")
