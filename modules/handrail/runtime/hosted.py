"""A conversation whose agent loop runs in another program, a host. The host calls the loop's phases one at a time.

Everything for the host's model goes onto the main thread as usual, and `tell` hands over what is new there. So a
sign-off that is given in another process, or a stage that is passed by hand, reaches the model like any result.
"""

import asyncio
import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from handrail.base.errors import UsageError
from handrail.base.events import Fact, ModelUsed, TurnEnded, Usage
from handrail.base.requests import Suspended
from handrail.base.text import mask
from handrail.chat.agent import Agent
from handrail.chat.calls import Calls
from handrail.chat.events import HostJoined, HostTold, MessageAdded, Replied
from handrail.llm.messages import AssistantMessage, ToolCall, ToolResult, UserMessage
from handrail.llm.model import HOST_MODEL, Model
from handrail.run.halts import as_answer, on_message, why_no_calls
from handrail.runtime.commands import Command, Observe, Show
from handrail.runtime.conversation import Conversation
from handrail.runtime.state import State
from handrail.stages.brief import brief, mark_of
from handrail.stages.context import ChatAgent, run_folder
from handrail.stages.hidden_places import hidden_test_folders
from handrail.stages.host_changes import log_host_changes
from handrail.tools.ask_user import QuestionArguments
from handrail.tools.mcp.tools import RemoteTool
from handrail.tools.tool import Access, CallContext, Tool, ToolOutput
from handrail.workspace.host_calls import STRETCH, HostCalls

_ELSEWHERE = "Handrail is doing the workflow's current stages itself. Call read_workflow to wait for them."


class HostAgent(ChatAgent):
    sees_user = False
    is_recorded = False

    def model(self) -> Model:
        return HOST_MODEL

    @property
    def has_default_model(self) -> bool:
        """The trial model does not count here: nobody would see its download, or know who judged."""
        return bool(self._models.configured or self._models.saved)

    async def remote_tools(self) -> list[RemoteTool]:
        """A host connects to its own MCP servers."""
        return []

    def brief_details(self, access: Access, mark: str, note: str | None) -> Mapping[str, object]:
        """A host's tools know none of Handrail's variables, and its history is searched for the mark."""
        return {"run_dir": access.run_dir, "workflow_dir": access.workflow_dir, "mark": mark, "note": note}


class PauseForUser(Tool[QuestionArguments]):
    """The host asks the user itself. This tool only lets the turn end without a reminder."""

    name = "ask_user"
    description = "Call this before you stop in mid-stage to ask the user something."
    arguments = QuestionArguments
    repeatable = True

    def __init__(self, calls: HostCalls) -> None:
        self._calls = calls

    async def run(self, arguments: QuestionArguments, context: CallContext) -> ToolOutput:
        text = "Now put the question to the user and end your turn. The stage stays open."
        if not self._calls.tells_calls:
            text += " Once they have answered, call read_workflow before you change any file."
        return ToolOutput(text)


class HostedConversation(Conversation):
    _cut_stretch = False
    """A person's command has ended the stretch in which the host works, and the host does not know."""

    @property
    def host_calls(self) -> HostCalls:
        return HostCalls(self.context.checkpoints)

    async def handle(self, command: Command, *, taken: int | None = None) -> list[Fact]:
        if not isinstance(command, Observe | Show):
            self._cut_stretch |= await self.log_changes(unsure=True)
        return await super().handle(command, taken=taken)

    async def log_changes(self, *, unsure: bool = False) -> bool:
        """Log what the host's tools have changed. Returns whether that ended a stretch."""
        ended = await asyncio.to_thread(self.host_calls.end, STRETCH, unsure=unsure)
        await log_host_changes(self.context)
        return ended

    async def begin_stretch(self) -> None:
        """If the host is free to work on a stage and tells of no calls, what changes from now on counts as its own."""
        state, run = self.state, self.state.runs.live
        if run and run.chat and not (state.requests.open or state.main.open_calls):
            await asyncio.to_thread(self.host_calls.begin, STRETCH, run.first_id, unsure=self._has_asked_user)

    async def work(self, patience: float = math.inf) -> None:
        await super().work(patience)
        # The host may touch the workspace at any moment from now on, so its stage has to be ready.
        await self.workflows.prepare_stage()
        if self._cut_stretch:
            self._cut_stretch = False
            await self.begin_stretch()

    async def begin_round(self) -> None:
        """Stops the run if a limit is reached."""
        if not (self.state.requests.open or self.state.main.open_calls):
            await self._journal.commit(*self._in_turn())
            with suppress(Suspended):
                await self.workflows.before_model(self.state.main)
            await self.workflows.prepare_stage()

    async def end_turn(self) -> None:
        if self.state.in_turn and not self.state.requests.open:
            await self._journal.commit(TurnEnded())

    async def hear(self, text: str, mark: str | None = None) -> None:
        """Log a message from the host's user. With a `mark`, the words are the model's own, which resume nothing."""
        heard = MessageAdded(message=UserMessage(text=text, mark=mark))

        def resumed() -> list[Fact]:
            run = None if mark else self.state.runs.current
            return (as_answer(run, text, run.start.user) or on_message(run)) if run else []

        await self._journal.decide(lambda: [*resumed(), *self._in_turn(heard)])

    async def count_round(self, calls: int) -> None:
        used = ModelUsed(model=self._host.host, usage=Usage(), calls=calls)
        await self._journal.commit(*self._in_turn(used))

    async def open_call(self, name: str, arguments: str) -> None:
        call = ToolCall(id=f"call-{self.state.seq}", name=name, arguments=arguments)
        await self._journal.commit(*self._in_turn(Replied(message=AssistantMessage(calls=(call,)))))

    async def stop(self, text: str) -> bool:
        """The model has ended its turn. False if it is sent back, with a reminder for `tell`."""
        state, main = self.state, self.state.main
        if state.requests.open:
            return True
        if text.strip():
            await self._journal.commit(Replied(message=AssistantMessage(text=text)))
        if not self._has_asked_user:
            await self._journal.decide(lambda: self.workflows.on_stop(main))
            if self.context.current:
                return False
        await self.workflows.prepare_stage()
        await self.end_turn()
        return True

    async def tell(self, *, brief_again: bool = False, peek: bool = False) -> tuple[str, bool]:
        """The news, and whether it holds a failed result."""
        news, run = untold(self.state), self.state.runs.live
        texts = [message.text for message in news]
        if brief_again and run and all(message.mark != mark_of(run) for message in news):
            texts.append(mask(brief(self.context, run), self._journal.secrets))
        if news and not peek:
            await self._journal.commit(HostTold(messages=len(self.state.main.messages)))
        return "\n\n".join(texts), any(isinstance(message, ToolResult) and message.error for message in news)

    @property
    def _has_asked_user(self) -> bool:
        main = self.state.main
        last = main.record[-1][0] if main.record else None
        return bool(last and last.wire.name == PauseForUser.name and last.reply_seq > main.asked_seq)

    @property
    def _host(self) -> HostJoined:
        assert self.state.host is not None
        return self.state.host

    def _own_tools(self, builtin: list[Tool[Any]]) -> tuple[list[Tool[Any]], Collection[str] | None]:
        others = (tool for tool in builtin if tool.name != PauseForUser.name)
        return [*others, PauseForUser(self.host_calls)], self._host.tools

    async def _run_turn(self, agent: Agent) -> bool:
        """Handrail only runs the calls that the host's model made to its tools."""
        calls, main = Calls(self.context.chat, agent), self.state.main
        while main.open_calls:
            await calls.settle(main.open_calls[0])
        return False

    def _keep_turn(self) -> list[Fact]:
        """The host begins and ends its turns."""
        return []

    async def _compact(self) -> None:
        raise UsageError(f"This conversation's context is kept by {self._host.host}. Compact it there.")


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
    hidden: NotRequired[list[str]]
    """The real paths of the folders of hidden tests. A digest from 0.1.0 lacks it."""
    workspace: NotRequired[str]
    """Where the conversation works. A digest from 0.1.0 lacks it."""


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


def limits_of(state: State) -> Limits:
    current, run = state.runs.current, state.runs.live
    visit, starts = run.chat if run else None, [it.start for it in state.runs.all.values()]
    at_gate = "A call of yours has not finished. Call read_workflow to wait for it." if state.main.open_calls else None
    elsewhere = _ELSEWHERE if run and not visit else None
    unbriefed = current is not None and not at_gate and mark_of(current) not in state.main.marks
    return {
        "news": not state.requests.open and (bool(untold(state)) or unbriefed or bool(visit and not visit.surveyed)),
        "blocked": waiting_text(state) or at_gate or why_no_calls(current) or elsewhere,
        "stage": (visit or run.visit).stage.id if run else None,
        "tools": list(visit.gated.tools) if visit and visit.gated.tools is not None else None,
        "read_only": bool(visit and visit.gated.read_only),
        "run_dir": str(run_folder(Path(), run.first_id)) if run else None,
        "readable": sorted({str(run_folder(Path(), it.first_id)) for it in state.runs.all.values()}),
        "hidden": list(map(str, hidden_test_folders(state.checkpoints.home, state.workspace, starts, confined=False))),
        "workspace": str(state.workspace),
    }
