"""`handrail.WorkflowCapability`: workflows for a Pydantic AI agent. See docs/hosts.md."""

import hashlib
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic_ai import AgentRunResult, RunContext, Tool, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.capabilities.abstract import AgentNode, NodeResult, WrapRunHandler, WrapToolExecuteHandler
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, SkipToolExecution, ToolFailed
from pydantic_ai.messages import ModelMessage, ModelRequest, TextContent, ToolCallPart, ToolReturn, UserPromptPart
from pydantic_ai.output import PendingModelResponse
from pydantic_ai.tools import DeferredToolRequests
from pydantic_ai.toolsets import FunctionToolset
from pydantic_graph import End

from handrail.base.errors import ConflictError, UsageError
from handrail.hosts.workflows import Workflows
from handrail.run.snapshot import Snapshot


class WorkflowCapability(AbstractCapability[Any]):
    """Takes the arguments of `Workflows`. Each of the agent's conversations is one of Handrail's."""

    def __init__(self, workspace: str | os.PathLike[str] = ".", **options: Any) -> None:
        if "conversation_id" in options:
            raise UsageError("A capability serves many conversations. Give conversation_id to agent.run() instead.")
        self._workspace = Path(workspace).resolve()
        self._options: dict[str, Any] = {"host": "pydantic-ai", **options}
        self._running: set[str] = set()

    def workflows(self, conversation_id: str) -> Workflows:
        """The `Workflows` for Pydantic AI's id of a conversation, which may be any text. The caller closes it."""
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", conversation_id):
            conversation_id = hashlib.sha256(conversation_id.encode(errors="surrogatepass")).hexdigest()[:32]
        return _Workflows(self._workspace, conversation_id=conversation_id, **self._options)

    async def snapshot(self, conversation_id: str) -> Snapshot:
        async with self.workflows(conversation_id) as workflows:
            return await workflows.snapshot()

    def get_ordering(self) -> CapabilityOrdering:
        # Last to see the history, so that it knows whether another capability has trimmed the brief away.
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> AbstractCapability[Any]:
        assert ctx.conversation_id is not None
        return _OneRun(self.workflows(ctx.conversation_id), self._running)


class _Workflows(Workflows):
    _BRIEFS_ITSELF = True


class _OneRun(AbstractCapability[Any]):
    def __init__(self, workflows: Workflows, running: set[str]) -> None:
        self._workflows = workflows
        self._running = running
        self._heard = False
        self._section = ""

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_instructions(self) -> Any:
        return self._instructions

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([self._tool(schema) for schema in self._workflows.tools("openai")])

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        async with self._workflows:
            if (name := self._workflows.conversation_id) in self._running:
                raise ConflictError(f"The agent is running in conversation {name} already. Wait for that run to end.")
            self._running.add(name)
            try:
                self._section = await self._workflows.instructions()
                return await handler()
            finally:
                self._running.remove(name)

    async def process_history(self, ctx: RunContext[Any], messages: list[ModelMessage]) -> list[ModelMessage]:
        if not isinstance(messages[-1], ModelRequest):
            return messages  # The provider is carrying on a response that it suspended.
        if not self._heard and (text := _words(ctx)):
            messages = _adding(messages, (await self._workflows.user_message(text)).removeprefix(text).strip())
        self._heard = True
        return _adding(messages, await self._workflows.before_model(messages))

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        workflows, name = self._workflows, call.tool_name
        if workflows.owns(name):
            return await handler(args)
        if refused := await workflows.vet(name):
            raise ToolFailed(refused)
        try:
            result = await handler(args)
        except (ApprovalRequired, CallDeferred):
            raise
        except SkipToolExecution as skipped:
            await workflows.record(name, call.args or {}, skipped.result)
            raise
        except Exception as error:
            await workflows.record(name, call.args or {}, f"{type(error).__name__}: {error}", is_error=True)
            raise
        await workflows.record(name, call.args or {}, result.return_value if isinstance(result, ToolReturn) else result)
        return result

    async def after_node_run(
        self, ctx: RunContext[Any], *, node: "AgentNode[Any]", result: "NodeResult[Any]"
    ) -> "NodeResult[Any]":
        if isinstance(result, End) and not isinstance(result.data.output, DeferredToolRequests | PendingModelResponse):
            output = result.data.output
            # Unlike ModelRetry, a queued message spends none of the agent's retries.
            if reminder := await self._workflows.before_stop(output if isinstance(output, str) else ""):
                ctx.enqueue(reminder)
        return result

    async def _instructions(self) -> str:
        return self._section

    def _tool(self, schema: dict[str, Any]) -> Tool[Any]:
        async def call(**arguments: Any) -> str:
            return (await self._workflows.call(schema["name"], arguments)).text

        # Sequential, so that a report waits for the work that was asked for before it.
        tool = Tool.from_schema(call, schema["name"], schema["description"], schema["parameters"], sequential=True)
        tool.strict = False
        return tool


def _words(ctx: RunContext[Any]) -> str:
    parts = [ctx.prompt] if isinstance(ctx.prompt, str) else ctx.prompt or ()
    texts = (it.content if isinstance(it, TextContent) else it for it in parts)
    return "\n".join(it for it in texts if isinstance(it, str)).strip()


def _adding(messages: list[ModelMessage], text: str | None) -> list[ModelMessage]:
    last = messages[-1]
    assert isinstance(last, ModelRequest)
    return [*messages[:-1], replace(last, parts=[*last.parts, UserPromptPart(text)])] if text else messages
