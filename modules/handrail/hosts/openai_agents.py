"""`handrail.WorkflowRunner`: workflows for an agent of the OpenAI Agents SDK. See docs/hosts.md.

The SDK has no hook that sends a model back to work, so this stands in for `Runner` and runs the agent again.
"""

import copy
import inspect
import os
from dataclasses import replace
from typing import Any

from agents import Agent, FunctionTool, RunConfig, RunContextWrapper, Runner, RunResult, RunState, Tool
from agents.run_config import CallModelData, ModelInputData, ToolExecutionConfig
from agents.sandbox import SandboxAgent
from agents.tool_guardrails import (
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)

from handrail.base.errors import ConflictError, UsageError
from handrail.hosts.workflows import Workflows

Input = str | list[Any] | RunState[Any]

_ORIGINAL = "_handrail_original"
_KEPT_BY_SERVER = ("conversation_id", "previous_response_id", "auto_previous_response_id")


class WorkflowRunner(Workflows):
    """`Workflows`, with a `run` that takes the arguments of `Runner.run`."""

    _BRIEFS_ITSELF = True

    def __init__(self, workspace: str | os.PathLike[str] = ".", *, host: str = "openai-agents", **options: Any) -> None:
        super().__init__(workspace, host=host, **options)
        self._running = False
        self._paused: Agent[Any] | None = None

    async def run(self, agent: Agent[Any], input: Input, **options: Any) -> RunResult:
        if self._running:
            raise ConflictError("This runner's conversation has a run going. Give each conversation its own runner.")
        self._running = True
        try:
            return await self._run(getattr(agent, _ORIGINAL, agent), input, options)
        finally:
            self._running = False

    async def _run(self, original: Agent[Any], input: Input, options: dict[str, Any]) -> RunResult:
        if isinstance(original, SandboxAgent):
            # The SDK runs a copy of it, which would have neither the workflow tools nor the stage's limits.
            raise UsageError(
                "A SandboxAgent can't be held to a workflow. Use an Agent, and give it this one as a tool."
            )
        if not isinstance(input, RunState):
            agent, input = self._equipped(original), await self._hear(input)
        elif self._paused is None or input._current_agent is original:
            # A state brings its own agent, whose tools nothing would vet.
            raise UsageError("A run can be resumed only from to_state() of this runner's last result.")
        else:
            agent = self._paused
        given = options.pop("run_config", None) or {}
        config = RunConfig(**given) if isinstance(given, dict) else given
        # One at a time, so that a report waits for the work that was asked for before it.
        in_order = replace(config.tool_execution or ToolExecutionConfig(), max_function_tool_concurrency=1)
        remote, section = any(options.get(name) for name in _KEPT_BY_SERVER), await self.instructions()
        while True:
            briefing = _Briefing(self, agent, section, config, remote=remote)
            ours = replace(config, call_model_input_filter=briefing.add, tool_execution=in_order)
            result = await Runner.run(agent, input, run_config=ours, **options)
            self._paused, output = agent if result.interruptions else None, result.final_output
            if self._paused or not (reminder := await self.before_stop(output if isinstance(output, str) else "")):
                return result
            earlier = [] if remote or options.get("session") is not None else result.to_input_list()
            input = [*earlier, _from_user(reminder)]
            if remote and not options.get("conversation_id"):
                options["previous_response_id"] = result.last_response_id

    async def _hear(self, input: str | list[Any]) -> list[Any]:
        items = [_from_user(input)] if isinstance(input, str) else list(input)
        content = items[-1]["content"] if items and items[-1].get("role") == "user" else ""
        text = (content if isinstance(content, str) else "\n".join(it.get("text", "") for it in content)).strip()
        outcome = text and (await self.user_message(text)).removeprefix(text).strip()
        return [*items, _from_user(outcome)] if outcome else items

    def _equipped(self, original: Agent[Any]) -> Agent[Any]:
        """A copy, since the original may be in other conversations at this moment."""
        agent = original.clone()
        list_tools, ours = agent.get_all_tools, [self._tool(schema) for schema in self.tools("openai")]

        async def get_all_tools(run_context: RunContextWrapper[Any]) -> list[Tool]:
            theirs = await list_tools(run_context)
            if taken := [tool.name for tool in theirs if self.owns(tool.name)]:
                raise UsageError(f"Agent {agent.name} has a tool {taken[0]}, and so has Handrail. Rename it.")
            return [*(self._guarded(it) if isinstance(it, FunctionTool) else it for it in theirs), *ours]

        # The tools of MCP servers are not in `agent.tools`: they appear only here.
        vars(agent).update({"get_all_tools": get_all_tools, _ORIGINAL: original})
        return agent

    def _tool(self, schema: dict[str, Any]) -> FunctionTool:
        async def call(_: object, arguments: str) -> str:
            return (await self.call(schema["name"], arguments)).text

        return FunctionTool(schema["name"], schema["description"], schema["parameters"], call, strict_json_schema=False)

    def _guarded(self, original: FunctionTool) -> FunctionTool:
        async def vet(_: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
            if refused := await self.vet(original.name):
                return ToolGuardrailFunctionOutput.reject_content(refused)
            return ToolGuardrailFunctionOutput.allow()

        async def record(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
            await self.record(original.name, data.context.tool_arguments, data.output)
            return ToolGuardrailFunctionOutput.allow()

        tool = copy.copy(original)
        tool.tool_input_guardrails = [*(original.tool_input_guardrails or ()), ToolInputGuardrail(vet, "handrail")]
        tool.tool_output_guardrails = [ToolOutputGuardrail(record, "handrail"), *(tool.tool_output_guardrails or ())]
        return tool


class _Briefing:
    """The input filter of one `Runner.run`. The SDK forgets what a filter adds, so this puts it back in its place."""

    def __init__(self, workflows: Workflows, agent: Agent[Any], section: str, config: RunConfig, *, remote: bool):
        self._workflows, self._agent, self._section = workflows, agent, section
        self._theirs = config.call_model_input_filter
        self._remote = remote
        """The server has the history, and the input is only what is new."""
        self._sent: list[Any] = []
        self._added: list[tuple[int, Any]] = []

    async def add(self, data: CallModelData[Any]) -> ModelInputData:
        # An agent that was handed off to, or that runs as a tool, comes through this filter too.
        if data.agent is not self._agent:
            return await self._filtered(data)
        items, place = list(data.model_data.input), len(data.model_data.input)
        for index, item in reversed(self._added):
            items.insert(index, item)
        filtered = await self._filtered(replace(data, model_data=replace(data.model_data, input=items)))
        items = list(filtered.input)
        if brief := await self._workflows.before_model([*self._sent, *items]):
            items.append(_from_user(brief))
        if self._remote:
            self._sent += items
        elif brief:
            self._added.append((place, items[-1]))
        return ModelInputData(items, "\n\n".join(filter(None, [filtered.instructions, self._section])))

    async def _filtered(self, data: CallModelData[Any]) -> ModelInputData:
        result = self._theirs(data) if self._theirs else data.model_data
        return await result if inspect.isawaitable(result) else result


def _from_user(text: str) -> Any:
    return {"role": "user", "content": text}
