"""The main agent of a conversation whose loop runs in another program.

Any process may hold such a conversation, for example to take a person's answer. This is the part of hosting that all of
them need. The steps that only the host itself takes are in `hosts/`.
"""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from handrail.base.errors import UsageError
from handrail.chat.agent import Agent, Chat
from handrail.chat.calls import Calls
from handrail.chat.events import HostJoined
from handrail.llm.messages import ToolResult, UserMessage
from handrail.llm.model import HOST_MODEL, Model
from handrail.llm.models import Models
from handrail.run.halts import holds_chat, no_tools_text
from handrail.runtime.state import State
from handrail.stages.brief import mark_of
from handrail.stages.chat_agent import ChatAgent, Step
from handrail.stages.context import run_folder
from handrail.tools.ask_user import QuestionArguments
from handrail.tools.mcp.tools import McpTools, RemoteTool
from handrail.tools.tool import Access, CallContext, Tool, ToolOutput

_ELSEWHERE = "Handrail is doing the workflow's current stages itself. Call read_workflow to wait for them."


class HostAgent(ChatAgent):
    sees_user = False

    def __init__(self, models: Models, mcp: McpTools, state: State, joined: HostJoined) -> None:
        super().__init__(models, mcp, confined=False)
        self._state = state
        self._joined = joined

    def model(self) -> Model:
        return HOST_MODEL

    @property
    def has_default_model(self) -> bool:
        """The trial model does not count here: nobody would see its download, or know who judged."""
        return bool(self._models.configured or self._models.saved)

    def tools(self, builtin: list[Tool[Any]]) -> list[Tool[Any]]:
        return [*(tool for tool in builtin if tool.name != PauseForUser.name), PauseForUser()]

    def tool_names(self, tools: list[Tool[Any]]) -> Collection[str] | None:
        return self._joined.tools

    async def remote_tools(self) -> list[RemoteTool]:
        """A host connects to its own MCP servers."""
        return []

    def brief_details(self, access: Access, mark: str, note: str | None) -> Mapping[str, object]:
        """A host's tools know none of Handrail's variables, and its history is searched for the mark."""
        return {"run_dir": access.run_dir, "workflow_dir": access.workflow_dir, "mark": mark, "note": note}

    async def run_turn(self, chat: Chat, agent: Agent, take_messages: Step) -> bool:
        """Handrail only runs the calls that the host's model made to its tools. The host ends the turn."""
        calls, main = Calls(chat, agent), self._state.main
        while main.open_calls:
            await calls.settle(main.open_calls[0])
        return False

    async def after_work(self, prepare_stage: Step) -> None:
        """The host may touch the workspace at any moment from now on, so its stage has to be ready."""
        await prepare_stage()

    def check_compactable(self) -> None:
        raise UsageError(f"This conversation's context is kept by {self._joined.host}. Compact it there.")

    def digest_fields(self) -> Mapping[str, object]:
        return {"limits": limits_of(self._state)}


class PauseForUser(Tool[QuestionArguments]):
    """The host asks the user itself. This tool only lets the turn end without a reminder."""

    name = "ask_user"
    description = "Call this before you stop in mid-stage to ask the user something."
    arguments = QuestionArguments
    repeatable = True

    async def run(self, arguments: QuestionArguments, context: CallContext) -> ToolOutput:
        return ToolOutput("Now put the question to the user and end your turn. The stage stays open.")


class Limits(TypedDict):
    """What a host's own tools may do now. Hooks read it from the conversation's digest."""

    news: bool
    """The model has yet to be told something. The caller must hold the conversation before it trusts the rest."""
    blocked: str | None
    """Why no call may run now."""
    stage: str | None
    """The current stage, or None if no run is live."""
    tools: list[str] | None
    read_only: bool
    run_dir: str | None
    """The live run's folder, relative to the data folder."""
    readable: NotRequired[list[str]]
    """The folders of all the conversation's runs, relative to the data folder. A digest from 0.1.0 lacks it."""


def untold(state: State) -> list[UserMessage | ToolResult]:
    """The messages and tool results that the host has yet to be given. It has the user's own words already."""
    return [
        message
        for message in state.main.messages[state.told :]
        if isinstance(message, ToolResult) or (isinstance(message, UserMessage) and message.origin == "handrail")
    ]


def waiting_text(state: State) -> str | None:
    """What to tell the host's model while a request to a person is open."""
    request = next(iter(state.requests.open.values()), None)
    if request is None:
        return None
    command = f"handrail answer {state.id} --request {request.id}"
    return (
        f"The workflow waits for a person: {request.prompt} You can't answer this, and can do nothing until they have. "
        f"Tell the user to answer in Handrail's web chat or with `{command}`, and end your turn. "
        "Afterwards, call read_workflow to learn the outcome."
    )


def stopped_text(state: State) -> str | None:
    """Why the host's calls are refused after a run has stopped.

    Handrail can't end a host's turn, so it refuses calls until that turn ends, and while the run holds the chat.
    """
    run = state.runs.current
    if run and run.end and run.in_turn and run.status != "done" and run.end.by != "agent":
        return f"The workflow {run.workflow.name} {run.status}. {run.end.detail} Tell the user, and end your turn."
    return no_tools_text(run) if run and holds_chat(run) else None


def limits_of(state: State) -> Limits:
    current, run = state.runs.current, state.runs.live
    visit = run.chat if run else None
    at_gate = "A call of yours has not finished. Call read_workflow to wait for it." if state.main.open_calls else None
    unbriefed = current is not None and not at_gate and mark_of(current) not in state.main.marks
    return {
        "news": not state.requests.open and (bool(untold(state)) or unbriefed or bool(visit and not visit.surveyed)),
        "blocked": waiting_text(state) or at_gate or stopped_text(state) or (_ELSEWHERE if run and not visit else None),
        "stage": (visit or run.visit).stage.id if run else None,
        "tools": list(visit.gated.tools) if visit and visit.gated.tools is not None else None,
        "read_only": bool(visit and visit.gated.read_only),
        "run_dir": str(run_folder(Path(), run.first_id)) if run else None,
        "readable": sorted({str(run_folder(Path(), it.first_id)) for it in state.runs.all.values()}),
    }
