"""Driving one conversation, for as long as this process holds its lease."""

import asyncio
import logging

from handrail.app.hosting.tools import PauseForUser
from handrail.app.hosting.turns import HostedTurns
from handrail.app.state import State
from handrail.app.steering import Steering
from handrail.app.watching import Feed
from handrail.base.errors import BusyError, HandrailError, StoreError, UsageError
from handrail.base.events import MAIN, Fact, Notice, TurnEnded
from handrail.base.requests import Suspended
from handrail.chat.agent import Agent
from handrail.chat.compaction import compact
from handrail.chat.events import Replied
from handrail.chat.loop import Loop, TurnLimitError
from handrail.llm.messages import AssistantMessage
from handrail.plugin.commands import COMMANDS, Command, Compact
from handrail.plugin.hooks import WorkflowPlugin
from handrail.run.events import Reason
from handrail.stages.context import RunContext
from handrail.tools.builtin import builtin_tools
from handrail.tools.tool import Access

_log = logging.getLogger(__name__)


class Conversation:
    def __init__(self, state: State, context: RunContext, feed: Feed) -> None:
        self.state = state
        self._context = context
        self._journal = context.chat.journal
        self._feed = feed
        self._tools = builtin_tools(context.settings, context.shell, confined=context.confined)
        if state.host:
            self._tools = [*(tool for tool in self._tools if tool.name != PauseForUser.name), PauseForUser()]
        self._workflows = WorkflowPlugin(context, state.host.tools if state.host else [it.name for it in self._tools])
        self.hosted = HostedTurns(state, context, self._workflows)
        self._steering = Steering(state, context, self._workflows)

    async def handle(self, command: Command, *, taken: int | None = None) -> list[Fact]:
        """Log what the command does, or raise `UsageError`. Any work that follows from it is left for `work`."""
        await self._journal.settled()
        if isinstance(command, Compact):
            await self._compact()
        facts = [*(self._keep_draft() if command.interrupts else []), *await self._steering.decide(command)]
        await self._journal.commit(*facts, taken=taken)
        return facts

    async def work(self) -> None:
        """Go on until there is nothing to do, or a person is needed.

        Cancelling it is like a crash: the log stays as it is, and the next call carries on. To stop the turn for good,
        handle an `Interrupt` afterwards.
        """
        while True:
            await self.take_inbox()
            await self._context.person.grant_open()
            if not self.state.has_work:
                if self.state.host:
                    await self.hosted.keep_up()
                return
            turn, alarm = asyncio.create_task(self._turn()), asyncio.create_task(self._wait_for_interruption())
            try:
                done, _ = await asyncio.wait([turn, alarm], return_when=asyncio.FIRST_COMPLETED)
            finally:
                turn.cancel()
                alarm.cancel()
                await asyncio.gather(turn, alarm, return_exceptions=True)
            for task in done:
                task.result()

    async def take_inbox(self, *, mid_turn: bool = False) -> None:
        for number, command in await self._inbox():
            if mid_turn and command.interrupts:
                return
            try:
                await self.handle(command, taken=number)
            except (StoreError, BusyError):
                raise
            except HandrailError as error:
                self._feed.watcher.on_refused(number, error)
                await self._journal.commit(Notice(text=str(error), level="error"), taken=number)

    async def _inbox(self) -> list[tuple[int, Command]]:
        items = await self._context.store.inbox(self.state.id)
        return [(number, COMMANDS.validate_json(item)) for number, item in items]

    async def _wait_for_interruption(self) -> None:
        with self._context.store.bells.listening(self.state.id) as bell:
            while not any(command.interrupts for _, command in await self._inbox()):
                await bell.wait()
                bell.clear()

    async def _turn(self) -> None:
        reason: Reason = "error"
        try:
            if not self.state.workspace.is_dir():
                raise UsageError(f"The workspace {self.state.workspace} is gone. Put it back, then resume.")
            if self.state.host:
                await self.hosted.settle(await self._agent())
                return
            await Loop(self._context.chat, await self._agent()).run(lambda: self.take_inbox(mid_turn=True))
            ended = TurnEnded()
        except Suspended:
            return
        except (StoreError, BusyError):
            raise
        except TurnLimitError as limit:
            ended, reason = TurnEnded(reason="limit", detail=str(limit)), "max_rounds"
        except HandrailError as error:
            ended = TurnEnded(reason="error", detail=str(error))
        except Exception as error:
            _log.exception("A turn of conversation %s failed", self.state.id)
            detail = f"Handrail hit a fault of its own ({type(error).__name__}); see handrail.log in the data folder."
            ended = TurnEnded(reason="error", detail=detail)
        await self._journal.decide(lambda: self._steering.end_turn(ended, reason, ended.detail or "The turn ended."))

    async def _agent(self) -> Agent:
        context, model = self._context, self._context.model()
        remote = await context.remote_tools()
        if not (self.state.host or self.state.main.replies):
            faults = context.mcp.faults(confined=context.confined)
            await self._journal.commit(*(Notice(text=fault, level="error") for fault in faults))
        return Agent(
            thread=MAIN,
            model=model,
            summary_model=context.summary_model(),
            instructions=context.chat.prompts.render("system", guided=model.guided, workspace=context.workspace),
            tools=[*self._tools, *remote],
            access=Access(context.workspace, confined=context.confined),
            plugins=[self._workflows],
            person=context.person,
        )

    async def _compact(self) -> None:
        if self.state.host:
            raise UsageError(f"This conversation's context is kept by {self.state.host.host}. Compact it there.")
        if self.state.main.open_calls:
            raise UsageError("Answer the agent's request first, then compact.")
        if not await compact(self._context.chat, await self._agent(), everything=True):
            await self._journal.commit(Notice(text="There is nothing to compact yet."))

    def _keep_draft(self) -> list[Fact]:
        """What the user had already read of an interrupted reply stays in the conversation."""
        text = self._feed.drafts.get(MAIN, "").strip()
        return [Replied(message=AssistantMessage(text=text))] if text else []
