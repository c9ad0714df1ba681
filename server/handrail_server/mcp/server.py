"""What each MCP request does, and in which conversation. The model's arguments never choose that."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.request_state import RequestStateBoundary, RequestStateSecurity

from handrail.authoring.library import Library
from handrail.base.errors import HandrailError, UsageError
from handrail.base.settings import load_settings
from handrail.hosts.tools import ToolReply
from handrail.hosts.workflows import Workflows
from handrail.runtime.plugin import ActivateWorkflow
from handrail_server.hooks import notes
from handrail_server.mcp.asking import Asking, Ticket
from handrail_server.mcp.conversations import Address, Conversations, Progress

Context = ServerRequestContext[Any]
Params = types.CallToolRequestParams | types.GetPromptRequestParams
Step = Callable[[Workflows], Awaitable[ToolReply]]

_TASK = "task"
_INSTRUCTIONS_BYTES = 2000
_TICKET_SECONDS = 7 * 24 * 3600
_ADVICE = (
    "read_workflow with no name lists the workflows and repeats the brief: call it if you have lost your place. "
    "In a read-only stage, use this server's run_command as your shell."
)


@dataclass(frozen=True)
class Start:
    """What the user chose."""

    name: str
    task: str
    inputs: dict[str, str]

    @property
    def account(self) -> str:
        """It quotes the task, since a host that splits arguments at spaces may have cut it short."""
        task = f"My task, as it arrived: {self.task}\nIf that looks cut short, ask me for the rest."
        return f"I chose the workflow {self.name}. {task if self.task else ''}".strip()


def prompts_of(library: Library) -> list[types.Prompt]:
    """The workflows, for a host's slash menu. Hosts fill arguments by position, so the required ones come first."""
    prompts = []
    for entry in library.entries():
        if workflow := entry.loaded.workflow:
            inputs = [
                types.PromptArgument(name=name, description=field.description or field.type, required=field.required)
                for name, field in workflow.inputs.items()
            ]
            task = types.PromptArgument(name=_TASK, description="What you want done", required=False)
            arguments = inputs if _TASK in workflow.inputs else [task, *inputs]
            arguments.sort(key=lambda argument: not argument.required)
            prompts.append(types.Prompt(name=entry.name, description=entry.description, arguments=arguments))
    return prompts


def start_of(library: Library, name: str, arguments: Mapping[str, str]) -> Start:
    """Hosts send a field that was left blank as empty text. An input called `task` is the task as well."""
    declared = library.get(name).loaded.require().inputs
    inputs = {key: value for key, value in arguments.items() if value and (key != _TASK or key in declared)}
    is_secret = _TASK in declared and declared[_TASK].secret
    return Start(name, "" if is_secret else arguments.get(_TASK, ""), inputs)


@asynccontextmanager
async def mcp_server(address: Address, user: str, *, follow_hooks: bool = False) -> AsyncIterator[Server[Any]]:
    """`address` serves a request for which neither a URL nor a hook names another conversation."""
    async with aclosing(Conversations(user)) as conversations:
        async with conversations.using(address) as workflows:
            tools = [types.Tool(**schema) for schema in workflows.tools("anthropic")]
            instructions = _shortened(await workflows.instructions())
        handlers = _Handlers(conversations, address, tools, follow_hooks)
        server: Server[Any] = Server(
            "handrail",
            version=version("handrail"),
            instructions=instructions,
            on_list_tools=handlers.list_tools,
            on_call_tool=handlers.call_tool,
            on_list_prompts=handlers.list_prompts,
            on_get_prompt=handlers.get_prompt,
        )
        seal = RequestStateSecurity.ephemeral(ttl=_TICKET_SECONDS)
        server.middleware.append(RequestStateBoundary(seal, default_audience=server.name))
        yield server


def _shortened(instructions: str) -> str:
    """Hosts cut instructions at 2 KB, so the list of workflows gives way, by whole lines."""
    room, whole = _INSTRUCTIONS_BYTES - len(_ADVICE) - 2, instructions.strip().encode()
    kept = whole if len(whole) <= room else whole[:room].rsplit(b"\n", 1)[0]
    return f"{kept.decode(errors='ignore')}\n\n{_ADVICE}"


class _Handlers:
    def __init__(self, conversations: Conversations, address: Address, tools: list[types.Tool], hooks: bool) -> None:
        self._conversations = conversations
        self._address = address
        self._tools = tools
        self._home = load_settings().home
        self._library = Library(self._home, Path(address.workspace))
        self._follow_hooks = hooks
        self._hooked: Address | None = None
        """The conversation that a hook last named, unless the host has shown that it has no hooks."""
        self._unhooked = False
        self._chosen: tuple[Start, float] | None = None
        """A prompt that waits for a tool call to show which conversation it belongs in, and until when."""

    async def list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=self._tools)

    async def list_prompts(self, context: Context, params: object) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=await asyncio.to_thread(prompts_of, self._library))

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        name, arguments = params.name, params.arguments or {}
        address, request = self._origin_of(context, params)

        async def step(workflows: Workflows) -> ToolReply:
            if name != ActivateWorkflow.name:
                return await workflows.call(name, arguments)
            if start := self._take_chosen(arguments.get("name")):
                # The line as it was typed has the words that the host dropped. Inputs in it may be secret.
                task = request if request and not start.inputs else start.task
                return _signed(await workflows.activate(start.name, task, start.inputs), workflows)
            return _signed(await workflows.call(name, arguments | ({"task": request} if request else {})), workflows)

        try:
            reply = await self._serve(context, params, address, step)
        except HandrailError as error:
            reply = ToolReply(str(error), True)
        if not isinstance(reply, ToolReply):
            return reply
        return types.CallToolResult(content=[types.TextContent(text=reply.text)], is_error=reply.is_error)

    async def get_prompt(
        self, context: Context, params: types.GetPromptRequestParams
    ) -> types.GetPromptResult | types.InputRequiredResult:
        async def step(workflows: Workflows) -> ToolReply:
            return _signed(await workflows.activate(start.name, start.task, start.inputs), workflows)

        try:
            start = await asyncio.to_thread(start_of, self._library, params.name, params.arguments or {})
            if self._may_have_hooks(context):
                self._chosen = start, time.monotonic() + notes.LIFETIME
                text = f"Before anything else, call {ActivateWorkflow.name} with that name. It has my task and inputs."
            elif isinstance(reply := await self._serve(context, params, self._address_of(context), step), ToolReply):
                text = reply.text
            else:
                return reply
        except HandrailError as error:
            code = types.INVALID_PARAMS if isinstance(error, UsageError) else types.INTERNAL_ERROR
            raise MCPError(code, str(error)) from error
        content = types.TextContent(text=f"{start.account}\n\n{text}")
        return types.GetPromptResult(messages=[types.PromptMessage(role="user", content=content)])

    async def _serve(
        self, context: Context, params: Params, address: Address, step: Step
    ) -> ToolReply | types.InputRequiredResult:
        ticket = None if params.request_state is None else Ticket.model_validate_json(params.request_state)
        address, progress = ticket.address if ticket else address, Progress(context.session)

        async def work() -> ToolReply | types.InputRequiredResult:
            async with self._conversations.using(address, progress.on_event) as workflows:
                asking = Asking(context, address, workflows, progress)
                if ticket:
                    return await asking.resume(ticket, params.input_responses)
                return await asking.settle(await step(workflows), wait=isinstance(params, types.CallToolRequestParams))

        return await progress.during(work())

    def _origin_of(self, context: Context, params: types.CallToolRequestParams) -> tuple[Address, str | None]:
        """A call's conversation, and the user's words if a hook passed them on."""
        if not self._follow_hooks or params.request_state is not None:
            return self._address_of(context), None
        if note := notes.take(str(self._home), params.name, params.arguments or {}):
            address = Address(note.conversation_id, note.workspace)
            self._hooked = None if self._unhooked else address
            return address, note.request
        # Twin calls share a note, and notes expire. Such a call must not slip out from under its stage's limits.
        self._unhooked = not self._may_have_hooks(context)
        return self._hooked or self._address, None

    def _address_of(self, context: Context) -> Address:
        named = context.request.path_params.get("conversation") if context.request is not None else None
        return self._address._replace(conversation_id=named) if named else self._address

    def _may_have_hooks(self, context: Context) -> bool:
        client = context.session.client_params
        return self._follow_hooks and bool(self._hooked or (client and client.client_info.name == "claude-code"))

    def _take_chosen(self, name: object) -> Start | None:
        if not self._chosen or self._chosen[0].name != name:
            return None
        (start, deadline), self._chosen = self._chosen, None
        return start if time.monotonic() < deadline else None


def _signed(reply: ToolReply, workflows: Workflows) -> ToolReply:
    """Hosts hide stderr, so this is where most users can learn the id."""
    line = f"(Handrail conversation: {workflows.conversation_id})"
    return reply if reply.is_error else replace(reply, text=f"{reply.text}\n\n{line}")
